//! The output of a pipeline's earlier steps, kept so that `--resume` can reuse it.

mod fingerprint;
mod rounds;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use fingerprint::hash_contents;
pub(crate) use rounds::KeptRounds;

use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag::PathKind;
use mrhost_core::scratch::LockedDir;
use mrhost_io::input::{self, InputOptions};
use mrhost_io::output::SKIPPED_FILE;
use mrhost_store::{Location, StoredFile, Stores, TempFolder};

use super::overwrites::resolve;
use super::plan::{Input, LoadedStep, Options};
use super::step_output::StepOutput;
use fingerprint::{StepFacts, digest_of_output};

pub(crate) struct StepStore {
    folder: Location,
    /// The store has a lock if its folder outlasts the run.
    lock: Option<LockedDir>,
    /// The folder is kept only if the run fails.
    is_for_failures: bool,
    temporary: Option<Box<dyn TempFolder>>,
}

/// A receipt is written beside a step's folder once that is complete.
#[derive(Serialize, Deserialize)]
struct Receipt {
    fingerprint: String,
    /// This digest shows whether the output has been touched since.
    output: String,
    counters: Counters,
}

fn steps_dir(options: &Options) -> PathBuf {
    let beside = || job_file(options).with_file_name(".mrhost-steps");
    options.job.steps_dir.clone().unwrap_or_else(beside)
}

/// Returns the job file, or else the module that has the steps or the loop.
fn job_file(options: &Options) -> &Path {
    let modules = ["mapper", "reducer"].into_iter();
    let mut modules = modules.filter_map(|flag| options.given(flag)?.path());
    let module =
        modules.find(|(kind, path)| *kind == PathKind::Module && !mrhost_store::is_url(path));
    let module = module.map_or("", |(_, path)| path);
    options.job.job_file.as_deref().unwrap_or(module.as_ref())
}

fn lasting_folder(options: &Options) -> PathBuf {
    let mut name = job_file(options).file_name().unwrap_or_default().to_owned();
    // A trial on a few records must not replace the steps of a whole run.
    name.push(
        if options.job.limit.is_some() || options.job.sample.is_some() {
            ".limit"
        } else {
            ".steps"
        },
    );
    steps_dir(options).join(name)
}

impl StepStore {
    /// Opens the job file's lasting store, which only one run can use at a time.
    pub(crate) fn open(stores: &Stores, options: &Options) -> Result<Self> {
        let (parent, folder) = (steps_dir(options), lasting_folder(options));
        if !parent.exists() {
            let made = fs::create_dir_all(&parent)
                .and_then(|()| fs::write(parent.join(".gitignore"), "*\n"));
            made.or_cannot("create", &parent)?;
        }
        let location = stores.locate(&folder)?;
        let lock = LockedDir::claim(&folder).or_cannot("use", &folder)?;
        let in_use = || Error::usage(format!("another run is using {}", folder.display()));
        Ok(Self {
            folder: location,
            lock: Some(lock.ok_or_else(in_use)?),
            // Any edit changes all of a module's steps, so after a success they are of no use.
            is_for_failures: options.job.job_file.is_none()
                && options.job.steps_dir.is_none()
                && !options.job.resume,
            temporary: None,
        })
    }

    /// Refuses a job whose `reads` include the kept steps that it would replace.
    pub(crate) fn check_spares(options: &Options, reads: &[PathBuf]) -> Result<()> {
        let folder = lasting_folder(options);
        let Ok(real) = folder.canonicalize() else {
            return Ok(());
        };
        match reads.iter().find(|read| resolve(read).starts_with(&real)) {
            Some(read) => Err(Error::usage(format!(
                "the job reads {}, which its steps in {} would replace",
                read.display(),
                folder.display()
            ))
            .with_help("--steps-dir chooses another place for finished steps")),
            None => Ok(()),
        }
    }

    pub(crate) fn temporary(stores: &Stores, scratch: &Path) -> Result<Self> {
        Ok(Self {
            folder: stores.locate(scratch)?,
            lock: None,
            is_for_failures: false,
            temporary: None,
        })
    }

