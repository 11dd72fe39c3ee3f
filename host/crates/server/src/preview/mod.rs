//! The first rows of a result or of a part of a dataset, as a table of text.
//!
//! The files are hostile, so the server itself only compares their first bytes with signatures. A
//! small job in a [`process`] of its own decodes them in the jail.

mod process;
mod table;

use std::collections::BTreeMap;
use std::io::Read;

use mrhost_core::error::{ErrorKind, OrCannot, Result};
use mrhost_io::{format, input};
use mrhost_store::{Entry, Location};
use serde::Serialize;

pub(crate) use process::{SUBCOMMAND, serve};

use super::Shared;
use super::error::{ApiError, ApiResult};
use super::place::{self, ListedFile, Place, last_name};
use crate::protocol::PRINTED_FILE;
use process::Printed;
use table::{MAX_ROWS, Table};

/// The rows come from this many of a folder's first files.
const MAX_FILES: usize = 256;
const SIGNATURE_BYTES: u64 = 512;
const CSV_DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// What a job's flags say of its result.
#[derive(Default)]
pub(crate) struct Hint {
    /// The name of a printed result does not show its format.
    pub printed_format: Option<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Preview {
    /// This is `None` if the files are of several formats, or if none has a byte.
    format: Option<&'static str>,
    /// With these flags, a job reads the files as the preview has.
    flags: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    table: Table,
}

pub(crate) fn preview(shared: &Shared, place: &Place, hint: &Hint) -> ApiResult<Preview> {
    let (location, root) = place.entry()?;
    let mut reader = Reader {
        shared,
        place,
        inputs: vec![place.path.clone()],
    };
    if input::is_table(&location, &root)? {
        let rows = reader.print(&[("output-format", "jsonl"), ("output-rows", "true")])??;
        return Preview::of_objects("table", &[], &rows);
    }
    let mut files = place::walk(&location, root, is_data, MAX_FILES)?;
    let may_have_more = files.len() == MAX_FILES;
    files.retain(|file| file.bytes > 0);
    // A job's named outputs lie beside its parts, and have other columns.
    let is_part = |file: &ListedFile| is_part(&last_name(&file.path));
    let is_output = |file: &ListedFile| is_part(file) || is_named_output(&last_name(&file.path));
    let is_result = files.iter().any(is_part) && files.iter().all(is_output);
    let has_named_outputs = is_result && !files.iter().all(is_part);
    files.retain(|file| !is_result || is_part(file));
    let Some(format) = shared_format(&location, &files, hint)? else {
        return Ok(Preview {
            table: Table::without_rows(may_have_more || !files.is_empty()),
            ..Preview::default()
        });
    };
    reader.inputs = (files.iter().map(|file| file.path.to_string_lossy().into())).collect();
    let mut preview = reader.read(format, is_result)?;
    preview.table.more |= may_have_more;
    if has_named_outputs {
        preview.flags.insert("include", "part-*".into());
    }
    Ok(preview)
}

fn is_data(entry: &Entry) -> bool {
    let name = entry.path.file_name().unwrap_or_default();
    place::is_listed(entry) && !input::is_hidden(name, entry.is_folder())
}

fn is_part(name: &str) -> bool {
    name.starts_with("part-") || name == PRINTED_FILE
}

fn is_named_output(name: &str) -> bool {
    ["-m-0", "-r-0"].iter().any(|task| name.contains(task))
}

/// Returns the one format that all the files have, by their names or else by their first bytes.
fn shared_format(
    place: &Location,
    files: &[ListedFile],
    hint: &Hint,
) -> Result<Option<&'static str>> {
    let by_name = |file: &ListedFile| match &hint.printed_format {
        Some(extension) => format::for_path(&file.path.with_extension(extension)),
        None => format::for_path(&file.path),
    };
    let unnamed = match files.iter().find(|file| by_name(file).is_none()) {
        Some(file) => {
            let (content, _) = place.store.read(&file.path, "read")?;
            let mut head = Vec::new();
            (content.take(SIGNATURE_BYTES).read_to_end(&mut head)).or_cannot("read", &file.path)?;
            format::for_head(&head)
        }
        None => None,
    };
    let name = |file| by_name(file).or(unnamed).map_or("text", |it| it.name);
    let mut names = files.iter().map(name);
    let first = names.next();
    Ok(first.filter(|first| names.all(|name| name == *first)))
}

