//! Prepares the bases on which tenants' `.py` files run, and compiles them once for all tenants.
//!
//! Only the configuration says what is in them. A process that is told nothing of any tenant makes
//! each one, and jobs only read what it has made. So no tenant can change the shared code, or find
//! another's there.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::event::Event;
use mrhost_core::machine;
use mrhost_core::threads::{self, lock};
use mrhost_engine::Job;
use mrhost_engine::python::{
    OFFER_VARIABLE, Offer, OfferedBase, SHARED_CACHE_VARIABLE, build_base,
};
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::folder::{Folder, remove};

pub(crate) const SUBCOMMAND: &str = "--prepare-python";
/// After a failure, a job can make the server try again only once this time has passed.
const PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Python {
    folder: PathBuf,
    program: PathBuf,
    is_jailed: bool,
    log: fn(&str),
    state: Mutex<State>,
}

struct State {
    offer: Offer,
    /// The last round of preparing ended then.
    ended: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Order {
    requirements: Vec<String>,
    is_jailed: bool,
}

#[derive(Serialize, Deserialize)]
enum Message {
    Log(String),
    /// This holds the base's packages, or the cause of a failure.
    Done(Result<Vec<String>, String>),
}

impl Python {
    /// Discards the last server's bases, since its binary or its sets may have been others.
    pub(crate) fn open(
        config: &Config,
        folder: &Folder,
        program: &Path,
        is_jailed: bool,
        log: fn(&str),
    ) -> Result<Option<Arc<Self>>> {
        let (folder, bases) = (folder.python(), folder.python().join("bases"));
        remove(&bases).or_cannot("clear", &bases)?;
        let sets = [Vec::new()].into_iter();
        let sets = sets.chain(config.python_packages.iter().cloned());
        let base = |(index, requirements)| OfferedBase {
            requirements,
            path: bases.join(format!("{index}.wasm")),
            packages: None,
        };
        let offer = Offer {
            bases: sets.enumerate().map(base).collect(),
            is_preparing: false,
        };
        Ok(config.python.then(|| {
            Arc::new(Self {
                folder,
                program: program.into(),
                is_jailed,
                log,
                state: Mutex::new(State { offer, ended: None }),
            })
        }))
    }

    /// Returns the variables that lead a job's process to the bases and their compiled code.
    pub(crate) fn environment(&self) -> [(&'static str, PathBuf); 2] {
        [
            (OFFER_VARIABLE, self.offer_file()),
            (SHARED_CACHE_VARIABLE, self.compiled()),
        ]
    }

    fn offer_file(&self) -> PathBuf {
        self.folder.join("bases/offer.json")
    }

    fn compiled(&self) -> PathBuf {
        self.folder.join("compiled")
    }

    /// Starts to prepare the bases that are not ready, and does not wait for them.
    pub(crate) fn prepare(self: &Arc<Self>) -> io::Result<()> {
        let state = &mut *lock(&self.state);
        let is_ready = state.offer.bases.iter().all(|base| base.packages.is_some());
        let is_paused = state.ended.is_some_and(|time| time.elapsed() < PAUSE);
        if !(state.offer.is_preparing || is_ready || is_paused) {
            let this = Arc::clone(self);
            threads::builder().spawn(move || this.prepare_each())?;
            state.offer.is_preparing = true;
        }
        // This also makes up for a write that a full disk has refused.
        self.publish(&state.offer)
    }

    fn prepare_each(&self) {
        let count = lock(&self.state).offer.bases.len();
        for index in 0..count {
            let base = lock(&self.state).offer.bases[index].clone();
            let packages = base.packages.clone().or_else(|| self.prepare_base(&base));
            let state = &mut *lock(&self.state);
            state.offer.bases[index].packages = packages;
            if index + 1 == count {
                (state.offer.is_preparing, state.ended) = (false, Some(Instant::now()));
            }
            if let Err(error) = self.publish(&state.offer) {
                (self.log)(&format!("error: cannot offer Python to jobs: {error}"));
            }
        }
    }

    /// Returns the base's packages if it is now ready. It tells the operator either way.
    fn prepare_base(&self, base: &OfferedBase) -> Option<Vec<String>> {
        let name = |packages: &[String]| match packages {
            [] => "the standard library".into(),
            packages => packages.join(", "),
        };
        let built = self.run_builder(base);
        (self.log)(&match &built {
            Ok(packages) => format!("python: ready with {}", name(packages)),
            Err(cause) => format!(
                "warning: cannot prepare Python with {}: {cause}",
                name(&base.requirements)
            ),
        });
        built.ok()
    }

    fn run_builder(&self, base: &OfferedBase) -> io::Result<Vec<String>> {
        let order = Order {
            requirements: base.requirements.clone(),
            is_jailed: self.is_jailed,
        };
        let (socket, theirs) = UnixStream::pair()?;
        fs::create_dir_all(self.folder.join("bases"))?;
        let mut child = Command::new(&self.program)
            .arg0("mrhost")
            .args([SUBCOMMAND, &serde_json::to_string(&order)?])
            .env("MRHOST_CACHE_DIR", self.compiled())
            .env_remove("MRHOST_TOKEN")
            .stdin(OwnedFd::from(theirs))
            .stdout(File::create(&base.path)?)
            // Ctrl-C on the server's terminal is for the server to act on.
            .process_group(0)
            .spawn()?;
        let mut lines = BufReader::new(socket).lines().map_while(Result::ok);
        let done = lines.find_map(|line| match serde_json::from_str(&line).ok()? {
            Message::Log(line) => {
                (self.log)(&line);
                None
            }
            Message::Done(done) => Some(done),
        });
        drop(lines);
        let status = child.wait()?;
        done.unwrap_or_else(|| Err(format!("its process ended early: {status}")))
            .map_err(io::Error::other)
    }

    fn publish(&self, offer: &Offer) -> io::Result<()> {
        let (path, partial) = (self.offer_file(), self.offer_file().with_extension("new"));
        fs::create_dir_all(self.folder.join("bases"))?;
        fs::write(&partial, serde_json::to_vec(offer)?)?;
        fs::rename(partial, path)
    }
}

/// Builds the base that `order` describes, and writes it to standard output.
pub(crate) fn serve(order: &str) -> io::Result<()> {
    let order: Order = serde_json::from_str(order)?;
    let socket = Arc::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    let send = |mut socket: &UnixStream, message: Message| {
        socket.write_all((serde_json::to_string(&message)? + "\n").as_bytes())
    };
    let cancel = Cancel::default();
    let (watched, stopper, observed) = (Arc::clone(&socket), cancel.clone(), Arc::clone(&socket));
    // The server sends nothing, so this read ends when the server does.
    threads::builder().spawn(move || {
        let _ = (&*watched).read(&mut [0]);
        stopper.cancel();
    })?;
    let job = Job::new()
        .set("jail", order.is_jailed)
        .compile_with(machine::own_program())
        .cancel_with(&cancel)
        .on_event(move |event| {
            let line = match event {
                Event::Log { line } => line.into(),
                Event::Warning { message } => format!("warning: {message}"),
                _ => return,
            };
            let _ = send(&observed, Message::Log(line));
        });
    let built = build_base(&job, &order.requirements).and_then(|(base, packages)| {
        let mut file = io::stdout();
        let written = file.write_all(&base).and_then(|()| file.flush());
        (written.map(|()| packages)).or_cannot("write", "the base".as_ref())
    });
    send(
        &socket,
        Message::Done(built.map_err(|error| error.to_string())),
    )
}
