//! Tells whether a job has committed to a dataset, when its outcome never reached the server.
//!
//! Just before its commit, and while it holds the output's lock, a job notes which `_SUCCESS` the
//! output has. If that has changed since, the commit took place, and the job must not run again.
//!
//! Other jobs may add to the same table, so a job that does so makes its note after its commit. If
//! it is killed before that, it runs again, and finds for itself that its rows are there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_store::{Mount, SUCCESS, Stores};
use serde::{Deserialize, Serialize};

use crate::Shared;
use crate::database::jobs::Outcome;
use crate::error::ApiResult;
use crate::folder::{JobFolder, sync};

#[derive(Serialize, Deserialize)]
struct Intent {
    mounts: Vec<Mount>,
    output: PathBuf,
    earlier: Option<Marker>,
    outcome: Outcome,
    #[serde(default)]
    has_committed: bool,
}

/// When a `_SUCCESS` was written, in nanoseconds.
type Marker = String;

fn marker(mounts: &[Mount], output: &Path) -> Result<Option<Marker>> {
    let output = Stores::default()
        .with_mounts(mounts.into())
        .locate(output)?;
    // An output that is one file is its own marker.
    let success = match output.find()? {
        Some(found) if !found.is_folder() => output,
        _ => output.join(SUCCESS),
    };
    let found = success.find()?.map(|_| success.current()).transpose()?;
    Ok(found.map(|file| file.version.modified.to_string()))
}

pub(super) fn note(
    folder: &JobFolder,
    mounts: &[Mount],
    output: &str,
    outcome: Outcome,
    has_committed: bool,
) -> Result<()> {
    let intent = Intent {
        earlier: match has_committed {
            true => None,
            false => marker(mounts, output.as_ref())?,
        },
        has_committed,
        mounts: mounts.into(),
        output: output.into(),
        outcome,
    };
    let path = folder.work("commit");
    let write = || {
        let mut file = File::create(&path)?;
        file.write_all(&serde_json::to_vec(&intent)?)?;
        file.sync_all()?;
        path.ancestors().skip(1).take(3).try_for_each(sync)
    };
    write().or_cannot("write", &path)
}

/// Takes the lock that the job's process holds for as long as it lives.
pub(super) fn lock(folder: &JobFolder) -> io::Result<File> {
    let file = File::create(folder.work("lock"))?;
    file.lock().map(|()| file)
}

/// Returns the outcome of a job that must not run again, because it has committed or may have.
pub(crate) fn committed(shared: &Shared, id: &str) -> Option<Outcome> {
    find_commit(&shared.folder.job(id)).unwrap_or_else(|error| {
        shared.log_failure(&format!("tell whether job {id} has committed"), &error);
        let message = "the job was stopped as it committed, and its dataset cannot be read now";
        let error = Error::new(ErrorKind::Io, message)
            .with_help("submit it again, unless its output has a new _SUCCESS");
        Some(Outcome::failed(&error))
    })
}

/// First waits for any job process that a killed server left behind, which stops by itself.
fn find_commit(folder: &JobFolder) -> ApiResult<Option<Outcome>> {
    if let Ok(file) = File::open(folder.work("lock")) {
        file.lock()?;
    }
    // If the note is missing or incomplete, the commit had not begun.
    let noted = fs::read(folder.work("commit")).ok();
    let Some(intent) = noted.and_then(|bytes| serde_json::from_slice::<Intent>(&bytes).ok()) else {
        return Ok(None);
    };
    if intent.has_committed {
        return Ok(Some(intent.outcome));
    }
    let now = marker(&intent.mounts, &intent.output)?;
    Ok((now.is_some() && now != intent.earlier).then_some(intent.outcome))
}