struct Reader<'a> {
    shared: &'a Shared,
    place: &'a Place,
    inputs: Vec<String>,
}

impl Reader<'_> {
    fn read(&self, format: &'static str, is_result: bool) -> ApiResult<Preview> {
        let mut flags = vec![("input-format", format)];
        match format {
            "text" => return Preview::of_text(&self.lines()?, is_result),
            "sequence" => {
                let pairs = self.print(&[flags[0], ("output-format", "jsonl")])??;
                return Preview::of_objects(format, &flags, &pairs);
            }
            "csv" => flags.extend(delimiter(&self.lines()?).map(|it| ("csv-delimiter", it))),
            _ => {}
        }
        // A job that names a format and has no code prints each row as JSON.
        let rows = self.print(&flags)?.map_err(ApiError::from);
        match rows.and_then(|rows| Preview::of_objects(format, &flags, &rows.without_keys())) {
            // Text that is not the table that its name promises can still be shown.
            Err(error) if error.is_refusal() && ["csv", "jsonl", "json"].contains(&format) => Ok(
                Preview::new("text", &flags[..1], Table::of_lines(&self.lines()?)),
            ),
            preview => preview,
        }
    }

    fn lines(&self) -> ApiResult<Printed> {
        Ok(self.print(&[("input-format", "text")])??.without_keys())
    }

    /// The inner error is the job's own.
    fn print(&self, flags: &[(&str, &str)]) -> ApiResult<Result<Printed>> {
        // One more row shows whether there are more.
        let limit = (MAX_ROWS + 1).to_string();
        let inputs = self.inputs.iter().map(|path| ("input", path.as_str()));
        let all = inputs
            .chain([("limit", &*limit)])
            .chain(flags.iter().copied());
        let printed = process::run(self.shared, &self.place.mount, all)?;
        // The job's own advice is about flags, which a preview does not take.
        Ok(printed.map_err(|error| match error.kind() {
            ErrorKind::Io => error,
            _ => error.with_help("download it, or read it with a job"),
        }))
    }
}

/// Returns the first usual delimiter outside quotes in the header, unless that is the default.
fn delimiter(lines: &Printed) -> Option<&'static str> {
    let unquoted = lines.lines.first()?.split('"').step_by(2);
    match (unquoted.flat_map(str::chars)).find(|it| CSV_DELIMITERS.contains(it))? {
        ';' => Some(";"),
        '\t' => Some("\\t"),
        '|' => Some("|"),
        _ => None,
    }
}

impl Preview {
    fn new(format: &'static str, flags: &[(&'static str, &str)], table: Table) -> Self {
        let flags = flags.iter().map(|(name, value)| (*name, value.to_string()));
        Self {
            format: Some(format),
            flags: flags.collect(),
            table,
        }
    }

    fn of_objects(
        format: &'static str,
        flags: &[(&'static str, &str)],
        printed: &Printed,
    ) -> ApiResult<Self> {
        let unfit = || ApiError::invalid("the rows are too large to show, or have no columns");
        let table = Table::of_objects(printed).ok_or_else(unfit)?;
        Ok(Self::new(format, flags, table))
    }

    /// In a job's result, what stands before a line's first tab is its key.
    fn of_text(printed: &Printed, is_result: bool) -> ApiResult<Self> {
        if !printed.is_text() {
            return Err(ApiError::invalid(
                "this is not text, or any format that mrhost reads",
            ));
        }
        Ok(match Table::of_fields(printed) {
            Some(table) if is_result => Self::new("text", &[("input-format", "key-value")], table),
            Some(table) => Self::new("text", &[], table),
            None => Self::new("text", &[], Table::of_lines(printed)),
        })
    }
}
