//! Runs a mapper over raw columns with no sandbox, as the benchmark's baseline. Not a stable API.
#![allow(missing_docs, reason = "these mirror job.wit, which documents them")]

use std::borrow::Cow;
use std::cell::RefCell;

use crate::batch::{self, Host, Kind, Task};
use crate::task::{self, MapTask};
use crate::{Mapper, Result};

#[derive(Debug)]
pub struct Strings<'a> {
    pub data: Cow<'a, [u8]>,
    pub ends: Cow<'a, [u32]>,
}

#[derive(Debug)]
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

/// One map task, which may write only the types of [`Column`]. Each call passes the main output to
/// `write`, and drops counters and the rest.
pub struct NativeMapper(Box<dyn MapTask>);

impl NativeMapper {
    /// Makes an `M` and runs its setup.
    pub fn setup<M: Mapper>(
        config: Vec<(String, String)>,
        write: impl FnMut(&Pairs<'_>),
    ) -> Result<Self> {
        let mut task = task::mapper::<M>(Task {
            config,
            ..Task::default()
        });
        task.setup(&Callback(RefCell::new(write)))?;
        Ok(Self(task))
    }

    /// Maps every record of `batch`.
    pub fn map(&mut self, batch: &Pairs<'_>, write: impl FnMut(&Pairs<'_>)) -> Result<()> {
        let batch = batch::Pairs {
            length: batch.length,
            keys: batch.keys.iter().map(to_typed).collect(),
            values: batch.values.iter().map(to_typed).collect(),
        };
        let outcome = self.0.map(batch, &Callback(RefCell::new(write)));
        outcome.map_err(|failure| failure.error)
    }

    /// Runs the mapper's cleanup.
    pub fn cleanup(mut self, write: impl FnMut(&Pairs<'_>)) -> Result<()> {
        self.0.cleanup(&Callback(RefCell::new(write)))
    }
}

struct Callback<F>(RefCell<F>);

impl<F: FnMut(&Pairs<'_>)> Host for Callback<F> {
    fn write(&self, output: Option<&str>, batch: &batch::Pairs<'_>) {
        if output.is_none() {
            self.0.borrow_mut()(&Pairs {
                length: batch.length,
                keys: batch.keys.iter().map(from_typed).collect(),
                values: batch.values.iter().map(from_typed).collect(),
            });
        }
    }
}

fn to_typed<'a>(column: &'a Column<'_>) -> batch::Column<'a> {
    let (kind, ends, data): (_, &[u32], &[u8]) = match column {
        Column::Text(strings) => (Kind::Text, &strings.ends, &strings.data),
        Column::Bytes(strings) => (Kind::Bytes, &strings.ends, &strings.data),
        Column::Integers(numbers) => (Kind::Integer, &[], bytemuck::cast_slice(numbers)),
        Column::Floats(numbers) => (Kind::Float, &[], bytemuck::cast_slice(numbers)),
    };
    batch::Column {
        kind,
        ends: Cow::Borrowed(bytemuck::cast_slice(ends)),
        data: data.into(),
        ..Default::default()
    }
}

fn from_typed<'a>(column: &'a batch::Column<'_>) -> Column<'a> {
    let strings = || Strings {
        data: Cow::Borrowed(&column.data),
        ends: numbers(&column.ends),
    };
    match (column.kind, column.nullable) {
        (Kind::Text, false) => Column::Text(strings()),
        (Kind::Bytes, false) => Column::Bytes(strings()),
        (Kind::Integer, false) => Column::Integers(numbers(&column.data)),
        (Kind::Float, false) => Column::Floats(numbers(&column.data)),
        _ => panic!("a native mapper writes only text, bytes, integers and floats"),
    }
}

/// Borrowed where that can be, since a copy would slow the baseline.
fn numbers<T: bytemuck::Pod>(bytes: &[u8]) -> Cow<'_, [T]> {
    let items = bytes.chunks_exact(size_of::<T>());
    let copied = |_| items.map(bytemuck::pod_read_unaligned::<T>).collect();
    bytemuck::try_cast_slice(bytes).map_or_else(copied, Cow::Borrowed)
}
