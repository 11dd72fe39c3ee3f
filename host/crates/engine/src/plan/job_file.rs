//! Reads a job file into settings that remember their lines.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::PathKind;
use mrhost_core::login::masked;
use mrhost_core::stream::CancellableReader;
use mrhost_io::input::GLOB_MARKS;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::settings::{Options, Setting, with_properties};

const MAX_BYTES: u64 = 1 << 20;
pub(super) const EXPECTED_NAME: &str = "expected a name of up to 32 letters, digits, - and _";

/// The whole file, a `[[step]]` or an `[[input]]`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    pub place: Option<String>,
    pub name: Option<String>,
    pub settings: Vec<Setting>,
    pub inputs: Vec<Section>,
    pub steps: Vec<Section>,
}

impl Section {
    /// Returns the table's own settings, and those of the tables in it.
    pub fn all_settings(&self) -> Vec<Setting> {
        let inner = self
            .inputs
            .iter()
            .chain(&self.steps)
            .flat_map(Self::all_settings);
        self.settings.iter().cloned().chain(inner).collect()
    }

    pub(super) fn refuse(&self, message: String) -> Error {
        self.place.iter().fold(Error::usage(message), Error::within)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    File,
    Step,
    Input,
}

pub(super) fn read(path: &Path, cancel: &Cancel) -> Result<Section> {
    let mut text = String::new();
    let read = CancellableReader::open(path, cancel)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text));
    cancel.check()?;
    read.map_err(|error| {
        Error::usage(format!(
            "cannot read the job file {}: {error}",
            masked(&path.to_string_lossy())
        ))
    })?;
    if text.len() as u64 > MAX_BYTES {
        return Err(Error::usage(format!(
            "the job file {} is larger than 1M",
            path.display()
        )));
    }
    let reader = Reader {
        path,
        line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
    };
    let root = DeTable::parse(&text)
        .map_err(|error| reader.refuse(error.span().unwrap_or_default(), error.message()))?;
    reader.table(root.get_ref(), root.span(), Level::File)
}

struct Reader<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
}

