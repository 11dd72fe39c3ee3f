//! The output of a pipeline's earlier steps, kept so that `--resume` can reuse it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::plan::{Input, LoadedStep, Options};
use crate::input::{self, InputFile, InputOptions};
use crate::output::{SKIPPED_FILE, TEMPORARY};
use crate::store::s3::{self, Address};
use crate::support::counters::Counters;
use crate::support::error::{Error, OrCannot, Result};
use crate::support::scratch::{LockedDir, ScratchDir, random_number};

pub(super) struct StepStore {
    folder: PathBuf,
    retention: Retention,
}

enum Retention {
    /// It outlasts the run.
    Lasting(LockedDir),
    /// It goes with the run's scratch folder, or with its own.
    Scratch {
        _own: Option<ScratchDir>,
    },
    Bucket(Address),
}

/// Written beside a step's folder once that is complete.
#[derive(Serialize, Deserialize)]
struct Receipt {
    fingerprint: String,
    /// Tells if the output has been touched since.
    output: String,
    counters: Counters,
}

impl StepStore {
    /// The lasting store of the job file, which one run can use at a time.
    pub(super) fn open(options: &Options, job_file: &Path) -> Result<Self> {
        let parent = options
            .job
            .steps_dir
            .clone()
            .unwrap_or_else(|| job_file.with_file_name(".mrhost-steps"));
        if !parent.exists() {
            let made = fs::create_dir_all(&parent)
                .and_then(|()| fs::write(parent.join(".gitignore"), "*\n"));
            made.or_cannot("create", &parent)?;
        }
        let mut name = job_file.file_name().unwrap_or_default().to_owned();
        // A trial on a few records must not replace the steps of a whole run.
        name.push(if options.job.limit.is_some() {
            ".limit"
        } else {
            ".steps"
        });
        let folder = parent.join(name);
        let lock = LockedDir::claim(&folder).or_cannot("use", &folder)?;
        let lock =
            lock.ok_or_else(|| Error::usage(format!("another run is using {}", folder.display())))?;
        Ok(Self {
            folder,
            retention: Retention::Lasting(lock),
        })
    }

    pub(super) fn temporary(scratch: &Path) -> Self {
        Self {
            folder: scratch.into(),
            retention: Retention::Scratch { _own: None },
        }
    }

    /// A temporary store that whoever can write `output` can reach.
    pub(super) fn beside(output: &Path) -> Result<Self> {
        if s3::is_address(output) {
            let folder = output
                .join(TEMPORARY)
                .join(format!("{:016x}", random_number()));
            let retention = Retention::Bucket(Address::parse(&folder)?);
            return Ok(Self { folder, retention });
        }
        let output = std::path::absolute(output).or_cannot("find", output)?;
        let parent = output.ancestors().skip(1).find(|folder| folder.is_dir());
        let own = ScratchDir::create(parent.unwrap_or(&output))?;
        Ok(Self {
            folder: own.path().into(),
            retention: Retention::Scratch { _own: Some(own) },
        })
    }

    pub(super) fn folder_of(&self, step: &str) -> PathBuf {
        self.folder.join(format!("step-{step}"))
    }

    fn receipt_of(&self, step: &str) -> PathBuf {
        self.folder_of(step).with_extension("json")
    }

    /// A step's part files and named outputs.
    pub(super) fn files_of(&self, step: &str) -> Result<Vec<InputFile>> {
        list_literally(self.folder_of(step))
    }

    /// The records that the step set aside, if there are any.
    pub(super) fn skipped_of(&self, step: &str) -> Result<Option<PathBuf>> {
        let path = self.folder_of(step).join(SKIPPED_FILE);
        let exists = match self.retention {
            Retention::Bucket(_) => Address::parse(&path)?.find()?.is_some(),
            _ => path.exists(),
        };
        Ok(exists.then_some(path))
    }

