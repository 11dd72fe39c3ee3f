//! What the job server and its clients say to each other. `server/http/openapi.json` documents it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::hash::hex;
use mrhost_core::start::Start;
use mrhost_engine::Section;
use mrhost_engine::report::{PlannedStep, StepRun};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A result that `run` would have printed is kept as one file of this name.
pub(crate) const PRINTED_FILE: &str = "stdout";
/// This header carries the token where a proxy needs `Authorization` for itself.
pub(crate) const TOKEN_HEADER: &str = "x-mrhost-token";

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Submission {
    pub name: Option<String>,
    pub flags: BTreeMap<String, Value>,
    pub job_file: Option<Section>,
    #[serde(default)]
    pub files: Vec<SubmittedFile>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SubmittedFile {
    pub path: String,
    /// This is `None` for a folder.
    pub sha256: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    pub(crate) const ALL: [Self; 5] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
    ];

    pub(crate) fn name(self) -> &'static str {
        ["queued", "running", "succeeded", "failed", "cancelled"][self as usize]
    }

    pub(crate) fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobSummary {
    pub id: String,
    pub tenant: String,
    pub name: String,
    pub state: State,
    pub submitted: String,
    pub started: Option<String>,
    pub ended: Option<String>,
    pub attempts: u32,
    pub output: String,
    pub printed: bool,
    pub removed: bool,
    pub stored_bytes: u64,
    pub cpu_seconds: f64,
    pub error: Option<String>,
    pub waiting: Option<Waiting>,
}

/// Why a queued job has not started.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiting {
    /// The job is this far back among its tenant's queued jobs, from 1.
    pub place: usize,
    /// This names what holds up the first of them.
    pub cause: String,
    pub message: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobDetail {
    #[serde(flatten)]
    pub summary: JobSummary,
    pub flags: BTreeMap<String, Vec<String>>,
    pub failure: Option<Failure>,
    pub counters: Counters,
    pub seconds: Option<f64>,
    #[serde(flatten)]
    pub start: Option<Start>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiled_share: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub kind: String,
    pub message: String,
    pub details: Vec<Detail>,
    pub help: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Detail {
    label: String,
    text: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let detail = |(label, text): (&str, &str)| Detail {
            label: label.into(),
            text: text.into(),
        };
        Self {
            kind: error.kind().name().into(),
            message: error.message().into(),
            details: error.details().map(detail).collect(),
            help: error.help().map(String::from),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        // `OutputClosed` would end the command with exit code 0.
        let kind = ErrorKind::named(&failure.kind).filter(|kind| *kind != ErrorKind::OutputClosed);
        let error = Self::new(kind.unwrap_or(ErrorKind::Io), failure.message);
        let details = failure.details.into_iter();
        let error = details.fold(error, |error, detail| {
            error.with_detail(detail.label, detail.text)
        });
        failure.help.into_iter().fold(error, Self::with_help)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum JobEvent {
    /// This is not stored, and a watcher gets it whenever it changes.
    Waiting(Waiting),
    Start {
        attempt: u32,
    },
    Plan {
        steps: Vec<PlannedStep>,
    },
    Step(StepRun),
    Phase {
        name: String,
        total: u64,
    },
    Progress {
        done: u64,
    },
    Status {
        message: String,
    },
    Tasks {
        tasks: Vec<Value>,
        counters: Counters,
    },
    Log {
        line: String,
    },
    Warning {
        message: String,
    },
    Hint {
        message: String,
    },
    End {
        job: Box<JobDetail>,
    },
    /// The event is of a type that only a later server knows.
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileEntry {
    pub name: String,
    /// This is `None` for a folder.
    pub bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ErrorBody {
    pub error: Refusal,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The value of this flag is what a submission was refused for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flag: Option<String>,
}

/// Returns the time in milliseconds since 1970.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(crate) fn show_time(milliseconds: i64) -> String {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    format!("{time:.3}")
}

/// Returns this many unguessable random bytes, in hexadecimal.
pub(crate) fn random_hex(bytes: usize) -> String {
    use ring::rand::SecureRandom;
    let mut random = vec![0; bytes];
    let filled = ring::rand::SystemRandom::new().fill(&mut random);
    filled.expect("the system gives random numbers");
    hex(&random)
}

pub(crate) fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
