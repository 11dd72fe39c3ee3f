//! Merges the flags with the job file, and gives each step and input its settings.

use super::description::Description;
use super::job_file::{self, Table};
use super::settings::{Options, Setting, overlay};
use crate::support::cancel::Cancel;
use crate::support::error::{Error, Result};
use crate::support::flag::Scope;

const MAX_STEPS: usize = 100;
pub(crate) const STEP_SCHEME: &str = "step://";

pub(crate) struct Step {
    pub name: String,
    pub options: Options,
    /// In the order that their values reach a reducer.
    pub sources: Vec<StepInput>,
}

/// Records that share a format and a mapper.
pub(crate) struct StepInput {
    pub name: Option<String>,
    pub origin: Origin,
    pub options: Options,
}

pub(crate) enum Origin {
    Files(Vec<Setting>),
    /// An earlier step's main output, or one of its named outputs.
    Step {
        index: usize,
        named: Option<String>,
    },
}

impl Origin {
    /// For a process that is given its files or splits, and needs only their kind.
    pub(crate) fn planned_elsewhere(reads_files: bool) -> Self {
        match reads_files {
            true => Self::Files(Vec::new()),
            false => Self::Step {
                index: 0,
                named: None,
            },
        }
    }
}

/// At least one step.
pub(crate) fn steps(Description { flags, mut file }: Description) -> Result<Vec<Step>> {
    if file.steps.is_empty() {
        file.steps.push(Table {
            place: file.place.clone(),
            ..Table::default()
        });
    }
    if let Some(extra) = file.steps.get(MAX_STEPS) {
        return Err(extra.refuse(format!("a job may have {MAX_STEPS} steps")));
    }
    let mut steps = Vec::new();
    for table in &file.steps {
        steps.push(step(&file, table, &flags, &steps)?);
    }
    for (index, table) in file.steps.iter().enumerate().rev().skip(1) {
        let reads_it = |source: &StepInput| matches!(source.origin, Origin::Step { index: read, .. } if read == index);
        if !steps.iter().flat_map(|step| &step.sources).any(reads_it) {
            let name = &steps[index].name;
            return Err(table
                .refuse(format!("no later step reads the step {name}"))
                .with_help(format!("name it as an input: {STEP_SCHEME}{name}")));
        }
    }
    Ok(steps)
}

/// Every setting in the job file that `flags` name, whether or not they make a valid job.
pub(crate) fn job_file_settings(flags: &[Setting], cancel: &Cancel) -> Result<Vec<Setting>> {
    match Options::from_valid_settings(flags).job.job_file {
        Some(path) if path.is_file() => Ok(job_file::read(&path, cancel)?.all_settings()),
        // A pipe cannot be read again.
        Some(path) if path.exists() => Err(Error::usage("the job file is not a regular file")),
        _ => Ok(Vec::new()),
    }
}

fn step(file: &Table, table: &Table, flags: &[Setting], earlier: &[Step]) -> Result<Step> {
    let (is_first, is_last) = (earlier.is_empty(), earlier.len() + 1 == file.steps.len());
    let share = |settings: &[Setting]| -> Result<Vec<Setting>> {
        let shared = settings
            .iter()
            .filter_map(|setting| match setting.rules().scope {
                Scope::OneStep if !(is_first && is_last) => Some(Err(
                    setting.refuse("must be given in a [[step]], because the job has several")
                )),
                Scope::FirstStep if !is_first => None,
                Scope::LastStep if !is_last => None,
                _ => Some(Ok(setting.clone())),
            });
        shared.collect()
    };
    for setting in &table.settings {
        match setting.rules().scope {
            Scope::Job => {
                return Err(setting.refuse("is for the whole job: put it above the first table"));
            }
            Scope::LastStep if !is_last => {
                return Err(setting.refuse("is for the last step, which writes the job's output"));
            }
            _ => {}
        }
    }
    let name = table
        .name
        .clone()
        .unwrap_or_else(|| (earlier.len() + 1).to_string());
    if earlier.iter().any(|step| step.name == name) {
        return Err(table.refuse(format!("an earlier step is also named {name}")));
    }
    if name == "part" || name.starts_with("part-") {
        return Err(table.refuse(format!(
            "a step cannot be named {name}, because its named outputs would look like part files"
        )));
    }
    let (written, flags) = (
        overlay(share(&file.settings)?, &table.settings),
        share(flags)?,
    );
    let inherits = is_first && table.inputs.is_empty() && paths(&table.settings).is_empty();
    let inputs = if inherits {
        &file.inputs
    } else {
        &table.inputs
    };
    let options = Options::from_settings(&overlay(written.clone(), &flags))?;

    let mut sources = Vec::new();
    if inputs.is_empty() {
        let origins = match (paths(&options.settings), earlier.len().checked_sub(1)) {
            (paths, _) if !paths.is_empty() => origins(paths, earlier)?,
            (_, Some(index)) => vec![Origin::Step { index, named: None }],
            (_, None) => {
                return Err(Error::usage("the job has no input")
                    .with_help("--input names a file, a folder or a glob"));
            }
        };
        sources.extend(origins.into_iter().map(|origin| StepInput {
            name: None,
            origin,
            options: options.clone(),
        }));
    }
    for input in inputs {
        let options = Options::from_settings(&overlay(
            overlay(written.clone(), own_settings(input)?),
            &flags,
        ))?;
        let origins = origins(paths_of(input, inputs, &flags)?, earlier)?;
        let first = sources.len();
        sources.extend(origins.into_iter().map(|origin| StepInput {
            name: input.name.clone(),
            origin,
            options: options.clone(),
        }));
        check_file_settings(input, &sources[first..])?;
    }
    check_file_settings(table, &sources)?;
    Ok(Step {
        name,
        options,
        sources,
    })
}

