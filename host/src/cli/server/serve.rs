//! `mrhost serve`.

use std::path::Path;

use clap::{Arg, ArgMatches, Command};
use mrhost::Result;
use mrhost_core::machine::own_program;
use mrhost_server::{Config, Server};

use super::{option, text};
use crate::cli::{print, run, say, signals};

pub(super) fn config_flag() -> Arg {
    option(
        "config",
        "FILE",
        "The server's TOML file [default: one tenant, and state in ./mrhost-server]",
    )
}

pub(super) fn config(matches: &ArgMatches) -> Result<Config> {
    Config::load(text(matches, "config").map(Path::new))
}

pub(super) fn command() -> Command {
    Command::new("serve")
        .about("Run a server that takes other people's jobs")
        .arg(config_flag())
        .arg(option(
            "listen",
            "ADDRESS",
            "In place of the file's [default: 127.0.0.1:8700]",
        ))
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    run::allow_more_open_files();
    let mut config = config(matches)?;
    text(matches, "listen").inspect(|address| config.listen = (*address).into());
    let (drain, stop) = signals::watch_twice()?;
    let server = Server::open(config, own_program(), |line| say(line))?;
    let mut greeting = format!("listening on {}\n", server.url());
    if text(matches, "config").is_none() {
        let example = server.example()?;
        let token = match &example.token {
            Some(token) => token,
            None => "$(mrhost token create default)",
        };
        let folder = std::env::current_dir().unwrap_or_default();
        let enter = example
            .token
            .as_ref()
            .map_or_else(|| format!("  cd {}\n", quoted(&folder)), |_| String::new());
        greeting += &format!(
            "\nOpen that address and sign in with the token, or in another terminal:\n\n\
             {enter}  export MRHOST_SERVER={} MRHOST_TOKEN={token}\n  \
             mrhost submit --input {} --input-format key-value --reducer sum\n\n\
             Then count words in Python, whose first run downloads its tools:\n\n  \
             mrhost submit {} {}\n\n",
            server.url(),
            quoted(&example.counts),
            quoted(&example.mapper),
            quoted(&example.input),
        );
    }
    // Nobody may be reading, which is no reason not to serve.
    let _ = print(|out| out.write_all(greeting.as_bytes()));
    server.run(&drain, &stop)
}

/// Quotes a path for a shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "/._-".contains(character))
    {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
