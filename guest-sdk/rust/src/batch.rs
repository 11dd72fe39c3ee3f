//! The contract's batches and its host, free of generated bindings so that jobs run natively too.
#![allow(missing_docs, reason = "these mirror job.wit, which documents them")]

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use crate::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Unknown,
    Text,
    Bytes,
    Integer,
    Float,
    Boolean,
    Date,
    Timestamp,
    Timestamptz,
    Decimal,
    List,
    Map,
    Struct,
    Tuple,
}

/// The bytes of `presence`.
pub(crate) const NULL: u8 = 0;
pub(crate) const PRESENT: u8 = 1;
pub(crate) const ABSENT: u8 = 2;

/// Unlike the contract's column, it holds its children.
#[derive(Clone, Debug, Default)]
pub struct Column<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: Cow<'a, str>,
    pub(crate) scale: u8,
    pub(crate) nullable: bool,
    pub(crate) length: usize,
    pub(crate) presence: Cow<'a, [u8]>,
    pub(crate) ends: Cow<'a, [u8]>,
    pub(crate) data: Cow<'a, [u8]>,
    pub children: Vec<Column<'a>>,
}

impl Column<'_> {
    pub(crate) fn nulls(length: usize) -> Self {
        Self {
            nullable: true,
            length,
            presence: vec![NULL; length].into(),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nullable && self.presence[row] != PRESENT
    }

    /// Item `row` of a column whose items have `N` bytes.
    #[inline(always)]
    pub(crate) fn fixed<const N: usize>(&self, row: usize) -> [u8; N] {
        self.data.as_chunks().0[row]
    }

    /// The bytes of a string, or the children's rows of a list or a map.
    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        let ends = self.ends.as_chunks().0;
        let number = |end: &[u8; 4]| u32::from_le_bytes(*end) as usize;
        ends.get(row.wrapping_sub(1)).map_or(0, number)..number(&ends[row])
    }

    /// A struct, or a row as `--input-schema` gives it.
    pub(crate) fn has_names(&self) -> bool {
        self.kind == Kind::Struct || self.children.iter().any(|field| !field.name.is_empty())
    }

    /// The same buffers, not copied.
    pub(crate) fn borrowed(&self) -> Column<'_> {
        Column {
            name: Cow::Borrowed(&self.name),
            presence: Cow::Borrowed(&self.presence),
            ends: Cow::Borrowed(&self.ends),
            data: Cow::Borrowed(&self.data),
            children: self.children.iter().map(Column::borrowed).collect(),
            ..*self
        }
    }
}

#[derive(Debug)]
pub(crate) struct Pairs<'a> {
    pub(crate) length: usize,
    pub(crate) keys: Vec<Column<'a>>,
    pub(crate) values: Vec<Column<'a>>,
}

pub(crate) struct Groups {
    pub(crate) keys: Vec<Column<'static>>,
    pub(crate) ends: Vec<u32>,
    pub(crate) items: Pairs<'static>,
}

/// An empty number is asked of the host once the job wants it, so that `--incremental` sees what
/// a task depends on.
#[derive(Default)]
pub(crate) struct Task {
    pub(crate) index: OnceCell<u32>,
    pub(crate) count: OnceCell<u32>,
    pub(crate) round: OnceCell<u32>,
    pub(crate) config: Vec<(String, String)>,
    pub(crate) tracing: bool,
}

pub(crate) struct Failure {
    pub(crate) index: usize,
    pub(crate) error: Error,
}

/// The `context` interface.
pub(crate) trait Host {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>);
    fn more_items(&self) -> Option<Pairs<'static>> {
        None
    }
    fn increment(&self, _group: &str, _counter: &str, _amount: i64) {}
    fn status(&self, _message: &str) {}
    fn input_path(&self) -> Option<String> {
        None
    }
    fn input_name(&self) -> Option<String> {
        None
    }
    fn trace(&self, _index: usize) {}
    fn task_index(&self) -> u32 {
        0
    }
    fn task_count(&self) -> u32 {
        1
    }
    fn round(&self) -> u32 {
        1
    }
}

/// Types as messages name them: `nothing`, `text` or `(text?, list<integer>)`.
pub(crate) fn describe(columns: &[Column<'_>]) -> String {
    match columns {
        [] => "nothing".into(),
        [column] => describe_one(column),
        _ => format!("({})", describe_each(columns)),
    }
}

fn describe_each(columns: &[Column<'_>]) -> String {
    let named = |column: &Column<'_>| match &*column.name {
        "" => describe_one(column),
        name => format!("{name}: {}", describe_one(column)),
    };
    Vec::from_iter(columns.iter().map(named)).join(", ")
}

fn describe_one(column: &Column<'_>) -> String {
    let name = match column.kind {
        Kind::Unknown if column.nullable => return "null".into(),
        Kind::Unknown => "anything",
        Kind::Text => "text",
        Kind::Bytes => "bytes",
        Kind::Integer => "integer",
        Kind::Float => "float",
        Kind::Boolean => "bool",
        Kind::Date => "date",
        Kind::Timestamp => "timestamp",
        Kind::Timestamptz => "timestamptz",
        Kind::Decimal => "decimal",
        Kind::List => &format!("list<{}>", describe_each(&column.children)),
        Kind::Map => &format!("map<{}>", describe_each(&column.children)),
        Kind::Struct => &format!("struct<{}>", describe_each(&column.children)),
        Kind::Tuple => &format!("({})", describe_each(&column.children)),
    };
    format!("{name}{}", if column.nullable { "?" } else { "" })
}
