//! The library's flags as command-line arguments.

use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use mrhost::Job;
use mrhost_core::machine::own_program;
use mrhost_engine::{FlagInfo, flags};

/// Most jobs need no flag but these, so `-h` shows no other.
const COMMON: [&str; 12] = [
    "reducer",
    "reducers",
    "define",
    "file",
    "limit",
    "skip-bad-records",
    "input-format",
    "input-schema",
    "where",
    "output",
    "overwrite",
    "output-format",
];

/// This ends a short help.
pub(super) const MORE: &str = "--help shows every flag, also those for tables, sorting and limits.";

/// Leaves a flag to `--help`, unless it is common.
pub(super) fn in_short_help_if_common(argument: Arg) -> Arg {
    let is_common = COMMON.contains(&argument.get_id().as_str());
    argument.hide_short_help(!is_common)
}

pub(super) fn arguments(wanted: impl Fn(&FlagInfo) -> bool) -> impl Iterator<Item = Arg> {
    flags().iter().filter(move |flag| wanted(flag)).map(|flag| {
        let argument = Arg::new(flag.name).long(flag.name).short(match flag.name {
            "define" => Some('D'),
            "output" => Some('o'),
            _ => None,
        });
        let argument = argument
            .help(flag.help)
            .help_heading(flag.section)
            .action(ArgAction::Append);
        match flag.value {
            // `--name=false` turns off what a job file or a driver turned on.
            "" => argument
                .value_name("BOOL")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"),
            _ if flag.is_path() => argument
                .value_name(flag.value)
                .value_hint(ValueHint::AnyPath),
            "ARG" | "CONDITION" | "SQL" => {
                argument.value_name(flag.value).allow_hyphen_values(true)
            }
            value => argument
                .value_name(value)
                .allow_negative_numbers(true)
                .value_hint(ValueHint::Other),
        }
    })
}

pub(super) fn job(matches: &ArgMatches) -> Job {
    job_without(matches, "")
}

/// Returns the job of all the flags but the one called `left_out`.
pub(super) fn job_without(matches: &ArgMatches, left_out: &str) -> Job {
    let given = flags()
        .iter()
        .filter(|flag| flag.name != left_out)
        .flat_map(|flag| {
            let values = matches.try_get_many::<String>(flag.name).ok().flatten();
            values
                .into_iter()
                .flatten()
                .map(move |value| (flag.name, value))
        });
    with_own_compiler(given.fold(Job::new(), |job, (name, value)| job.set(name, value)))
}

pub(super) fn with_own_compiler(job: Job) -> Job {
    job.compile_with(own_program())
}
