//! `mrhost serve`: takes jobs from people who are not trusted, and runs each in a process of its own.
//!
//! A request passes [`http`], then [`admission`], and is then in the [`database`] and the [`queue`].
//! An [`attempt`] runs it. All that lasts is in the state [`folder`].

mod admission;
mod attempt;
mod ceilings;
pub mod client;
mod config;
mod database;
mod error;
mod events;
mod folder;
mod http;
mod incremental;
mod jobs;
mod path_check;
mod place;
mod preview;
mod protocol;
mod python;
mod queue;
mod quota;
mod scheduler;
mod storage;
mod tokens;
mod waiting;

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};

pub use attempt::serve_job;
pub use config::Config;
pub use tokens::Tokens;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::threads;

use database::Database;
use error::ApiError;
use folder::Folder;

/// A server that has its state and its port, and does not answer yet.
pub struct Server {
    shared: Arc<Shared>,
    listener: TcpListener,
    tls: Option<tokio_rustls::TlsAcceptor>,
    _lock: std::fs::File,
}

struct Shared {
    config: Config,
    folder: Folder,
    database: Database,
    queue: Mutex<queue::Queue>,
    queue_changed: Condvar,
    /// These are the jobs that have not ended, by id.
    active: Mutex<HashMap<String, Arc<scheduler::ActiveJob>>>,
    /// These are the sizes of the uploads under way, by tenant.
    arriving: Mutex<HashMap<String, Vec<u64>>>,
    /// This holds the size of each tenant's folder for `--incremental`, where that is known.
    incremental_bytes: Mutex<HashMap<String, u64>>,
    /// This is `None` if the server takes no Python source.
    python: Option<Arc<python::Python>>,
    is_jailed: bool,
    /// This is the path of the server's own binary.
    program: PathBuf,
    log: fn(&str),
}

/// The first jobs to try, which a server without a configuration offers.
pub struct Example {
    /// There is a token only on the server's first start.
    pub token: Option<String>,
    /// Each line is a word and a count, which a job with no module can add up.
    pub counts: PathBuf,
    pub mapper: PathBuf,
    pub input: PathBuf,
}

impl Server {
    /// `program` is this binary. `log` gets lines for the operator.
    pub fn open(mut config: Config, program: PathBuf, log: fn(&str)) -> Result<Self> {
        let address = config.address()?;
        Folder::create(&config.state)?;
        config.resolve_paths()?;
        let tls = config.tls.as_ref().map(http::tls_acceptor).transpose()?;
        let is_jailed = match attempt::check_jail(&program) {
            Ok(()) => true,
            Err(error) if config.allow_unjailed => {
                log(&format!(
                    "warning: jobs run without the jail: {}",
                    error.message()
                ));
                false
            }
            Err(error) => return Err(error),
        };
        let folder = Folder(config.state.clone());
        let lock = folder.lock()?;
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot listen on {address}: {error}"),
            )
            .with_help("--listen, or listen in the configuration, chooses another address")
        })?;
        let shared = Arc::new(Shared {
            database: Database::open(&folder.database())?,
            queue: Mutex::new(queue::Queue::new(&config)),
            queue_changed: Condvar::new(),
            active: Mutex::default(),
            arriving: Mutex::default(),
            incremental_bytes: Mutex::default(),
            python: python::Python::open(&config, &folder, &program, is_jailed, log)?,
            config,
            folder,
            is_jailed,
            program,
            log,
        });
        shared.recover().map_err(ApiError::for_operator)?;
        Ok(Self {
            shared,
            listener,
            tls,
            _lock: lock,
        })
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let address = self
            .listener
            .local_addr()
            .unwrap_or(SocketAddr::from(([0; 4], 0)));
        format!("{scheme}://{address}")
    }

    /// Writes the examples' files, and makes a first token if there has been none.
    pub fn example(&self) -> Result<Example> {
        let folder = self.shared.folder.0.join("example");
        let (mapper, input) = (folder.join("wc.py"), folder.join("words.txt"));
        let counts = folder.join("counts.txt");
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(&counts, "fig\t1\npear\t2\nfig\t3\n"))
            .and_then(|()| std::fs::write(&mapper, include_str!("example.py")))
            .and_then(|()| std::fs::write(&input, "to be or not to be\n"))
            .or_cannot("write", &folder)?;
        let token = tokens::first(&self.shared.database).map_err(ApiError::for_operator)?;
        Ok(Example {
            token,
            counts,
            mapper,
            input,
        })
    }

    /// Serves until `drain` is cancelled and the running jobs have ended, or until `stop` is.
    pub fn run(self, drain: &Cancel, stop: &Cancel) -> Result<()> {
        // A server that is only being tried downloads nothing until a job needs it.
        if let (Some(python), Some(_)) = (&self.shared.python, &self.shared.config.file)
            && let Err(error) = python.prepare()
        {
            self.shared.log_failure("prepare Python", &error.into());
        }
        let (scheduling, cleaning) = (Arc::clone(&self.shared), Arc::clone(&self.shared));
        (threads::builder().spawn(move || scheduling.schedule()))
            .and_then(|_| threads::builder().spawn(move || cleaning.remove_old_files()))
            .map_err(threads::refused)?;
        let (shared, drain, stop) = (Arc::clone(&self.shared), drain.clone(), stop.clone());
        let drained = move || shared.drain(&drain, &stop);
        http::serve(self.shared, self.listener, self.tls, drained)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot serve: {error}")))
    }
}

impl Shared {
    fn log_failure(&self, doing: &str, error: &ApiError) {
        let cause = error.cause().unwrap_or(error.message());
        (self.log)(&format!("error: cannot {doing}: {cause}"));
    }
}
