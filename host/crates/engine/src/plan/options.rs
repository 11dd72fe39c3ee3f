//! The flags that belong to no single stage of the data path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mrhost_core::flag::{self, Flag, Parsed, PathKind, Rules, Scope, SetBy, path, set};
use mrhost_core::machine;
use mrhost_shuffle::Fold;
use serde::{Deserialize, Serialize};

const MAX_REDUCERS: u64 = 10_000;
const MAX_THREADS: u64 = 1024;
/// Under `--max-memory`, mrhost itself takes about `HOST_BYTES`, and a thread needs `THREAD_BYTES`.
const HOST_BYTES: u64 = 24 << 20;
const THREAD_BYTES: u64 = 80 << 20;

/// What a flag or a driver names for a role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// The word was `identity`, `none` or `hash`.
    Plain,
    Fold(Fold),
    Module(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RoleOptions {
    pub choice: Option<Choice>,
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JobOptions {
    #[serde(skip)]
    pub mapper: RoleOptions,
    #[serde(skip)]
    pub combiner: RoleOptions,
    #[serde(skip)]
    pub partitioner: RoleOptions,
    #[serde(skip)]
    pub reducer: RoleOptions,
    pub reducers: Option<u64>,
    pub config: BTreeMap<String, String>,
    #[serde(skip)]
    pub side_files: Vec<PathBuf>,
    pub limit: Option<u64>,
    pub sample: Option<f64>,
    pub profile: Option<PathBuf>,
    pub skip_bad_records: u64,
    #[serde(skip)]
    pub reports: Vec<PathBuf>,
    pub resume: bool,
    #[serde(skip)]
    pub steps_dir: Option<PathBuf>,
    #[serde(skip)]
    pub job_file: Option<PathBuf>,
    memory: Option<u64>,
    pub temp_dir: Option<PathBuf>,
    #[serde(skip)]
    pub timeout: Option<Duration>,
    /// The job's last step prints a format that can have only one part.
    pub prints_one_part: bool,
    /// The user has turned spreading off, so no driver is believed that its job keeps no state.
    pub may_hide_state: bool,
    threads: Option<u64>,
}

impl JobOptions {
    pub(crate) fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(cores, |threads| threads as usize)
    }

    /// Returns how many bytes the shuffle may hold in memory.
    pub(crate) fn memory(&self) -> u64 {
        self.memory.unwrap_or_else(|| machine::allowed_memory() / 4)
    }

    pub(super) fn set_share(&mut self, threads: usize, memory: u64) {
        (self.threads, self.memory) = (Some(threads as u64), Some(memory));
    }

    /// Lowers the threads and the shuffle's memory, to leave room in `allowed` for all the rest.
    pub(super) fn fit(&mut self, allowed: u64) {
        let spare = allowed.saturating_sub(HOST_BYTES);
        self.threads = Some((spare / THREAD_BYTES).clamp(1, self.threads() as u64));
        self.memory = Some(self.memory().min(spare / 3).max(1 << 20));
    }

    /// Whether the step must keep to one map task, because the job's output can take only one part.
    pub(crate) fn needs_one_map_task(&self) -> bool {
        self.prints_one_part && self.reducers() == 0
    }

    /// Returns how many parts the main output has.
    pub(crate) fn parts(&self, map_tasks: usize) -> usize {
        match self.reducers() {
            0 => map_tasks,
            reducers => reducers,
        }
    }

    pub(crate) fn reducers(&self) -> usize {
        self.reducers.unwrap_or(1) as usize
    }
}

/// Whether `text` is one of the host's own words for a role, and so not a path.
pub(super) fn is_built_in(text: &str) -> bool {
    ["identity", "none", "hash"].contains(&text) || flag::one_of(text, Fold::NAMES).is_ok()
}

fn choice(text: &str, plain: &str, folds: &[(&str, Fold)]) -> Parsed<Choice> {
    let is_path = text.contains(['.', '/']) || (!is_built_in(text) && Path::new(text).is_file());
    match flag::one_of(text, folds) {
        _ if text == plain => Ok(Choice::Plain),
        Ok(fold) => Ok(Choice::Fold(fold)),
        Err(_) if is_path => Ok(Choice::Module(text.into())),
        Err(_) => {
            let words: Vec<_> = [plain]
                .into_iter()
                .chain(folds.iter().map(|(name, _)| *name))
                .collect();
            Err(format!(
                "expected a .py or .wasm file, or {}",
                words.join(", ")
            ))
        }
    }
}

fn sha256(text: &str) -> Parsed<String> {
    let is_hash = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash
        .then(|| text.to_ascii_lowercase())
        .ok_or("expected 64 hexadecimal digits".into())
}

fn define(options: &mut JobOptions, text: &str) -> Parsed {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("expected NAME=VALUE")?;
    options.config.insert(name.into(), value.into());
    Ok(())
}

pub(super) const JOB_FLAGS: &[Flag<JobOptions>] = &[
    Flag {
        name: "input",
        value: "PATH",
        help: "A file, folder or glob, here or at s3://, gs://, az:// or hdfs://, or - for standard input; repeats",
        rules: Rules::new(Scope::FirstStep, SetBy::Submitter)
            .path(PathKind::Input)
            .repeats()
            .per_input(),
        // A step's sources are made from the settings themselves, which know their lines.
        apply: |_, text| path(text).map(drop),
    },
    Flag {
        name: "mapper",
        value: "X",
        help: "A .py or .wasm, one job of it as FILE:NAME, or identity [default: identity]",
        rules: Rules::new(Scope::OneStep, SetBy::Driver)
            .path(PathKind::Module)
            .per_input(),
        apply: |options, text| set(&mut options.mapper.choice, choice(text, "identity", &[])),
    },
    Flag {
        name: "reducer",
        value: "X",
        help: "A .py or .wasm, one job of it as FILE:NAME, identity, sum, min, max or first [default: the mapper's own, else identity]",
        rules: Rules::new(Scope::OneStep, SetBy::Driver)
            .path(PathKind::Module)
            .needs_reducers(),
        apply: |options, text| {
            set(
                &mut options.reducer.choice,
                choice(text, "identity", Fold::NAMES),
            )
        },
    },
    Flag {
        name: "combiner",
        value: "X",
        help: "A .py or .wasm, none, sum, min, max or first [default: the mapper's own, unless --reducer is given]",
        rules: Rules::new(Scope::OneStep, SetBy::Driver)
            .path(PathKind::Module)
            .needs_reducers(),
        apply: |options, text| {
            set(
                &mut options.combiner.choice,
                choice(text, "none", Fold::NAMES),
            )
        },
    },
    Flag {
        name: "partitioner",
        value: "X",
        help: "A .py or .wasm, or hash [default: the mapper's own, else hash]",
        rules: Rules::new(Scope::OneStep, SetBy::Driver)
            .path(PathKind::Module)
            .needs_reducers(),
        apply: |options, text| set(&mut options.partitioner.choice, choice(text, "hash", &[])),
    },
    Flag {
        name: "reducers",
        value: "N",
        help: "How many part files; 0 makes a map-only job [default: 1]",
        rules: Rules::new(Scope::EveryStep, SetBy::Driver)
            .hadoop(&["mapreduce.job.reduces", "mapred.reduce.tasks"]),
        apply: |options, text| set(&mut options.reducers, flag::count(text, 0..=MAX_REDUCERS)),
    },
    Flag {
        name: "define",
        value: "NAME=VALUE",
        help: "Configuration for the guests, or a Hadoop property; repeats",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter).repeats(),
        apply: define,
    },
    Flag {
        name: "file",
        value: "PATH",
        help: "A side file that guests may read under its own name, or a step's output as step://STEP; repeats",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter)
            .path(PathKind::Read)
            .repeats(),
        apply: |options, text| path(text).map(|path| options.side_files.push(path)),
    },
    Flag {
        name: "limit",
        value: "N",
        help: "Run on the first N records only",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter)
            .per_input()
            .for_files(),
        apply: |options, text| set(&mut options.limit, flag::count(text, 0..=u64::MAX)),
    },
    Flag {
        name: "sample",
        value: "FRACTION",
        help: "Run on a random sample of the records, such as 0.01 or 1%; a small --seed chooses another",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter)
            .per_input()
            .for_files(),
        apply: |options, text| set(&mut options.sample, flag::fraction(text)),
    },
    Flag {
        name: "skip-bad-records",
        value: "N",
        help: "Set up to N failing input records aside in _skipped [default: 0]",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter),
        apply: |options, text| {
            set(
                &mut options.skip_bad_records,
                flag::count(text, 0..=u64::MAX),
            )
        },
    },
    Flag {
        name: "report",
        value: "FILE",
        help: "Write a report of the run: a page if FILE ends in .html, else JSON; repeats",
        rules: Rules::new(Scope::Job, SetBy::Operator)
            .path(PathKind::Written)
            .repeats()
            .no_effect_on_output(),
        apply: |options, text| path(text).map(|path| options.reports.push(path)),
    },
    Flag {
        name: "profile",
        value: "FILE",
        help: "Write where the guests spent their time, as JSON that speedscope opens",
        rules: Rules::new(Scope::Job, SetBy::Operator)
            .path(PathKind::Written)
            .no_effect_on_output(),
        apply: |options, text| set(&mut options.profile, path(text)),
    },
    Flag {
        name: "job",
        value: "FILE",
        help: "A TOML file of settings, inputs and steps, which flags override",
        rules: Rules::new(Scope::Job, SetBy::Submitter)
            .path(PathKind::Read)
            .no_effect_on_output(),
        apply: |options, text| set(&mut options.job_file, path(text)),
    },
    Flag {
        name: "resume",
        value: "",
        help: "Reuse the finished steps and rounds whose code, input and settings have not changed",
        rules: Rules::new(Scope::Job, SetBy::Operator).no_effect_on_output(),
        apply: |options, text| set(&mut options.resume, flag::switch(text)),
    },
    Flag {
        name: "steps-dir",
        value: "DIR",
        help: "Where finished steps are kept for --resume [default: .mrhost-steps beside the job file or the module]",
        rules: Rules::new(Scope::Job, SetBy::Operator)
            .path(PathKind::WorkFolder)
            .no_effect_on_output(),
        apply: |options, text| set(&mut options.steps_dir, path(text)),
    },
];

