//! `mrhost submit`.

use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command};
use mrhost::Result;

use super::{displayed_client, option, server_flag, text};
use crate::cli::{flags, print, quiet_flag, signals, words};

const EXAMPLES: &str = "\
Local modules, side files and inputs are uploaded, and the result comes back to --output or standard output.

Examples:
  mrhost submit job.py orders.csv -o top.parquet
  mrhost submit wc.wasm 'dataset://logs/2026-*' -o counts
  mrhost submit job.toml --detach -o dataset://reports/march";

pub(super) fn command() -> Command {
    let detach = Arg::new("detach").long("detach").action(ArgAction::SetTrue);
    // These flags are refused with a reason, which helps more than "unexpected argument".
    let hidden = flags::arguments(|flag| !flag.is_for_submit()).map(|argument| argument.hide(true));
    Command::new("submit")
        .about("Run a job on a server")
        .override_usage("mrhost submit JOB INPUT... [-o OUTPUT] [OPTIONS]")
        .arg(words::argument())
        .arg(server_flag())
        .arg(detach.help("Print the job's id and leave; mrhost jobs follows it"))
        .arg(option(
            "name",
            "TEXT",
            "What lists call the job [default: its job file or mapper]",
        ))
        .arg(quiet_flag())
        .args(flags::arguments(|flag| flag.is_for_submit()).map(flags::in_short_help_if_common))
        .args(hidden)
        .after_help(format!("{EXAMPLES}\n\n{}", flags::MORE))
        .after_long_help(EXAMPLES)
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let (client, display) = displayed_client(matches, matches.get_flag("quiet"))?;
    let observer = Arc::clone(&display);
    let job = words::job(matches)?.cancel_with(&signals::token());
    let job = job.on_event(move |event| observer.show(event));
    let is_detached = matches.get_flag("detach");
    let submitted = client.submit(&job, text(matches, "name"), is_detached);
    let submitted = submitted.inspect_err(|_| display.clear())?;
    if is_detached {
        display.clear();
        return print(|out| writeln!(out, "{}", submitted.id));
    }
    display.note(&format!(
        "job {}: {}",
        submitted.id,
        client.page_of(&submitted.id)
    ));
    let finished = client.complete(submitted);
    display.clear();
    finished.map(|job| super::summarize(&display, &job))
}
