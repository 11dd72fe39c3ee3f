//! The subcommands. Only this module prints.

mod display;
mod drive;
mod flags;
mod inspect;
mod project;
mod run;
mod server;
mod signals;
mod splits;
mod words;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use mrhost::{Error, ErrorKind, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const EXAMPLES: &str = "\
A first job:
  mrhost new wc --lang python
  mrhost run wc/job.py wc/data

mrhost run -h shows the flags that most jobs need.";

fn command() -> Command {
    let completions = Command::new("completions")
        .about("Print a script that completes mrhost's flags in a shell")
        .arg(
            Arg::new("shell")
                .value_name("SHELL")
                .required(true)
                .value_parser(value_parser!(Shell)),
        );
    Command::new("mrhost")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(EXAMPLES)
        .max_term_width(110)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            run::command(),
            splits::command(),
            inspect::command(),
            project::new_command(),
            project::build_command(),
        ])
        .subcommands(server::commands())
        .subcommand(drive::command())
        .subcommands([completions, Command::new("flag-reference").hide(true)])
}

pub(crate) fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| {
        say(format_args!(
            "error: mrhost {panic}\n  help:   this is a bug in mrhost; please report it"
        ));
    }));
    let outcome = match command().get_matches().subcommand() {
        Some(("run", matches)) => run::run(matches),
        Some(("drive", _)) => drive::run(),
        Some(("splits", matches)) => splits::run(matches),
        Some(("inspect", matches)) => inspect::run(matches),
        Some(("new", matches)) => project::run_new(matches),
        Some(("build", matches)) => project::run_build(matches),
        Some(("completions", matches)) => completions(matches),
        Some(("flag-reference", _)) => {
            print(|out| out.write_all(mrhost_engine::flag_reference().as_bytes()))
        }
        Some((name, matches)) => server::run(name, matches),
        None => unreachable!("clap requires a subcommand"),
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    let code = match error.kind() {
        ErrorKind::OutputClosed => return ExitCode::SUCCESS,
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => signals::EXIT_CODE,
        _ => 1,
    };
    say(format_args!("error: {error}"));
    ExitCode::from(code)
}

fn completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    let shell: &Shell = matches.get_one("shell").expect("the shell is required");
    clap_complete::generate(*shell, &mut command(), "mrhost", &mut script);
    print(|out| out.write_all(&script))
}

fn json_flag() -> Arg {
    Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print JSON")
}

fn quiet_flag() -> Arg {
    Arg::new("quiet")
        .long("quiet")
        .short('q')
        .action(ArgAction::SetTrue)
        .help("Show no progress, guests' logs or summary")
}

/// Prints a line on standard error. If nobody is reading, that must neither fail the job nor keep a
/// stopped job waiting.
fn say(line: impl Display) {
    const PATIENCE: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 20_000_000,
    };
    static IS_STALLED: AtomicBool = AtomicBool::new(false);
    let mut stderr = io::stderr().lock();
    // A pipe that is ready takes this much without blocking.
    for piece in format!("{line}\n").as_bytes().chunks(libc::PIPE_BUF) {
        let mut late_waits = 0;
        while !IS_STALLED.load(Relaxed)
            && poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&PATIENCE)) == Ok(0)
        {
            late_waits += u32::from(signals::is_stopping());
            IS_STALLED.store(late_waits > 25, Relaxed);
        }
        if IS_STALLED.load(Relaxed) || stderr.write_all(piece).is_err() {
            return;
        }
    }
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                Error::new(ErrorKind::OutputClosed, "standard output was closed")
            }
            _ => Error::io("write to", Path::new("standard output"), &error),
        })
}
