//! The second wall: takes from a process all that a guest which has escaped could use.
//!
//! Landlock leaves it only the files that it was given, and seccomp only the system calls that
//! tasks need. Neither takes root, and neither can be undone.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::error::Result;

/// What a jailed process may open.
#[derive(Default)]
pub struct Grants {
    /// It may read these files, and these folders with all that is in them.
    pub readable: Vec<File>,
    /// It may make, write and remove plain files in this folder.
    pub scratch: Option<File>,
}

/// Prepares `program` with no environment. It stays in the process group, so Ctrl-Z stops it too.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command
}

/// Has the kernel kill this process when its parent ends, and closes the files that it has
/// inherited beside the standard three. Call it first.
#[cfg_attr(
    target_os = "linux",
    expect(unsafe_code, reason = "no safe call closes them")
)]
pub fn begin_child() -> std::io::Result<()> {
    // The parent decides what these signals mean. With a handler, `ulimit -f` fails only the write.
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        // SAFETY: nothing in this process owns a file yet. Any kernel with Landlock has this call.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    }
    Ok(())
}

/// Has the kernel enforce the limits on CPU time and disk too, in case the parent cannot.
pub fn limit_resources(cpu: Option<Duration>, disk: Option<u64>) -> std::io::Result<()> {
    let seconds = cpu.map(|time| time.as_secs().saturating_add(2));
    // A spill file grows while its start is freed, so its length may pass what it holds.
    let disk = disk.map(|bytes| bytes.saturating_mul(16));
    for (resource, wanted) in [(Resource::Cpu, seconds), (Resource::Fsize, disk)] {
        let current = getrlimit(resource).current.into_iter().chain(wanted).min();
        setrlimit(
            resource,
            Rlimit {
                current,
                maximum: current,
            },
        )?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: Grants) -> Result<()> {
    Err(super::error::Error::usage("--jail needs Linux"))
}

/// Jails this process. Call it before there is a second thread, which would stay outside.
#[cfg(target_os = "linux")]
pub fn enter(grants: Grants) -> Result<()> {
    // This caches the control group's limit, whose files will be out of reach.
    super::machine::allowed_memory();
    linux::drop_privileges().map_err(|error| linux::missing("a way to drop privileges", &error))?;
    linux::restrict_files(grants)
        .map_err(|error| linux::missing("Landlock (Linux 5.13)", &error))?;
    linux::restrict_calls().map_err(|error| linux::missing("seccomp filters", &error))
}

#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(test, target_os = "linux"))]
mod tests;
