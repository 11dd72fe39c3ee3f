//! What a job asks to have installed. A stranger's job may name packages and versions, but no
//! address, path or index: the host would fetch or read it.

use std::path::PathBuf;

use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::script_block::inline_metadata;

/// A job's requirements may have this many `-r` and `-c` lines in all.
const MAX_INCLUDES: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Requirements {
    /// Both lists are in the format of requirements.txt.
    pub wanted: String,
    pub constraints: String,
    /// If this is set, pip reads this folder's requirements.txt itself, with all its options.
    pub project: Option<PathBuf>,
}

/// Reads a file beside the job, if it is there.
type Beside<'a> = &'a mut dyn FnMut(&str) -> Result<Option<Vec<u8>>>;

impl Requirements {
    /// Reads the job's inline metadata, or else its requirements.txt, or else its pyproject.toml.
    /// `project` is the job's folder, if the user is building it and so trusts its options.
    pub(crate) fn find(
        script: &[u8],
        beside: Beside<'_>,
        project: Option<PathBuf>,
    ) -> Result<Self> {
        if let Some(metadata) = inline_metadata(&decode(script))? {
            return Self::of_toml(&metadata, &["dependencies"], "its inline metadata");
        }
        if let Some(text) = beside("requirements.txt")? {
            let mut requirements = Self::default();
            let read = requirements.read("requirements.txt", &text, false, beside, &mut 0);
            return match (read, project) {
                (Err(_), project @ Some(_)) => Ok(Self {
                    wanted: decode(&text),
                    project,
                    ..Self::default()
                }),
                (read, _) => read.map(|()| requirements),
            };
        }
        let Some(text) = beside("pyproject.toml")? else {
            return Ok(Self::default());
        };
        Self::of_toml(
            &decode(&text),
            &["project", "dependencies"],
            "pyproject.toml",
        )
    }

    pub(crate) fn of<'a>(lines: impl IntoIterator<Item = &'a str>, origin: &str) -> Result<Self> {
        let mut requirements = Self::default();
        for line in lines {
            add(&mut requirements.wanted, line.trim(), origin)?;
        }
        Ok(requirements)
    }

    fn of_toml(text: &str, keys: &[&str], origin: &str) -> Result<Self> {
        let invalid = |cause: String| {
            Error::usage(format!("cannot read {origin}"))
                .with_detail("cause", escape::excerpt(cause.trim().as_bytes(), 300))
        };
        let table = toml::from_str::<toml::Table>(text);
        let table = toml::Value::Table(table.map_err(|error| invalid(error.message().into()))?);
        let Some(list) = keys.iter().try_fold(&table, |table, key| table.get(key)) else {
            return Ok(Self::default());
        };
        let lines = list
            .as_array()
            .and_then(|lines| lines.iter().map(|line| line.as_str()).collect());
        let lines: Vec<_> =
            lines.ok_or_else(|| invalid("dependencies must be a list of strings".into()))?;
        Self::of(lines, origin)
    }

    fn read(
        &mut self,
        name: &str,
        text: &[u8],
        constrains: bool,
        beside: Beside<'_>,
        includes: &mut usize,
    ) -> Result<()> {
        for line in logical_lines(&decode(text)) {
            if let Some((is_constraint, file)) = inclusion(&line) {
                *includes += 1;
                let file = included_path(name, file).filter(|_| *includes <= MAX_INCLUDES);
                let text = file.as_deref().map(&mut *beside).transpose()?.flatten();
                let (file, text) = file.zip(text).ok_or_else(|| {
                    refuse(&line, name).with_help("-r and -c take a .txt file in the job's folder")
                })?;
                self.read(&file, &text, constrains || is_constraint, beside, includes)?;
            } else if constrains {
                add(&mut self.constraints, &line, name)?;
            } else {
                add(&mut self.wanted, &line, name)?;
            }
        }
        Ok(())
    }
}

