//! Merges the flags with the job file, and gives each step and input its settings.

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::Scope;

use super::address::{STEP_SCHEME, StepAddress};
use super::description::Description;
use super::job_file::{self, Section};
use super::settings::{Options, Setting, overlay};

pub(super) const MAX_STEPS: usize = 100;

#[derive(Clone)]
pub(crate) struct Step {
    /// This is the step's position in the job, from 0.
    pub number: u32,
    pub name: String,
    pub options: Options,
    /// The sources are in the order in which their values reach a reducer.
    pub sources: Vec<StepInput>,
    pub step_files: Vec<StepFile>,
    /// The step reads its own output, which only a loop may do.
    pub reads_itself: bool,
    /// In its first round, a loop reads the output of this step in place of its own.
    pub seed: Option<usize>,
    /// A module has listed the step.
    pub is_listed: bool,
    /// The step's input raises the bound on the disk that guests may fill.
    pub earns_disk: bool,
}

/// A step's main output, or one of its named outputs.
#[derive(Clone)]
pub(crate) struct OutputName {
    pub index: usize,
    pub named: Option<String>,
}

/// A step's output as a side file.
#[derive(Clone)]
pub(crate) struct StepFile {
    pub from: OutputName,
    /// Guests open the file by this name.
    pub name: String,
    pub is_json_lines: bool,
}

/// Records that share a format and a mapper.
#[derive(Clone)]
pub(crate) struct StepInput {
    pub name: Option<String>,
    pub origin: Origin,
    pub options: Options,
}

#[derive(Clone)]
pub(crate) enum Origin {
    Files(Vec<Setting>),
    Step(OutputName),
}

impl Origin {
    /// Makes a stand-in for a process that gets its files or splits, and needs only their kind.
    pub(crate) fn planned_elsewhere(reads_files: bool) -> Self {
        match reads_files {
            true => Self::Files(Vec::new()),
            false => Self::Step(OutputName {
                index: 0,
                named: None,
            }),
        }
    }
}