    /// The step's counters, if it was finished with this `fingerprint` and is still whole.
    pub(super) fn reusable(&self, step: &str, fingerprint: &str) -> Option<Counters> {
        let receipt: Receipt =
            serde_json::from_slice(&fs::read(self.receipt_of(step)).ok()?).ok()?;
        let is_whole = self
            .state_of(step)
            .is_ok_and(|state| state == receipt.output);
        (receipt.fingerprint == fingerprint && is_whole).then_some(receipt.counters)
    }

    /// Removes what an earlier run left of the step, which may not even look like an output.
    pub(super) fn forget(&self, step: &str) -> Result<()> {
        let folder = self.folder_of(step);
        if folder.exists() {
            fs::remove_dir_all(&folder).or_cannot("remove", &folder)
        } else {
            Ok(())
        }
    }

    pub(super) fn keep(&self, step: &str, fingerprint: String, counters: Counters) -> Result<()> {
        if !matches!(self.retention, Retention::Lasting(_)) {
            return Ok(());
        }
        let receipt = Receipt {
            fingerprint,
            output: self.state_of(step)?,
            counters,
        };
        let path = self.receipt_of(step);
        fs::write(
            &path,
            serde_json::to_vec(&receipt).or_cannot("write", &path)?,
        )
        .or_cannot("write", &path)
    }

    fn state_of(&self, step: &str) -> Result<String> {
        let skipped = fs::metadata(self.folder_of(step).join(SKIPPED_FILE));
        Ok(digest(&(
            self.files_of(step)?,
            skipped.ok().map(|found| found.len()),
        )))
    }
}

impl Drop for StepStore {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.retention, Retention::Scratch { _own: None }) {
            Retention::Lasting(lock) => lock.abandon(),
            Retention::Bucket(address) => address.tidy_folder(),
            Retention::Scratch { .. } => {}
        }
    }
}

fn list_literally(path: PathBuf) -> Result<Vec<InputFile>> {
    if !s3::is_address(&path) {
        fs::metadata(&path).or_cannot("read", &path)?;
    }
    input::list(&[path], &InputOptions::default(), None)
}

/// Changes whenever the step's code, input or settings do. Files count by size and time.
pub(super) fn fingerprint(loaded: &LoadedStep, inputs: &[Input]) -> Result<String> {
    let settings = |options: &Options| -> Vec<_> {
        let effective = options
            .settings
            .iter()
            .filter(|setting| setting.rules().affects_output);
        effective
            .map(|setting| (setting.name.clone(), setting.value.clone()))
            .collect()
    };
    let step = &loaded.step;
    let sources: Vec<_> = (step.sources.iter().zip(inputs))
        .map(|(source, input)| (&source.name, settings(&source.options), &input.files))
        .collect();
    let side_files = loaded
        .spec
        .side_files
        .iter()
        .map(|folder| hash_contents(folder))
        .collect::<Result<Vec<_>>>()?;
    Ok(digest(&(
        env!("CARGO_PKG_VERSION"),
        settings(&step.options),
        sources,
        Vec::from_iter(loaded.roles.modules.values()),
        side_files,
    )))
}

fn hash_contents(folder: &Path) -> Result<Vec<(std::ffi::OsString, String)>> {
    let hash = |entry: std::io::Result<fs::DirEntry>| {
        let (entry, mut hasher) = (entry?, Sha256::new());
        std::io::copy(&mut fs::File::open(entry.path())?, &mut hasher)?;
        Ok((entry.file_name(), format!("{:x}", hasher.finalize())))
    };
    let hashes = fs::read_dir(folder)
        .and_then(|entries| entries.map(hash).collect::<std::io::Result<Vec<_>>>());
    let mut hashes = hashes.or_cannot("read", folder)?;
    hashes.sort();
    Ok(hashes)
}

fn digest(facts: &impl std::fmt::Debug) -> String {
    format!("{:x}", Sha256::digest(format!("{facts:?}")))
}
