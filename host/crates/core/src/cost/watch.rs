//! Samples CPU time and memory, which cannot be counted in advance, and stops a job at its limit.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Meter, Usage, process};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::flag::{show_duration, show_size};
use crate::threads::{self, lock};

/// Near the memory limit the shortest pause is used, in which a process can take a few megabytes.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// Memory is assumed to grow at most this fast on each core.
const BYTES_PER_SECOND: f64 = 8e9;
/// The disk is checked seldom: a worker counts its own files, unless it has been taken over.
const DISK_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(super) struct Child {
    pid: u32,
    /// This is the one folder that the child can write to.
    scratch: Option<PathBuf>,
}

impl Child {
    fn kill(&self) {
        // It may have ended by itself.
        let _ = Pid::from_raw(self.pid as i32).map(|pid| kill_process(pid, Signal::KILL));
    }
}

/// While it lives, a child process counts toward the job's limits, and is killed at them.
pub struct WatchedChild(Arc<Meter>, u32);

impl Meter {
    pub fn watch_child(self: &Arc<Self>, pid: u32, scratch: Option<PathBuf>) -> WatchedChild {
        lock(&self.children).push(Child { pid, scratch });
        WatchedChild(Arc::clone(self), pid)
    }

    /// Fails if the job is over its memory limit, and else returns how much more it may take.
    fn check_memory(&self, children: &[Child]) -> Result<u64> {
        let Some(allowed) = self.limits.memory else {
            return Ok(u64::MAX);
        };
        let names = children.iter().map(|child| child.pid.to_string());
        let all = names
            .chain(["self".into()])
            .filter_map(|name| process::memory(&name));
        let all: Vec<_> = all.collect();
        let resident = match all.iter().map(|memory| memory.mapped).max() {
            Some(mapped) => mapped + all.iter().map(|memory| memory.private).sum::<u64>(),
            None => process::peak_memory(),
        };
        self.peak_memory.fetch_max(resident, Relaxed);
        allowed.checked_sub(resident).ok_or_else(|| {
            let message = format!("the job needs more than {} of memory", show_size(allowed));
            Error::limit(message)
                .with_help("--max-memory sets this limit; fewer --threads need less")
        })
    }

    fn cpu_with(&self, children: &[Child]) -> Duration {
        // In this order, a child that ends in between is not counted twice.
        let ended = self.cpu();
        let running = (children.iter()).filter_map(|child| process::cpu_of(child.pid));
        ended + running.sum::<Duration>()
    }

    /// Works like [`Self::usage`], but has the CPU time of the children that still run too.
    pub fn usage_so_far(&self) -> Usage {
        let children = lock(&self.children).clone();
        Usage {
            cpu_seconds: self.cpu_with(&children).as_secs_f64(),
            ..self.usage()
        }
    }

    fn check_cpu(&self, children: &[Child]) -> Result<()> {
        let Some(allowed) = self.limits.cpu else {
            return Ok(());
        };
        if self.cpu_with(children) <= allowed {
            return Ok(());
        }
        let message = format!(
            "the job used more than {} of CPU time",
            show_duration(allowed)
        );
        Err(Error::limit(message).with_help("--max-cpu sets this limit"))
    }

    fn check_scratch(&self, children: &[Child]) -> Result<()> {
        let own = self.own_disk_bytes();
        let each = (children.iter())
            .filter_map(|child| Some(process::disk_of(child.pid, child.scratch.as_ref()?)));
        // The file system's own overhead must not fail a job that its counts allow.
        self.check_disk((own + each.sum::<u64>()) / 21 * 20)
    }
}

impl Drop for WatchedChild {
    fn drop(&mut self) {
        lock(&self.0.children).retain(|child| child.pid != self.1);
    }
}

/// The thread that samples a job's costs. Dropping it ends the sampling.
pub struct Watcher(Option<(Sender<()>, JoinHandle<()>)>);

impl Watcher {
    /// Starts sampling. It needs no thread if the job has no limit to watch.
    pub fn start(cancel: &Cancel) -> Result<Self> {
        let (cancel, meter) = (cancel.clone(), Arc::clone(cancel.meter()));
        let limits = meter.limits;
        if limits.cpu.is_none() && limits.memory.is_none() && limits.disk.is_none() {
            return Ok(Self(None));
        }
        let (stop, stopped) = mpsc::channel();
        let cores = thread::available_parallelism().map_or(1, usize::from) as f64;
        let mut disk_checked = Instant::now();
        let mut check = move |children: &[Child]| {
            // A process whose first thread has ended shows no memory and no file, so it is killed.
            let is_hidden = |child: &&Child| {
                process::memory(&child.pid.to_string())
                    .is_some_and(|memory| memory.private + memory.mapped == 0)
            };
            children.iter().filter(is_hidden).for_each(Child::kill);
            meter.check_cpu(children)?;
            if limits.disk.is_some() && disk_checked.elapsed() > DISK_PAUSE {
                meter.check_scratch(children)?;
                disk_checked = Instant::now();
            }
            let seconds = meter.check_memory(children)? as f64 / (cores * BYTES_PER_SECOND);
            Ok(Duration::from_secs_f64(seconds).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
        };
        let watch = move || {
            loop {
                let children = lock(&cancel.meter().children).clone();
                let pause = check(&children).unwrap_or_else(|error| {
                    cancel.fail(error);
                    children.iter().for_each(Child::kill);
                    LONGEST_PAUSE
                });
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        };
        let thread = thread::Builder::new()
            .spawn(watch)
            .map_err(threads::refused)?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
