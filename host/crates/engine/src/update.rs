//! Tells a job that appends to a table from every other job, so that it knows its own earlier runs.

use mrhost_core::error::Result;
use mrhost_io::source::{Source, is_database};

use super::Job;
use super::incremental::Digest;
use super::plan::{LoadedStep, Setting};
use super::resume::hash_contents;

/// Hashes the job's code, settings and input. A stream's copy has a new name in each run, so a job
/// that reads one equals no other.
pub(crate) fn digest(
    job: &Job,
    steps: &[LoadedStep],
    sources: &[Vec<Option<Source>>],
) -> Result<String> {
    // Each run draws its own time and seed, unless the user has given them.
    let counts = |setting: &&Setting| {
        let is_given =
            setting.place.is_some() || job.settings.iter().any(|flag| flag.name == setting.name);
        // The digest is stored with the table, and a database's URL may hold a password.
        setting.rules().affects_output
            && !is_database(&setting.value)
            && (is_given || !["now", "seed"].contains(&&*setting.name))
    };
    let mut facts = Vec::new();
    for LoadedStep {
        step, roles, spec, ..
    } in steps
    {
        let options = step
            .sources
            .iter()
            .map(|source| &source.options)
            .chain([&step.options]);
        let settings = options.flat_map(|options| &options.settings).filter(counts);
        let settings = Vec::from_iter(settings.map(|setting| (&setting.name, &setting.value)));
        let side_files = spec.side_files.as_deref().map(hash_contents).transpose()?;
        facts.push((settings, roles.hashes(), side_files));
    }
    let files = sources
        .iter()
        .flatten()
        .flatten()
        .flat_map(Source::all_files);
    let files = files.map(|file| {
        let version = &file.version;
        // A local tag changes with the file's links, and a store's tag only with its content.
        let tag = version.change.is_none().then_some(&version.tag);
        (
            file.path().as_os_str(),
            version.length,
            version.modified.to_string(),
            tag,
        )
    });
    Ok(Digest::of(&(facts, Vec::from_iter(files))).finish())
}