/// An earlier step's output is read whole and with its types, whatever `table` says.
fn check_file_settings(table: &Table, sources: &[StepInput]) -> Result<()> {
    let is_for_files = |setting: &&Setting| setting.rules().is_for_files;
    match table.settings.iter().find(is_for_files) {
        Some(setting) if !sources.iter().any(StepInput::reads_files) => {
            Err(setting.refuse("is for files, and has no effect on an earlier step's output"))
        }
        _ => Ok(()),
    }
}

fn own_settings(input: &Table) -> Result<&[Setting]> {
    match input
        .settings
        .iter()
        .find(|setting| !setting.rules().is_per_input)
    {
        Some(stray) => Err(stray.refuse("is not for one input: put it above the [[input]] tables")),
        None => Ok(&input.settings),
    }
}

fn paths(settings: &[Setting]) -> Vec<Setting> {
    settings
        .iter()
        .filter(|setting| setting.name == "input")
        .cloned()
        .collect()
}

/// The paths of one `[[input]]`, which a plain `--input` replaces if there is no other.
fn paths_of(input: &Table, all: &[Table], flags: &[Setting]) -> Result<Vec<Setting>> {
    let given = paths(flags);
    if let (Some(flag), 2..) = (given.first(), all.len()) {
        let names: Vec<_> = all
            .iter()
            .filter_map(|input| input.name.as_deref())
            .collect();
        let help = match &names[..] {
            [] => "give the inputs names, and write --input NAME=PATH".into(),
            _ => format!(
                "write --input NAME=PATH, where NAME is {}",
                names.join(" or ")
            ),
        };
        return Err(flag
            .refuse("must say which of the job file's inputs it replaces")
            .with_help(help));
    }
    let found = [given, paths(&input.settings)]
        .into_iter()
        .find(|paths| !paths.is_empty());
    found.ok_or_else(|| input.refuse("this input has no path".into()))
}

fn origins(paths: Vec<Setting>, earlier: &[Step]) -> Result<Vec<Origin>> {
    let mut origins = Vec::new();
    for path in paths {
        match (path.value.strip_prefix(STEP_SCHEME), origins.last_mut()) {
            (None, Some(Origin::Files(files))) => files.push(path),
            (None, _) => origins.push(Origin::Files(vec![path])),
            (Some(address), _) => {
                let (name, named) = address
                    .split_once('/')
                    .map_or((address, None), |(name, named)| (name, Some(named.into())));
                if named
                    .as_ref()
                    .is_some_and(|named: &String| named.is_empty() || named.contains(['/', '*']))
                {
                    return Err(path.refuse(&format!(
                        "must be {STEP_SCHEME}STEP or {STEP_SCHEME}STEP/NAMED-OUTPUT"
                    )));
                }
                let index = earlier.iter().position(|step| step.name == name);
                let index = index.ok_or_else(|| {
                    path.refuse(&format!("names {name}, which is not an earlier step"))
                })?;
                origins.push(Origin::Step { index, named });
            }
        }
    }
    Ok(origins)
}

impl StepInput {
    pub(crate) fn reads_files(&self) -> bool {
        matches!(self.origin, Origin::Files(_))
    }
}
