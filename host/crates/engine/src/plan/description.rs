//! A job's flags and job file, before they are shared out among its steps.

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::start::Start;
use serde::{Deserialize, Serialize};

use super::job_file::{self, Section};
use super::settings::{Options, Setting, overlay, with_properties};

/// Each Hadoop property is listed beside the flag that it acts as, and each `--input NAME=PATH` has
/// moved to its input. So checking every setting checks all that the job will do.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub flags: Vec<Setting>,
    pub file: Section,
}

impl Description {
    /// Reads the job file that `flags` name, if any, and touches no other file.
    pub fn read(flags: &[Setting], cancel: &Cancel) -> Result<Self> {
        let flags = with_properties(flags)?;
        let given = Options::from_settings(&flags)?.job;
        let read = |path| job_file::read(path, &cancel.for_run(given.timeout, Default::default()));
        let file = given.job_file.as_deref().map(read).transpose()?;
        Self::with_named_inputs(flags, file.unwrap_or_default())
    }

    /// Describes a job whose job file another program has parsed.
    pub fn new(flags: Vec<Setting>, file: Section) -> Result<Self> {
        let is_nested = |table: &Section| !table.inputs.is_empty() || !table.steps.is_empty();
        let in_steps = file.steps.iter().flat_map(|step| &step.inputs);
        let inputs: Vec<_> = file.inputs.iter().chain(in_steps).collect();
        if inputs.iter().any(|input| is_nested(input))
            || file.steps.iter().any(|step| !step.steps.is_empty())
        {
            return Err(Error::usage(
                "only the job file has steps, and no input has inputs",
            ));
        }
        for table in inputs.into_iter().chain(&file.steps) {
            if !table.name.as_deref().is_none_or(job_file::is_name) {
                return Err(table.refuse(job_file::EXPECTED_NAME.into()));
            }
        }
        let mut this = Self { flags, file };
        for settings in this.lists() {
            settings.retain(|setting| !setting.is_property());
            *settings = with_properties(settings)?;
        }
        Self::with_named_inputs(this.flags, this.file)
    }

    /// Gives each `--input NAME=PATH` to the inputs of that name, in any step.
    fn with_named_inputs(mut flags: Vec<Setting>, mut file: Section) -> Result<Self> {
        let in_steps = file.steps.iter_mut().flat_map(|step| &mut step.inputs);
        let mut inputs: Vec<_> = file.inputs.iter_mut().chain(in_steps).collect();
        let path_for = |input: &Section, flag: &Setting| {
            let (name, path) = flag.value.split_once('=')?;
            (flag.name == "input" && input.name.as_deref() == Some(name))
                .then(|| Setting::new("input", path.into()))
        };
        for input in &mut inputs {
            let given: Vec<_> = flags
                .iter()
                .filter_map(|flag| path_for(input, flag))
                .collect();
            Options::from_settings(&given)?;
            input.settings = overlay(std::mem::take(&mut input.settings), &given);
        }
        flags.retain(|flag| inputs.iter().all(|input| path_for(input, flag).is_none()));
        Ok(Self { flags, file })
    }

    /// Makes `drawn` the default of `--now` and `--seed`, so that every process gets the same
    /// values. Returns the values that are in effect.
    pub fn start_at(&mut self, drawn: Start) -> Start {
        let mut settle = |name: &str, value: String| {
            self.file.settings.insert(0, Setting::new(name, value));
            let mut all = self.file.settings.iter().chain(&self.flags);
            let last = all.rfind(|setting| setting.name == name);
            last.expect("one has been added").value.clone()
        };
        Start {
            now: settle("now", drawn.now),
            seed: settle("seed", drawn.seed),
        }
    }

    /// Returns the list of flags, and each table's list of settings.
    pub fn lists(&mut self) -> Vec<&mut Vec<Setting>> {
        let (mut lists, mut tables) = (vec![&mut self.flags], vec![&mut self.file]);
        while let Some(table) = tables.pop() {
            lists.push(&mut table.settings);
            tables.extend(table.inputs.iter_mut().chain(&mut table.steps));
        }
        lists
    }
}
