//! Tells the driver which stages to run, and reads their outcomes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::Observer;
use mrhost_core::threads;
use mrhost_store::{Stores, is_secret_variable};
use serde::Serialize;
use serde_json::{Value, json};

use super::SparkOptions;
use super::submit::{POLL, Submission, is_telling};
use super::yarn::Application;
use crate::context::JobContext;
use crate::runner::remote::to_json;

/// Spark gets this long to stop by itself. After a signal the whole process has ten seconds.
const STOPPING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StageKind {
    /// This stage maps only to sample the keys.
    Sample,
    Map,
    /// This stage reads what the stage before it has shuffled.
    Reduce,
}

#[derive(Serialize)]
pub(crate) struct Stage {
    pub kind: StageKind,
    pub title: String,
    /// This names the shipped file that describes the stage to all its tasks.
    pub spec: String,
    /// The stage has this many tasks.
    pub count: usize,
    /// Each task that maps has its spec and its preferred hosts here.
    #[serde(skip)]
    pub tasks: Vec<(String, Vec<String>)>,
    /// The stage writes a shuffle of this many partitions, or none if this is 0.
    pub partitions: usize,
    /// Its tasks get the variables that the job's stores need, such as credentials.
    pub needs_credentials: bool,
}

/// A request for the blocks labelled `first` to `last`, in these partitions of the latest shuffle.
#[derive(Serialize)]
pub(crate) struct Fetch {
    pub title: String,
    pub partitions: BTreeSet<usize>,
    pub first: Vec<u8>,
    pub last: Vec<u8>,
}

pub(crate) enum StageError {
    Other(Error),
    /// A task's last attempt asked to be retried, and sent this failure.
    Retried(Vec<u8>),
}

impl From<Error> for StageError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// A Spark application. Dropping it cancels what it is running.
pub(crate) struct Spark {
    pub stores: Stores,
    /// These are only names. The values reach the driver in its environment, and stay off the disk.
    store_variables: Vec<String>,
    /// These are the store variables that hold credentials.
    secret_variables: Vec<String>,
    /// Tasks travel in the clear, and the user has not accepted that for keys.
    is_unencrypted: bool,
    observer: Observer,
    yarn: Application,
    pub(super) folder: PathBuf,
    /// Both pipes stay open until Spark is told to stop. The driver stops when the first closes.
    pipes: Option<[File; 2]>,
    replies: Receiver<String>,
    submission: Submission,
    /// This is `None` until the driver is ready.
    cores: Option<usize>,
    unshipped: Vec<PathBuf>,
    files: usize,
}

impl Spark {
    /// Starts Spark without waiting for it. Executors run `binary`, and `folder` must be new.
    pub(crate) fn submit(
        context: &JobContext<'_>,
        options: &SparkOptions,
        binary: &Path,
        folder: &Path,
    ) -> Result<Self> {
        let folder = std::path::absolute(folder).or_cannot("find", folder)?;
        fs::create_dir(&folder).or_cannot("create", &folder)?;
        let pipe = |name: &str| {
            let path = folder.join(name);
            make_pipe(&path).or_cannot("create", &path)?;
            // Opening a pipe for both reading and writing does not block.
            (File::options().read(true).write(true).open(&path)).or_cannot("open", &path)
        };
        let pipes = [pipe("commands")?, pipe("replies")?];
        let replied = File::open(folder.join("replies")).or_cannot("open a pipe in", &folder)?;
        let (sender, replies) = mpsc::sync_channel(4);
        let mut lines = BufReader::new(replied).lines().map_while(Result::ok);
        let listening =
            threads::builder().spawn(move || lines.try_for_each(|line| sender.send(line)));
        listening.map_err(threads::refused)?;
        let variables = context.stores.task_environment()?;
        let submission = Submission::start(context, options, &folder, &variables)?;
        let copy = folder.join("mrhost");
        fs::copy(binary, &copy).or_cannot("copy", binary)?;
        let secrets =
            (variables.iter()).filter(|(name, value)| value.is_some() && is_secret_variable(name));
        Ok(Self {
            secret_variables: secrets.map(|(name, _)| name.clone()).collect(),
            is_unencrypted: false,
            observer: Arc::clone(&context.observer),
            yarn: Application::default(),
            stores: context.stores.clone(),
            store_variables: variables.into_iter().map(|(name, _)| name).collect(),
            folder,
            pipes: Some(pipes),
            replies,
            submission,
            cores: None,
            unshipped: vec![copy],
            files: 0,
        })
    }