pub(super) const HOST_FLAGS: &[Flag<JobOptions>] = &[
    Flag {
        name: "threads",
        value: "N",
        help: "Tasks that run at once [default: one for each core]",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter).no_effect_on_output(),
        apply: |options, text| set(&mut options.threads, flag::count(text, 1..=MAX_THREADS)),
    },
    Flag {
        name: "memory",
        value: "SIZE",
        help: "Memory for the shuffle, past which it spills [default: a quarter of what is allowed]",
        rules: Rules::new(Scope::EveryStep, SetBy::Submitter).no_effect_on_output(),
        apply: |options, text| set(&mut options.memory, flag::size_in(text, 1 << 20..=1 << 46)),
    },
    Flag {
        name: "temp-dir",
        value: "DIR",
        help: "Where spills and other temporary files go [default: the system's]",
        rules: Rules::new(Scope::Job, SetBy::Operator)
            .path(PathKind::WorkFolder)
            .no_effect_on_output(),
        apply: |options, text| set(&mut options.temp_dir, path(text)),
    },
    Flag {
        name: "timeout",
        value: "TIME",
        help: "Longest that the whole job may take",
        rules: Rules::new(Scope::Job, SetBy::Submitter).no_effect_on_output(),
        apply: |options, text| set(&mut options.timeout, flag::duration(text)),
    },
];

pub(super) const PIN_FLAGS: &[Flag<JobOptions>] = &[
    Flag {
        name: "mapper-sha256",
        value: "HASH",
        help: "Refuse a mapper with another hash",
        rules: Rules::new(Scope::OneStep, SetBy::Submitter).per_input(),
        apply: |options, text| set(&mut options.mapper.sha256, sha256(text)),
    },
    Flag {
        name: "reducer-sha256",
        value: "HASH",
        help: "Refuse a reducer with another hash",
        rules: Rules::new(Scope::OneStep, SetBy::Submitter).needs_reducers(),
        apply: |options, text| set(&mut options.reducer.sha256, sha256(text)),
    },
    Flag {
        name: "combiner-sha256",
        value: "HASH",
        help: "Refuse a combiner with another hash",
        rules: Rules::new(Scope::OneStep, SetBy::Submitter).needs_reducers(),
        apply: |options, text| set(&mut options.combiner.sha256, sha256(text)),
    },
    Flag {
        name: "partitioner-sha256",
        value: "HASH",
        help: "Refuse a partitioner with another hash",
        rules: Rules::new(Scope::OneStep, SetBy::Submitter).needs_reducers(),
        apply: |options, text| set(&mut options.partitioner.sha256, sha256(text)),
    },
];
