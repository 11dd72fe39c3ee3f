//! The contract's batches and its host, free of generated bindings so that jobs run natively too.
#![allow(missing_docs, reason = "these mirror job.wit, which documents them")]

use std::borrow::Cow;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Bytes,
    Integer,
    Float,
}

#[derive(Debug)]
pub struct Strings<'a> {
    pub data: Cow<'a, [u8]>,
    pub ends: Cow<'a, [u32]>,
}

/// A tag of its own is quicker to test than one hidden in a `Cow`.
#[derive(Debug)]
#[repr(u8)]
pub enum Column<'a> {
    Text(Strings<'a>),
    Bytes(Strings<'a>),
    Integers(Cow<'a, [i64]>),
    Floats(Cow<'a, [f64]>),
}

#[derive(Debug)]
pub struct Pairs<'a> {
    pub length: usize,
    pub keys: Vec<Column<'a>>,
    pub values: Vec<Column<'a>>,
}

pub(crate) struct Groups {
    pub(crate) keys: Vec<Column<'static>>,
    pub(crate) ends: Vec<u32>,
    pub(crate) items: Pairs<'static>,
}

pub(crate) struct Task {
    pub(crate) index: u32,
    pub(crate) count: u32,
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
}

/// Types as messages name them: `nothing`, `text` or `(text, integer)`.
pub(crate) fn describe(kinds: &[Kind]) -> String {
    let name = |kind: &Kind| match kind {
        Kind::Text => "text",
        Kind::Bytes => "bytes",
        Kind::Integer => "integer",
        Kind::Float => "float",
    };
    match kinds {
        [] => "nothing".into(),
        [kind] => name(kind).into(),
        _ => format!("({})", Vec::from_iter(kinds.iter().map(name)).join(", ")),
    }
}

pub(crate) fn kinds(columns: &[Column<'_>]) -> Vec<Kind> {
    let kind = |column: &Column<'_>| match column {
        Column::Text(_) => Kind::Text,
        Column::Bytes(_) => Kind::Bytes,
        Column::Integers(_) => Kind::Integer,
        Column::Floats(_) => Kind::Float,
    };
    columns.iter().map(kind).collect()
}
