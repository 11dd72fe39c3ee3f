//! `mrhost run`.

use std::sync::Arc;

use clap::{Arg, ArgMatches, Command};
use mrhost::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::display::Display;
use super::{flags, quiet_flag, signals, words};

const USAGE: &str = "\
mrhost run JOB INPUT... [-o OUTPUT] [OPTIONS]
       mrhost run --mapper X --input PATH [OPTIONS]
       mrhost run --job FILE [OPTIONS]";

const EXAMPLES: &str = "\
Examples:
  mrhost run job.py orders.csv -o top.parquet
  mrhost run job.py sales/ --where \"day >= '2026-03-01'\" --limit 1000
  mrhost run grep.wasm 'logs/*.gz' -D pattern=ERROR -o matches
  mrhost run identity orders.csv -o orders.parquet";

const MORE_EXAMPLES: &str = "  \
  mrhost run job.py today.csv -o sales --output-format delta --append
  mrhost run --input sales.tsv --input-format key-value --reducer sum --output totals
  mrhost run job.toml -o out --report run.html
  mrhost run theirs.wasm data/ -o out --jail --timeout 1h
  mrhost run job.toml -o s3://bucket/out --runner spark --master yarn -- --num-executors 50

Sizes read 64M or 1048576, and times 90s or 10m.
Exit codes: 0 success, 1 the job failed, 2 wrong usage, 130 interrupted.";

pub(super) fn command() -> Command {
    let for_spark = Arg::new("for-spark")
        .value_name("ARG")
        .num_args(0..)
        .last(true)
        .hide_short_help(true);
    Command::new("run")
        .about("Run a job")
        .override_usage(USAGE)
        .arg(words::argument())
        .args(flags::arguments(|_| true).map(flags::in_short_help_if_common))
        .arg(quiet_flag())
        .arg(for_spark.help("Arguments for spark-submit"))
        .after_help(format!("{EXAMPLES}\n\n{}", flags::MORE))
        .after_long_help(format!("{EXAMPLES}\n{MORE_EXAMPLES}"))
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    allow_more_open_files();
    let display = Arc::new(Display::new(matches.get_flag("quiet")));
    let observer = Arc::clone(&display);
    let for_spark = matches
        .get_many::<String>("for-spark")
        .into_iter()
        .flatten();
    let job = for_spark.fold(words::job(matches)?, |job, word| job.set("spark-arg", word));
    let job = job.cancel_with(&signals::watch()?);
    let outcome = job.on_event(move |event| observer.show(event)).run();
    display.clear();
    outcome.map(|report| {
        display.summarize(
            report.seconds(),
            report.start(),
            report.compiled_share(),
            report.reused_steps(),
            report.counters(),
        )
    })
}

/// Each thread holds a few files, which on a large machine is more than the usual soft limit.
pub(super) fn allow_more_open_files() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
}
