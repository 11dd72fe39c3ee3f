//! Frees the lock that a killed attempt has left on an output on S3 or HDFS.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Code, Result};
use mrhost_core::event::Observer;
use mrhost_store::{OutputTarget, Stores, WriteMode, is_url};

use super::Launch;

/// HDFS ends a lease a minute after its last renewal.
const PATIENCE: Duration = Duration::from_secs(70);

/// Takes the lock and releases it. Errors are ignored, since the job meets and reports them itself.
pub(super) fn free(launch: &Launch, cancel: &Cancel) {
    let Some(output) = launch
        .dataset_output
        .as_ref()
        .filter(|_| launch.attempt > 1)
    else {
        return;
    };
    let mut remote = launch.mounts.iter().filter(|mount| is_url(&mount.root));
    if !remote.any(|mount| output.starts_with(&format!("{}/", mount.name))) {
        return;
    }
    let observer: Observer = Arc::new(|_| {});
    let stores = Stores::new(&Default::default(), cancel, &observer);
    let take = || -> Result<()> {
        let output = stores.locate(output)?;
        let target = OutputTarget {
            path: &output.path,
            // This mode takes the lock whatever the output holds.
            mode: WriteMode::Amend,
            inputs: &[],
        };
        output.store.lock_output(&target).map(drop)
    };
    let began = Instant::now();
    while take().is_err_and(|error| error.code() == Some(Code::OutputLocked))
        && began.elapsed() < PATIENCE
        && cancel.check().is_ok()
    {
        thread::sleep(Duration::from_secs(1));
    }
}
