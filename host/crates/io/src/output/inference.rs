//! Without a declared schema, an output's columns are those that hold all its records.
//!
//! A file must state them before it has seen every record. So it starts with the columns that it
//! knows, and if any file turns out to have had too few, the step runs again with all known.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mrhost_batch::typed_file;
use mrhost_batch::{Compared, DataType, Schema, StructField};
use mrhost_core::error::{OrCannot, Result};
use serde::{Deserialize, Serialize};

use super::attempt::TaskId;
use super::layout::Layout;
use super::lock;
use crate::format::sequence::writer as sequence;

/// What a file states before its first record, and so cannot change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// It states nothing that could be inferred wrongly.
    Free,
    /// It has the names of the columns, in order.
    Names,
    /// It has their names and types.
    Types,
    /// It has Hadoop's classes for the key and the value.
    Classes,
}

impl Header {
    /// Returns the columns of a file whose records have `schema`. An inferred field may always be
    /// null, so that one day's files suit the next day's.
    pub fn columns(self, layout: &Layout, schema: &Schema) -> Result<Vec<StructField>> {
        let batch = schema.empty_batch();
        let members = layout.table(&batch)?.members();
        Ok(match self {
            Self::Types if !layout.is_declared() => each(&members, nullable),
            _ => members,
        })
    }

    pub fn is_inferred(self, layout: &Layout) -> bool {
        self != Self::Free && !layout.is_declared()
    }

    /// Whether an output without records gets no file, since invented columns would break a table.
    pub fn needs_a_record(self, layout: &Layout) -> bool {
        matches!(self, Self::Names | Self::Types) && !layout.is_declared()
    }

    /// Whether files of records with these types would start alike.
    pub fn agrees(self, layout: &Layout, a: &Schema, b: &Schema) -> Result<bool> {
        if !self.is_inferred(layout) || a == b {
            return Ok(true);
        }
        let [a, b] = [a, b].map(|schema| layout.without_keys_if_rows(schema));
        if self == Self::Classes {
            return Ok(sequence::classes(&a.empty_batch()) == sequence::classes(&b.empty_batch()));
        }
        let (a, b) = (self.columns(layout, &a)?, self.columns(layout, &b)?);
        let names = |members: Vec<StructField>| members.into_iter().map(|member| member.name);
        Ok(match self {
            Self::Names => names(a).eq(names(b)),
            _ => a == b,
        })
    }
}

/// Returns `members` with `change` applied to each type.
fn each(members: &[StructField], change: fn(&DataType) -> DataType) -> Vec<StructField> {
    let changed = |member: &StructField| StructField {
        name: member.name.clone(),
        kind: change(&member.kind),
    };
    members.iter().map(changed).collect()
}

/// Makes `kind` and every type inside it optional, except a map's key, which is never null.
fn nullable(kind: &DataType) -> DataType {
    let required = match kind.required() {
        DataType::List(item) => DataType::List(nullable(item).into()),
        DataType::Map(key, value) => DataType::Map(key.clone(), nullable(value).into()),
        DataType::Struct(members) => DataType::Struct(each(members, nullable)),
        DataType::Tuple(members) => DataType::Tuple(each(members, nullable)),
        scalar => scalar.clone(),
    };
    required.optional()
}

/// Names a tuple's fields as Spark does.
pub(crate) fn with_names(mut members: Vec<StructField>) -> Vec<StructField> {
    if members.iter().all(|member| member.name.is_empty()) {
        (members.iter_mut().zip(1..))
            .for_each(|(member, number)| member.name = format!("_{number}"));
    }
    members
}

pub fn unify(earlier: &Schema, later: &Schema) -> Result<Schema> {
    earlier.unify(later, Compared::default(), "an output")
}

/// A shared mark that a finished file sets if its first records had too few columns.
#[derive(Clone, Debug, Default)]
pub struct Outdated(Arc<AtomicBool>);

impl Outdated {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// This is the name of a named output, or none for the main one.
pub(crate) type OutputName = Option<String>;

/// The types of one output's files, by task. Those known from the start are under `None`.
type ByTask = BTreeMap<Option<TaskId>, Schema>;

/// The types that a step's tasks have written to each of its outputs.
#[derive(Default)]
pub struct OutputTypes {
    outputs: Mutex<BTreeMap<OutputName, ByTask>>,
    pub outdated: Outdated,
}

/// [`OutputTypes`] in a form for another process, or for the step's second pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WrittenTypes {
    files: Vec<(OutputName, Option<TaskId>, Vec<u8>)>,
    is_outdated: bool,
}

