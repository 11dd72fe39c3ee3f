//! What a job with no code implies, so that it copies a table without further flags.

use std::path::Path;

use mrhost_core::error::Result;
use mrhost_io::input::row::InputSchema;
use mrhost_io::source::{Source, is_database};

use super::options::Choice;
use super::{LoadedStep, RoleImpl, Step};
use crate::context::JobContext;
use crate::worker;

impl Step {
    /// Returns the flags that make the step a copy of the rows of `files`, if it has no code and no
    /// flag names its output's format.
    pub(crate) fn copy_flags(&self, files: &[&Path]) -> Vec<(&'static str, &'static str)> {
        let [source] = &self.sources[..] else {
            return Vec::new();
        };
        let (options, input) = (&self.options, &source.options.input);
        let (job, output) = (&options.job, &options.output);
        let lacks = |flag: &str| options.given(flag).is_none();
        let mapper = &source.options.job.mapper;
        let has_code = [mapper, &job.combiner, &job.partitioner, &job.reducer]
            .iter()
            .any(|role| !matches!(role.choice, None | Some(Choice::Plain)));
        let is_copy = !(has_code || self.is_listed)
            && (lacks("output-format") && output.format.is_some() && output.has_columns())
            && (lacks("output-schema") || !lacks("output-rows"))
            && (source.reads_files() && input.looks_like_rows(files));
        // A shuffle would sort the rows by their positions, and so mix the files.
        let shuffles = job.reducers.is_some()
            || (options.settings.iter()).any(|setting| setting.rules().needs_reducers);
        // With both of these flags, the input has the columns that its format states.
        let has_schema = input.schema.is_some() || (input.is_format_named && output.layout.rows);
        let flags = [
            (!has_schema, ("input-schema", "infer")),
            (lacks("output-rows"), ("output-rows", "true")),
            (output.one_file.is_some() && !shuffles, ("reducers", "0")),
        ];
        (flags.into_iter())
            .filter_map(|(is_wanted, flag)| (is_copy && is_wanted).then_some(flag))
            .collect()
    }
}

/// Where no code reads an input, a filter or a query asks for its rows. If no code reduces them
/// either, they are written without their positions. So are rows whose types mrhost finds itself.
/// `listed` has each of the step's sources that is open already.
pub(crate) fn imply_rows(
    context: &JobContext<'_>,
    loaded: &mut LoadedStep,
    listed: &[Option<Source>],
) -> Result<()> {
    let (step, roles) = (&mut loaded.step, &loaded.roles);
    let opened = || listed.iter().flatten();
    let is_built_in = opened().all(|source| source.custom_format.is_none());
    if is_built_in && roles.modules.is_empty() {
        let files = opened().flat_map(|source| &source.files);
        for (flag, value) in step.copy_flags(&Vec::from_iter(files.map(|file| file.path()))) {
            step.options.apply(flag, value);
            step.sources[0].options.apply(flag, value);
        }
    }
    let options = &step.options;
    let is_open = ["output-rows", "output-schema"]
        .iter()
        .all(|flag| options.given(flag).is_none());
    let mut is_conversion =
        is_open && options.output.has_columns() && matches!(roles.reducer, RoleImpl::Plain);
    for (place, (source, mapper)) in step.sources.iter_mut().zip(&roles.mappers).enumerate() {
        let has_query = source.paths().into_iter().any(is_database);
        let (is_plain, input) = (matches!(mapper, RoleImpl::Plain), &mut source.options.input);
        let is_asked = has_query || (input.filter.is_some() && !input.is_format_named);
        if is_plain && is_asked {
            input.schema.get_or_insert(InputSchema::Infer);
        }
        let own = listed.get(place).and_then(Option::as_ref);
        let options = &source.options;
        let finds_rows = |own: &Source| {
            worker::with_jail(context, options, |jail| {
                (options.input).finds_rows(&own.files, own.format, jail, &context.cancel)
            })
        };
        let own = own.filter(|_| is_built_in);
        is_conversion =
            is_conversion && is_plain && (is_asked || own.map_or(Ok(false), finds_rows)?);
    }
    if is_conversion {
        step.options.apply("output-rows", "true");
    }
    Ok(())
}
