//! `mrhost drive`, which runs a job for Python's `mrhost.run`.
//!
//! The first line of standard input describes the job in JSON, so that no other user sees it on a
//! command line. The job is cancelled when standard input closes, and so never outlives its caller.
//! Standard output gets a line of JSON for each event, and the last has the report and any failure.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use clap::Command;
use mrhost::{Error, Event, Job, Result};
use mrhost_core::threads::lock;
use mrhost_engine::Setting;
use mrhost_engine::report::{FailureReport, Recorder};
use serde_json::{Value, json};

use super::flags::with_own_compiler;
use super::run::allow_more_open_files;
use super::{server, signals};

/// Progress is sent no more often than this.
const INTERVAL: Duration = Duration::from_millis(100);

/// Each flag has a list of values, and a value that comes from a dict has a name too.
type Flags = Vec<(String, Vec<(Option<String>, String)>)>;
/// A job for a server has the server's address, and its name in the server's lists.
type Remote = Option<(String, Option<String>)>;

pub(super) fn command() -> Command {
    Command::new("drive").hide(true)
}

pub(super) fn run() -> Result<()> {
    let mut report = Value::Null;
    let outcome = drive(&mut report);
    let failure = outcome.as_ref().err().map(FailureReport::of);
    send(&json!({"type": "end", "report": report, "failure": failure}));
    Ok(())
}

fn drive(report: &mut Value) -> Result<()> {
    let mut line = String::new();
    let unreadable = |cause: String| Error::usage(format!("cannot read the job: {cause}"));
    (io::stdin().read_line(&mut line)).map_err(|error| unreadable(error.to_string()))?;
    let (flags, remote, is_temporary): (Flags, Remote, bool) =
        serde_json::from_str(&line).map_err(|error| unreadable(error.to_string()))?;
    if is_temporary {
        mrhost_store::skip_syncs();
    }
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signals::token().cancel();
    });

    let progress = Arc::new(Mutex::new(Progress::default()));
    let observer = move |event: Event<'_>| lock(&progress).observe(event);
    let job = job_of(flags)?.on_event(observer.clone());
    let job = job.cancel_with(&signals::token());
    let Some((address, name)) = remote else {
        allow_more_open_files();
        signals::watch()?;
        let (finished, outcome) = job.run_recorded(&Recorder::start());
        *report = json!(finished);
        return outcome;
    };
    let client = server::connect(&address, observer)?;
    let submitted = client.submit(&job, name.as_deref(), false)?;
    let id = submitted.id.clone();
    let outcome = client.complete(submitted);
    // A job that was cancelled before it started has no report.
    *report = (client.interruptibly(move |client| client.report(&id))).unwrap_or_default();
    outcome.map(drop)
}

fn job_of(flags: Flags) -> Result<Job> {
    let mut job = with_own_compiler(Job::new());
    for (flag, values) in flags {
        let setting = Setting::new(&flag, String::new());
        let rules = setting.rules();
        let mark = if rules.repeats { '=' } else { ':' };
        let values = values.into_iter().map(|(name, value)| match name {
            Some(name) => format!("{name}{mark}{value}"),
            None => value,
        });
        let mut values = Vec::from_iter(values);
        if !rules.repeats && values.len() > 1 {
            if !rules.is_list {
                return Err(setting.refuse("takes one value, not a list"));
            }
            values = vec![values.join(",")];
        }
        job = values.iter().fold(job, |job, value| job.set(&flag, value));
    }
    Ok(job)
}

#[derive(Default)]
struct Progress {
    phase: String,
    done: u64,
    total: u64,
    status: String,
    sent_at: Option<Instant>,
}

impl Progress {
    fn observe(&mut self, event: Event<'_>) {
        let text = |kind: &str, text: &str| send(&json!({"type": kind, "text": text}));
        match event {
            Event::Log { line, .. } => return text("log", line),
            Event::Warning { message, .. } => return text("warning", message),
            Event::Hint { message, .. } => return text("hint", message),
            Event::Phase { name, total, .. } => {
                *self = Self {
                    phase: name.into(),
                    total,
                    ..Self::default()
                };
            }
            Event::Progress { amount, .. } => self.done = self.done.saturating_add(amount),
            Event::Status { message, .. } => self.status = message.into(),
            _ => return,
        }
        if self.sent_at.is_none_or(|time| time.elapsed() >= INTERVAL) {
            self.sent_at = Some(Instant::now());
            send(&json!({
                "type": "progress",
                "phase": self.phase,
                "done": self.done,
                "total": self.total,
                "status": self.status,
            }));
        }
    }
}

/// A caller that has gone is no error here, since its closed pipe cancels the job.
fn send(event: &Value) {
    let _ = io::stdout().write_all(format!("{event}\n").as_bytes());
}
