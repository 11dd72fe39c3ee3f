//! Turns the steps that a module lists into those that a job file would have had.

use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use mrhost_core::flag::Scope;
use mrhost_sandbox::Role;

use super::address::{STEP_SCHEME, StepAddress};
use super::description::Description;
use super::job_file::{Section, is_name};
use super::join::missing_input;
use super::modules::{Loader, Module};
use super::settings::{Setting, overlay};
use super::steps::{self, Step};

/// `step://input` names the job's own input.
const JOB_INPUT: &str = "input";
/// Each listed step gets its own values of these flags.
const MODULE_FLAGS: [&str; 2] = ["mapper", "mapper-sha256"];

/// Returns the steps that the mapper of the job's `only` step lists, if it lists any.
pub(super) fn expand(
    description: &Description,
    only: &Step,
    loader: &mut Loader<'_>,
) -> Result<Vec<Step>> {
    let options = &only.sources[0].options;
    let mapper = &options.job.mapper;
    let is_shared =
        (only.sources.iter()).all(|source| source.options.job.mapper.choice == mapper.choice);
    let module = match is_shared {
        true => loader.load_any(Role::Mapper, mapper, options)?,
        false => None,
    };
    let Some(module) = module.filter(|module| module.lists_steps()) else {
        return Ok(Vec::new());
    };
    let (path, jobs) = (&module.guest.path, &module.defaults.steps);
    let mut description = with_one_table(description.clone());
    for settings in description.lists() {
        settings.retain(|setting| !MODULE_FLAGS.contains(&&*setting.name));
        let is_ambiguous =
            |setting: &&Setting| setting.rules().scope == Scope::OneStep && jobs.len() > 1;
        if let Some(setting) = settings.iter().find(is_ambiguous) {
            let path = path.display();
            return Err(setting
                .refuse(&format!("is for one step, and {path} lists several"))
                .with_help(format!(
                    "put it in that job's defaults, or run one job as {path}:{}",
                    jobs[0]
                )));
        }
    }
    let (mut names, mut listed) = (Vec::new(), Vec::new());
    for job in jobs {
        listed.push(loader.job_of(&module, job)?);
        names.push(step_name(job, &names));
    }
    let given = take_inputs(&mut description);
    // A step that names no inputs gets those that no other step has named.
    let is_named = |input: &&Section| {
        let is_file_of = |(place, module): (usize, &Arc<Module>)| {
            let mut sides = module.defaults.sides.iter();
            sides.any(|side| {
                input.name.as_ref() == Some(side)
                    && steps_for(side, module, &names[..=place], &given).is_empty()
            })
        };
        listed.iter().enumerate().any(is_file_of)
    };
    let job_inputs = Vec::from_iter(given.iter().filter(|input| !is_named(input)).cloned());
    let own = format!("{STEP_SCHEME}{JOB_INPUT}");
    let reads_them = listed[0].defaults.sides.is_empty()
        || (listed.iter()).any(|module| module.defaults.inputs.contains(&own));
    if let (Some(input), false) = (job_inputs.first(), reads_them) {
        return Err(unread_input(input, path, &listed, &names));
    }
    for (place, (module, name)) in listed.iter().zip(names.clone()).enumerate() {
        let mut table = table_of(module, &job_inputs, place == 0)?;
        for side in &module.defaults.sides {
            table
                .inputs
                .push(side_of(side, module, &names[..=place], &given)?);
        }
        table
            .settings
            .extend(options.given("mapper-sha256").cloned());
        description.file.steps.push(Section {
            name: Some(name),
            ..table
        });
    }
    steps::steps(description)
}

/// Merges a job file's single `[[step]]` into the keys above it, which can say all that it says.
fn with_one_table(mut description: Description) -> Description {
    let file = &mut description.file;
    if let Some(step) = file.steps.pop() {
        let has_own =
            !step.inputs.is_empty() || step.settings.iter().any(|setting| setting.name == "input");
        file.settings = overlay(std::mem::take(&mut file.settings), &step.settings);
        if has_own {
            file.inputs = step.inputs;
        }
    }
    description
}

/// Takes out the job's own input, as `[[input]]` tables that any step can use.
fn take_inputs(description: &mut Description) -> Vec<Section> {
    let take = |settings: &mut Vec<Setting>| {
        Vec::from_iter(settings.extract_if(.., |setting| setting.name == "input"))
    };
    let (flags, keys) = (
        take(&mut description.flags),
        take(&mut description.file.settings),
    );
    let mut inputs = std::mem::take(&mut description.file.inputs);
    if inputs.is_empty() {
        inputs.push(Section {
            settings: keys,
            ..Section::default()
        });
    }
    inputs[0].settings = overlay(std::mem::take(&mut inputs[0].settings), &flags);
    inputs
}

