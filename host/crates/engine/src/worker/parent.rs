//! A worker's only way out: requests to its parent.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem};

use mrhost_core::cost::Meter;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::event::Event;
use mrhost_core::threads::lock;
use mrhost_io::source::FilePage;
use mrhost_store::{Block, Opened, Relay, Version};

use super::connection::{MAX_BYTES, receive, send};
use super::messages::{Answer, RelayedEvent, Request, StepOrder, WithDisk};
use super::process::Reply;
use super::remote::RemoteRequest;
use crate::incremental::{Keeper, Need};
use crate::runner::remote::outcome::ErrorRecord;

/// Progress and statuses come with every batch, and are passed on this often.
const DISPLAY_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Parent {
    idle: Mutex<Vec<UnixStream>>,
    returned: Condvar,
    /// This is set once the work has begun.
    pub meter: OnceLock<Arc<Meter>>,
    unshown: Mutex<Unshown>,
}

#[derive(Default)]
struct Unshown {
    progress: u64,
    status: Option<String>,
    since: Option<Instant>,
}

impl Parent {
    pub(super) fn new(sockets: Vec<UnixStream>) -> Self {
        Self {
            idle: Mutex::new(sockets),
            returned: Condvar::new(),
            meter: OnceLock::new(),
            unshown: Mutex::default(),
        }
    }

    pub(super) fn ask(&self, request: Request, bytes: &[u8]) -> Result<Reply> {
        let idle = self
            .returned
            .wait_while(lock(&self.idle), |idle| idle.is_empty());
        let socket = idle
            .unwrap_or_else(PoisonError::into_inner)
            .pop()
            .expect("it waited for one");
        let request = WithDisk(
            request,
            self.meter
                .get()
                .map(|meter| meter.disk_use())
                .unwrap_or_default(),
        );
        let answered = send(&socket, &request, bytes, None).and_then(|()| receive(&socket));
        lock(&self.idle).push(socket);
        self.returned.notify_one();
        let (WithDisk(answer, disk), bytes, file) =
            answered.or_cannot("reach", Path::new("the parent process"))?;
        self.meter
            .get()
            .into_iter()
            .for_each(|meter| meter.set_other_disk_use(disk));
        let answer = Result::<_, ErrorRecord>::map_err(answer, ErrorRecord::into_error)?;
        Ok(Reply {
            answer,
            bytes,
            file: file.map(Into::into),
        })
    }

    pub(super) fn tell(&self, request: Request) -> Result<()> {
        self.ask(request, &[]).map(drop)
    }

    /// Sends a file that this worker has made, even an empty one.
    pub(super) fn deliver(&self, path: &str, content: &[u8]) -> Result<()> {
        (content.chunks(MAX_BYTES).chain([&[][..]]))
            .try_for_each(|bytes| self.ask(Request::Made(path.into()), bytes).map(drop))
    }

    pub(super) fn order(&self) -> Result<StepOrder> {
        match self.ask(Request::Order, &[])?.answer {
            Answer::Order(order) => Ok(*order),
            _ => Err(unexpected()),
        }
    }

    pub(super) fn files(&self, input: usize, start: usize) -> Result<FilePage> {
        match self.ask(Request::Files { input, start }, &[])?.answer {
            Answer::Files(page) => Ok(page),
            _ => Err(unexpected()),
        }
    }

    pub(super) fn observe(&self, event: Event<'_>) {
        let mut unshown = lock(&self.unshown);
        let at_once = match event {
            Event::Progress { amount } => {
                unshown.progress += amount;
                None
            }
            Event::Status { message } => {
                unshown.status = Some(message.into());
                None
            }
            Event::Phase { name, total } => Some(RelayedEvent::Phase(name.into(), total)),
            Event::Log { line } => Some(RelayedEvent::Log(line.into())),
            Event::Warning { message } => Some(RelayedEvent::Warning(message.into())),
            Event::Hint { message } => Some(RelayedEvent::Hint(message.into())),
            _ => None,
        };
        let mut due = Vec::new();
        if matches!(event, Event::Phase { .. })
            || unshown
                .since
                .is_none_or(|since| since.elapsed() > DISPLAY_PAUSE)
        {
            let progress = mem::take(&mut unshown.progress);
            due.extend((progress > 0).then_some(RelayedEvent::Progress(progress)));
            due.extend(unshown.status.take().map(RelayedEvent::Status));
            unshown.since = Some(Instant::now());
        }
        drop(unshown);
        // If the parent has gone, the next request that matters says so.
        (due.into_iter().chain(at_once)).for_each(|event| drop(self.tell(Request::Event(event))));
    }
}

fn unexpected() -> Error {
    Error::io(
        "understand",
        Path::new("the parent process"),
        &io::ErrorKind::InvalidData.into(),
    )
}

impl Keeper for Parent {
    fn keep(&self, name: &str, staged: u64) -> bool {
        let asked = self.ask(Request::Keep(name.into(), staged), &[]);
        asked.is_ok_and(|reply| matches!(reply.answer, Answer::Number(1)))
    }

    fn note_need(&self, name: &str, need: Need) {
        drop(self.tell(Request::Need(name.into(), need)));
    }
}

impl Relay for Parent {
    fn version(&self, path: &Path) -> Result<Version> {
        match self.ask(Request::Version(path.into()), &[])?.answer {
            Answer::Version(version) => Ok(version),
            _ => Err(unexpected()),
        }
    }

    fn open(&self, path: &Path, horizon: u64) -> Result<Opened> {
        match self.ask(
            Request::Open {
                path: path.into(),
                horizon,
            },
            &[],
        )? {
            Reply {
                file: Some(file), ..
            } => Ok(Opened::Local(file)),
            Reply {
                answer: Answer::Number(number),
                ..
            } => Ok(Opened::Relayed(number)),
            _ => Err(unexpected().with_help("raise ulimit -n")),
        }
    }

    fn read_at(&self, file: u64, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let length = buffer.len();
        let Reply { bytes, .. } = self.ask(
            Request::Read {
                file,
                offset,
                length,
            },
            &[],
        )?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn close_input(&self, file: u64) {
        drop(self.tell(Request::CloseInput(file)));
    }

    fn blocks(&self, path: &Path) -> Result<Option<Vec<Block>>> {
        self.fetch(RemoteRequest::Locations(path.into()))
    }

    fn create(&self, name: Option<&str>) -> Result<u64> {
        match self.ask(Request::Create(name.map(Into::into)), &[])?.answer {
            Answer::Number(number) => Ok(number),
            _ => Err(unexpected()),
        }
    }

    fn write(&self, file: u64, bytes: &[u8]) -> Result<()> {
        (bytes.chunks(MAX_BYTES))
            .try_for_each(|chunk| self.ask(Request::Write(file), chunk).map(drop))
    }

    fn close_output(&self, file: u64) -> Result<()> {
        self.tell(Request::CloseOutput(file))
    }

    fn discard(&self, file: u64) {
        drop(self.tell(Request::Discard(file)));
    }
}