/// Returns the lines as pip sees them: joined at a backslash, without comments, and none empty.
fn logical_lines(text: &str) -> Vec<String> {
    let mut joined = String::new();
    for line in text.lines() {
        match line.strip_suffix('\\') {
            _ if line.trim_start().starts_with('#') => joined.push('\n'),
            Some(start) => joined.push_str(start),
            None => joined.extend([line, "\n"]),
        }
    }
    let lines = joined.lines().map(|line| {
        let words = line.split_whitespace();
        Vec::from_iter(words.take_while(|word| !word.starts_with('#'))).join(" ")
    });
    lines.filter(|line| !line.is_empty()).collect()
}

/// Parses a line with `-r` or `-c` into whether it is `-c`, and the file that it names.
fn inclusion(line: &str) -> Option<(bool, &str)> {
    let value = |short, long| {
        let after_long = || line.strip_prefix(long)?.strip_prefix(['=', ' ']);
        Some(unquote(
            line.strip_prefix(short).or_else(after_long)?.trim(),
        ))
    };
    let required = value("-r", "--requirement").map(|file| (false, file));
    required.or_else(|| Some((true, value("-c", "--constraint")?)))
}

/// Resolves a `file` that `parent` includes to a path from the job's folder, if a job may read it.
fn included_path(parent: &str, file: &str) -> Option<String> {
    let mut parts: Vec<_> = parent.split('/').collect();
    parts.pop();
    for part in file.split('/') {
        match part {
            "." => {}
            ".." => _ = parts.pop()?,
            _ if part.is_empty() || part.starts_with('.') => return None,
            _ => parts.push(part),
        }
    }
    file.ends_with(".txt").then(|| parts.join("/"))
}

fn unquote(word: &str) -> &str {
    let inside = |quote: char| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(word)
}

/// Rewrites the options after a requirement in one spelling, if all of them are hashes.
fn hash_options(options: &str) -> Option<String> {
    let (mut words, mut spelled) = (options.split_whitespace(), String::new());
    while let Some(word) = words.next() {
        let hash = unquote(match word {
            "--hash" => words.next()?,
            _ => word.strip_prefix("--hash=")?,
        });
        let is_in_hash = |letter: char| letter.is_ascii_alphanumeric() || letter == ':';
        hash.chars().all(is_in_hash).then_some(())?;
        spelled.extend([" --hash=", hash]);
    }
    Some(spelled)
}

fn add(list: &mut String, line: &str, origin: &str) -> Result<()> {
    if ["--pre", "--require-hashes"].contains(&line) {
        list.extend([line, "\n"]);
        return Ok(());
    }
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let is_plain = |letter: char| is_in_name(letter) || " []()<>=!~,;*+'\"".contains(letter);
    // For pip too, the options start at the first word with a hyphen in front.
    let (requirement, options) = line.split_at(line.find(" -").unwrap_or(line.len()));
    let is_named = requirement.starts_with(|first: char| first.is_ascii_alphanumeric())
        && requirement.chars().all(is_plain);
    let Some(hashes) = hash_options(options).filter(|_| is_named) else {
        return Err(refuse(line, origin).with_help(
            "a job may name only packages and versions. To use another index or your own wheels, \
             set PIP_INDEX_URL or PIP_FIND_LINKS",
        ));
    };
    // The binary brings its own SDK.
    let name = line.split(|letter| !is_in_name(letter)).next();
    if !name.is_some_and(|name| name.eq_ignore_ascii_case("mrhost")) {
        list.extend([requirement, &hashes, "\n"]);
    }
    Ok(())
}

fn refuse(line: &str, origin: &str) -> Error {
    let line = escape::excerpt(line.trim().as_bytes(), 200);
    Error::usage(format!(
        "{} asks for `{line}`",
        escape::line(origin.as_bytes())
    ))
}

