//! The server's side of one attempt at a job.
//!
//! The job runs in a [`process`] of its own, as `run --jail` would. That process holds the
//! credentials and checks its jailed workers. It takes a [`Launch`] and sends [`Message`]s.

mod commit;
mod process;
mod redact;
mod spent;
mod stale_lock;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub(crate) use commit::committed;
pub use process::serve_job;

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag::show_size;
use mrhost_core::threads::{self, lock};
use mrhost_engine::{Description, Setting};
use mrhost_store::{JOB_VARIABLE, MOUNTS_VARIABLE, Mount, UPLOAD};

use super::Shared;
use super::admission::{Admitted, Output, admit};
use super::config::Tenant;
use super::database::jobs::{self, Outcome};
use super::error::{ApiError, ApiResult};
use super::events::EventLog;
use super::folder::{JobFolder, sync};
use super::queue::Ticket;
use super::scheduler::{ActiveJob, cancelled};
use crate::protocol::{JobEvent, PRINTED_FILE, State};

/// A stopped job's process has this long to clean up.
pub(crate) const GRACE: Duration = Duration::from_secs(15);
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Launch {
    id: String,
    attempt: u32,
    description: Description,
    /// The tenant wrote these paths and URLs itself, so no message needs to hide them.
    own_words: BTreeSet<String>,
    mounts: Vec<Mount>,
    /// This is the output's path, if the job writes to a dataset.
    dataset_output: Option<String>,
    state: PathBuf,
    memory: u64,
}

#[derive(Serialize, Deserialize)]
enum Message {
    /// The process holds the job's lock, so a later server will wait for it.
    Ready,
    Event(JobEvent),
    /// The full text of an I/O error goes only to the operator's log.
    Cause(String),
    Done(Ending),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ending {
    Ended(Outcome),
    /// The job starts again, unless its tenant has cancelled it.
    Stopped(Outcome),
    /// The machine caused the failure, as with a full disk, so another attempt may succeed.
    Faulted(Outcome),
}

pub(crate) fn check_jail(program: &Path) -> Result<()> {
    let tried = Command::new(program)
        .arg(process::CHECK_JAIL)
        .stdin(Stdio::null())
        .output();
    match tried.or_cannot("start", program)? {
        tried if tried.status.success() => Ok(()),
        tried => Err(Error::usage(format!(
            "this system cannot jail a job: {}",
            String::from_utf8_lossy(tried.stdout.trim_ascii())
        ))
        .with_help("allow-unjailed = true in the configuration runs jobs in the sandbox alone")),
    }
}

pub(crate) fn run(shared: &Shared, ticket: &Ticket, number: u32, active: &ActiveJob) -> Ending {
    let folder = shared.folder.job(&ticket.id);
    let attempt = Attempt {
        shared,
        ticket,
        active,
        folder: &folder,
    };
    let ending = attempt.run(number).unwrap_or_else(|error| {
        if error.is_refusal() {
            return Ending::Ended(Outcome::failed(&error.for_tenant()));
        }
        shared.log_failure(&format!("run job {}", ticket.id), &error);
        Ending::Faulted(Outcome::failed(&error.for_tenant()))
    });
    let ending = match ending {
        Ending::Ended(outcome) => Ending::Ended(outcome),
        ending => committed(shared, &ticket.id).map_or(ending, Ending::Ended),
    };
    ending.with_noted_usage(&folder)
}

struct Attempt<'a> {
    shared: &'a Shared,
    ticket: &'a Ticket,
    active: &'a ActiveJob,
    folder: &'a JobFolder,
}

