//! One job's connections to the buckets of one cloud.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt};
use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{Error, Result};
use mrhost_core::event::{Observer, warn};
use mrhost_core::threads::lock;

use super::bucket::Bucket;
use super::cloud::{Cloud, Facts};
use super::request;

/// Tidying up must not hold a failed job back for as long as the server is away.
const TIDY_STEP_TIMEOUT: Duration = Duration::from_secs(4);
/// This long after `--timeout` or a signal, tidying goes on only while its steps end at once.
const TIDY_DEADLINE: Duration = Duration::from_millis(1500);
const TIDY_LATE_STEP_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Client {
    pub cloud: Box<dyn Cloud>,
    pub cancel: Cancel,
    observer: Observer,
    buckets: Mutex<BTreeMap<String, Arc<Bucket>>>,
    /// A tidy-up has stalled after `--timeout` or a signal, so later ones are not tried.
    is_unreachable: AtomicBool,
}

impl Client {
    pub(super) fn new(cloud: Box<dyn Cloud>, cancel: &Cancel, observer: &Observer) -> Self {
        Self {
            cloud,
            cancel: cancel.clone(),
            observer: Arc::clone(observer),
            buckets: Mutex::default(),
            is_unreachable: AtomicBool::new(false),
        }
    }

    pub(super) fn bucket(&self, name: &str) -> Result<Arc<Bucket>> {
        let mut buckets = lock(&self.buckets);
        if let Some(bucket) = buckets.get(name) {
            return Ok(Arc::clone(bucket));
        }
        request::start_runtime()?;
        let bucket = Bucket::new(self.cloud.configure(name, &self.cancel)?).map_err(|error| {
            let prefix = self.facts().prefix;
            Error::usage(format!(
                "the {prefix} variables do not describe a client for {name}"
            ))
            .with_detail("cause", self.redact(error.to_string()))
        })?;
        Ok(Arc::clone(
            buckets.entry(name.into()).or_insert(bucket.into()),
        ))
    }

    pub(super) fn facts(&self) -> &'static Facts {
        self.cloud.facts()
    }

    /// Returns nothing unless the job has used this cloud.
    pub(super) fn task_environment(&self) -> Vec<(String, Option<String>)> {
        if lock(&self.buckets).is_empty() {
            return Vec::new();
        }
        let own = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, Some(value.into_string().ok()?)))
        });
        let facts = self.facts();
        let is_shared =
            |name: &str| name.starts_with(facts.prefix) && !(facts.is_machine_specific)(name);
        let mut shared: BTreeMap<_, _> = own.filter(|(name, _)| is_shared(name)).collect();
        let derived = self.cloud.derived_variables().into_iter();
        shared.extend(derived.map(|(name, value)| (name.into(), value)));
        shared.into_iter().collect()
    }

    /// Replaces the value of each secret variable in `text` with its name.
    pub(super) fn redact(&self, text: String) -> String {
        let secrets = self.facts().secrets;
        let own = secrets.iter().map(|name| (*name, env::var(name).ok()));
        let all = own.chain(self.cloud.derived_variables());
        all.fold(text, |text, (name, value)| match value {
            // Some servers accept a dummy key of a few letters, which would match ordinary words.
            Some(value) if value.len() >= 8 && secrets.contains(&name) => {
                text.replace(&value, &format!("${name}"))
            }
            _ => text,
        })
    }

    /// Runs `steps` until one stalls, even once the job is cancelled. Unless all succeed, it warns
    /// with the message from `left`, and returns false.
    pub(super) fn tidy<T: Send>(
        &self,
        steps: impl Stream<Item = object_store::Result<T>> + Send + 'static,
        left: impl FnOnce() -> String,
    ) -> bool {
        let is_done = !self.is_unreachable.load(Relaxed) && self.run_steps(steps);
        if !is_done {
            warn(&self.observer, &left());
        }
        is_done
    }

    fn run_steps<T: Send>(
        &self,
        steps: impl Stream<Item = object_store::Result<T>> + Send + 'static,
    ) -> bool {
        let (sender, outcomes) = mpsc::channel();
        let task = request::spawn(steps.for_each(move |step| {
            let is_gone = matches!(step, Ok(_) | Err(object_store::Error::NotFound { .. }));
            let _ = sender.send(is_gone);
            async {}
        }));
        let (mut all_succeeded, mut last_step) = (true, Instant::now());
        loop {
            let is_late = self
                .cancel
                .overdue()
                .is_some_and(|time| time > TIDY_DEADLINE);
            let timeout = if is_late {
                TIDY_LATE_STEP_TIMEOUT
            } else {
                TIDY_STEP_TIMEOUT
            };
            match outcomes.recv_timeout(POLL) {
                Ok(succeeded) => {
                    (all_succeeded, last_step) = (all_succeeded && succeeded, Instant::now())
                }
                Err(RecvTimeoutError::Disconnected) => return all_succeeded,
                Err(RecvTimeoutError::Timeout) if last_step.elapsed() < timeout => {}
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        task.abort();
        self.is_unreachable
            .store(self.cancel.overdue().is_some(), Relaxed);
        false
    }
}
