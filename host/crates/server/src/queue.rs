//! Chooses the next job: that of the tenant who is using least of the machine, once it fits.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::config::Config;

/// Past use counts half after this long.
const HALF_LIFE: Duration = Duration::from_secs(3600);

/// A job, and what it may use.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub id: String,
    pub tenant: String,
    pub cores: u64,
    pub memory: u64,
}

/// What keeps the first of a tenant's waiting jobs from starting.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Stopping,
    DiskFull,
    MaxRunning(usize),
    Cores {
        needed: u64,
        free: u64,
    },
    Memory {
        needed: u64,
        free: u64,
    },
    /// It would fit, but it is the turn of another tenant, whose job does not.
    LargerJob,
}

pub(crate) struct Queue {
    cores: u64,
    memory: u64,
    pub used_cores: u64,
    pub used_memory: u64,
    pub is_draining: bool,
    pub tenants: BTreeMap<String, TenantQueue>,
}

pub(crate) struct TenantQueue {
    pub waiting: VecDeque<Ticket>,
    pub running: usize,
    max_running: usize,
    cores: u64,
    /// The tenant's past use counted as this many core-seconds at this time.
    used: (f64, Instant),
}

impl TenantQueue {
    fn new(max_running: usize) -> Self {
        Self {
            waiting: VecDeque::new(),
            running: 0,
            max_running,
            cores: 0,
            used: (0.0, Instant::now()),
        }
    }

    fn recent_use(&self) -> f64 {
        self.used.0 * 0.5f64.powf(self.used.1.elapsed().div_duration_f64(HALF_LIFE))
    }
}

impl Queue {
    pub(crate) fn new(config: &Config) -> Self {
        let tenants = config.tenants.iter();
        Self {
            cores: config.cores,
            memory: config.memory,
            used_cores: 0,
            used_memory: 0,
            is_draining: false,
            tenants: tenants
                .map(|(name, tenant)| (name.clone(), TenantQueue::new(tenant.max_running)))
                .collect(),
        }
    }

    /// A job that has been started before goes first among its tenant's.
    pub(crate) fn add(&mut self, mut ticket: Ticket, was_started: bool) {
        // The configuration may have changed since the job was accepted.
        (ticket.cores, ticket.memory) =
            (ticket.cores.min(self.cores), ticket.memory.min(self.memory));
        let tenant =
            (self.tenants.entry(ticket.tenant.clone())).or_insert_with(|| TenantQueue::new(1));
        match was_started {
            true => tenant.waiting.push_front(ticket),
            false => tenant.waiting.push_back(ticket),
        }
    }

    pub(crate) fn remove(&mut self, tenant: &str, id: &str) -> Option<Ticket> {
        let waiting = &mut self.tenants.get_mut(tenant)?.waiting;
        waiting.remove(waiting.iter().position(|ticket| ticket.id == id)?)
    }

    /// Returns the job whose turn it is.
    fn next(&self) -> Option<&Ticket> {
        let ready = (self.tenants.values())
            .filter(|tenant| !tenant.waiting.is_empty() && tenant.running < tenant.max_running);
        let tenant = ready.min_by(|a, b| {
            (a.cores.cmp(&b.cores)).then(a.recent_use().total_cmp(&b.recent_use()))
        })?;
        tenant.waiting.front()
    }

    fn shortage(&self, ticket: &Ticket) -> Option<Obstacle> {
        let (needed, free) = (ticket.cores, self.cores - self.used_cores);
        if needed > free {
            return Some(Obstacle::Cores { needed, free });
        }
        let (needed, free) = (ticket.memory, self.memory - self.used_memory);
        (needed > free).then_some(Obstacle::Memory { needed, free })
    }

    /// Returns `None` if the tenant has no waiting job, or one is about to start.
    pub(crate) fn obstacle(&self, tenant: &str, has_disk: bool) -> Option<Obstacle> {
        let tenant = self.tenants.get(tenant)?;
        let first = tenant.waiting.front()?;
        if self.is_draining {
            Some(Obstacle::Stopping)
        } else if !has_disk {
            Some(Obstacle::DiskFull)
        } else if tenant.running >= tenant.max_running {
            Some(Obstacle::MaxRunning(tenant.max_running))
        } else {
            let of_next = || self.shortage(self.next()?).map(|_| Obstacle::LargerJob);
            self.shortage(first).or_else(of_next)
        }
    }

    /// Takes the next job if it fits. No job may pass it, or small ones could starve a large one.
    pub(crate) fn take(&mut self) -> Option<Ticket> {
        let may_start = |ticket: &&Ticket| !self.is_draining && self.shortage(ticket).is_none();
        let name = self.next().filter(may_start)?.tenant.clone();
        let tenant = self.tenants.get_mut(&name)?;
        let ticket = tenant.waiting.pop_front()?;
        tenant.running += 1;
        tenant.cores += ticket.cores;
        self.used_cores += ticket.cores;
        self.used_memory += ticket.memory;
        Some(ticket)
    }

    pub(crate) fn release(&mut self, ticket: &Ticket, held_for: Duration) {
        self.used_cores -= ticket.cores;
        self.used_memory -= ticket.memory;
        // Holding memory keeps other jobs out just as holding cores does.
        let memory_in_cores = ticket.memory as f64 / self.memory as f64 * self.cores as f64;
        let used = memory_in_cores.max(ticket.cores as f64) * held_for.as_secs_f64();
        if let Some(tenant) = self.tenants.get_mut(&ticket.tenant) {
            tenant.running -= 1;
            tenant.cores -= ticket.cores;
            tenant.used = (tenant.recent_use() + used, Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(cores: u64, jobs: &[(&str, u64, u64)]) -> Queue {
        let mut queue = Queue::new(&Config::default());
        (queue.cores, queue.memory) = (cores, 100);
        for (number, &(tenant, cores, memory)) in jobs.iter().enumerate() {
            (queue.tenants.entry(tenant.into())).or_insert_with(|| TenantQueue::new(9));
            let (id, tenant) = (number.to_string(), tenant.into());
            queue.add(
                Ticket {
                    id,
                    tenant,
                    cores,
                    memory,
                },
                false,
            );
        }
        queue
    }

    #[test]
    fn a_tenant_with_long_jobs_waits_for_one_with_short_ones() {
        let mut queue = queue(1, &[[("a", 1, 1); 3], [("b", 1, 1); 3]].concat());
        let mut order = String::new();
        while let Some(ticket) = queue.take() {
            let seconds = if ticket.tenant == "a" { 100 } else { 1 };
            queue.release(&ticket, Duration::from_secs(seconds));
            order += &ticket.tenant;
        }
        assert_eq!(order, "abbbaa");
    }

    #[test]
    fn small_jobs_do_not_pass_one_that_waits_for_cores_or_memory() {
        for large in [("b", 4, 1), ("b", 1, 100)] {
            let mut queue = queue(4, &[("a", 1, 1), ("a", 1, 1), large]);
            let first = queue.take().unwrap();
            assert!(queue.take().is_none());
            queue.release(&first, Duration::from_secs(1));
            assert_eq!(queue.take().unwrap().tenant, "b");
            assert!(queue.take().is_none());
        }
    }
}