impl WrittenTypes {
    /// Says that the main output's records will have these types.
    pub fn of_main(schema: &Schema) -> Self {
        Self {
            files: vec![(None, None, typed_file::encode_schema(schema))],
            is_outdated: false,
        }
    }

    /// Adds the types of `later`, which win where both describe one file.
    #[must_use]
    pub fn updated_by(mut self, later: &Self) -> Self {
        self.files.extend_from_slice(&later.files);
        self.is_outdated |= later.is_outdated;
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|(name, ..)| name.as_deref())
    }
}

impl OutputTypes {
    pub fn note(&self, name: Option<&str>, task: Option<TaskId>, schema: Schema) {
        let mut outputs = lock(&self.outputs);
        let by_task = outputs.entry(name.map(String::from)).or_default();
        by_task.insert(task, schema);
    }

    /// Returns the types that each file of the output starts with.
    pub fn known(&self, name: Option<&str>) -> Option<Schema> {
        let outputs = lock(&self.outputs);
        outputs.get(&name.map(String::from))?.get(&None).cloned()
    }

    /// Collects what `describe` says of each file's types.
    pub fn describe(
        &self,
        describe: impl Fn(Option<&str>, &Schema) -> Option<String>,
    ) -> BTreeSet<String> {
        let outputs = lock(&self.outputs);
        let files = outputs
            .iter()
            .flat_map(|(name, by_task)| by_task.values().map(move |schema| (name, schema)));
        files
            .filter_map(|(name, schema)| describe(name.as_deref(), schema))
            .collect()
    }

    /// Returns the types that hold all the output's records, if there are any.
    pub fn unified(&self, name: Option<&str>) -> Result<Option<Schema>> {
        let outputs = lock(&self.outputs);
        (outputs.get(&name.map(String::from))).map_or(Ok(None), unify_all)
    }

    /// Whether some file's types fail `agrees` against the types of all its output's records.
    pub fn is_outdated(
        &self,
        agrees: impl Fn(Option<&str>, &Schema, &Schema) -> Result<bool>,
    ) -> Result<bool> {
        for (name, by_task) in &*lock(&self.outputs) {
            let all = unify_all(by_task)?.expect("an output is noted with its types");
            for schema in by_task.values() {
                if !agrees(name.as_deref(), schema, &all)? {
                    return Ok(true);
                }
            }
        }
        Ok(self.outdated.is_set())
    }

    pub fn written(&self) -> WrittenTypes {
        let mut files = Vec::new();
        for (name, by_task) in &*lock(&self.outputs) {
            let mut last = None;
            for (task, schema) in by_task {
                if last.replace(schema) != Some(schema) {
                    files.push((name.clone(), *task, typed_file::encode_schema(schema)));
                }
            }
        }
        let is_outdated = self.outdated.is_set();
        WrittenTypes { files, is_outdated }
    }

    /// Returns each output's unified types, for a second pass to start with.
    pub fn complete(&self) -> Result<WrittenTypes> {
        let all = Self::default();
        for (name, by_task) in &*lock(&self.outputs) {
            let unified = unify_all(by_task)?.into_iter();
            unified.for_each(|schema| all.note(name.as_deref(), None, schema));
        }
        Ok(all.written())
    }

    pub fn add(&self, written: &WrittenTypes) -> Result<()> {
        for (name, task, encoded) in &written.files {
            let schema = typed_file::decode_schema(encoded);
            let schema = schema.or_cannot("read", "a task's types".as_ref())?;
            self.note(name.as_deref(), *task, schema);
        }
        if written.is_outdated {
            self.outdated.set();
        }
        Ok(())
    }
}

fn unify_all(by_task: &ByTask) -> Result<Option<Schema>> {
    let mut schemas = by_task.values();
    let first = schemas.next().cloned();
    let all = first.map(|first| schemas.try_fold(first, |all, later| unify(&all, later)));
    all.transpose()
}
