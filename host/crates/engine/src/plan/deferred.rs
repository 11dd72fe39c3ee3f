//! Opens some sources only after the modules are loaded.
//!
//! A driver may add a filter, which decides what is listed. And a job with a fault in its code
//! should not wait for a query first. Other sources open early, to find a mistyped path at once.

use std::collections::HashMap;
use std::fs;

use mrhost_core::error::{Error, Result};
use mrhost_io::source::{Source, Spooler, is_database, is_stream};

use super::options::Choice;
use super::{LoadedStep, StepInput, is_name};
use crate::context::JobContext;

impl StepInput {
    pub(crate) fn opens_late(&self) -> bool {
        let (paths, options) = (self.paths(), &self.options);
        let may_have_partitions = |path: &&str| {
            mrhost_store::is_url(path) || fs::metadata(path).is_ok_and(|found| found.is_dir())
        };
        let has_driver = matches!(options.job.mapper.choice, Some(Choice::Module(_)));
        let is_late = options.input.filter.is_some()
            || paths.iter().any(|path| is_database(path))
            || (has_driver && paths.iter().all(may_have_partitions));
        is_late && !paths.iter().any(|path| is_stream(path.as_ref()))
    }

    /// Returns the last `--query` that names this input, as in `orders=SELECT …`, or names none.
    pub(super) fn query(&self) -> Option<&str> {
        let settings = self.options.settings.iter().rev();
        let mut queries = settings.filter(|setting| setting.name == "query");
        queries.find_map(|setting| match setting.value.split_once('=') {
            Some((name, sql)) if is_name(name) => {
                (self.name.as_deref() == Some(name)).then_some(sql)
            }
            _ => Some(&*setting.value),
        })
    }

    /// Returns how many rows the step reads at most, if it takes all those that come first.
    pub(super) fn row_limit(&self) -> Option<u64> {
        let (job, input) = (&self.options.job, &self.options.input);
        let takes_all = job.sample.is_none() && job.skip_bad_records == 0 && input.filter.is_none();
        job.limit.filter(|_| takes_all)
    }
}

/// Gives each named input its part of `--where`, which may name columns as in `orders.day`.
pub(crate) fn share_filters(steps: &mut [LoadedStep]) -> Result<()> {
    let sources = steps.iter().flat_map(|loaded| &loaded.step.sources);
    let named = sources.filter(|source| source.reads_files());
    let names = Vec::from_iter(named.filter_map(|source| source.name.clone()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let sources = (steps.iter_mut())
        .flat_map(|loaded| loaded.step.sources.iter_mut().zip(&loaded.roles.mappers));
    for (source, mapper) in sources {
        let (reads_files, has_code) = (source.reads_files(), mapper.guest_role().is_some());
        let (name, options) = (source.name.as_deref(), &mut source.options);
        if let Some(filter) = options
            .input
            .filter
            .take()
            .filter(|_| reads_files || has_code)
        {
            let own = filter.for_input(name.unwrap_or_default(), &names);
            let refuse = |why| Error::usage(format!("--where {why}")).about("where");
            options.input.filter = own.map_err(|why| options.locate_flags(refuse(why)))?;
            if options.input.filter.is_some() && !reads_files {
                let message =
                    "a job's own where is for files, and not for an earlier step's output";
                return Err(Error::usage(message).with_help("test those rows in the mapper"));
            }
        }
    }
    Ok(())
}

/// Opens each source that `listed` lacks, and returns whether there was one. Steps that read the
/// same rows share one snapshot.
pub(crate) fn open_late(
    context: &JobContext<'_>,
    steps: &[LoadedStep],
    listed: &mut [Vec<Option<Source>>],
    spooler: &mut Spooler,
) -> Result<bool> {
    let mut opened = HashMap::<_, Source>::new();
    let described = steps.iter().flat_map(|loaded| &loaded.step.sources);
    let query = (described.clone()).find_map(|source| source.options.given("query"));
    let mut paths = described.clone().flat_map(StepInput::paths);
    if let Some(query) = query.filter(|_| !paths.any(is_database)) {
        let refusal = query.refuse("needs --input postgres://… or sqlite://PATH");
        return Err(refusal.with_help("--where keeps some of the rows of files"));
    }
    for (described, source) in described.zip(listed.iter_mut().flatten()) {
        if source.is_none() && described.reads_files() {
            let mut options = described.options.input.clone();
            options.spread = false;
            // A table's files are chosen by the types in the job's schema.
            if options.filter.is_none() {
                (options.schema, options.columns) = (None, None);
            }
            let options = serde_json::to_string(&options).expect("the options are plain data");
            let key = (
                described.paths(),
                options,
                described.query(),
                described.row_limit(),
            );
            if !opened.contains_key(&key) {
                opened.insert(key.clone(), described.open(context, Some(spooler))?);
            }
            *source = opened.get(&key).cloned();
        }
    }
    Ok(!opened.is_empty())
}