impl Reader<'_> {
    fn place(&self, span: Range<usize>) -> String {
        let line = self.line_ends.partition_point(|end| *end < span.start) + 1;
        format!("{}, line {line}", self.path.display())
    }

    fn refuse(&self, span: Range<usize>, message: &str) -> Error {
        Error::usage(message).within(self.place(span))
    }

    fn table(&self, entries: &DeTable<'_>, span: Range<usize>, level: Level) -> Result<Section> {
        let mut table = Section {
            place: Some(self.place(span)),
            ..Section::default()
        };
        for (key, value) in entries {
            match (key.get_ref().as_ref(), value.get_ref(), level) {
                ("step", _, Level::File) => {
                    table.steps = self.tables(value, "step", Level::Step)?
                }
                ("input", input, Level::File | Level::Step) if holds_tables(input) => {
                    table.inputs = self.tables(value, "input", Level::Input)?;
                }
                ("config", DeValue::Table(config), Level::File | Level::Step) => {
                    self.config(config, "", &mut table.settings)?;
                }
                ("name", _, Level::Step | Level::Input) => table.name = Some(self.name(value)?),
                ("path", _, Level::Input) => table.settings.extend(self.settings("input", value)?),
                ("job", ..) => {
                    return Err(self.refuse(key.span(), "a job file cannot name another"));
                }
                (name, ..) => table.settings.extend(self.settings(name, value)?),
            }
        }
        table.settings = with_properties(&table.settings)?;
        // Even a value that a flag overrides is a mistake in the file.
        Options::from_settings(&table.settings)?;
        Ok(table)
    }

    fn tables(
        &self,
        value: &Spanned<DeValue<'_>>,
        key: &str,
        level: Level,
    ) -> Result<Vec<Section>> {
        let expected = || self.refuse(value.span(), &format!("expected [[{key}]] tables"));
        let mut tables: Vec<Section> = Vec::new();
        for item in value.get_ref().as_array().ok_or_else(expected)? {
            let table = self.table(
                item.get_ref().as_table().ok_or_else(expected)?,
                item.span(),
                level,
            )?;
            if let Some(name) = &table.name
                && tables.iter().any(|earlier| earlier.name == table.name)
            {
                return Err(table.refuse(format!("an earlier {key} is also named {name}")));
            }
            tables.push(table);
        }
        Ok(tables)
    }

    fn name(&self, value: &Spanned<DeValue<'_>>) -> Result<String> {
        let name = value.get_ref().as_str().filter(|name| is_name(name));
        name.map(String::from)
            .ok_or_else(|| self.refuse(value.span(), EXPECTED_NAME))
    }

    /// TOML reads a dotted name such as `a.b` as tables, which are flattened again.
    fn config(
        &self,
        entries: &DeTable<'_>,
        prefix: &str,
        settings: &mut Vec<Setting>,
    ) -> Result<()> {
        for (key, value) in entries {
            let name = format!("{prefix}{}", key.get_ref());
            match value.get_ref() {
                DeValue::Table(inner) => self.config(inner, &format!("{name}."), settings)?,
                _ => settings.push(self.setting(
                    "define",
                    format!("{name}={}", self.scalar(&name, value)?),
                    value.span(),
                )),
            }
        }
        Ok(())
    }

    fn settings(&self, name: &str, value: &Spanned<DeValue<'_>>) -> Result<Vec<Setting>> {
        let one = |item: &Spanned<DeValue<'_>>| {
            Ok(self.setting(name, self.scalar(name, item)?, item.span()))
        };
        let rules = Setting::new(name, String::new()).rules();
        match value.get_ref() {
            DeValue::Array(items) if rules.repeats => items.iter().map(one).collect(),
            DeValue::Array(items) if rules.is_list => {
                let items: Vec<_> = items
                    .iter()
                    .map(|item| self.scalar(name, item))
                    .collect::<Result<_>>()?;
                Ok(vec![self.setting(name, items.join(","), value.span())])
            }
            _ => Ok(vec![one(value)?]),
        }
    }

    fn scalar(&self, name: &str, value: &Spanned<DeValue<'_>>) -> Result<String> {
        match value.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .ok()
                .map(|n| n.to_string()),
            DeValue::Float(number) => Some(number.as_str().into()),
            DeValue::Boolean(switch) => Some(switch.to_string()),
            DeValue::Datetime(time) => Some(time.to_string()),
            DeValue::Array(_) | DeValue::Table(_) => None,
        }
        .ok_or_else(|| {
            self.refuse(
                value.span(),
                &format!("expected one string, number or boolean for {name}"),
            )
        })
    }

    /// Paths in a job file start from its folder.
    fn setting(&self, name: &str, value: String, span: Range<usize>) -> Setting {
        let folder = self.path.parent().unwrap_or(self.path);
        let mut setting = Setting::new(name, value);
        if let Some((kind, path)) = setting.path()
            && (kind == PathKind::Database || !path.contains("://"))
        {
            let is_glob =
                kind == PathKind::Input && path.contains(GLOB_MARKS) && !folder.join(path).exists();
            let folder = if is_glob { &literally(folder) } else { folder };
            setting.set_path(&folder.join(path).display().to_string());
        } else if let Some(path) = setting.queried_file() {
            setting.value = format!("sqlite://{}", folder.join(path).display());
        }
        setting.place = Some(self.place(span));
        setting
    }
}

/// Whether `text` is safe as a folder's name, and in a URL.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    text.len() <= 32
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(is_allowed)
}

/// Returns a glob that matches only `folder`.
fn literally(folder: &Path) -> PathBuf {
    let escape = |text: String, mark: char| text.replace(mark, &format!("\\{mark}"));
    let marks = GLOB_MARKS.into_iter().chain(['}']);
    marks.fold(folder.display().to_string(), escape).into()
}

fn holds_tables(value: &DeValue<'_>) -> bool {
    value.is_table()
        || value
            .as_array()
            .is_some_and(|items| items.iter().any(|item| item.get_ref().is_table()))
}
