//! Copies side files to a folder that holds nothing else, so that a guest can reach nothing else.

use std::fs::{self, File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::settings::{Options, Setting};
use crate::store::Stores;
use crate::support::error::{Error, OrCannot, Result};

/// Gives `folder`, once it has made and filled it, or none if there are no side files.
pub(super) fn copy(stores: &Stores, options: &Options, folder: &Path) -> Result<Option<PathBuf>> {
    let files = &options.job.side_files;
    if files.is_empty() {
        return Ok(None);
    }
    fs::create_dir(folder).or_cannot("create", folder)?;
    for path in files {
        let names_it =
            |setting: &Setting| setting.name == "file" && path == Path::new(&setting.value);
        copy_one(stores, path, folder).map_err(|error| options.locate(names_it, error))?;
    }
    File::open(folder)
        .and_then(|folder| fix_times(&folder))
        .or_cannot("change", folder)?;
    Ok(Some(folder.into()))
}

fn copy_one(stores: &Stores, path: &Path, folder: &Path) -> Result<()> {
    let (mut original, _) = stores.locate(path)?.read("read the side file")?;
    let Some(name) = path.file_name().filter(|_| !path.is_dir()) else {
        return Err(
            Error::usage(format!("--file {} is a folder", path.display()))
                .with_help("give --file once for each file"),
        );
    };
    let copied = folder.join(name);
    if copied.exists() {
        return Err(
            Error::usage(format!("--file names two files called {}", name.display()))
                .with_help("a guest opens a side file by its name alone, so rename one"),
        );
    }
    let written =
        File::create(&copied).and_then(|mut copy| io::copy(&mut original, &mut copy).map(|_| copy));
    written
        .and_then(|copy| fix_times(&copy))
        .or_cannot("copy the side file", path)
}

/// Keeps the real clock from guests.
fn fix_times(file: &File) -> io::Result<()> {
    let year_2000 = UNIX_EPOCH + Duration::from_secs(946_684_800);
    file.set_times(
        FileTimes::new()
            .set_modified(year_2000)
            .set_accessed(year_2000),
    )
}