    /// Creates a temporary store beside `output`, so that whoever can write there can reach it.
    pub(crate) fn beside(output: &Location) -> Result<Self> {
        let temporary = output.store.temp_folder(&output.path)?;
        Ok(Self {
            folder: output.with_path(temporary.path().into()),
            lock: None,
            is_for_failures: false,
            temporary: Some(temporary),
        })
    }

    pub(crate) fn folder_of(&self, step: &str) -> Location {
        self.folder.join(format!("step-{step}"))
    }

    fn receipt_of(&self, step: &str) -> PathBuf {
        self.folder_of(step).path.with_extension("json")
    }

    pub(crate) fn output_of(&self, step: &str) -> Result<StepOutput> {
        Ok(StepOutput {
            files: self.files_of(step)?,
            skipped: Vec::from_iter(self.skipped_of(step)?),
        })
    }

    /// Removes a file or a folder that is no longer needed, if it can.
    fn remove(&self, path: &Path) {
        match &self.temporary {
            Some(temporary) => temporary.remove(path),
            None => mrhost_store::local::remove(path),
        }
    }

    /// Leaves nothing beside a module, unless `--resume` could use it.
    pub(crate) fn end(&mut self, has_succeeded: bool) {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let is_receipt = |entry: fs::DirEntry| {
            entry
                .path()
                .extension()
                .is_some_and(|extension| extension == "json")
                || entry.path().join(rounds::RECEIPTS).exists()
        };
        if self.is_for_failures && (has_succeeded || !entries(&self.folder.path).any(is_receipt)) {
            self.lock = None;
            let parent = self.folder.path.parent().unwrap_or(Path::new(""));
            if entries(parent).all(|entry| entry.file_name() == ".gitignore") {
                let _ = fs::remove_file(parent.join(".gitignore"));
                let _ = fs::remove_dir(parent);
            }
        }
    }

    /// Lists a step's part files and named outputs.
    fn files_of(&self, step: &str) -> Result<Vec<StoredFile>> {
        input::list(&self.folder_of(step), &InputOptions::default(), None)
    }

    /// Returns the file of records that the step set aside, if there is one.
    fn skipped_of(&self, step: &str) -> Result<Option<Location>> {
        let skipped = self.folder_of(step).join(SKIPPED_FILE);
        Ok(skipped.find()?.map(|_| skipped))
    }

    /// Returns the step's counters, if it was finished with these `facts` and is still whole.
    pub(crate) fn reusable(&self, step: &str, facts: &StepFacts) -> Option<Counters> {
        let receipt: Receipt =
            serde_json::from_slice(&fs::read(self.receipt_of(step)).ok()?).ok()?;
        let is_valid = receipt.fingerprint == facts.fingerprint(&receipt.counters)
            && receipt.output == self.output_digest(step).ok()?;
        is_valid.then_some(receipt.counters)
    }

    /// Finding the facts can mean reading the input, so it is done only for a lasting store.
    pub(crate) fn facts(&self, loaded: &LoadedStep, inputs: &[Input]) -> Result<StepFacts> {
        match self.lock {
            Some(_) => StepFacts::of(loaded, inputs),
            None => Ok(StepFacts::default()),
        }
    }

    /// Removes what an earlier run left of the step, which may not even look like an output.
    pub(crate) fn forget(&self, step: &str) -> Result<()> {
        let folder = self.folder_of(step).path;
        if self.lock.is_some() && folder.exists() {
            fs::remove_dir_all(&folder).or_cannot("remove", &folder)?;
        }
        Ok(())
    }

    pub(crate) fn keep(&self, step: &str, facts: &StepFacts, counters: Counters) -> Result<()> {
        if self.lock.is_none() {
            return Ok(());
        }
        let receipt = Receipt {
            fingerprint: facts.fingerprint(&counters),
            output: self.output_digest(step)?,
            counters,
        };
        let path = self.receipt_of(step);
        let json = serde_json::to_vec(&receipt).or_cannot("write", &path)?;
        fs::write(&path, json).or_cannot("write", &path)
    }

    fn output_digest(&self, step: &str) -> Result<String> {
        let skipped = self.skipped_of(step)?.map(Location::current).transpose()?;
        Ok(digest_of_output(
            self.files_of(step)?.iter().chain(&skipped),
        ))
    }
}

impl Drop for StepStore {
    fn drop(&mut self) {
        if let Some(lock) = self.lock.take() {
            lock.abandon();
        }
    }
}