impl Attempt<'_> {
    fn run(&self, number: u32) -> ApiResult<Ending> {
        let (
            shared,
            Ticket {
                id, tenant: name, ..
            },
        ) = (self.shared, self.ticket);
        let submission = shared.database.read(|db| jobs::submission(db, id))?;
        let (Some(tenant), Some(submission)) = (shared.config.tenants.get(name), submission) else {
            return Err(ApiError::invalid(format!(
                "there is no longer a tenant {name}"
            )));
        };
        // The job is admitted again, because the configuration may have changed.
        let job = admit(&submission, tenant, &shared.config)?;
        // Logs and reports are kept even past the quota, so a queue of jobs could fill the disk.
        shared.check_stored(name, tenant)?;
        self.folder.clear(|_| false)?;
        self.link_uploads(&job)?;
        if let Some(python) = &shared.python
            && shared.python_source(name, &job)?.is_some()
        {
            python.prepare()?;
        }
        let mut log = EventLog::open(&self.folder.events())?;
        self.publish(&mut log, &JobEvent::Start { attempt: number });
        let printed = match job.output {
            Output::Printed => {
                fs::create_dir(self.folder.files())?;
                Some(File::create(self.folder.files().join(PRINTED_FILE))?)
            }
            _ => None,
        };
        let launch = self.launch(&job, tenant, number)?;
        let (socket, mut child) = self.spawn(&launch, printed.is_some())?;
        let printing = child.stdout.take().zip(printed);
        let (ending, printed) = thread::scope(|scope| {
            let save =
                |(from, to)| threads::builder().spawn_scoped(scope, || save(from, to, job.disk));
            let saving = printing.map(save);
            let ending = self.supervise(&socket, &launch, job.timeout, &mut log);
            // This kills the process and its workers. Its id cannot be reused until the wait.
            let group = rustix::process::Pid::from_child(&child);
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
            let joined = |spawned: io::Result<thread::ScopedJoinHandle<'_, _>>| {
                spawned?
                    .join()
                    .unwrap_or_else(|_| Err(io::Error::other("a thread panicked")))
            };
            (ending, saving.map(joined).transpose())
        });
        let status = child.wait()?;
        if job.incremental_size.is_some() {
            shared.forget_incremental_size(name);
        }
        lock(&self.active.control).socket = None;
        if printed?.is_some_and(|bytes| bytes > job.disk) {
            let message = format!("the job printed more than {}", show_size(job.disk));
            let error = Error::limit(message).with_help("--max-disk sets this limit");
            return Ok(Ending::Ended(Outcome::failed(&error)));
        }
        let ended_early =
            || ApiError::internal(format!("its process ended early: {status}"), false);
        let ending = ending?.ok_or_else(ended_early)?;
        if let Ending::Ended(outcome) = &ending
            && outcome.state() == State::Succeeded
            && !matches!(job.output, Output::Dataset(_))
        {
            self.folder.result()?;
            let above = [
                self.folder.files(),
                self.folder.0.clone(),
                self.folder.0.join(".."),
            ];
            above.iter().try_for_each(|folder| sync(folder))?;
        }
        Ok(ending)
    }

    fn link_uploads(&self, job: &Admitted) -> io::Result<()> {
        fs::create_dir_all(self.folder.work("temp"))?;
        let (root, uploads) = (
            self.folder.work("uploads"),
            self.shared.folder.uploads(&self.ticket.tenant),
        );
        // The map is sorted, so each folder comes before what is in it.
        job.files
            .iter()
            .try_for_each(|(place, sha256)| match sha256 {
                Some(sha256) => symlink(uploads.join(sha256), root.join(place)),
                None => fs::create_dir(root.join(place)),
            })
    }

    fn launch(&self, job: &Admitted, tenant: &Tenant, attempt: u32) -> ApiResult<Launch> {
        let mut description = job.description.clone();
        description.start_at(self.folder.start()?);
        let mut set =
            |name: &str, value: &str| description.flags.push(Setting::new(name, value.into()));
        set("temp-dir", &self.folder.work("temp").to_string_lossy());
        if let Some(wanted) = job.incremental_size {
            let name = &self.ticket.tenant;
            let room = self.shared.fit_incremental(name, tenant, 0)?;
            set(
                "incremental",
                &self.shared.folder.incremental(name).to_string_lossy(),
            );
            set("incremental-size", &wanted.min(room).max(1).to_string());
        }
        let dataset_output = match &job.output {
            Output::Dataset(path) => Some(path.clone()),
            Output::Kept => {
                set("output", &self.folder.files().to_string_lossy());
                None
            }
            Output::Printed => None,
        };
        // Without --steps-dir, Spark keeps the steps beside the output, where executors reach them.
        if tenant.runner.is_none() || dataset_output.is_none() {
            set("steps-dir", &self.folder.work("steps").to_string_lossy());
        }
        set("jail", &self.shared.is_jailed.to_string());
        if let Some(spark) = &tenant.runner {
            set("runner", "spark");
            set("master", &spark.master);
            (spark.args.iter()).for_each(|argument| set("spark-arg", argument));
        }
        let result = |id: &String| Mount {
            name: format!("job://{id}"),
            root: self.shared.folder.job(id).files(),
        };
        let uploads = Mount {
            name: UPLOAD.into(),
            root: self.folder.work("uploads"),
        };
        let datasets = job
            .datasets
            .iter()
            .map(|dataset| self.shared.config.mount(dataset));
        Ok(Launch {
            id: self.ticket.id.clone(),
            attempt,
            description,
            own_words: redact::words_in(&serde_json::to_value(&job.description)?),
            mounts: datasets
                .chain(job.jobs.iter().map(result))
                .chain([uploads])
                .collect(),
            dataset_output,
            state: self.shared.folder.0.clone(),
            memory: job.memory,
        })
    }

    fn spawn(&self, launch: &Launch, prints: bool) -> ApiResult<(UnixStream, Child)> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(Duration::from_secs(1)))?;
        let child = Command::new(&self.shared.program)
            .arg0("mrhost")
            .arg(process::SUBCOMMAND)
            .arg(&self.folder.0)
            .env(MOUNTS_VARIABLE, serde_json::to_string(&launch.mounts)?)
            .env(
                "MRHOST_CACHE_DIR",
                self.shared.folder.compiled(&self.ticket.tenant),
            )
            .envs(self.shared.python.iter().flat_map(|it| it.environment()))
            .env(JOB_VARIABLE, &launch.id)
            .env("TMPDIR", self.folder.work("temp"))
            .env_remove("MRHOST_TOKEN")
            .stdin(OwnedFd::from(theirs))
            .stdout(if prints {
                Stdio::piped()
            } else {
                Stdio::null()
            })
            // Ctrl-C on the server's terminal is for the server to act on.
            .process_group(0)
            .spawn()?;
        Ok((socket, child))
    }

    /// Relays the process's messages until the job ends. It returns `None` if the process dies.
    fn supervise(
        &self,
        mut socket: &UnixStream,
        launch: &Launch,
        timeout: Duration,
        log: &mut EventLog,
    ) -> ApiResult<Option<Ending>> {
        let (mut messages, mut line, started) =
            (BufReader::new(socket), Vec::new(), Instant::now());
        loop {
            if lock(&self.active.control)
                .stopped
                .is_some_and(|since| since.elapsed() > GRACE)
            {
                return Ok(Some(Ending::Stopped(cancelled())));
            }
            if started.elapsed() > timeout + GRACE {
                let error = Error::limit("the job ran on past its time")
                    .with_help("--timeout sets this limit");
                return Ok(Some(Ending::Ended(Outcome::failed(&error))));
            }
            let room = MAX_MESSAGE_BYTES - line.len() as u64;
            match messages.by_ref().take(room).read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Ok(_) if line.ends_with(b"\n") => {}
                _ => return Ok(None),
            }
            match serde_json::from_slice(&std::mem::take(&mut line))? {
                Message::Ready => {
                    socket.write_all((serde_json::to_string(launch)? + "\n").as_bytes())?;
                    let control = &mut *lock(&self.active.control);
                    match control.stopped {
                        Some(_) => socket.shutdown(std::net::Shutdown::Write)?,
                        None => control.socket = Some(socket.try_clone()?),
                    }
                }
                Message::Event(JobEvent::End { .. }) => return Ok(None),
                Message::Event(event) => self.publish(log, &event),
                Message::Cause(cause) => {
                    (self.shared.log)(&format!("job {}: {cause}", self.ticket.id))
                }
                Message::Done(ending) => return Ok(Some(ending)),
            }
        }
    }

    fn publish(&self, log: &mut EventLog, event: &JobEvent) {
        log.add(event);
        self.active.changed.send_replace(());
    }
}

/// Saves what the job prints, and returns how many bytes that was. It stops one byte past `most`,
/// which closes the job's output.
fn save(printed: impl Read, mut file: File, most: u64) -> io::Result<u64> {
    let bytes = io::copy(&mut printed.take(most.saturating_add(1)), &mut file)?;
    file.sync_all().map(|()| bytes)
}
