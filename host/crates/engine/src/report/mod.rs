//! What happened in a run, as `--report` writes it. Its JSON names never change.

mod html;
mod recorder;
mod reuse;
mod timeline;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use html::thousands;
pub(crate) use recorder::MapTimes;
pub use recorder::Recorder;
pub use reuse::ReuseReport;
pub use reuse::{Reuse, UNKEPT_TASKS};
pub use timeline::{PlannedStep, StepRun};

use mrhost_core::cancel::Cancel;
use mrhost_core::cost::Usage;
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, OrCannot, Position, Result};
use mrhost_core::start::Start;
use mrhost_sandbox::Coverage;

const VERSION: u32 = 1;

/// The counters, tasks and timings of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    version: u32,
    status: &'static str,
    seconds: f64,
    /// A job with invalid settings may have no time and seed.
    #[serde(flatten)]
    start: Option<Start>,
    counters: Counters,
    modules: Vec<Module>,
    timings: Timings,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    incremental: Option<ReuseReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    python: Option<Coverage>,
    steps: Vec<Step>,
    tasks: Vec<TaskReport>,
    failure: Option<FailureReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Module {
    role: &'static str,
    path: String,
    sha256: String,
}

/// The seconds of each phase, summed over the steps. `fsync` is part of the others, and is summed
/// over the threads.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Timings {
    pub plan: f64,
    pub compile: f64,
    pub map: f64,
    pub reduce: f64,
    pub commit: f64,
    pub fsync: f64,
}

#[derive(Clone, Debug, Serialize)]
struct Step {
    name: String,
    /// A loop's rounds are numbered from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    round: Option<u32>,
    reused: bool,
    counters: Counters,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskReport {
    pub step: String,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    #[serde(skip_deserializing)]
    pub phase: &'static str,
    pub index: usize,
    pub status: TaskStatus,
    pub attempts: u32,
    pub thread: usize,
    /// The task started this many seconds after the job began.
    pub start: f64,
    pub seconds: f64,
    pub input_records: u64,
    pub output_records: u64,
    /// This describes a map task's split.
    pub input: Option<String>,
    /// Only a map task under `--incremental` has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse: Option<Reuse>,
    /// This is the guest's last status, or the failure's message.
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskStatus {
    #[default]
    Succeeded,
    Failed,
    /// Something else failed first.
    Stopped,
}

/// An error, as a report holds it.
#[derive(Clone, Debug, Serialize)]
pub struct FailureReport {
    kind: &'static str,
    message: String,
    path: Option<String>,
    offset: Option<u64>,
    row: Option<u64>,
    line: Option<u64>,
    record: Option<String>,
    key: Option<String>,
    cause: Option<String>,
    backtrace: Option<String>,
    log: Option<String>,
    help: Option<String>,
    /// This is the whole error, as the terminal shows it.
    text: String,
}

impl FailureReport {
    pub fn of(error: &Error) -> Self {
        let detail = |label| error.detail(label).map(String::from);
        let (offset, row) = match error.place() {
            Some((_, Position::Byte(offset))) => (Some(*offset), None),
            Some((_, Position::Row(row))) => (None, Some(*row)),
            _ => (None, None),
        };
        Self {
            kind: error.kind().name(),
            message: error.message().into(),
            path: error.place().map(|(path, _)| path.display().to_string()),
            offset,
            row,
            line: error.detail("line").and_then(|line| line.parse().ok()),
            record: detail("record"),
            key: detail("key"),
            cause: detail("cause"),
            backtrace: detail("stack"),
            log: detail("log"),
            help: error.help().map(String::from),
            text: error.to_string(),
        }
    }
}

impl Report {
    fn begun() -> Self {
        Self {
            version: VERSION,
            status: "",
            seconds: 0.0,
            start: None,
            counters: Counters::default(),
            modules: Vec::new(),
            timings: Timings::default(),
            usage: Usage::default(),
            incremental: None,
            python: None,
            steps: Vec::new(),
            tasks: Vec::new(),
            failure: None,
        }
    }

    /// How long the job took.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    #[doc(hidden)]
    pub fn start(&self) -> Option<&Start> {
        self.start.as_ref()
    }

    /// The share of a Python job's records that ran compiled, from 0 to 1.
    pub fn compiled_share(&self) -> Option<f64> {
        self.python.as_ref()?.share()
    }

    /// A counter's total over all steps. Hadoop's standard counters are in the group `mrhost`.
    pub fn counter(&self, group: &str, name: &str) -> Option<i64> {
        self.counters.get(group, name)
    }

    /// The group, name and total of each counter, sorted. Guests choose their own counters' names.
    pub fn counters(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.counters.iter()
    }

    /// The names of the steps that `--resume` did not run again, or ran only later rounds of.
    pub fn reused_steps(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter(|step| step.reused && step.round.is_none_or(|round| round == 1))
            .map(|step| step.name.as_str())
    }

    /// The whole report, as `--report` writes it.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        (self.write_json(&mut json)).expect("a report's keys are all strings");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, self)?;
        out.write_all(b"\n").and_then(|()| out.flush())
    }

    /// Whether the file is empty or begins as a report does, and so is safe to replace.
    pub fn is_stored_at(path: &Path) -> bool {
        let mut start = String::new();
        let read = File::open(path).and_then(|file| file.take(400).read_to_string(&mut start));
        let is_json = start.starts_with("{\n  \"version\"") && start.contains("\"status\"");
        read.is_ok_and(|length| length == 0 || is_json || start.contains("<title>mrhost"))
    }

    pub fn write(&self, path: &Path, cancel: &Cancel) -> Result<()> {
        if is_page(path) {
            write_file(path, self.to_html(), cancel)
        } else if may_block(path) {
            write_file(path, self.to_json(), cancel)
        } else {
            // The text of many tasks would take more memory than the report does.
            let written = File::create(path).and_then(|file| self.write_json(BufWriter::new(file)));
            written.or_cannot("write", path)
        }
    }

    pub fn to_html(&self) -> String {
        html::page(self)
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    pub fn all_counters(&self) -> &Counters {
        &self.counters
    }

    /// Applies `edit` to each of the host's texts that can hold a path, and replaces the failure.
    pub fn edited(mut self, edit: impl Fn(&str) -> String, failure: Option<&Error>) -> Self {
        self.modules
            .iter_mut()
            .for_each(|module| module.path = edit(&module.path));
        self.tasks.iter_mut().for_each(|task| task.edit(&edit));
        self.failure = failure.map(FailureReport::of);
        self
    }
}

impl TaskReport {
    /// See [`Report::edited`].
    pub fn edit(&mut self, edit: impl Fn(&str) -> String) {
        // Any other task's message is its guest's status.
        let failure = (self.message.as_mut()).filter(|_| self.status == TaskStatus::Failed);
        for text in self.input.iter_mut().chain(failure) {
            *text = edit(text);
        }
    }
}

/// Whether a report of this name is a page, and not JSON.
pub fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("html") || extension.eq_ignore_ascii_case("htm")
    })
}

pub fn write_file(path: &Path, text: String, cancel: &Cancel) -> Result<()> {
    let owned = path.to_owned();
    let write = move || fs::write(&owned, text).or_cannot("write", &owned);
    match may_block(path) {
        true => cancel.run_blocking(write)?,
        false => write(),
    }
}

/// A write to a pipe with no reader blocks, so the user must be able to cancel it.
fn may_block(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}
