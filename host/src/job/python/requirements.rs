//! What a job asks to have installed. A stranger's job may name packages and versions, but no
//! address, path or index: the host would fetch or read it.

use std::path::PathBuf;

use crate::support::error::{Error, Result};
use crate::support::escape;

/// Of `-r` and `-c` lines.
const MAX_INCLUDES: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Requirements {
    /// In the form of requirements.txt.
    pub wanted: String,
    pub constraints: String,
    /// The folder whose requirements.txt pip is to read by itself, with all its options.
    pub project: Option<PathBuf>,
}

/// Reads a file beside the job, if it is there.
type Beside<'a> = &'a mut dyn FnMut(&str) -> Result<Option<Vec<u8>>>;

impl Requirements {
    /// From the first of these that the job has: inline metadata, requirements.txt, pyproject.toml.
    /// `project` is the job's folder, if the user is building it and so trusts its options.
    pub(super) fn find(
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

    pub(super) fn of<'a>(lines: impl IntoIterator<Item = &'a str>, origin: &str) -> Result<Self> {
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
        let text = decode(text).replace("\r\n", "\n").replace("\\\n", " ");
        for line in text.lines() {
            let words: Vec<_> = line
                .split_whitespace()
                .take_while(|word| !word.starts_with('#'))
                .collect();
            match words[..] {
                [] => {}
                [
                    option @ ("-r" | "--requirement" | "-c" | "--constraint"),
                    file,
                ] => {
                    *includes += 1;
                    let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
                    let file = format!("{folder}{}", file.trim_start_matches("./"));
                    let is_below = file
                        .split('/')
                        .all(|part| !part.is_empty() && !part.starts_with('.'));
                    let is_allowed =
                        is_below && file.ends_with(".txt") && *includes <= MAX_INCLUDES;
                    let text = if is_allowed { beside(&file)? } else { None };
                    let text = text.ok_or_else(|| {
                        refuse(line, name)
                            .with_help("-r and -c take a .txt file in the job's folder")
                    })?;
                    let constrains = constrains || matches!(option, "-c" | "--constraint");
                    self.read(&file, &text, constrains, beside, includes)?;
                }
                _ if constrains => add(&mut self.constraints, &words.join(" "), name)?,
                _ => add(&mut self.wanted, &words.join(" "), name)?,
            }
        }
        Ok(())
    }
}

fn add(list: &mut String, line: &str, origin: &str) -> Result<()> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let is_plain = |letter: char| is_in_name(letter) || " []()<>=!~,;*+:'\"".contains(letter);
    let is_named = line.starts_with(|first: char| first.is_ascii_alphanumeric())
        && line.chars().all(is_plain)
        && (line.split(' ')).all(|word| match word.starts_with('-') {
            true => word.starts_with("--hash="),
            false => !word.contains(':'),
        });
    if !is_named && line != "--pre" {
        return Err(refuse(line, origin).with_help(
            "a job may name only packages and versions. To use another index or your own wheels, \
             set PIP_INDEX_URL or PIP_FIND_LINKS",
        ));
    }
    // The binary brings its own SDK.
    let name = line.split(|letter| !is_in_name(letter)).next();
    if !name.is_some_and(|name| name.eq_ignore_ascii_case("mrhost")) {
        list.extend([line, "\n"]);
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

/// A byte order mark may say UTF-16, as PowerShell writes it.
fn decode(text: &[u8]) -> String {
    encoding_rs::UTF_8.decode(text).0.into()
}

/// The TOML of a `script` block, as PEP 723 has it.
fn inline_metadata(script: &str) -> Result<Option<String>> {
    let mut lines = script.lines().map(str::trim_end);
    if !lines.any(|line| line == "# /// script") {
        return Ok(None);
    }
    let block: Vec<_> = lines.map_while(|line| line.strip_prefix('#')).collect();
    let end = block.iter().position(|line| *line == " ///");
    let end = end.ok_or_else(|| Error::usage("its `# /// script` block has no closing `# ///`"))?;
    Ok(Some(block[..end].join("\n")))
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
    fn only_names_and_versions_are_taken() {
        for line in [
            "-e .",
            "./wheels/a.whl",
            "a @ file:a.whl",
            "file:a.whl",
            "a --config-settings=b",
            "a==${SECRET}",
            "--index-url x",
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
