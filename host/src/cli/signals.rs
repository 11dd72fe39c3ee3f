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
/// The process exits this long after a signal, since a call to a hung file system never sees the
/// cancellation. Exiting then is as safe as `kill -9`.
const GRACE: Duration = Duration::from_secs(10);

static CANCEL: LazyLock<Cancel> = LazyLock::new(Cancel::default);

pub(super) fn watch() -> Result<Cancel> {
    let signalled = Arc::new(AtomicBool::new(false));
    install(&Arc::clone(&signalled), move || {
        wait_for(&signalled);
        CANCEL.cancel();
        thread::sleep(GRACE);
        process::exit(EXIT_CODE.into());
    })?;
    Ok(CANCEL.clone())
}

/// Returns the token that [`watch`] cancels.
pub(super) fn token() -> Cancel {
    CANCEL.clone()
}

/// Returns two tokens for a server. The first signal cancels the first, and the next the second.
pub(super) fn watch_twice() -> Result<(Cancel, Cancel)> {
    let (signalled, both) = (
        Arc::new(AtomicBool::new(false)),
        [Cancel::default(), Cancel::default()],
    );
    let (first, second) = both.clone().into();
    install(&Arc::clone(&signalled), move || {
        for cancel in both {
            wait_for(&signalled);
            cancel.cancel();
        }
    })?;
    Ok((first, second))
}

fn wait_for(signalled: &AtomicBool) {
    while !signalled.swap(false, Relaxed) {
        thread::sleep(POLL);
    }
}

fn install(signalled: &Arc<AtomicBool>, watcher: impl FnOnce() + Send + 'static) -> Result<()> {
    let install = || -> io::Result<()> {
        // With a handler, `ulimit -f` fails the write and not the process.
        flag::register(SIGXFSZ, Arc::default())?;
        // `nohup` asks for the job to outlive its terminal.
        let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
            flag::register(signal, Arc::clone(signalled))?;
        }
        let builder = thread::Builder::new().stack_size(64 << 10);
        builder.spawn(watcher).map(drop)
    };
    install()
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot watch for signals: {error}")))
}

/// Returns whether a signal or `--timeout` has stopped the job.
pub(super) fn is_stopping() -> bool {
    mrhost_core::cancel::is_stopping(&CANCEL)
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
