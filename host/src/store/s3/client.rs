//! One client for each bucket, and the threads on which requests run.

use std::collections::BTreeMap;
use std::env;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;

use super::without_secrets;
use crate::support::error::{Error, Result};
use crate::support::flag;
use crate::support::threads::{self, lock};

const DEFAULT_ATTEMPTS: u64 = 10;
/// The library's own 30 s is too short for many parts on their way over one slow link.
const DEFAULT_TIMEOUT: &str = "2m";
/// Tidying up must not hold a failed job back for as long as the server is away.
const TIDYING_PATIENCE: Duration = Duration::from_secs(4);

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub(super) fn store(bucket: &str) -> Result<Arc<AmazonS3>> {
    static STORES: Mutex<BTreeMap<String, Arc<AmazonS3>>> = Mutex::new(BTreeMap::new());
    let mut stores = lock(&STORES);
    if let Some(store) = stores.get(bucket) {
        return Ok(Arc::clone(store));
    }
    if RUNTIME.get().is_none() {
        let built = runtime::Builder::new_multi_thread().enable_all().build();
        let _ = RUNTIME.set(built.map_err(threads::refused)?);
        // A program that embeds the library may have chosen another already.
        #[allow(deprecated, reason = "the other provider adds minutes to every build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
    let store = Arc::new(configure(bucket)?);
    stores.insert(bucket.into(), Arc::clone(&store));
    Ok(store)
}

fn configure(bucket: &str) -> Result<AmazonS3> {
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
    let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    if let Some(endpoint) = (endpoints.iter()).find_map(|key| builder.get_config_value(key)) {
        builder = builder.with_allow_http(scheme_of(&endpoint)? == "http");
    }
    builder.build().map_err(|error| {
        Error::usage("the AWS_ variables do not describe an S3 client")
            .with_detail("cause", without_secrets(&error.to_string()))
    })
}

/// The library would panic on an endpoint that is no URL.
fn scheme_of(endpoint: &str) -> Result<String> {
    let url = url::Url::parse(endpoint).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.password().is_none()
            && endpoint.bytes().all(|byte| byte.is_ascii_graphic())
    });
    url.map(|url| url.scheme().into()).ok_or_else(|| {
        Error::usage("AWS_ENDPOINT_URL must be http://HOST:PORT or https://HOST, with no password")
    })
}

/// Goes through `steps` while they keep ending soon, and says whether all have succeeded.
pub(super) fn tidy<T: Send>(
    steps: impl Stream<Item = object_store::Result<T>> + Send + 'static,
) -> bool {
    let tidying = Request::start(async move {
        let (mut steps, mut all_succeeded) = (std::pin::pin!(steps), true);
        loop {
            match tokio::time::timeout(TIDYING_PATIENCE, steps.next()).await {
                Ok(Some(step)) => all_succeeded &= step.is_ok(),
                Ok(None) => return Ok(all_succeeded),
                Err(_) => return Ok(false),
            }
        }
    });
    tidying.wait().unwrap_or(false)
}

/// A request under way. Dropping it gives it up.
///
/// It is awaited through a channel, because the caller may itself be inside a runtime.
pub(super) struct Request<T> {
    answer: mpsc::Receiver<object_store::Result<T>>,
    task: AbortHandle,
}

impl<T: Send + 'static> Request<T> {
    pub(super) fn start(
        work: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Self {
        let (sender, answer) = mpsc::channel();
        let runtime = RUNTIME.get().expect("an address has started it");
        let task = runtime.spawn(async move { drop(sender.send(work.await)) });
        Self {
            answer,
            task: task.abort_handle(),
        }
    }

    pub(super) fn wait(&self) -> object_store::Result<T> {
        self.answer.recv().unwrap_or_else(|lost| {
            Err(object_store::Error::Generic {
                store: "S3",
                source: lost.into(),
            })
        })
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
