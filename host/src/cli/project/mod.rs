//! `mrhost new` and `mrhost build`, with one driver for each language.

/// Makes an entry of [`Files`], whose text is at the same path under `folder` of this crate.
macro_rules! from {
    ($folder:literal, $path:literal) => {
        ($path, include_str!(concat!("../../../", $folder, $path)))
    };
}

mod build;
mod c;
mod go;
mod javascript;
mod new;
mod python;
mod rust;
mod tool;

use std::fs;
use std::path::Path;

use clap::Arg;
use mrhost::{Error, Result};

pub(crate) use build::{build_command, run_build};
pub(crate) use new::{new_command, run_new};

const WIT: &str = include_str!("../../../embedded/wit/job.wit");

const LANGUAGES: &[Language] = &[
    rust::LANGUAGE,
    python::LANGUAGE,
    javascript::LANGUAGE,
    go::LANGUAGE,
    c::LANGUAGE,
];

/// Relative paths, each with its text.
type Files = &'static [(&'static str, &'static str)];

struct Language {
    /// This is the name that `--lang` takes.
    name: &'static str,
    /// `build` recognizes a project in this language by this file.
    marker: &'static str,
    /// These make a new project and its copy of the SDK. `{{name}}` stands for the project's name.
    files: Files,
    /// These are the SDK's files, if the library holds them and `files` does not.
    sdk: Files,
    /// This pair is a line of the word count, which is also an example, and the replacement that
    /// turns `--spread` on.
    spread: Option<(&'static str, &'static str)>,
    /// This command runs a project's tests.
    test: &'static str,
    /// Both paths are absolute. The output's folder is free for temporary files.
    build: fn(project: &Path, output: &Path) -> Result<()>,
}

fn language_flag() -> Arg {
    let names: Vec<_> = LANGUAGES.iter().map(|language| language.name).collect();
    Arg::new("lang")
        .long("lang")
        .value_name("LANGUAGE")
        .value_parser(names)
}

fn chosen_language(matches: &clap::ArgMatches) -> Option<&'static Language> {
    let name = matches.get_one::<String>("lang")?;
    LANGUAGES.iter().find(|language| language.name == name)
}

/// Returns the folder's name, in a form that Cargo, npm and a shell all accept as it is.
fn project_name(folder: &Path) -> Result<String> {
    let folder = fs::canonicalize(folder).map_err(|error| Error::io("open", folder, &error))?;
    let name = folder.file_name().unwrap_or_default();
    Ok(plain_name(&name.to_string_lossy()))
}

fn plain_name(name: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let words = name.split(|character| !is_plain(character));
    let mut words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let starts_with_letter = |word: &&str| word.as_bytes()[0].is_ascii_alphabetic();
    if !words.first().is_some_and(starts_with_letter) {
        words.insert(0, "job");
    }
    words.join("-").to_ascii_lowercase()
}

/// Writes a file, and the folders that lead to it.
fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs::write(path, content).map_err(|error| Error::io("write", path, &error))
}

fn create_parent(path: &Path) -> Result<()> {
    create_folder(path.parent().unwrap_or(path))
}

fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| Error::io("create", folder, &error))
}

/// Writes the SDK for a build: what a project has of it, and what only the component needs.
fn unpack_sdk(folder: &Path, language: &Language, component: Files) -> Result<()> {
    let files = language.files.iter();
    let sdk = files.filter(|(path, _)| path.starts_with("mrhost/"));
    sdk.chain(component)
        .try_for_each(|(path, text)| write(&folder.join(path), text))
}

/// Quotes a path as one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = |character: char| character.is_alphanumeric() || "_-./".contains(character);
    let prefix = if text.starts_with('-') { "./" } else { "" };
    if text.chars().all(is_plain) {
        format!("{prefix}{text}")
    } else {
        format!("'{prefix}{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_plain_name() {
        for (folder, name) in [
            ("word_count", "word_count"),
            ("My Job (2)", "my-job-2"),
            ("2024", "job-2024"),
            ("_x", "job-_x"),
            ("日本", "job"),
        ] {
            assert_eq!(plain_name(folder), name);
        }
    }

    #[test]
    fn paths_stay_one_word() {
        assert_eq!(quoted(Path::new("a/b-c")), "a/b-c");
        assert_eq!(quoted(Path::new("-a")), "./-a");
        assert_eq!(quoted(Path::new("it's $x")), r"'it'\''s $x'");
    }
}
