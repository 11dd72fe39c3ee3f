//! `mrhost splits`.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use clap::{ArgMatches, Command};
use mrhost::{Event, InputSplit, Result};
use mrhost_core::escape::line as escape;
use serde_json::json;

use super::{flags, json_flag, print, say};

pub(super) fn command() -> Command {
    Command::new("splits")
        .about("Show how the input would be cut into map tasks, and run nothing")
        .args(flags::arguments(|flag| {
            flag.section == "Input" || ["input", "define", "job"].contains(&flag.name)
        }))
        .arg(json_flag())
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let job = flags::job(matches).on_event(|event| {
        if let Event::Warning { message, .. } = event {
            say(format_args!("warning: {message}"));
        }
    });
    let splits = job.splits()?;
    print(|out| {
        if matches.get_flag("json") {
            write_json(&splits, out)
        } else {
            write_table(&splits, out)
        }
    })
}

fn write_json(splits: &[InputSplit], out: &mut dyn Write) -> io::Result<()> {
    write!(out, "[")?;
    for (index, split) in splits.iter().enumerate() {
        let files = split.files().iter().map(|file| json!({"path": file.path.to_string_lossy(), "start": file.start, "length": file.length}));
        let split = json!({"files": files.collect::<Vec<_>>(), "length": split.length(), "hosts": split.hosts()});
        write!(out, "{}\n  {split}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]")
}

fn write_table(splits: &[InputSplit], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:>6} {:>14} {:>12}  path", "split", "start", "length")?;
    for (index, split) in splits.iter().enumerate() {
        for file in split.files() {
            let path = escape(file.path.as_os_str().as_bytes());
            writeln!(
                out,
                "{index:>6} {:>14} {:>12}  {path}",
                file.start, file.length
            )?;
        }
    }
    Ok(())
}
