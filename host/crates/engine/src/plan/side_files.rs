//! Copies side files to a folder that holds nothing else, so that a guest can reach nothing else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};

use super::address::STEP_SCHEME;
use super::settings::{Options, Setting};
use crate::context::JobContext;

/// Creates and fills `folder`, and returns it. Returns `None` if there are no side files.
pub(crate) fn copy(
    context: &JobContext<'_>,
    options: &Options,
    folder: &Path,
) -> Result<Option<PathBuf>> {
    let files = &options.job.side_files;
    if files.is_empty() {
        return Ok(None);
    }
    fs::create_dir(folder).or_cannot("create", folder)?;
    for path in files {
        let names_it =
            |setting: &Setting| setting.name == "file" && path == Path::new(&setting.value);
        let made = match is_from_step(path) {
            true => place_of(path, folder).and_then(|place| create_empty(&place)),
            false => copy_one(context, path, folder),
        };
        made.map_err(|error| options.locate(names_it, error))?;
    }
    Ok(Some(folder.into()))
}

/// Works like [`copy`], but links to the `copies` that were made for another step.
pub(super) fn link(
    options: &Options,
    copies: Option<&Path>,
    folder: &Path,
) -> Result<Option<PathBuf>> {
    if options.job.side_files.is_empty() {
        return Ok(None);
    }
    fs::create_dir(folder).or_cannot("create", folder)?;
    for path in &options.job.side_files {
        let link = place_of(path, folder)?;
        match (copies.filter(|_| !is_from_step(path)), link.file_name()) {
            (Some(copies), Some(name)) => {
                fs::hard_link(copies.join(name), &link).or_cannot("create", &link)?
            }
            _ => create_empty(&link)?,
        }
    }
    Ok(Some(folder.into()))
}

fn is_from_step(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|text| text.starts_with(STEP_SCHEME))
}

/// A step's output is written only when the step that reads it starts. A driver runs before that,
/// and finds this empty file.
fn create_empty(path: &Path) -> Result<()> {
    File::create(path).map(drop).or_cannot("create", path)
}

fn place_of(path: &Path, folder: &Path) -> Result<PathBuf> {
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
    Ok(copied)
}

fn copy_one(context: &JobContext<'_>, path: &Path, folder: &Path) -> Result<()> {
    let (mut original, _) = context.stores.locate(path)?.read("read the side file")?;
    let copied = place_of(path, folder)?;
    let mut charge = context.cancel.meter().charge_copy();
    let mut copy = || {
        let (mut copy, mut piece) = (File::create(&copied)?, Vec::new());
        while original.by_ref().take(1 << 20).read_to_end(&mut piece)? > 0 {
            charge.grow(piece.len() as u64).map_err(io::Error::other)?;
            copy.write_all(&piece)?;
            piece.clear();
        }
        Ok::<_, io::Error>(())
    };
    copy()
        .or_cannot("copy the side file", path)
        .map(|()| charge.keep())
}
