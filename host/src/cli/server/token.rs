//! `mrhost token`.

use clap::{Arg, ArgAction, ArgMatches, Command};
use mrhost::Result;
use mrhost_server::Tokens;

use super::serve::{config, config_flag};
use super::{option, table, text};
use crate::cli::{json_flag, print};

pub(super) fn command() -> Command {
    let create = Command::new("create")
        .about("Make a token, and print it this once")
        .args([
            Arg::new("tenant")
                .value_name("TENANT")
                .required_unless_present("operator")
                .help("Whose jobs it submits"),
            Arg::new("operator")
                .long("operator")
                .action(ArgAction::SetTrue)
                .help("It sees every tenant, the queue and the audit log"),
            option(
                "expires",
                "TIME",
                "How long it works, such as 30d [default: until it is revoked]",
            ),
        ]);
    let revoked = Arg::new("id")
        .value_name("ID")
        .required(true)
        .help("Its id in the list, or the token itself");
    Command::new("token")
        .about("Manage a server's tokens, on its machine")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(config_flag().global(true))
        .subcommands([
            create,
            Command::new("list")
                .about("List the tokens")
                .arg(json_flag()),
            Command::new("revoke")
                .about("Stop a token from working, at once")
                .arg(revoked),
        ])
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    let tokens = Tokens::open(config(matches)?)?;
    match name {
        "create" => {
            let token = tokens.create(
                text(matches, "tenant"),
                matches.get_flag("operator"),
                text(matches, "expires"),
            )?;
            print(|out| writeln!(out, "{token}"))
        }
        "list" => {
            let columns = ["id", "tenant", "operator", "created", "expires", "revoked"];
            table::print_items(&tokens.list()?, &columns, matches.get_flag("json"))
        }
        _ => tokens.revoke(text(matches, "id").expect("the id is required")),
    }
}
