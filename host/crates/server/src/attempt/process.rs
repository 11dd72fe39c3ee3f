//! The process of one attempt. It stops in good order when the server shuts its socket, or dies.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{self, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, thread};

use mrhost_core::cancel::Cancel;
use mrhost_core::cost::{self, Meter};
use mrhost_core::error::{Code, Error, ErrorKind};
use mrhost_core::event::Event;
use mrhost_core::threads::{self, lock};
use mrhost_core::{jail, machine};
use mrhost_engine::Job;
use mrhost_engine::report::Recorder;

use super::redact::Redactor;
use super::{Ending, GRACE, Launch, Message, commit, spent, stale_lock};
use crate::database::jobs::Outcome;
use crate::folder::JobFolder;
use crate::preview;
use crate::protocol::JobEvent;
use crate::python;
use crate::scheduler::cancelled;

pub(super) const SUBCOMMAND: &str = "--run-submitted-job";
pub(super) const CHECK_JAIL: &str = "--check-jail";
/// Progress and finished tasks are sent this often.
const PERIOD: Duration = Duration::from_millis(200);
/// What the job has used is noted once in this many periods.
const PERIODS_PER_NOTE: u64 = 5;
const TASKS_PER_EVENT: usize = 100;
/// The job enforces `--max-memory` itself, except while it plans. As a backstop, the process is
/// stopped once it is this far over the limit.
const MEMORY_MARGIN: u64 = 128 << 20;

