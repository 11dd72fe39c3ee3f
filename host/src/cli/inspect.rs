//! `mrhost inspect`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use mrhost::{Error, ErrorKind, Inspection, Result};

use super::{flags, json_flag, print};

pub(super) fn command() -> Command {
    Command::new("inspect")
        .about("Show what a .py or .wasm exports and asks for, and its steps")
        .arg(
            Arg::new("module")
                .value_name("X.wasm")
                .required(true)
                .value_parser(value_parser!(PathBuf))
                .help("The module"),
        )
        .args(flags::arguments(|flag| flag.section == "Compiling"))
        .arg(json_flag())
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let path: &PathBuf = matches.get_one("module").expect("the module is required");
    let found = flags::job(matches).inspect(path)?;
    print(|out| match matches.get_flag("json") {
        true => writeln!(out, "{}", serde_json::to_string_pretty(&found)?),
        false => write_text(&found, out),
    })?;
    if found.runnable {
        Ok(())
    } else {
        Err(Error::new(
            ErrorKind::Guest,
            format!("mrhost cannot run {}", path.display()),
        ))
    }
}

fn write_text(found: &Inspection, out: &mut dyn Write) -> io::Result<()> {
    let or_none = |list: String| if list.is_empty() { "none".into() } else { list };
    writeln!(out, "sha256:   {}", found.sha256)?;
    writeln!(out, "kind:     {}", found.kind)?;
    writeln!(out, "roles:    {}", or_none(found.roles.join(", ")))?;
    if !found.jobs.is_empty() {
        writeln!(out, "jobs:     {}", found.jobs.join(", "))?;
    }
    if !found.steps.is_empty() {
        writeln!(out, "steps:    {}", found.steps.join(", "))?;
    }
    writeln!(
        out,
        "imports:  {}",
        or_none(found.imports.join("\n          "))
    )?;
    if !found.packages.is_empty() {
        writeln!(out, "packages: {}", found.packages.join("\n          "))?;
    }
    match &found.problem {
        Some(problem) => writeln!(out, "runnable: no: {problem}"),
        None => writeln!(
            out,
            "runnable: yes, with no network, no environment and no files but --file"
        ),
    }
}
