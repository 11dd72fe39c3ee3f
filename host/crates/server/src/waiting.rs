//! Tells why a queued job has not started. It says nothing of other tenants but that they exist.

use mrhost_core::threads::lock;

use super::Shared;
use super::queue::Obstacle;
use super::quota::rough_size;
use crate::protocol::{JobSummary, State, Waiting};

impl Obstacle {
    /// Returns the cause's name in the API, and words that follow "waits".
    fn describe(&self) -> (&'static str, String) {
        match *self {
            Self::Stopping => (
                "stopping",
                "until the server, which is stopping, is back".into(),
            ),
            Self::DiskFull => (
                "disk-full",
                "for room on the server's disk, which is full".into(),
            ),
            Self::MaxRunning(most) => (
                "max-running",
                format!("for another of the tenant's jobs to end, since max-running is {most}"),
            ),
            Self::Cores { needed, free } => (
                "cores",
                format!("for cores: it needs {needed} (--threads), and the server has {free} free"),
            ),
            Self::Memory { needed, free } => (
                "memory",
                format!(
                    "for memory: it needs {} (--max-memory), and the server has {} free",
                    rough_size(needed),
                    rough_size(free)
                ),
            ),
            Self::LargerJob => (
                "larger-job",
                "behind a larger job of another tenant, whose turn it is".into(),
            ),
        }
    }
}

impl Shared {
    pub(crate) fn waiting(&self, job: &JobSummary) -> Option<Waiting> {
        if job.state != State::Queued {
            return None;
        }
        let (has_disk, queue) = (self.folder.has_room(0), lock(&self.queue));
        let line = &queue.tenants.get(&job.tenant)?.waiting;
        let place = line.iter().position(|ticket| ticket.id == job.id)? + 1;
        let (cause, words) = queue.obstacle(&job.tenant, has_disk)?.describe();
        let subject = match place {
            1 => "the job",
            _ => "the first job in line",
        };
        Some(Waiting {
            place,
            cause: cause.into(),
            message: format!("{subject} waits {words}"),
        })
    }

    pub(crate) fn with_waiting(&self, job: JobSummary) -> JobSummary {
        JobSummary {
            waiting: self.waiting(&job),
            ..job
        }
    }
}
