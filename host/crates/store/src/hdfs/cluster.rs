//! The connection to one name service, and the threads that serve it, for callers that block.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use hdfs_native::{Client, ClientBuilder, HdfsError};
use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{Error, Result};
use mrhost_core::event::{Observer, warn};
use mrhost_core::threads;
use tokio::runtime::{self, Handle, Runtime};
use tokio::task::AbortHandle;

use super::settings::{NameService, Settings};
use super::web::WebHdfs;

/// The threads copy bytes and verify checksums. They are few, as many tasks may share a machine.
const MAX_THREADS: usize = 8;
/// With only one NameNode, the library's 15 attempts would keep a user waiting for minutes.
const LONE_NAMENODE_ATTEMPTS: &str = "3";
/// Tidying up must not hold a job back for as long as the NameNode is away.
const TIDY_TIMEOUT: Duration = Duration::from_secs(20);
/// After `--timeout` or a signal, tidying up is cut short once this much time has passed.
const TIDY_DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Cluster {
    /// This is a logical name, or `HOST:PORT`.
    pub name: String,
    pub client: Client,
    pub web: Arc<WebHdfs>,
    pub cancel: Cancel,
    pub observer: Observer,
    /// A DataNode may have died, which the NameNode takes minutes to notice.
    pub has_failed_write: AtomicBool,
    /// WebHDFS has failed to say where blocks are, so it is not asked again.
    pub hides_blocks: AtomicBool,
    threads: Threads,
}

/// A cluster's runtime. Dropping it ends the library's own tasks, such as the renewal of leases.
struct Threads(Handle, Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        self.1
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

impl Cluster {
    /// Makes the client, but does not connect yet.
    pub(super) fn new(
        service: NameService,
        settings: &Settings,
        cancel: &Cancel,
        observer: &Observer,
    ) -> Result<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let built = runtime::Builder::new_multi_thread()
            .worker_threads(cores.min(MAX_THREADS))
            .enable_all()
            .build();
        let runtime = built.map_err(threads::refused)?;
        let threads = Threads(runtime.handle().clone(), Some(runtime));
        let (name, mut properties) = (service.name.clone(), settings.properties.clone());
        if service.rpc_addresses.len() == 1 {
            let attempts = properties.entry("dfs.client.failover.max.attempts".into());
            attempts.or_insert(LONE_NAMENODE_ATTEMPTS.into());
        }
        // The library does not trim the items of this list.
        if let Some(ids) = properties.get_mut(&format!("dfs.ha.namenodes.{name}")) {
            ids.retain(|character| !character.is_whitespace());
        }
        let mut builder = ClientBuilder::new()
            .with_url(format!("hdfs://{name}"))
            // mrhost has already read the configuration files.
            .with_config_dir("/dev/null")
            .with_config(properties)
            .with_io_runtime(threads.0.clone());
        if !settings.uses_kerberos() {
            builder = builder.with_user(settings.user());
        }
        // Building the client may block while it looks up host names.
        let client = cancel.run_blocking(|| builder.build())?.map_err(|error| {
            Error::usage(format!("cannot use hdfs://{name}: {error}"))
                .with_help("check the URL, and the files in HADOOP_CONF_DIR")
        })?;
        Ok(Self {
            web: Arc::new(WebHdfs::new(service, settings, &client)),
            name,
            client,
            cancel: cancel.clone(),
            observer: Arc::clone(observer),
            has_failed_write: AtomicBool::new(false),
            hides_blocks: AtomicBool::new(false),
            threads,
        })
    }

    pub(super) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = hdfs_native::Result<T>> + Send + 'static,
    ) -> Call<T> {
        let (sender, answer) = mpsc::channel();
        let task = (self.threads.0).spawn(async move { drop(sender.send(work.await)) });
        Call {
            answer,
            task: task.abort_handle(),
            cancel: self.cancel.clone(),
        }
    }

    /// Starts work whose outcome does not matter.
    pub(super) fn detach(&self, work: impl Future<Output: Send + 'static> + Send + 'static) {
        self.threads.0.spawn(work);
    }

    /// Waits a short while for `work`, even once the job is cancelled, and says if it succeeded.
    pub(super) fn finish(
        &self,
        work: impl Future<Output = hdfs_native::Result<()>> + Send + 'static,
    ) -> bool {
        let (call, start) = (self.start(work), Instant::now());
        loop {
            let is_late = self
                .cancel
                .overdue()
                .is_some_and(|overdue| overdue > TIDY_DEADLINE);
            let limit = if is_late { 10 * POLL } else { TIDY_TIMEOUT };
            match call.answer.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) if start.elapsed() < limit => {}
                answer => return matches!(answer, Ok(Ok(()))),
            }
        }
    }

    /// Cleans up with `work`. If that fails, it warns with the message from `left`.
    pub(super) fn tidy(
        &self,
        work: impl Future<Output = hdfs_native::Result<()>> + Send + 'static,
        left: impl FnOnce() -> String,
    ) {
        if !self.finish(work) {
            warn(&self.observer, &left());
        }
    }

    /// Warns once that splits will have no hosts.
    pub(super) fn give_up_on_blocks(&self, why: &str) {
        if !self.hides_blocks.swap(true, Relaxed) {
            let message = format!("splits have no hosts, because {why}");
            warn(&self.observer, &message);
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(token) = self.web.own_token() {
            let client = self.client.clone();
            // If this fails, the token expires by itself.
            self.finish(async move { client.cancel_delegation_token(&token).await });
        }
    }
}

/// A call that is under way. Dropping it aborts the call.
///
/// It is awaited through a channel, because the caller may itself be inside a runtime.
pub(super) struct Call<T> {
    answer: mpsc::Receiver<hdfs_native::Result<T>>,
    task: AbortHandle,
    cancel: Cancel,
}

impl<T> Call<T> {
    /// Waits for the answer. The outer error says why the job was cancelled.
    pub(super) fn wait(&self) -> Result<hdfs_native::Result<T>> {
        let dropped = || HdfsError::DataTransferError("the call ended without an answer".into());
        let answer = self.cancel.receive(&self.answer)?;
        Ok(answer.unwrap_or_else(|| Err(dropped())))
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
