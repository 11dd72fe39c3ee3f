//! Hashes what a step's output depends on, so that `--resume` can tell if it would be the same.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::job::plan::{Input, LoadedStep, Options};
use crate::store::StoredFile;
use crate::support::error::{OrCannot, Result};
use crate::support::flag::Scope;

/// A step's code, input and settings. Changing this type runs every kept step again, so it needs
/// a new version of the receipt.
#[derive(Serialize)]
pub(crate) struct StepFacts {
    pub(super) settings: Vec<(String, String)>,
    pub(super) inputs: Vec<InputFacts>,
    /// Their hashes, in the order of their paths.
    pub(super) modules: Vec<String>,
    /// Their names and hashes.
    pub(super) side_files: Vec<(OsString, String)>,
}

#[derive(Serialize)]
pub(super) struct InputFacts {
    pub name: Option<String>,
    pub settings: Vec<(String, String)>,
    pub files: Vec<FileFacts>,
}

/// A file counts by its size and time, which a copy or a restore from backup can keep.
#[derive(Serialize)]
pub(super) struct FileFacts {
    pub path: OsString,
    pub length: u64,
    /// Nanoseconds since 1970.
    pub modified: i128,
}

/// What a step wrote.
#[derive(Serialize)]
pub(super) struct OutputFacts {
    pub files: Vec<FileFacts>,
    pub skipped_length: Option<u64>,
}

impl StepFacts {
    pub(crate) fn of(loaded: &LoadedStep, inputs: &[Input]) -> Result<Self> {
        let inputs = (loaded.step.sources.iter().zip(inputs)).map(|(source, input)| InputFacts {
            name: source.name.clone(),
            settings: settings(&source.options),
            files: FileFacts::of(&input.files),
        });
        let side_files = loaded.spec.side_files.as_deref().map(hash_contents);
        Ok(Self {
            settings: settings(&loaded.step.options),
            inputs: inputs.collect(),
            modules: loaded.roles.hashes(),
            side_files: side_files.transpose()?.unwrap_or_default(),
        })
    }
}

impl FileFacts {
    pub(super) fn of(files: &[StoredFile]) -> Vec<Self> {
        let facts = |file: &StoredFile| Self {
            path: file.path().into(),
            length: file.version.length,
            modified: file.version.modified,
        };
        files.iter().map(facts).collect()
    }
}

fn settings(options: &Options) -> Vec<(String, String)> {
    // Only a loop can be both kept and last, and what it keeps is not in the output's format.
    let all = options.settings.iter();
    let effective =
        all.filter(|it| it.rules().affects_output && it.rules().scope != Scope::LastStep);
    effective
        .map(|it| (it.name.clone(), it.value.clone()))
        .collect()
}

pub(crate) fn hash_contents(folder: &Path) -> Result<Vec<(OsString, String)>> {
    let hash = |entry: io::Result<fs::DirEntry>| {
        let (entry, mut hasher) = (entry?, Sha256::new());
        io::copy(&mut File::open(entry.path())?, &mut hasher)?;
        Ok((entry.file_name(), format!("{:x}", hasher.finalize())))
    };
    let hashes =
        fs::read_dir(folder).and_then(|entries| entries.map(hash).collect::<io::Result<Vec<_>>>());
    let mut hashes = hashes.or_cannot("read", folder)?;
    hashes.sort();
    Ok(hashes)
}

/// Another release may correct a result, so its version counts too.
pub(super) fn digest(facts: &impl Serialize) -> String {
    let json = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), facts));
    format!(
        "{:x}",
        Sha256::digest(json.expect("the facts have no maps"))
    )
}
