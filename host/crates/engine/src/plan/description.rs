//! A job's flags and job file, before they are shared out among its steps.

use std::collections::BTreeMap;
use std::fs;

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
    /// Reads the job file that `flags` name, if any, and opens no other file.
    pub fn read(flags: &[Setting], cancel: &Cancel) -> Result<Self> {
        let flags = with_properties(flags)?;
        let given = Options::from_settings(&flags)?.job;
        let read = |path| job_file::read(path, &cancel.for_run(given.timeout, Default::default()));
        let file = given.job_file.as_deref().map(read).transpose()?;
        let mut this = Self::with_named_inputs(flags, file.unwrap_or_default())?;
        this.name_inputs(|start| {
            let mut entries = fs::read_dir(".").into_iter().flatten().flatten();
            entries.any(|entry| entry.file_name().to_string_lossy().starts_with(start))
        })?;
        Ok(this)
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

    /// Makes an input of each name in `--input NAME=PATH`, unless the job file lists the inputs.
    ///
    /// A partition's folder, such as `day=2024-03-01`, looks the same. So the flag stays a path if
    /// `starts_a_path` says that some file's path starts with `NAME=`.
    pub fn name_inputs(&mut self, starts_a_path: impl Fn(&str) -> bool) -> Result<()> {
        let Self { flags, file } = self;
        let first_step = file.steps.first();
        if !file.inputs.is_empty() || first_step.is_some_and(|step| !step.inputs.is_empty()) {
            return Ok(());
        }
        let mut is_input_name = BTreeMap::new();
        let mut inputs: Vec<Section> = Vec::new();
        for flag in flags.iter().filter(|flag| flag.name == "input") {
            let named = flag.value.split_once('=').filter(|(name, _)| {
                let is_free = || job_file::is_name(name) && !starts_a_path(&format!("{name}="));
                *is_input_name.entry(*name).or_insert_with(is_free)
            });
            let name = named.map(|(name, _)| name.to_owned());
            let path = Setting::new("input", named.map_or(&*flag.value, |named| named.1).into());
            path.check()?;
            match inputs.iter_mut().find(|input| input.name == name) {
                Some(input) => input.settings.push(path),
                None => inputs.push(Section {
                    name,
                    settings: vec![path],
                    ..Section::default()
                }),
            }
        }
        if inputs.iter().any(|input| input.name.is_some()) {
            flags.retain(|flag| flag.name != "input");
            match file.steps.first_mut() {
                Some(step) => step.inputs = inputs,
                None => file.inputs = inputs,
            }
        }
        Ok(())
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