/// Runs a job or a preview, prepares Python or checks the jail, if this process was started to.
pub fn serve_job() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let outcome = match arguments.next()?.to_str()? {
        CHECK_JAIL => {
            jail::enter(jail::Grants::default()).map_err(|error| io::Error::other(error.message()))
        }
        python::SUBCOMMAND => python::serve(arguments.next()?.to_str()?),
        preview::SUBCOMMAND => preview::serve(arguments),
        SUBCOMMAND => serve(JobFolder(arguments.next()?.into())),
        _ => return None,
    };
    Some(outcome.map_or_else(
        |error| {
            let _ = writeln!(io::stdout(), "{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn serve(folder: JobFolder) -> io::Result<()> {
    // A service manager sends these to every process. The server decides what they mean.
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let _lock = commit::lock(&folder)?;
    let (mut orders, mut line) = (BufReader::new(socket.try_clone()?), String::new());
    send(&socket, &Message::Ready);
    orders.read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;

    let (cancel, recorder) = (Cancel::default(), Arc::new(Recorder::watched()));
    let relay = Arc::new(Relay {
        redactor: Redactor::new(&launch, &folder),
        recorder: Arc::clone(&recorder),
        folder: JobFolder(folder.0.clone()),
        state: Mutex::new(Unsent {
            socket,
            done: 0,
            sent_done: 0,
            status: None,
            sent_tasks: 0,
        }),
    });
    let stopper = cancel.clone();
    threads::builder().spawn(move || {
        let _ = orders.read_line(&mut line);
        stopper.cancel();
        thread::sleep(GRACE / 2);
        process::exit(1);
    })?;
    let (ticker, memory) = (Arc::clone(&relay), launch.memory);
    threads::builder().spawn(move || ticker.tick(memory))?;

    stale_lock::free(&launch, &cancel);

    let (observer, counted, own_folder) = (
        Arc::clone(&relay),
        Arc::clone(&recorder),
        JobFolder(folder.0.clone()),
    );
    let (mounts, output, meter) = (launch.mounts, launch.dataset_output, Meter::default());
    let on_commit = move |has_committed| {
        let note = |output: &String| {
            let outcome = Outcome {
                failure: None,
                counters: counted.counters_so_far(),
                seconds: Some(counted.seconds()),
                start: counted.job_start(),
                compiled_share: None,
                usage: meter.usage(),
            };
            commit::note(&own_folder, &mounts, output, outcome, has_committed)
        };
        output.iter().try_for_each(note)
    };
    let (report, ran) = Job::admitted(launch.description, on_commit)
        .compile_with(machine::own_program())
        .cancel_with(&cancel)
        .on_event(move |event| observer.observe(event))
        .run_recorded(&recorder);

    let failure = ran.as_ref().err().map(|error| relay.redactor.error(error));
    let report = report.edited(|text| relay.redactor.host_text(text), failure.as_ref());
    // As with `--report`, a fault here cannot fail the job.
    for (extension, text) in [("json", report.to_json()), ("html", report.to_html())] {
        let path = folder.report(extension);
        let _ = fs::write(&path, text).or_else(|_| fs::remove_file(&path));
    }
    let outcome = Outcome {
        failure: failure.as_ref().map(Into::into),
        counters: report.all_counters().clone(),
        seconds: Some(report.seconds()),
        start: report.start().cloned(),
        compiled_share: report.compiled_share(),
        usage: report.usage().clone(),
    };
    let state = &mut *lock(&relay.state);
    relay.flush(state);
    spent::note(&folder, report.usage());
    if let Some(error) = ran
        .as_ref()
        .err()
        .filter(|error| error.kind() == ErrorKind::Io)
    {
        send(&state.socket, &Message::Cause(error.to_string()));
    }
    let ending = match &ran {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ending::Stopped(Outcome {
            failure: cancelled().failure,
            ..outcome
        }),
        Err(error) if error.code() == Some(Code::DiskFull) => Ending::Faulted(outcome),
        _ => Ending::Ended(outcome),
    };
    send(&state.socket, &Message::Done(ending));
    Ok(())
}

/// Ignores a failed write. If the server has gone, the thread that reads the socket finds out.
fn send(mut socket: &UnixStream, message: &Message) {
    let line = serde_json::to_string(message).expect("a message's keys are all strings") + "\n";
    let _ = socket.write_all(line.as_bytes());
}

struct Relay {
    redactor: Redactor,
    recorder: Arc<Recorder>,
    folder: JobFolder,
    state: Mutex<Unsent>,
}

struct Unsent {
    socket: UnixStream,
    done: u64,
    sent_done: u64,
    status: Option<String>,
    sent_tasks: usize,
}

impl Relay {
    fn observe(&self, event: Event<'_>) {
        let state = &mut *lock(&self.state);
        let event = match event {
            Event::Phase { name, total } => {
                self.flush(state);
                (state.done, state.sent_done) = (0, 0);
                let name = self.redactor.text(name);
                JobEvent::Phase { name, total }
            }
            Event::Progress { amount } => return state.done = state.done.saturating_add(amount),
            Event::Status { message } => return state.status = Some(message.into()),
            Event::Log { line } => JobEvent::Log { line: line.into() },
            Event::Warning { message } => JobEvent::Warning {
                message: self.redactor.host_text(message),
            },
            Event::Hint { message } => JobEvent::Hint {
                message: self.redactor.text(message),
            },
            _ => return,
        };
        send(&state.socket, &Message::Event(event));
    }

    fn tick(&self, memory: u64) {
        for period in 1_u64.. {
            thread::sleep(PERIOD);
            let state = &mut *lock(&self.state);
            if period.is_multiple_of(PERIODS_PER_NOTE) {
                spent::note(&self.folder, &self.recorder.usage_so_far());
            }
            self.flush(state);
            if cost::private_memory() > memory.saturating_add(MEMORY_MARGIN) {
                let error = Error::limit("the job took too much memory")
                    .with_help("--max-memory sets this limit");
                send(
                    &state.socket,
                    &Message::Done(Ending::Ended(Outcome::failed(&error))),
                );
            }
        }
    }

    fn flush(&self, state: &mut Unsent) {
        let mut events = Vec::new();
        if std::mem::replace(&mut state.sent_done, state.done) != state.done {
            events.push(JobEvent::Progress { done: state.done });
        }
        events.extend(
            state
                .status
                .take()
                .map(|message| JobEvent::Status { message }),
        );
        let mut tasks = self.recorder.tasks_after(state.sent_tasks);
        state.sent_tasks += tasks.len();
        for task in &mut tasks {
            task.edit(|text| self.redactor.host_text(text));
        }
        events.extend(tasks.chunks(TASKS_PER_EVENT).map(|tasks| {
            JobEvent::Tasks {
                tasks: tasks
                    .iter()
                    .filter_map(|task| serde_json::to_value(task).ok())
                    .collect(),
                counters: self.recorder.counters_so_far(),
            }
        }));
        let (plan, runs) = self.recorder.take_steps();
        events.extend(plan.map(|steps| JobEvent::Plan { steps }));
        events.extend(runs.into_iter().map(JobEvent::Step));
        (events.into_iter()).for_each(|event| send(&state.socket, &Message::Event(event)));
    }
}
