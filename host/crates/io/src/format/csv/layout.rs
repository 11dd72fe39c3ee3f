//! The columns of a file, which its header or else its first row sets.

use std::collections::HashSet;

use mrhost_batch::StructField;
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::advice::{self, BY_POSITION, ENCODING, LAYOUT};
use super::rows::{Flaw, Rows};
use super::tokenizer::MAX_FIELDS;
use crate::input::json;
use crate::input::record::EXCERPT_BYTES;
use crate::input::signature::UTF8_BOM;

pub(super) struct Layout {
    /// These name the columns, up to the last that has a name. Without a header there are none.
    pub names: Vec<Option<String>>,
    /// In JSON, a prefix goes before each field's string. A column with no name has `None`: it is
    /// dropped, and must be empty.
    pub prefixes: Vec<Option<Vec<u8>>>,
    drops_columns: bool,
    /// A row may stop before trailing columns that have no name.
    pub least_width: usize,
    /// This is the header as it stands in the file. It is empty if there is none.
    header: Vec<u8>,
}

impl Layout {
    /// `wanted` are the columns that will be read, if not all are.
    pub(super) fn of_header(rows: &Rows, wanted: Option<&[StructField]>) -> Result<Self> {
        let refuse = |fault: &str, help: &str| {
            let (path, position) = (rows.source.path(), rows.position());
            Error::data(format!("the header of {} {fault}", path.display()))
                .with_detail("record", escape::excerpt(&rows.raw, EXCERPT_BYTES))
                .at(path, position)
                .with_help(help)
        };
        match rows.flaw {
            Some(Flaw::TooLong) => Err(refuse("is longer than --max-record-size", LAYOUT)),
            Some(Flaw::TooWide) => Err(refuse(&format!("has over {MAX_FIELDS} fields"), LAYOUT)),
            Some(Flaw::Misquoted) => Err(refuse("has a stray quote", advice::for_quotes(rows))),
            None => Ok(()),
        }?;
        let (mut prefixes, mut names, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut least_width = 0;
        let wanted: Option<HashSet<_>> =
            wanted.map(|members| members.iter().map(|member| &*member.name).collect());
        for (index, name) in rows.fields().enumerate() {
            let name = str::from_utf8(name).map_err(|_| refuse("is not UTF-8", ENCODING))?;
            // pandas and R write their index as the first column, with no name.
            if name.is_empty() && index > 0 {
                prefixes.push(None);
                continue;
            }
            if !seen.insert(name) && wanted.as_ref().is_none_or(|wanted| wanted.contains(name)) {
                let name = escape::excerpt(name.as_bytes(), EXCERPT_BYTES);
                let help = format!(
                    "name only other columns in --input-schema, or {BY_POSITION}; {LAYOUT}"
                );
                return Err(refuse(&format!("has two columns named \"{name}\""), &help));
            }
            let opening = if index == 0 { b"{" } else { b"," };
            prefixes.push(Some([opening, &json::label(name)[..]].concat()));
            least_width = index + 1;
            names.resize(index, None);
            names.push(Some(name.into()));
        }
        Ok(Self {
            names,
            drops_columns: prefixes.contains(&None),
            prefixes,
            least_width,
            header: rows.raw.clone(),
        })
    }

    pub(super) fn of_width(width: usize) -> Self {
        let prefix = |index| Some(if index == 0 { b"[" } else { b"," }.to_vec());
        Self {
            names: Vec::new(),
            prefixes: (0..width).map(prefix).collect(),
            drops_columns: false,
            least_width: width,
            header: Vec::new(),
        }
    }

    pub(super) fn has_header(&self) -> bool {
        !self.header.is_empty()
    }

    /// Returns whether `row`, as it stands in the file, starts another file that was joined on.
    #[inline(always)]
    pub(super) fn starts_again(&self, row: &[u8]) -> bool {
        let (Some(first), Some(own_first)) = (row.first(), self.header.first()) else {
            return false;
        };
        // `&` and `|` make this one branch, which is hardly ever taken.
        let may_be =
            (row.len() == self.header.len()) & (first == own_first) | (*first == UTF8_BOM[0]);
        may_be && (row == self.header || row.starts_with(UTF8_BOM))
    }

    /// Says how the current row differs from the layout, or returns `None` if it fits.
    pub(super) fn misfit(&self, rows: &Rows) -> Option<String> {
        let (width, expected) = (rows.fields().len(), self.prefixes.len());
        if width == expected && !self.drops_columns {
            return None;
        }
        if !(self.least_width..=expected).contains(&width) {
            let fields = if width == 1 { "field" } else { "fields" };
            let model = if self.has_header() {
                "header"
            } else {
                "first row"
            };
            return Some(format!(
                "has {width} {fields}, but the {model} has {expected}"
            ));
        }
        let mut columns = self.prefixes.iter().zip(rows.fields());
        let column =
            1 + columns.position(|(prefix, field)| prefix.is_none() && !field.is_empty())?;
        Some(format!(
            "has a value in column {column}, which the header does not name"
        ))
    }
}
