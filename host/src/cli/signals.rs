//! Turns Ctrl-C, SIGTERM and SIGHUP into an orderly stop.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, process, thread};

use mrhost::{Cancel, Error, ErrorKind, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

pub(super) const EXIT_CODE: u8 = 130;
const POLL: Duration = Duration::from_millis(10);
/// A call to a hung file system never sees the cancellation. Leaving it is as safe as `kill -9`.
const GRACE: Duration = Duration::from_secs(10);

static CANCEL: LazyLock<Cancel> = LazyLock::new(Cancel::default);

pub(super) fn watch() -> Result<Cancel> {
    let signalled = Arc::new(AtomicBool::new(false));
    let install = || -> io::Result<()> {
        // With a handler, `ulimit -f` fails the write and not the process.
        flag::register(SIGXFSZ, Arc::default())?;
        // `nohup` asks for the job to outlive its terminal.
        let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            flag::register(signal, Arc::clone(&signalled))?;
        }
        let watcher = move || {
            while !signalled.load(Relaxed) {
                thread::sleep(POLL);
            }
            CANCEL.cancel();
            thread::sleep(GRACE);
            process::exit(EXIT_CODE.into());
        };
        thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(watcher)
            .map(drop)
    };
    install()
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot watch for signals: {error}")))?;
    Ok(CANCEL.clone())
}

/// Whether a signal or `--timeout` has stopped the job.
pub(super) fn is_stopping() -> bool {
    mrhost::internal::is_stopping(&CANCEL)
}

#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
