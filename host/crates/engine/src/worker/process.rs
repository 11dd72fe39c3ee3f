//! Starts a worker, answers it until it is done, and makes sure that it ends.

use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::cost::WatchedChild;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::event::{Event, Observer};
use mrhost_core::{escape, jail, threads};
use mrhost_sandbox::{Guest, Limits};

use super::child::SUBCOMMAND;
use super::connection::{receive_request, send};
use super::messages::{Answer, Assignment, Done, RelayedEvent, Request, WithDisk, Work};
use crate::context::JobContext;
use crate::plan::Options;
use crate::runner::remote::outcome::ErrorRecord;

/// A stopped worker gets this long to say how far its tasks got.
const GRACE: Duration = Duration::from_secs(1);
/// A worker may print this many bytes beside its guests' logs.
const MAX_MESSAGE_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 16 << 10;

pub(super) struct Reply {
    pub answer: Answer,
    pub bytes: Vec<u8>,
    pub file: Option<File>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self {
            answer,
            bytes: Vec::new(),
            file: None,
        }
    }
}

pub(super) trait Handler: Sync {
    fn handle(&self, request: Request, bytes: Vec<u8>) -> Result<Reply>;

    /// Tells the handler that the worker has failed, so that none of its requests waits any longer.
    fn abandon(&self, _: &Error) {}
}

pub(super) fn broke_protocol(how: &str) -> Error {
    Error::guest("the job's worker process broke the rules, and was stopped")
        .with_detail("cause", escape::excerpt(how.as_bytes(), 200))
}

pub(super) struct Worker<'a> {
    pub program: &'a Path,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
    pub observer: &'a Observer,
    pub guests: Vec<&'a Guest>,
    pub side_files: Option<&'a Path>,
    pub scratch: Option<PathBuf>,
    pub connections: usize,
}

pub(super) fn run_guest(
    guest: &Guest,
    work: Work,
    side_files: Option<&Path>,
    handler: &dyn Handler,
) -> Result<Done> {
    let sandbox = guest.sandbox();
    let worker = Worker {
        program: sandbox
            .program()
            .ok_or_else(|| Error::usage(super::NEEDS_BINARY))?,
        limits: sandbox.limits(),
        cancel: sandbox.cancel(),
        observer: sandbox.observer(),
        guests: vec![guest],
        side_files,
        scratch: None,
        connections: 1,
    };
    worker.start(work, handler).map(|(done, _)| done)
}

/// A worker's process, which is killed and waited for when this is dropped.
pub(super) struct Process {
    child: Child,
    control: UnixStream,
    /// It counts toward the job's limits for as long as it lives, even between rounds.
    watched: Option<WatchedChild>,
}

impl Process {
    /// The kill does not change the exit status of a worker that is already dying.
    fn kill(&mut self) {
        let _ = self.child.kill();
        self.watched = None;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let _ = self.child.wait();
    }
}

impl<'a> Worker<'a> {
    pub(super) fn without_guests(
        program: &'a Path,
        context: &'a JobContext<'_>,
        options: &'a Options,
    ) -> Self {
        Self {
            program,
            limits: &options.limits,
            cancel: &context.cancel,
            observer: &context.observer,
            guests: Vec::new(),
            side_files: None,
            scratch: None,
            connections: 1,
        }
    }

    /// Has a new process do `work`. Once that is done, the process has no connection left.
    pub(super) fn start(&self, work: Work, handler: &dyn Handler) -> Result<(Done, Process)> {
        let (process, first) = self.spawn().or_cannot("start", self.program)?;
        let mut sockets = vec![first];
        let sent = (self.assign(&process.control, work))
            .and_then(|()| self.connect(&process.control, &mut sockets));
        self.attend(process, &sockets, sent, handler)
    }

    /// Has the process of a loop's last round do the next.
    pub(super) fn resume(
        &self,
        process: Process,
        handler: &dyn Handler,
    ) -> Result<(Done, Process)> {
        let mut sockets = Vec::new();
        // By now it may have been taken over, and read nothing.
        let sent = (process.control.set_write_timeout(Some(GRACE)))
            .and_then(|()| self.connect(&process.control, &mut sockets));
        self.attend(process, &sockets, sent, handler)
    }

    /// Answers the worker until it is done, and kills it unless it has succeeded.
    fn attend(
        &self,
        mut process: Process,
        sockets: &[UnixStream],
        sent: io::Result<()>,
        handler: &dyn Handler,
    ) -> Result<(Done, Process)> {
        // It would wait for the rest. If it has ended already, its exit says why.
        if sent.is_err() {
            process.kill();
        }
        let (done, ended) = mpsc::channel();
        let printed = AtomicU64::new(0);
        let ended = thread::scope(|scope| {
            let serving = sockets.iter().try_for_each(|socket| {
                let (done, printed) = (done.clone(), &printed);
                let serve = move || self.serve(socket, handler, printed, &done);
                threads::builder().spawn_scoped(scope, serve).map(drop)
            });
            drop(done);
            let ended = match serving {
                Ok(()) => self.wait(&ended, &process.control),
                Err(error) => Some(Err(threads::refused(error))),
            };
            if !matches!(ended, Some(Ok(_))) {
                process.kill();
            }
            let ended = ended.unwrap_or_else(|| Err(explain_exit(&mut process.child, sent.err())));
            let ended = self
                .cancel
                .check()
                .and(ended)
                .inspect_err(|error| handler.abandon(error));
            sockets
                .iter()
                .for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
            ended
        });
        self.cancel.meter().forget_other_disk_use();
        ended.map(|done| (done, process))
    }

