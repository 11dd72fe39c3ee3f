//! Runs requests on a pool of threads, for callers that block.

use std::sync::{OnceLock, mpsc};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::threads;
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;

/// The runtime holds threads and no settings, so all jobs share it.
static RUNTIME: OnceLock<Runtime> = OnceLock::new();

pub(super) fn start_runtime() -> Result<()> {
    if RUNTIME.get().is_none() {
        let built = runtime::Builder::new_multi_thread().enable_all().build();
        if let Err(spare) = RUNTIME.set(built.map_err(threads::refused)?) {
            spare.shutdown_background();
        }
        // A program that embeds the library may have installed another provider already.
        #[allow(deprecated, reason = "the other provider adds minutes to every build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
    }
    Ok(())
}

pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
    let runtime = RUNTIME.get().expect("the client has started it");
    runtime.spawn(work).abort_handle()
}

/// A request that is under way. Dropping it aborts the request.
///
/// It is awaited through a channel, because the caller may itself be inside a runtime.
pub(super) struct Request<T> {
    answer: mpsc::Receiver<object_store::Result<T>>,
    task: AbortHandle,
    cancel: Cancel,
}

impl<T: Send + 'static> Request<T> {
    pub(super) fn start(
        cancel: &Cancel,
        work: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Self {
        let (sender, answer) = mpsc::channel();
        let task = spawn(async move { drop(sender.send(work.await)) });
        Self {
            answer,
            task,
            cancel: cancel.clone(),
        }
    }

    /// If the job is cancelled, the error holds the reason.
    pub(super) fn wait(&self) -> object_store::Result<T> {
        let answer = self.cancel.receive(&self.answer).map_err(generic)?;
        answer.unwrap_or_else(|| Err(generic("the request was dropped")))
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(super) fn generic(
    source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> object_store::Error {
    object_store::Error::Generic {
        store: "object store",
        source: source.into(),
    }
}