/// Decodes UTF-8, or UTF-16 if a byte order mark says so, as in PowerShell's files.
fn decode(text: &[u8]) -> String {
    encoding_rs::UTF_8.decode(text).0.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(script: &str, files: &[(&str, &str)]) -> Result<Requirements> {
        let mut beside = |name: &str| {
            let file = files.iter().find(|(path, _)| *path == name);
            Ok(file.map(|(_, text)| text.as_bytes().into()))
        };
        Requirements::find(script.as_bytes(), &mut beside, None)
    }

    #[test]
    fn the_first_source_that_is_there_counts() {
        let files = [
            (
                "requirements.txt",
                "\u{feff}b==1 \\\r\n  --hash=sha256:00 # why\r\nmrhost\r\n-c pins/a.txt\r\n",
            ),
            ("pins/a.txt", "-r b.txt"),
            ("pins/b.txt", "x<2"),
            (
                "pyproject.toml",
                "[project]\ndependencies = [\"c; python_version > '3'\"]",
            ),
        ];
        let script = "#!/bin/python\r\n# /// script\r\n#\r\n# dependencies = ['a>=1']\r\n# ///\r\n";
        assert_eq!(find(script, &files).unwrap().wanted, "a>=1\n");
        let listed = find("", &files).unwrap();
        assert_eq!(
            [listed.wanted, listed.constraints],
            ["b==1 --hash=sha256:00\n", "x<2\n"]
        );
        assert_eq!(
            find("", &files[1..]).unwrap().wanted,
            "c; python_version > '3'\n"
        );
        assert_eq!(find("", &[]).unwrap(), Requirements::default());
    }

    #[test]
    fn pips_spellings_mean_the_same() {
        for include in [
            "-r in/a b.txt",
            "-rin/a b.txt",
            "--requirement=./in/a b.txt",
            "--requirement\t'in/a b.txt'",
            "# A comment does not go on. \\\n-r \"in/a b.txt\"",
        ] {
            for hash in [
                "--hash sha256:00",
                "--hash='sha256:00'",
                "--hash=sha\\\n256:00",
            ] {
                let inner = format!("a==1 {hash}\n-c../pins.txt");
                let files = [
                    ("requirements.txt", include),
                    ("in/a b.txt", &inner),
                    ("pins.txt", "b<2"),
                ];
                let found = find("", &files).unwrap();
                assert_eq!(
                    [found.wanted, found.constraints],
                    ["a==1 --hash=sha256:00\n", "b<2\n"]
                );
            }
        }
    }

    #[test]
    fn no_mix_of_pieces_passes_an_option_or_an_address_on() {
        let pieces = [
            "a", "==1", " ", "\t", "\n", "\\\n", "#", "'", "\"", ";", "-e", "-r", "--hash", "=",
            "sha256:0", "@", "/", "é",
        ];
        let mut accepted = 0;
        // These are all the lines of up to four pieces after a name.
        for number in 0..pieces.len().pow(4) {
            let piece = |place| pieces[number / pieces.len().pow(place) % pieces.len()];
            let text: String = ["a"].into_iter().chain((0..4).map(piece)).collect();
            let Ok(found) = find("", &[("requirements.txt", &text)]) else {
                continue;
            };
            accepted += 1;
            let mut words = found.wanted.split_whitespace();
            let is_plain = |word: &str| !word.starts_with('-') && !word.contains([':', '@', '/']);
            assert!(
                words.all(|word| word.starts_with("--hash=") || is_plain(word)),
                "{text:?}"
            );
        }
        assert!(accepted > 1000);
    }

    #[test]
    fn only_names_and_versions_are_taken() {
        for line in [
            "-e .",
            "./wheels/a.whl",
            "a @ file:a.whl",
            "file:a.whl",
            "a --config-settings=b",
            "a==${SECRET}",
            "--index-url x",
            "a --hash=sha256:00 '-e' b",
            "a --hash",
            "--requirement=../outside.txt",
            "-r ../outside.txt",
            "-r /absolute.txt",
            "-r requirements.txt",
        ] {
            let error =
                find("", &[("requirements.txt", line), ("../outside.txt", "a")]).unwrap_err();
            assert!(error.to_string().contains(line), "{error}");
        }
    }
}
