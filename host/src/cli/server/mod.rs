//! The commands of the job server, and of its clients.

mod jobs;
mod records;
mod serve;
mod submit;
mod table;
mod token;

use std::sync::Arc;

use clap::{Arg, ArgMatches, Command};
use mrhost::{Error, ErrorKind, Event, Result};
use mrhost_server::client::{Client, Finished};

use super::display::Display;
use super::signals;

pub(super) fn commands() -> [Command; 6] {
    [
        submit::command(),
        jobs::command(),
        serve::command(),
        token::command(),
        records::usage_command(),
        records::audit_command(),
    ]
}

fn summarize(display: &Display, job: &Finished) {
    let share = job.compiled_share();
    display.summarize(job.seconds(), job.start(), share, [], job.counters());
}

pub(super) fn run(name: &str, matches: &ArgMatches) -> Result<()> {
    match name {
        "submit" => submit::run(matches),
        "jobs" => jobs::run(matches),
        "serve" => serve::run(matches),
        "token" => token::run(matches),
        "usage" => records::run_usage(matches),
        "audit" => records::run_audit(matches),
        _ => unreachable!("clap knows no other subcommand"),
    }
}

fn server_flag() -> Arg {
    Arg::new("server")
        .long("server")
        .value_name("URL")
        .global(true)
        .help("The job server, whose token is in MRHOST_TOKEN [default: MRHOST_SERVER, else http://127.0.0.1:8700]")
}

fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn client(
    matches: &ArgMatches,
    observer: impl Fn(Event<'_>) + Send + Sync + 'static,
) -> Result<Client> {
    let server = text(matches, "server")
        .map(String::from)
        .or(variable("MRHOST_SERVER"));
    connect(
        server.as_deref().unwrap_or("http://127.0.0.1:8700"),
        observer,
    )
}

/// The token is not a flag, because other users can read a command line.
pub(super) fn connect(
    server: &str,
    observer: impl Fn(Event<'_>) + Send + Sync + 'static,
) -> Result<Client> {
    let token = variable("MRHOST_TOKEN").ok_or_else(|| {
        Error::new(ErrorKind::Usage, "MRHOST_TOKEN is not set")
            .with_help("the server's operator makes one with mrhost token create")
    })?;
    Client::new(server, &token, &signals::watch()?, observer)
}

fn displayed_client(matches: &ArgMatches, is_quiet: bool) -> Result<(Client, Arc<Display>)> {
    let display = Arc::new(Display::new(is_quiet));
    let observer = Arc::clone(&display);
    Ok((client(matches, move |event| observer.show(event))?, display))
}
