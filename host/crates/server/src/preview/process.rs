//! The process of a preview's job, which has no code and prints the first records of its input.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use mrhost_core::error::{Error, Result, replace_path};
use mrhost_core::machine;
use mrhost_engine::Job;
use mrhost_store::{MOUNTS_VARIABLE, Mount};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::Shared;
use crate::error::ApiResult;
use crate::protocol::Failure;

pub(crate) const SUBCOMMAND: &str = "--preview";
const FLAGS: [(&str, &str); 5] = [
    ("reducers", "0"),
    ("threads", "1"),
    ("timeout", "20s"),
    ("max-memory", "1G"),
    ("max-disk", "256M"),
];
/// A process that is silent for this long has missed its own timeout.
const SILENCE: Duration = Duration::from_secs(30);
const MAX_PRINTED_BYTES: usize = 4 << 20;
/// The process writes this file in its folder as it ends. It holds the job's failure, or null.
const OUTCOME: &str = "outcome.json";

pub(super) struct Printed {
    pub lines: Vec<String>,
    /// The job had more to print than the server takes.
    pub is_cut: bool,
}

impl Printed {
    fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = Vec::from_iter(text.split_terminator('\n').map(String::from));
        let is_cut = bytes.len() == MAX_PRINTED_BYTES;
        if is_cut && lines.len() > 1 {
            lines.pop();
        }
        Self { lines, is_cut }
    }

    /// Drops the position that stands before each record.
    pub(super) fn without_keys(mut self) -> Self {
        for line in &mut self.lines {
            line.drain(..line.find('\t').map_or(0, |tab| tab + 1));
        }
        self
    }

    pub(super) fn is_text(&self) -> bool {
        let characters = || self.lines.iter().flat_map(|line| line.chars());
        let unknown = characters().filter(|it| *it == char::REPLACEMENT_CHARACTER);
        !characters().any(|it| it == '\0') && unknown.count() <= 1 + characters().count() / 5
    }
}

/// Runs a job with these flags on the files of `mount`. The inner error is the job's own.
pub(super) fn run<'a>(
    shared: &Shared,
    mount: &Mount,
    flags: impl Iterator<Item = (&'a str, &'a str)>,
) -> ApiResult<Result<Printed>> {
    let folder = tempfile::tempdir_in(shared.folder.temporary())?;
    let (socket, theirs) = UnixStream::pair()?;
    socket.set_read_timeout(Some(SILENCE))?;
    let mut child = Command::new(&shared.program)
        .arg0("mrhost")
        .arg(SUBCOMMAND)
        .arg(folder.path())
        .arg(format!("jail={}", shared.is_jailed))
        .args(flags.map(|(name, value)| format!("{name}={value}")))
        .env(MOUNTS_VARIABLE, serde_json::to_string(&[mount])?)
        .env("MRHOST_CACHE_DIR", folder.path())
        .env("TMPDIR", folder.path())
        .env_remove("MRHOST_TOKEN")
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(theirs))
        .process_group(0)
        .spawn()?;
    let mut bytes = Vec::new();
    let read = (&socket)
        .take(MAX_PRINTED_BYTES as u64)
        .read_to_end(&mut bytes);
    // This kills the process and its worker. Its id cannot be reused until the wait.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait()?;
    read?;
    let printed = Printed::new(&bytes);
    if printed.is_cut {
        return Ok(Ok(printed));
    }
    let failure: Option<Failure> = serde_json::from_slice(&fs::read(folder.path().join(OUTCOME))?)?;
    let root = mount.root.to_string_lossy();
    let shown = |text: &str| replace_path(text, root.trim_end_matches('/'), &mount.name);
    Ok(failure.map_or(Ok(printed), |it| Err(Error::from(it).edited(shown))))
}

/// Is the process. Its arguments are its folder, and then each flag as `NAME=VALUE`.
pub(crate) fn serve(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let folder = PathBuf::from(arguments.next().unwrap_or_default());
    let arguments = Vec::from_iter(arguments.filter_map(|it| it.into_string().ok()));
    let flags = arguments.iter().filter_map(|it| it.split_once('='));
    let job = Job::new().compile_with(machine::own_program());
    let job = (flags.chain(FLAGS)).fold(job, |job, (name, value)| job.set(name, value));
    let failure = job.run().err().as_ref().map(Failure::from);
    fs::write(folder.join(OUTCOME), serde_json::to_vec(&failure)?)
}
