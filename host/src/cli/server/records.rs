//! The server's lists: `mrhost usage`, `mrhost audit`, and that of `mrhost jobs`.

use std::time::SystemTime;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use mrhost::{Error, ErrorKind, Result};

use super::{displayed_client, option, server_flag, table, text};
use crate::cli::json_flag;

pub(super) fn limit_flag() -> Arg {
    option(
        "limit",
        "N",
        "The most rows to show [default: 50 in a table, all with --json]",
    )
    .value_parser(value_parser!(usize))
}

pub(super) fn usage_command() -> Command {
    let since = option(
        "since",
        "WHEN",
        "From this date, or a time ago such as 30d, in whole days of UTC",
    );
    let free = Arg::new("free")
        .long("free")
        .action(ArgAction::SetTrue)
        .conflicts_with("since")
        .help("First remove your kept map output, and the uploads that no queued or running job needs");
    let tenant = option("tenant", "NAME", "For an operator: whose room --free frees");
    Command::new("usage")
        .about("Show what each tenant has used of a server")
        .args([since, free, tenant.requires("free")])
        .args([limit_flag(), json_flag(), server_flag()])
}

pub(super) fn audit_command() -> Command {
    Command::new("audit")
        .about("Show a server's audit log, newest first")
        .args([
            option("tenant", "NAME", "Only this tenant's"),
            option("action", "ACTION", "Only this action, such as cancel"),
            option(
                "search",
                "TEXT",
                "Only those with this token's id, or this in their subject, such as a job's id",
            ),
            limit_flag(),
            json_flag(),
            server_flag(),
        ])
}

pub(super) fn run_usage(matches: &ArgMatches) -> Result<()> {
    let columns = [
        "tenant",
        "jobs",
        "failed",
        "cpu_seconds",
        "bytes_read",
        "bytes_written",
        "stored_bytes",
        "result_bytes",
        "upload_bytes",
        "incremental_bytes",
    ];
    if matches.get_flag("free") {
        let tenant = text(matches, "tenant").map(String::from);
        let (client, _) = displayed_client(matches, true)?;
        let usage = client.interruptibly(move |client| client.free(tenant.as_deref()))?;
        return table::print_items(&[usage], &columns, matches.get_flag("json"));
    }
    list(matches, "usage", &["since"], &columns)
}

pub(super) fn run_audit(matches: &ArgMatches) -> Result<()> {
    list(
        matches,
        "audit",
        &["tenant", "action", "search"],
        &["time", "tenant", "actor", "token", "action", "subject"],
    )
}

/// `filters` are flags that the route takes by the same names.
pub(super) fn list(
    matches: &ArgMatches,
    route: &'static str,
    filters: &[&'static str],
    columns: &[&str],
) -> Result<()> {
    let mut query = Vec::new();
    for (name, value) in filters
        .iter()
        .filter_map(|filter| Some((*filter, text(matches, filter)?)))
    {
        query.push(match name {
            "since" | "until" => (name, time(name, value)?),
            _ => (name, value.into()),
        });
    }
    let (is_json, limit) = (
        matches.get_flag("json"),
        matches.get_one::<usize>("limit").copied(),
    );
    let most = limit.unwrap_or(if is_json { usize::MAX } else { 50 });
    let items = displayed_client(matches, true)?
        .0
        .interruptibly(move |client| {
            let query: Vec<_> = query
                .iter()
                .map(|(name, value)| (*name, value.as_str()))
                .collect();
            client.list(&[route], &query, most)
        })?;
    table::print_items(&items, columns, is_json)?;
    if limit.is_none() && items.len() == most {
        crate::cli::say("hint: --limit shows more");
    }
    Ok(())
}

fn time(flag: &str, text: &str) -> Result<String> {
    let ago = humantime::parse_duration(text)
        .ok()
        .and_then(|age| SystemTime::now().checked_sub(age));
    let parsed = match ago {
        Some(time) => jiff::Timestamp::try_from(time),
        None => text
            .parse()
            .or_else(|_| format!("{text}T00:00:00Z").parse()),
    };
    parsed.map(|time| time.to_string()).map_err(|_| {
        let expected =
            "expected a date such as 2026-03-01, a time such as 2026-03-01T09:00Z, or 2h";
        Error::new(
            ErrorKind::Usage,
            format!("invalid value '{text}' for --{flag}: {expected}"),
        )
    })
}
