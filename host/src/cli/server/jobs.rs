//! `mrhost jobs`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command};
use mrhost::{Event, Result};
use mrhost_core::escape::line as escape;
use serde_json::Value;

use super::records::{self, limit_flag};
use super::{client, displayed_client, option, server_flag, table, text};
use crate::cli::{json_flag, print, quiet_flag, say};

pub(super) fn command() -> Command {
    let of_job = |name, about| {
        Command::new(name)
            .about(about)
            .arg(Arg::new("id").value_name("ID").required(true))
    };
    let switch = |name: &'static str, help: &'static str| {
        Arg::new(name)
            .long(name)
            .action(ArgAction::SetTrue)
            .help(help)
    };
    let states = ["queued", "running", "succeeded", "failed", "cancelled"];
    let list = Command::new("list").about("List jobs, newest first").args([
        option("state", "STATE", "Only those in this state").value_parser(states),
        option("name", "TEXT", "Only those with this in their name or id"),
        option(
            "since",
            "WHEN",
            "Only those submitted since a date, a time, or a time ago such as 2h",
        ),
        option("until", "WHEN", "Only those submitted before then"),
        option("tenant", "NAME", "For an operator: only this tenant's"),
        limit_flag(),
        json_flag(),
    ]);
    Command::new("jobs")
        .about("Follow jobs on a server")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(server_flag())
        .subcommands([
            list,
            of_job("show", "Describe a job").arg(json_flag()),
            of_job("logs", "Print what a job's guests have printed")
                .arg(switch("follow", "Go on until the job ends").short('f')),
            of_job(
                "wait",
                "Show a job's progress until it ends, and exit as run would",
            )
            .arg(quiet_flag()),
            of_job("cancel", "Stop a job"),
            of_job("fetch", "Download a job's result")
                .arg(
                    Arg::new("folder")
                        .value_name("DIR")
                        .help("A new folder [default: standard output]"),
                )
                .arg(switch("overwrite", "Replace an earlier job's output")),
            of_job("remove", "Remove a job's result and log from the server"),
        ])
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    if name == "list" {
        let columns = ["id", "tenant", "state", "submitted", "name", "error"];
        return records::list(
            matches,
            "jobs",
            &["state", "name", "since", "until", "tenant"],
            &columns,
        );
    }
    let id = text(matches, "id")
        .expect("the id is required")
        .trim_start_matches("job://")
        .to_owned();
    if name == "logs" {
        let follows = matches.get_flag("follow");
        return client(matches, print_log)?
            .interruptibly(move |client| client.show_events(&id, follows));
    }
    let is_quiet = match name {
        "wait" => matches.get_flag("quiet"),
        other => other != "fetch",
    };
    let (client, display) = displayed_client(matches, is_quiet)?;
    match name {
        "show" => {
            let job = client.interruptibly(move |client| client.job(&id))?;
            print(|out| match matches.get_flag("json") {
                true => writeln!(out, "{}", table::json(&job)),
                false => show(out, &job),
            })
        }
        "wait" => {
            let finished = client.interruptibly(move |client| client.wait(&id));
            display.clear();
            finished.map(|job| super::summarize(&display, &job))
        }
        "cancel" => client.interruptibly(move |client| client.cancel_job(&id)),
        "remove" => client
            .interruptibly(move |client| client.remove_result(&id))
            .map(drop),
        _ => {
            let folder = text(matches, "folder")
                .filter(|folder| *folder != "-")
                .map(PathBuf::from);
            let overwrite = matches.get_flag("overwrite");
            let fetched =
                client.interruptibly(move |client| client.fetch(&id, folder.as_deref(), overwrite));
            display.clear();
            fetched
        }
    }
}

fn print_log(event: Event<'_>) {
    let printed = match event {
        Event::Log { line, .. } => print(|out| writeln!(out, "{line}")),
        Event::Warning { message, .. } => return say(format_args!("warning: {message}")),
        _ => return,
    };
    // A reader such as `head` may close the pipe, which is no failure.
    if printed.is_err() {
        std::process::exit(0);
    }
}

fn show(out: &mut dyn Write, job: &Value) -> std::io::Result<()> {
    let fields = [
        "id",
        "name",
        "tenant",
        "state",
        "submitted",
        "started",
        "ended",
        "attempts",
        "cpu_seconds",
        "output",
        "stored_bytes",
    ];
    let mut lines: Vec<_> = fields
        .iter()
        .map(|field| (field.replace('_', " "), table::cell(&job[field])))
        .collect();
    for (label, field) in [("place in line", "place"), ("waiting", "message")] {
        lines.push((label.into(), table::cell(&job["waiting"][field])));
    }
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    for (name, values) in entries(&job["flags"]) {
        let values = values.as_array().into_iter().flatten();
        lines.extend(values.map(|value| (format!("--{name}"), table::cell(value))));
    }
    for (group, counters) in entries(&job["counters"]) {
        lines.extend(
            entries(&counters)
                .iter()
                .map(|(name, count)| (format!("{group}: {name}"), table::cell(count))),
        );
    }
    let failure = &job["failure"];
    lines.push(("error".into(), table::cell(&failure["message"])));
    for detail in failure["details"].as_array().into_iter().flatten() {
        let labels = [table::cell(&detail["label"])]
            .into_iter()
            .chain(std::iter::repeat(String::new()));
        let text = detail["text"].as_str().unwrap_or_default();
        lines.extend(labels.zip(text.lines().map(|line| escape(line.as_bytes()))));
    }
    lines.push(("help".into(), table::cell(&failure["help"])));
    lines.retain(|(_, text)| !text.is_empty());
    table::write(
        out,
        lines
            .into_iter()
            .map(|(label, text)| vec![escape(label.as_bytes()), text])
            .collect(),
    )
}
