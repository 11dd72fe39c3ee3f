//! Cuts the lines that a preview's job has printed into cells, and bounds their number and size.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::value::RawValue;

use super::process::Printed;

pub(super) const MAX_ROWS: usize = 100;
const MAX_COLUMNS: usize = 100;
const MAX_CELL_CHARS: usize = 500;
const MAX_LINE_CHARS: usize = 2000;

#[derive(Default, Serialize)]
pub(super) struct Table {
    /// Plain lines have no columns. Each of their rows is one cell.
    columns: Vec<String>,
    /// This many further columns are left out.
    more_columns: usize,
    rows: Vec<Vec<Option<String>>>,
    /// The files may hold more rows than these.
    pub more: bool,
}

impl Table {
    pub(super) fn without_rows(more: bool) -> Self {
        Self {
            more,
            ..Self::default()
        }
    }

    fn new(printed: &Printed, names: &[impl AsRef<str>], rows: Vec<Vec<Option<String>>>) -> Self {
        let shown = names.iter().take(MAX_COLUMNS);
        Self {
            columns: (shown.map(|name| clip(name.as_ref(), MAX_CELL_CHARS))).collect(),
            more_columns: names.len().saturating_sub(MAX_COLUMNS),
            more: printed.is_cut || printed.lines.len() > rows.len(),
            rows,
        }
    }

    pub(super) fn of_lines(printed: &Printed) -> Self {
        let lines = printed.lines.iter().take(MAX_ROWS);
        let rows = lines.map(|line| vec![Some(clip(line, MAX_LINE_CHARS))]);
        Self::new(printed, &[""; 0], rows.collect())
    }

    /// Returns `None` unless tabs cut every line into the same number of fields.
    pub(super) fn of_fields(printed: &Printed) -> Option<Self> {
        let lines = printed.lines.iter().take(MAX_ROWS);
        let width = |line: &String| line.split('\t').count();
        let first = printed.lines.first().map(width)?;
        let names = match first {
            _ if lines.clone().any(|line| width(line) != first) => return None,
            1 | 10_000.. => return None,
            2 => vec!["key".into(), "value".into()],
            _ => Vec::from_iter((1..=first).map(|number| number.to_string())),
        };
        let row = |line: &String| {
            let fields = line.split('\t').take(MAX_COLUMNS);
            Vec::from_iter(fields.map(|field| Some(clip(field, MAX_CELL_CHARS))))
        };
        Some(Self::new(printed, &names, lines.map(row).collect()))
    }

    /// Returns `None` unless each line is a JSON object. Numbers keep all their digits.
    pub(super) fn of_objects(printed: &Printed) -> Option<Self> {
        let lines = printed.lines.iter().take(MAX_ROWS);
        let objects = lines.map(|line| serde_json::from_str(line).ok());
        let objects: Vec<IndexMap<String, &RawValue>> = objects.collect::<Option<_>>()?;
        let names: IndexSet<&String> = objects.iter().flat_map(IndexMap::keys).collect();
        let row = |object: &IndexMap<String, &RawValue>| {
            let shown = names.iter().take(MAX_COLUMNS);
            Vec::from_iter(shown.map(|name| cell(object.get(*name)?.get())))
        };
        let rows = objects.iter().map(row).collect();
        Some(Self::new(printed, &Vec::from_iter(names), rows))
    }
}

fn cell(json: &str) -> Option<String> {
    match serde_json::from_str::<Option<String>>(json) {
        Ok(text) => text.map(|text| clip(&text, MAX_CELL_CHARS)),
        Err(_) => Some(clip(json, MAX_CELL_CHARS)),
    }
}

fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
