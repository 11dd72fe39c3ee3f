//! The short command, `mrhost run job.py orders.csv`, whose words stand for flags.

use std::path::Path;

use clap::{Arg, ArgMatches, ValueHint};
use mrhost::{Error, Job, Result};
use mrhost_core::login::masked;

const ORDER: &str = "write the job and then its inputs; without a job, give each input as --input";

pub(super) fn argument() -> Arg {
    Arg::new("words")
        .value_name("JOB INPUT")
        .num_args(1..)
        .action(clap::ArgAction::Append)
        .value_hint(ValueHint::AnyPath)
        .help("The job: a .py, a .wasm, a .toml, or identity for no code. Then its input: files, folders or globs")
}

/// Returns the job of the flags and the words. The first word names the job, unless a flag has.
pub(super) fn job(matches: &ArgMatches) -> Result<Job> {
    let mut job = super::flags::job_without(matches, "input");
    let mut words = placed(matches, "words");
    let is_named = ["mapper", "job"]
        .iter()
        .any(|flag| matches.contains_id(flag));
    if !is_named && let Some((_, first)) = words.next() {
        job = job.set(flag_for(first)?, first);
    }
    // A key's values come in the order of the inputs, however each is written.
    let mut inputs = Vec::from_iter(words.chain(placed(matches, "input")));
    inputs.sort();
    Ok((inputs.into_iter()).fold(job, |job, (_, input)| job.set("input", input)))
}

/// Returns the values of an argument, each after its place in the command.
fn placed<'a>(
    matches: &'a ArgMatches,
    name: &str,
) -> impl Iterator<Item = (usize, &'a String)> + use<'a> {
    let places = matches.indices_of(name).into_iter().flatten();
    places.zip(matches.get_many::<String>(name).into_iter().flatten())
}

fn flag_for(word: &str) -> Result<&'static str> {
    // One of a module's jobs is named after a colon.
    let extension = Path::new(word).extension().and_then(|end| end.to_str());
    match extension.and_then(|end| end.split(':').next()) {
        Some("toml") => Ok("job"),
        Some("py" | "wasm") => Ok("mapper"),
        _ if word == "identity" => Ok("mapper"),
        // A URL may hold a password, so it is not shown.
        _ if word.contains("://") => {
            Err(Error::usage("a URL comes first, and is no .py, .wasm or .toml").with_help(ORDER))
        }
        _ => Err(Error::usage(format!(
            "{} comes first, and is no .py, .wasm or .toml",
            masked(word)
        ))
        .with_help(ORDER)),
    }
}
