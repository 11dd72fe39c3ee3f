//! One job's settings and connections for S3, from the `AWS_` variables and the profile.

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt};
use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{Error, Result};
use mrhost_core::event::{Observer, warn};
use mrhost_core::flag;
use mrhost_core::threads::lock;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};

use super::bucket::Bucket;
use super::profile::Profile;
use super::{request, role};

const DEFAULT_ATTEMPTS: u64 = 10;
/// The library's own 30 s is too short for many parts on their way over one slow link.
const DEFAULT_TIMEOUT: &str = "2m";
/// Tidying up must not hold a failed job back for as long as the server is away.
const TIDY_STEP_TIMEOUT: Duration = Duration::from_secs(4);
/// This long after `--timeout` or a signal, tidying goes on only while its steps end at once.
const TIDY_DEADLINE: Duration = Duration::from_millis(1500);
const TIDY_LATE_STEP_TIMEOUT: Duration = Duration::from_millis(250);
const SECRETS: [&str; 6] = [
    "AWS_SESSION_TOKEN",
    "AWS_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SSE_CUSTOMER_KEY_BASE64",
];
/// Variables with these words name a file, an address or a role of the submitting machine.
const MACHINE_SPECIFIC: [&str; 5] = ["_FILE", "_CONTAINER_", "_ROLE_", "_METADATA_", "_PROFILE"];

pub fn is_secret_variable(name: &str) -> bool {
    SECRETS.contains(&name)
}

pub(super) struct Client {
    pub cancel: Cancel,
    observer: Observer,
    /// The profile is read when the job first uses S3.
    profile: OnceLock<Profile>,
    buckets: Mutex<BTreeMap<String, Arc<Bucket>>>,
    /// A tidy-up has stalled after `--timeout` or a signal, so later ones are not tried.
    is_unreachable: AtomicBool,
}

impl Client {
    pub(super) fn new(cancel: &Cancel, observer: &Observer) -> Self {
        Self {
            cancel: cancel.clone(),
            observer: Arc::clone(observer),
            profile: OnceLock::new(),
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
        if self.profile.get().is_none() {
            let _ = self.profile.set(Profile::load(&self.cancel)?);
        }
        let bucket = Arc::new(self.connect(name)?);
        buckets.insert(name.into(), Arc::clone(&bucket));
        Ok(bucket)
    }

    fn connect(&self, bucket: &str) -> Result<Bucket> {
        let attempts = env::var("AWS_MAX_ATTEMPTS").map_or(Ok(DEFAULT_ATTEMPTS), |text| {
            let count = flag::count(&text, 1..=100);
            count.map_err(|why| Error::usage(format!("invalid AWS_MAX_ATTEMPTS '{text}': {why}")))
        })?;
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(RetryConfig {
                max_retries: attempts as usize - 1,
                retry_timeout: Duration::from_secs(300),
                backoff: BackoffConfig {
                    base: 3.0,
                    ..BackoffConfig::default()
                },
            });
        if env::var_os("AWS_TIMEOUT").is_none() {
            let timeout = AmazonS3ConfigKey::Client(ClientConfigKey::Timeout);
            builder = builder.with_config(timeout, DEFAULT_TIMEOUT);
        }
        let profile = self.profile.get();
        if let Some(profile) = profile {
            builder = profile.configure(builder);
        }
        let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
        let endpoint = (endpoints.iter()).find_map(|key| builder.get_config_value(key));
        let endpoint = endpoint.as_deref().map(parse_endpoint).transpose()?;
        if let Some(endpoint) = &endpoint {
            builder = builder.with_allow_http(endpoint.scheme() == "http");
        }
        if !profile.is_some_and(Profile::has_credentials) {
            builder = role::restrict(builder, endpoint.as_ref());
        }
        Bucket::new(builder).map_err(|error| {
            Error::usage("the AWS_ variables do not describe an S3 client")
                .with_detail("cause", self.redact(error.to_string()))
        })
    }

    /// Returns nothing unless the job has used S3.
    pub(super) fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        let Some(profile) = self.profile.get() else {
            return Ok(Vec::new());
        };
        let own = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, Some(value.into_string().ok()?)))
        });
        let is_shared = |name: &str| {
            let is_specific = MACHINE_SPECIFIC.iter().any(|word| name.contains(word));
            name == role::METADATA_DISABLED || (name.starts_with("AWS_") && !is_specific)
        };
        let mut shared: BTreeMap<_, _> = own.filter(|(name, _)| is_shared(name)).collect();
        let of_profile = profile.variables().into_iter();
        shared.extend(of_profile.map(|(name, value)| (name.into(), value)));
        if shared.contains_key("AWS_ACCESS_KEY_ID") {
            // An executor's own token would not belong to these keys.
            shared.entry("AWS_SESSION_TOKEN".into()).or_default();
        }
        Ok(shared.into_iter().collect())
    }

    /// Replaces the value of each secret variable in `text` with its name.
    pub(super) fn redact(&self, text: String) -> String {
        let of_profile = self.profile.get().map(Profile::variables);
        let own = SECRETS.map(|name| (name, env::var(name).ok()));
        let all = own.into_iter().chain(of_profile.into_iter().flatten());
        all.fold(text, |text, (name, value)| match value {
            // Some servers accept a dummy key of a few letters, which would match ordinary words.
            Some(value) if value.len() >= 8 && is_secret_variable(name) => {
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

/// Checks the endpoint here, because the library would panic on one that is not a URL.
fn parse_endpoint(endpoint: &str) -> Result<url::Url> {
    let url = url::Url::parse(endpoint).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.password().is_none()
            && endpoint.bytes().all(|byte| byte.is_ascii_graphic())
    });
    url.ok_or_else(|| {
        Error::usage("AWS_ENDPOINT_URL, or the profile's endpoint_url, must be http://HOST:PORT or https://HOST, with no password")
    })
}