    fn spawn(&self) -> io::Result<(Process, UnixStream)> {
        let ((control, stdin), (first, stdout)) = (UnixStream::pair()?, UnixStream::pair()?);
        let child = jail::command(self.program)
            .arg(SUBCOMMAND)
            .stdin(OwnedFd::from(stdin))
            .stdout(OwnedFd::from(stdout))
            .stderr(Stdio::piped())
            .spawn()?;
        let meter = self.cancel.meter();
        let watched = Some(meter.watch_child(child.id(), self.scratch.clone()));
        Ok((
            Process {
                child,
                control,
                watched,
            },
            first,
        ))
    }

    fn assign(&self, control: &UnixStream, work: Work) -> io::Result<()> {
        let assignment = Assignment {
            limits: self.limits.clone(),
            guests: self.guests.len(),
            connections: self.connections,
            side_files: self.side_files.map(Into::into),
            disk: self.cancel.meter().disk_use(),
            work,
        };
        send(control, &assignment, &[], None)?;
        for guest in &self.guests {
            let (compiled, files, code) = guest.compiled()?;
            send(control, &compiled, files, None)?;
            for file in code {
                send(control, &(), &[], Some(file.as_fd()))?;
            }
        }
        Ok(())
    }

    fn connect(&self, control: &UnixStream, sockets: &mut Vec<UnixStream>) -> io::Result<()> {
        while sockets.len() < self.connections {
            let (own, theirs) = UnixStream::pair()?;
            send(control, &(), &[], Some(theirs.as_fd()))?;
            sockets.push(own);
        }
        Ok(())
    }

    /// Waits for the worker's result. Returns `None` if the worker has gone without sending one.
    fn wait(
        &self,
        ended: &Receiver<Option<Result<Done>>>,
        control: &UnixStream,
    ) -> Option<Result<Done>> {
        let mut stopped = None;
        loop {
            match ended.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received.ok().flatten(),
            }
            if let Err(error) = self.cancel.check() {
                let _ = control.shutdown(Shutdown::Write);
                if stopped.get_or_insert_with(Instant::now).elapsed() > GRACE {
                    return Some(Err(error));
                }
            }
        }
    }

    fn serve(
        &self,
        socket: &UnixStream,
        handler: &dyn Handler,
        printed: &AtomicU64,
        done: &Sender<Option<Result<Done>>>,
    ) {
        let meter = self.cancel.meter();
        let ended = loop {
            let (WithDisk(request, disk), bytes) = match receive_request(socket) {
                Ok(received) => received,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    break Some(Err(broke_protocol(&error.to_string())));
                }
                Err(_) => break None,
            };
            meter.set_other_disk_use(disk);
            let reply = match request {
                Request::Done(done) => {
                    break Some((*done).map_err(ErrorRecord::into_untrusted_error));
                }
                Request::Event(event) => match self.show(event, printed) {
                    Ok(()) => Ok(Answer::Nothing.into()),
                    Err(error) => break Some(Err(error)),
                },
                request => handler.handle(request, bytes),
            };
            let (answer, bytes, file) = match reply {
                Ok(Reply {
                    answer,
                    bytes,
                    file,
                }) => (Ok(answer), bytes, file),
                Err(error) => (Err(ErrorRecord::of(&error)), Vec::new(), None),
            };
            let answer = WithDisk(answer, meter.disk_use());
            if send(socket, &answer, &bytes, file.as_ref().map(AsFd::as_fd)).is_err() {
                break None;
            }
        };
        // Only the first connection to end is waited for, so a failed send does not matter.
        let _ = done.send(ended);
    }

    fn show(&self, event: RelayedEvent, printed: &AtomicU64) -> Result<()> {
        let safe = |text: &str| escape::excerpt(text.as_bytes(), MAX_LINE_BYTES);
        let counted = |text: &str| {
            let line = safe(text);
            let total = printed.fetch_add(line.len() as u64 + 1, Relaxed);
            let is_allowed = total <= self.limits.max_log.saturating_add(MAX_MESSAGE_BYTES);
            is_allowed
                .then_some(line)
                .ok_or_else(|| broke_protocol("it printed past --max-log"))
        };
        let observe = self.observer;
        match event {
            RelayedEvent::Phase(name, total) => observe(Event::Phase {
                name: &counted(&name)?,
                total,
            }),
            RelayedEvent::Progress(amount) => observe(Event::Progress { amount }),
            RelayedEvent::Log(line) => observe(Event::Log {
                line: &counted(&line)?,
            }),
            RelayedEvent::Status(text) => observe(Event::Status {
                message: &safe(&text),
            }),
            RelayedEvent::Warning(text) => observe(Event::Warning {
                message: &counted(&text)?,
            }),
            RelayedEvent::Hint(text) => observe(Event::Hint {
                message: &counted(&text)?,
            }),
        }
        Ok(())
    }
}

fn explain_exit(child: &mut Child, unsent: Option<io::Error>) -> Error {
    let status = child
        .wait()
        .map_or_else(|error| error.to_string(), |status| status.to_string());
    let mut said = Vec::new();
    let _ = (child.stderr.take()).map(|stderr| stderr.take(4096).read_to_end(&mut said));
    let mut error = Error::new(ErrorKind::Io, "the job's worker process ended early")
        .with_detail("cause", status);
    let notes = [escape::excerpt(said.trim_ascii(), 600)]
        .into_iter()
        .chain(unsent.map(|error| error.to_string()));
    for note in notes.filter(|note| !note.is_empty()) {
        error = error.with_detail("note", note);
    }
    error.with_help("if the system killed it for lack of memory, give a lower --max-memory")
}