/// Returns the job's steps, of which there is at least one.
pub(crate) fn steps(Description { flags, mut file }: Description) -> Result<Vec<Step>> {
    if file.steps.is_empty() {
        file.steps.push(Section {
            place: file.place.clone(),
            ..Section::default()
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
        let reads_it = |step: &Step| {
            step.seed == Some(index) || step.outputs_read().any(|output| output.index == index)
        };
        if !steps[index + 1..].iter().any(reads_it) {
            let name = &steps[index].name;
            return Err(table
                .refuse(format!("no later step reads the step {name}"))
                .with_help(format!("name it as an input: {STEP_SCHEME}{name}")));
        }
    }
    let prints_one_part = steps[steps.len() - 1].options.output.takes_one_part();
    for step in &mut steps {
        let sources = step.sources.iter_mut().map(|source| &mut source.options);
        let all = sources.chain([&mut step.options]);
        all.for_each(|options| options.job.prints_one_part = prints_one_part);
    }
    Ok(steps)
}

/// Returns every setting in the job file that `flags` name, even if the job is invalid.
pub(crate) fn job_file_settings(flags: &[Setting], cancel: &Cancel) -> Result<Vec<Setting>> {
    match Options::from_valid_settings(flags).job.job_file {
        Some(path) if path.is_file() => Ok(job_file::read(&path, cancel)?.all_settings()),
        // A pipe cannot be read again.
        Some(path) if path.exists() => Err(Error::usage("the job file is not a regular file")),
        _ => Ok(Vec::new()),
    }
}

fn step(file: &Section, table: &Section, flags: &[Setting], earlier: &[Step]) -> Result<Step> {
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
    let mut options = Options::from_settings(&overlay(written.clone(), &flags))?;
    let followed = options.output.follow_extension();
    followed.map_err(|error| options.locate_flags(error))?;

    let names = Vec::from_iter(earlier.iter().map(|step| &*step.name).chain([&*name]));
    let mut sources = Vec::new();
    if inputs.is_empty() {
        let origins = match (paths(&options.settings), earlier.len().checked_sub(1)) {
            (paths, _) if !paths.is_empty() => origins(paths, &names)?,
            (_, Some(index)) => vec![Origin::Step(OutputName { index, named: None })],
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
        let origins = origins(paths_of(input, inputs, &flags)?, &names)?;
        let first = sources.len();
        sources.extend(origins.into_iter().map(|origin| StepInput {
            name: input.name.clone(),
            origin,
            options: options.clone(),
        }));
        check_file_settings(input, &sources[first..])?;
    }
    check_file_settings(table, &sources)?;
    let step_files = options
        .settings
        .iter()
        .filter(|setting| setting.is_step_file());
    let step_files = step_files.map(|setting| step_file(setting, &names));
    let mut step = Step {
        step_files: step_files.collect::<Result<_>>()?,
        ..Step::new(earlier.len() as u32, name, options, sources)
    };
    let reads = |index| step.outputs_read().any(|output| output.index == index);
    let reads_itself = reads(earlier.len());
    let before = earlier.len().checked_sub(1);
    (step.seed, step.reads_itself) = (
        before.filter(|index| reads_itself && !reads(*index)),
        reads_itself,
    );
    Ok(step)
}

/// Refuses settings for files if no source reads any. A step's output is read whole and typed.
fn check_file_settings(table: &Section, sources: &[StepInput]) -> Result<()> {
    let is_for_files = |setting: &&Setting| setting.rules().is_for_files;
    match table.settings.iter().find(is_for_files) {
        Some(setting) if !sources.iter().any(StepInput::reads_files) => {
            Err(setting.refuse("is for files, and has no effect on an earlier step's output"))
        }
        _ => Ok(()),
    }
}

fn own_settings(input: &Section) -> Result<&[Setting]> {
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

/// Returns the paths of one `[[input]]`. A plain `--input` replaces them if it is the only one.
fn paths_of(input: &Section, all: &[Section], flags: &[Setting]) -> Result<Vec<Setting>> {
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

/// `steps` has the names of the earlier steps, followed by that of the step that reads.
fn origins(paths: Vec<Setting>, steps: &[&str]) -> Result<Vec<Origin>> {
    let mut origins = Vec::new();
    for path in paths {
        match (StepAddress::of(&path)?, origins.last_mut()) {
            (None, Some(Origin::Files(files))) => files.push(path),
            (None, _) => origins.push(Origin::Files(vec![path])),
            (Some(address), _) => origins.push(Origin::Step(resolve(&address, &path, steps)?)),
        }
    }
    Ok(origins)
}

fn step_file(setting: &Setting, steps: &[&str]) -> Result<StepFile> {
    let address = StepAddress::of(setting)?.expect("it has the scheme");
    Ok(StepFile {
        from: resolve(&address, setting, steps)?,
        name: setting.value.rsplit('/').next().unwrap_or_default().into(),
        is_json_lines: address.is_json_lines,
    })
}

fn resolve(address: &StepAddress<'_>, setting: &Setting, steps: &[&str]) -> Result<OutputName> {
    let StepAddress { step, named, .. } = address;
    let index = steps.iter().position(|name| name == step);
    Ok(OutputName {
        index: index.ok_or_else(|| {
            setting.refuse(&format!("names {step}, which is not an earlier step"))
        })?,
        named: named.map(String::from),
    })
}

impl Step {
    /// Creates a step that has no side file from another step.
    pub(crate) fn new(
        number: u32,
        name: String,
        options: Options,
        sources: Vec<StepInput>,
    ) -> Self {
        Self {
            number,
            name,
            options,
            sources,
            step_files: Vec::new(),
            reads_itself: false,
            seed: None,
            is_listed: false,
            earns_disk: true,
        }
    }

    /// Returns the steps' outputs that this step reads, as input or as side files.
    fn outputs_read(&self) -> impl Iterator<Item = &OutputName> {
        let inputs = self
            .sources
            .iter()
            .filter_map(|source| match &source.origin {
                Origin::Step(from) => Some(from),
                Origin::Files(_) => None,
            });
        inputs.chain(self.step_files.iter().map(|file| &file.from))
    }

    /// Whether it reads the named output `name` of the step at `index`.
    pub(crate) fn reads(&self, index: usize, name: &str) -> bool {
        let is_seed = |read: usize| self.seed == Some(index) && read == index + 1;
        (self.outputs_read()).any(|output| {
            (output.index == index || is_seed(output.index))
                && output.named.as_deref() == Some(name)
        })
    }

    /// Refuses a step that reads itself but is not a loop, and a loop that has different inputs but
    /// does not read itself.
    pub(crate) fn check_loop(&self, is_loop: bool) -> Result<()> {
        let own = format!("{STEP_SCHEME}{}", self.name);
        let mut names = self.sources.iter().map(|source| &source.name);
        let mut mappers = self
            .sources
            .iter()
            .map(|source| &source.options.job.mapper.choice);
        let first = &self.sources[0];
        let is_uniform = names.all(|name| *name == first.name)
            && mappers.all(|mapper| *mapper == first.options.job.mapper.choice);
        let (message, help) = match (is_loop, self.reads_itself) {
            (false, true) => (
                format!("{own} is the step itself, which is not an earlier step"),
                "only a loop reads its own output: give the step rounds or repeat-while".to_owned(),
            ),
            (true, false) if !is_uniform => (
                format!(
                    "the loop {} has several inputs, and none is its own output",
                    self.name
                ),
                format!("name {own} as the input or the side file that changes with each round"),
            ),
            _ => return Ok(()),
        };
        let all = self
            .sources
            .iter()
            .map(|source| &source.options)
            .chain([&self.options]);
        let mut settings = all.flat_map(|options| &options.settings);
        let error = Error::usage(message).with_help(help);
        Err(
            match settings.find(|setting| setting.value.starts_with(&own)) {
                Some(setting) => setting.locate(error),
                None => error,
            },
        )
    }
}

impl StepInput {
    pub(crate) fn reads_files(&self) -> bool {
        matches!(self.origin, Origin::Files(_))
    }
}