fn table_of(module: &Arc<Module>, job_inputs: &[Section], is_first: bool) -> Result<Section> {
    let address = module.guest.address();
    let place = Some(format!("the defaults of {}", address.display()));
    let setting = |name: &str, value: &String| Setting {
        place: place.clone(),
        ..Setting::new(name, value.clone())
    };
    let mut table = Section {
        place: Some(format!("the steps of {}", module.guest.path.display())),
        settings: vec![Setting::new("mapper", address.display().to_string())],
        ..Section::default()
    };
    let side_files = module.defaults.side_files.iter();
    table
        .settings
        .extend(side_files.map(|file| setting("file", file)));
    let own = format!("{STEP_SCHEME}{JOB_INPUT}");
    if !module.defaults.sides.is_empty() && module.defaults.inputs.is_empty() {
        return Ok(table);
    } else if is_first && module.defaults.inputs.is_empty() {
        table.inputs = job_inputs.to_vec();
    } else if is_first && !module.defaults.inputs.contains(&own) {
        return Err(first_must_read_input(&address, &own));
    }
    for input in module
        .defaults
        .inputs
        .iter()
        .map(|address| setting("input", address))
    {
        if input.value == own {
            table.inputs.extend(job_inputs.iter().map(|input| Section {
                name: input.name.clone().or(Some(JOB_INPUT.into())),
                ..input.clone()
            }));
            continue;
        }
        table.inputs.push(Section {
            name: StepAddress::of(&input)?.map(|address| address.step.into()),
            settings: vec![input],
            ..Section::default()
        });
    }
    Ok(table)
}

/// Returns the addresses of the steps' outputs that the input `side` of `module` stands for.
/// `steps` has the names of the earlier steps, and then the module's own.
fn steps_for(side: &str, module: &Module, steps: &[String], given: &[Section]) -> Vec<String> {
    let chosen = module.defaults.for_input(Some(side)).inputs;
    if chosen != module.defaults.inputs && !chosen.is_empty() {
        return chosen;
    }
    // A method's name is spelt `big_orders` where a class's is `BigOrders`.
    let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
    let (earlier, own) = steps.split_at(steps.len() - 1);
    let is_given = given
        .iter()
        .any(|input| input.name.as_deref() == Some(side));
    let step = (earlier.iter().find(|step| *step == side))
        .or_else(|| earlier.iter().rfind(|step| plain(step) == plain(side)))
        .or_else(|| own.iter().find(|step| *step == side && !is_given));
    Vec::from_iter(step.map(|step| format!("{STEP_SCHEME}{step}")))
}

/// Returns the `[[step.input]]` for the input `side` of `module`.
fn side_of(side: &str, module: &Module, steps: &[String], given: &[Section]) -> Result<Section> {
    let addresses = steps_for(side, module, steps, given);
    if addresses.is_empty() {
        let input = given
            .iter()
            .find(|input| input.name.as_deref() == Some(side));
        return input.cloned().ok_or_else(|| missing_input(module, side));
    }
    let setting = |address| Setting::new("input", address);
    Ok(Section {
        name: Some(side.into()),
        settings: addresses.into_iter().map(setting).collect(),
        ..Section::default()
    })
}

fn unread_input(input: &Section, path: &Path, listed: &[Arc<Module>], steps: &[String]) -> Error {
    let mut flags = Vec::new();
    for (place, module) in listed.iter().enumerate() {
        let is_file = |side: &&String| steps_for(side, module, &steps[..=place], &[]).is_empty();
        let sides = module.defaults.sides.iter().filter(is_file);
        flags.extend(sides.map(|side| format!("--input {side}=PATH")));
    }
    let message = match &input.name {
        Some(name) => format!("no step of {} reads the input {name}", path.display()),
        None => format!("{} takes its inputs by name", path.display()),
    };
    Error::usage(message).with_help(format!("write {}", flags.join(" ")))
}

fn first_must_read_input(job: &Path, own: &str) -> Error {
    Error::guest(format!(
        "{} is the first step, and does not read the job's input",
        job.display()
    ))
    .with_help(format!("add {own} to the input of its defaults"))
}

/// Names a step after its job, with a number if that name is taken. If no step may have that name,
/// the step's position serves instead.
fn step_name(job: &str, earlier: &[String]) -> String {
    let is_free = |name: &String| !earlier.contains(name);
    let numbered = (2..).map(|number| format!("{job}-{number}"));
    let name = [job.to_owned()].into_iter().chain(numbered).find(is_free);
    name.filter(|name| is_name(name) && ![JOB_INPUT, "part"].contains(&job))
        .unwrap_or_else(|| (earlier.len() + 1).to_string())
}
