//! Hashes what a step's output depends on, so that `--resume` can tell if it would be the same.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{io, thread};

use mrhost_core::build::own_build;
use mrhost_core::counters::Counters;
use mrhost_core::error::{OrCannot, Result};
use mrhost_core::flag::{PathKind, Scope};
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::start::{Seed, USED_SEED, USED_TIME};
use mrhost_store::StoredFile;
use serde::Serialize;

use crate::plan::{Input, LoadedStep, Options};

/// The job waits at most this long for a file's version to settle. A later time must come from a
/// clock that is ahead of this machine's.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct StepFacts {
    /// The digest covers the step's code, input and settings.
    digest: String,
    now: u64,
    /// The step's number is here because it affects the random numbers too.
    seed: (Seed, u32),
}

impl StepFacts {
    pub(crate) fn of(loaded: &LoadedStep, inputs: &[Input]) -> Result<Self> {
        let mut sources = Vec::new();
        for (source, input) in loaded.step.sources.iter().zip(inputs) {
            let files = match source.reads_files() {
                true => digest_of_input(&input.source.files)?,
                false => digest_of_output(&input.source.files),
            };
            sources.push((
                &source.name,
                settings(&source.options),
                files,
                input.source.version(),
            ));
        }
        let side_files = loaded.spec.side_files.as_deref().map(hash_contents);
        // A driver may choose its defaults by the time.
        let defaults = loaded.roles.modules.values().map(|module| &module.defaults);
        let limits = loaded.sandbox.limits();
        Ok(Self {
            digest: digest(&(
                (settings(&loaded.step.options), limits.seed.stable()),
                (loaded.roles.hashes(), Vec::from_iter(defaults)),
                (sources, side_files.transpose()?),
            )),
            now: limits.now,
            seed: (limits.seed, loaded.step.number),
        })
    }

    /// The `counters` of a step or a round tell whether it depends on the time and the seed.
    pub(super) fn fingerprint(&self, counters: &Counters) -> String {
        let has_used = |name| counters.host(name) > 0;
        digest(&(
            &self.digest,
            has_used(USED_TIME).then_some(self.now),
            has_used(USED_SEED).then_some(self.seed),
        ))
    }
}

fn digest_of_input(files: &[StoredFile]) -> Result<String> {
    let settled = files.iter().map(|file| file.version.settles()).max();
    let wait = settled.and_then(|time| time.duration_since(SystemTime::now()).ok());
    thread::sleep(
        wait.filter(|wait| *wait <= LONGEST_WAIT)
            .unwrap_or_default(),
    );
    let (now, mut facts) = (SystemTime::now(), Vec::new());
    for file in files {
        let stamp = file.version.stamp(now);
        let content = stamp.is_none().then(|| {
            let (content, _) = file.location.read("read")?;
            hash(content).or_cannot("read", file.path())
        });
        facts.push((file.path().as_os_str(), stamp, content.transpose()?));
    }
    Ok(digest(&facts))
}

/// Only the job writes these files, and only once, so they need no time to settle.
pub(super) fn digest_of_output<'a>(files: impl IntoIterator<Item = &'a StoredFile>) -> String {
    let facts = |file: &'a StoredFile| {
        let stamp = file.version.stamp(file.version.settles());
        (file.path().as_os_str(), stamp)
    };
    digest(&Vec::from_iter(files.into_iter().map(facts)))
}

fn settings(options: &Options) -> Vec<(&str, &str)> {
    // The last step's flags are left out. Only a loop can be both kept and last, and what it keeps
    // is not in the output's format.
    let all = options.settings.iter();
    let effective = all.filter(|setting| {
        setting.rules().affects_output && setting.rules().scope != Scope::LastStep
        // A URL may hold a password. The copy of its rows is new in each run, so it is not missed.
        && !mrhost_io::source::is_database(&setting.value)
    });
    // A module counts by its content, so only the name of its job is left to compare.
    Vec::from_iter(effective.map(|setting| match setting.path() {
        Some((PathKind::Module, path)) => (&*setting.name, &setting.value[path.len()..]),
        _ => (&*setting.name, &*setting.value),
    }))
}

fn hash(mut content: impl io::Read) -> io::Result<String> {
    let mut hasher = Sha256::default();
    io::copy(&mut content, &mut hasher)?;
    Ok(hex(&hasher.finish()))
}

pub(crate) fn hash_contents(folder: &Path) -> Result<Vec<(OsString, String)>> {
    let hash = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((entry.file_name(), hash(File::open(entry.path())?)?))
    };
    let hashes =
        fs::read_dir(folder).and_then(|entries| entries.map(hash).collect::<io::Result<Vec<_>>>());
    let mut hashes = hashes.or_cannot("read", folder)?;
    hashes.sort();
    Ok(hashes)
}

/// Another build may correct a result or change a receipt's meaning, so the build counts too.
fn digest(facts: &impl Serialize) -> String {
    let json = serde_json::to_vec(&(own_build(), facts));
    let json = json.expect("the facts have only text as keys");
    hex(&Sha256::of(json))
}
