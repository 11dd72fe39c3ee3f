//! Turns Ctrl-C and SIGTERM into an orderly stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, process, thread};

use mrhost::{Cancel, Error, ErrorKind, Result};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

pub(super) const EXIT_CODE: u8 = 130;
const POLL: Duration = Duration::from_millis(10);
/// A write to a stalled pipe or server never sees the cancellation. Leaving it is as safe as `kill -9`.
const GRACE: Duration = Duration::from_secs(10);

pub(super) fn watch() -> Result<Cancel> {
    let (cancel, signalled) = (Cancel::default(), Arc::new(AtomicBool::new(false)));
    let install = || -> io::Result<()> {
        // With a handler, `ulimit -f` fails the write and not the process.
        flag::register(SIGXFSZ, Arc::default())?;
        for signal in [SIGINT, SIGTERM] {
            flag::register(signal, Arc::clone(&signalled))?;
        }
        let cancel = cancel.clone();
        let watcher = move || {
            while !signalled.load(Relaxed) {
                thread::sleep(POLL);
            }
            cancel.cancel();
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
    Ok(cancel)
}
