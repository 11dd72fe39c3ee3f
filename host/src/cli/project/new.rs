//! `mrhost new`: a word count to start from.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use mrhost::{Error, ErrorKind, Result};

use super::{Files, chosen_language, create_folder, language_flag, project_name, quoted, write};

const COMMON: Files = &[
    ("README.md", include_str!("../../../templates/README.md.in")),
    (
        "data/words.txt",
        include_str!("../../../templates/words.txt"),
    ),
    (
        ".gitignore",
        "*.wasm\n/target/\n__pycache__/\nnode_modules/\n",
    ),
];

const PROMISE: [&str; 3] = [
    "`spread` cuts each file into many tasks, to use every core. It is a promise that the mapper",
    "keeps nothing from one record to the next, and writes nothing in its setup or cleanup.",
    "Remove it if yours does, say to skip a header or to number lines.",
];

pub(crate) fn new_command() -> Command {
    let folder = Arg::new("folder")
        .value_name("DIR")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("The project's folder, which must be new or empty");
    Command::new("new")
        .about("Make a word-count project to start from")
        .arg(folder)
        .arg(language_flag().required(true).help("The job's language"))
        .after_help("Example:\n  mrhost new wc --lang python")
}

pub(crate) fn run_new(matches: &ArgMatches) -> Result<()> {
    let folder: &PathBuf = matches.get_one("folder").expect("clap requires it");
    let language = chosen_language(matches).expect("clap requires it");
    refuse_unless_empty(folder)?;
    create_folder(folder)?;
    let name = project_name(folder)?;
    let run = match language.name {
        "python" => vec!["mrhost run job.py data".into()],
        _ => vec![
            "mrhost build".into(),
            format!("mrhost run {name}.wasm data"),
        ],
    };
    for (path, text) in COMMON.iter().chain(language.files).chain(language.sdk) {
        let is_job = Path::new(path)
            .file_stem()
            .is_some_and(|stem| stem == "job")
            || *path == "src/lib.rs";
        let text = match language.spread.filter(|_| is_job) {
            Some((plain, spread)) => text.replace(plain, &with_promise(spread)),
            None => text.to_string(),
        };
        let text = text
            .replace("{{run}}", &run.join("\n"))
            .replace("{{name}}", &name)
            .replace("{{test}}", language.test);
        write(&folder.join(path), text)?;
    }
    eprintln!(
        "Made a word count. Next:\n\n  cd {}\n  {}\n  {}",
        quoted(folder),
        run.join("\n  "),
        language.test
    );
    Ok(())
}

/// Puts a comment above the `code` that turns `--spread` on.
fn with_promise(code: &str) -> String {
    let indent = &code[..code.len() - code.trim_start().len()];
    PROMISE.map(|line| format!("{indent}// {line}\n")).concat() + code
}

/// A fresh repository counts as empty, since people often start with one.
fn refuse_unless_empty(folder: &Path) -> Result<()> {
    let mut entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) if error.kind() == NotFound => return Ok(()),
        Err(error) => return Err(Error::io("make a project in", folder, &error)),
    };
    if entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")) {
        return Ok(());
    }
    let message = format!("{} is not empty", folder.display());
    Err(Error::new(ErrorKind::Usage, message).with_help("name a new folder or an empty one"))
}