    /// Has `make` create a file that goes out with the next stage, and gives its name there.
    pub(crate) fn ship(
        &mut self,
        module_hash: Option<&str>,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<String> {
        self.files += 1;
        let name = match module_hash {
            Some(hash) => format!("mrhost-{hash:.16}.wasm"),
            None => format!("mrhost-{}", self.files),
        };
        if self.folder.join(&name).exists() {
            return Ok(name);
        }
        make(&self.folder.join(&name))?;
        self.unshipped.push(self.folder.join(&name));
        Ok(name)
    }

    /// Returns how many tasks Spark expects to run at once.
    pub(crate) fn cores(&mut self, cancel: &Cancel) -> Result<usize, StageError> {
        if self.cores.is_none() {
            self.await_done(cancel, &mut |_| Ok(()))?;
        }
        Ok(self.cores.unwrap_or(1))
    }

    /// Gives `take` the outcome of each attempt that ends, which may be of an earlier stage.
    pub(crate) fn run(
        &mut self,
        stage: &Stage,
        cancel: &Cancel,
        take: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<(), StageError> {
        self.cores(cancel)?;
        if stage.needs_credentials && self.is_unencrypted && !self.secret_variables.is_empty() {
            return Err(keys_in_the_clear(&self.secret_variables).into());
        }
        let tasks = self.folder.join("tasks.json");
        fs::write(&tasks, to_json(&stage.tasks)).or_cannot("write", &tasks)?;
        let files = std::mem::take(&mut self.unshipped);
        let mut order = json!(stage);
        order["tasks"] = json!(tasks.to_string_lossy());
        order["files"] = files.iter().map(|file| file.to_string_lossy()).collect();
        order["variables"] = json!(self.store_variables);
        self.carry_out(&order, cancel, take)
    }

    /// Returns the blocks, joined in order. If Spark runs tasks again, `take` gets their outcomes.
    pub(crate) fn fetch(
        &mut self,
        blocks: &Fetch,
        cancel: &Cancel,
        take: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Vec<u8>, StageError> {
        let file = self.folder.join("fetched");
        let mut order = json!(blocks);
        (order["kind"], order["file"]) = (json!("fetch"), json!(file.to_string_lossy()));
        self.carry_out(&order, cancel, take)?;
        Ok(fs::read(&file).or_cannot("read", &file)?)
    }

    fn carry_out(
        &mut self,
        order: &Value,
        cancel: &Cancel,
        take: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<(), StageError> {
        let path = self.folder.join("order.json");
        fs::write(&path, order.to_string()).or_cannot("write", &path)?;
        let [commands, _] = self.pipes.as_mut().expect("no stage follows a stop");
        writeln!(commands, "{}", path.display()).or_cannot("write to a pipe in", &self.folder)?;
        self.await_done(cancel, take)
    }

    fn await_done(
        &mut self,
        cancel: &Cancel,
        take: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<(), StageError> {
        loop {
            cancel.check()?;
            let has_ended = self.submission.has_ended();
            // What an ended process wrote last may still be on its way.
            let patience = if has_ended { 20 * POLL } else { POLL };
            let line = match self.replies.recv_timeout(patience) {
                Ok(line) => line,
                Err(_) if has_ended => return Err(self.submission.failure().into()),
                Err(_) => continue,
            };
            match line.split_once(' ').unwrap_or_default() {
                ("outcome", outcome) => take(outcome)?,
                ("done", cores) => {
                    self.cores = cores.parse().ok();
                    return Ok(());
                }
                ("exposed", _) => return Err(keys_in_the_clear(&self.secret_variables).into()),
                ("failed", text) => return Err(explain(text, &self.stores)),
                (kind, text) => self.note(kind, text),
            }
        }
    }

    /// Takes a reply that neither is an outcome nor ends an order.
    fn note(&mut self, kind: &str, text: &str) {
        match kind {
            "unencrypted" => self.is_unencrypted = true,
            "submitting" => self.yarn.submitting(text, &self.observer),
            "yarn" => {
                if let Ok(status) = serde_json::from_str(text) {
                    self.yarn.show(status, &self.observer);
                }
            }
            "dequeued" => self.yarn.dequeued(),
            _ => {}
        }
    }

    /// Ends the application, and gives `discard` the outcomes that still arrive.
    pub(crate) fn stop(&mut self, mut discard: impl FnMut(&str)) {
        if self.pipes.take().is_none() {
            return;
        }
        let mut hear = |this: &mut Self, line: String| match line.split_once(' ') {
            Some(("outcome", outcome)) => discard(outcome),
            Some((kind, text)) => this.note(kind, text),
            None => {}
        };
        while let Ok(line) = self.replies.try_recv() {
            hear(self, line);
        }
        // A driver that is still starting has nothing to tidy, unless its application is queued.
        if self.cores.is_none() && !self.yarn.may_be_queued() {
            return;
        }
        let deadline = Instant::now() + STOPPING;
        let left = || deadline.saturating_duration_since(Instant::now());
        while let Ok(line) = self.replies.recv_timeout(left()) {
            hear(self, line);
        }
        self.submission.wait(left());
        self.yarn.warn_if_left(&self.observer);
    }
}

impl Drop for Spark {
    fn drop(&mut self) {
        self.stop(|_| {});
    }
}

fn keys_in_the_clear(names: &[String]) -> Error {
    let names = names.join(", ");
    Error::usage(format!(
        "{names} would travel to Spark's executors in the clear"
    ))
    .with_help(
        "encrypt them with both spark.authenticate and spark.network.crypto.enabled, \
         or accept that with -- --conf spark.mrhost.allowUnencryptedKeys=true",
    )
}

/// `exception` is what ended a stage, as a JSON string.
fn explain(exception: &str, stores: &Stores) -> StageError {
    let text = stores.redact(serde_json::from_str::<String>(exception).unwrap_or_default());
    let ours = (text.split("mrhost-failure=").skip(1))
        .find_map(|rest| BASE64_STANDARD.decode(rest.lines().next()?).ok());
    ours.map(StageError::Retried).unwrap_or_else(|| {
        let lines = text.lines().filter(|line| is_telling(line)).take(6);
        let lines: Vec<_> = (lines.map(|line| escape::excerpt(line.as_bytes(), 600))).collect();
        let error = Error::new(ErrorKind::Io, "Spark gave up the job");
        let help = "the executors' logs say more; docs/spark.md lists what they need";
        StageError::Other(error.with_detail("cause", lines.join("\n")).with_help(help))
    })
}

#[expect(
    unsafe_code,
    reason = "no safe call gives this on both Linux and macOS"
)]
fn make_pipe(path: &Path) -> std::io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: `path` ends in a zero byte, and outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
