//! The `spark-submit` process: starting it, hearing its log, and ending it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::{Event, Observer};
use mrhost_core::threads::{self, lock};
use mrhost_store::{Stores, is_secret_variable};
use rustix::process::{Pid, Signal, kill_process_group};

use super::SparkOptions;
use crate::context::JobContext;

const DRIVER: &str = include_str!("driver.py");
const KEPT_LINES: usize = 12;
/// These lines of Spark's log explain why a job stands still.
const WORTH_A_WARNING: [&str; 2] = [
    "Initial job has not accepted any resources",
    "Lost executor",
];
pub(super) const POLL: Duration = Duration::from_millis(10);

pub(super) struct Submission {
    child: Child,
    last_lines: Arc<Mutex<VecDeque<String>>>,
}

impl Submission {
    pub(super) fn start(
        context: &JobContext<'_>,
        options: &SparkOptions,
        folder: &Path,
        variables: &[(String, Option<String>)],
    ) -> Result<Self> {
        let driver = folder.join("mrhost_driver.py");
        fs::write(&driver, DRIVER).or_cannot("write", &driver)?;
        let home = env::var_os("SPARK_HOME").filter(|home| !home.is_empty());
        let program = home.map_or("spark-submit".into(), |home| {
            PathBuf::from(home).join("bin/spark-submit")
        });
        let start = || {
            let (log, writer) = io::pipe()?;
            let mut command = Command::new(&program);
            for (name, value) in variables {
                match value {
                    // A secret gets a prefix, since Spark copies keys that it knows by name into
                    // the settings that it ships.
                    Some(value) if is_secret_variable(name) => {
                        command.env(format!("MRHOST_SECRET_{name}"), value)
                    }
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            let child = command
                .args(options.master.iter().flat_map(|url| ["--master", url]))
                .args(["--deploy-mode", "client"])
                .args(&options.arguments)
                .args([&driver, folder])
                .stdin(Stdio::null())
                .stdout(writer.try_clone()?)
                .stderr(writer)
                // Ctrl-C is for mrhost alone, which then cancels the job in good order.
                .process_group(0)
                .spawn()?;
            Ok::<_, io::Error>((child, log))
        };
        let (child, log) = start().or_cannot("start", &program).map_err(|error| {
            error.with_help(
                "pip install pyspark provides spark-submit, which needs Java; \
                 or set SPARK_HOME to a Spark installation",
            )
        })?;
        let this = Self {
            child,
            last_lines: Arc::default(),
        };
        let (observer, stores) = (Arc::clone(&context.observer), context.stores.clone());
        let kept = Arc::clone(&this.last_lines);
        let listening = threads::builder().spawn(move || listen(log, &kept, &observer, &stores));
        listening.map(|_| this).map_err(threads::refused)
    }

    pub(super) fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Returns the error for a process that has ended with the job unfinished.
    pub(super) fn failure(&self) -> Error {
        let lines = Vec::from(lock(&self.last_lines).clone());
        Error::new(ErrorKind::Io, "spark-submit ended before the job did")
            .with_detail("log", lines.join("\n"))
            .with_help("check --master, the arguments for spark-submit, and that Java is installed")
    }

    pub(super) fn wait(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while !self.has_ended() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if !self.has_ended() {
                let _ = kill_process_group(Pid::from_child(&self.child), signal);
                self.wait(Duration::from_secs(3));
            }
        }
    }
}

fn listen(log: PipeReader, kept: &Mutex<VecDeque<String>>, observer: &Observer, stores: &Stores) {
    for line in BufReader::new(log).split(b'\n').map_while(io::Result::ok) {
        let line = stores.redact(String::from_utf8_lossy(&line).into());
        if !is_telling(&line) {
            continue;
        }
        let line = escape::excerpt(line.as_bytes(), 300);
        if let Some(start) = WORTH_A_WARNING.iter().find_map(|text| line.find(text)) {
            observer(Event::Warning {
                message: &format!("Spark: {}", &line[start..]),
            });
        }
        let mut kept = lock(kept);
        kept.push_back(line);
        if kept.len() > KEPT_LINES {
            kept.pop_front();
        }
    }
}

/// Whether a line of the log is worth showing: it is neither routine nor a frame of a stack.
pub(super) fn is_telling(line: &str) -> bool {
    !line.is_empty() && !line.starts_with([' ', '\t']) && !line.contains(" INFO ")
}
