//! Columns that hold other columns.

use std::ops::Range;

use super::strings::{extend_ends, span};
use super::{Column, StructField};

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    /// The ends never decrease, and the last equals the length of `items`.
    pub ends: Vec<u32>,
    pub items: Column,
}

impl List {
    /// Makes a list of the items that were added since the last one.
    #[inline]
    pub fn end_item(&mut self) {
        push_end(&mut self.ends, &self.items);
    }

    pub(crate) fn extend(&mut self, from: &Self, rows: Range<usize>) {
        let items = extend_ends(&mut self.ends, &from.ends, rows);
        if !items.is_empty() {
            self.items.extend(&from.items, items);
        }
    }

    /// Returns the range of items of the list at `row`.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        span(&self.ends, row..row + 1)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// The ends never decrease, and the last equals the length of `keys` and of `values`.
    pub ends: Vec<u32>,
    pub keys: Column,
    pub values: Column,
}

impl Map {
    /// Makes a map of the entries that were added since the last one.
    #[inline]
    pub fn end_item(&mut self) {
        push_end(&mut self.ends, &self.keys);
    }

    pub(crate) fn extend(&mut self, from: &Self, rows: Range<usize>) {
        let entries = extend_ends(&mut self.ends, &from.ends, rows);
        if !entries.is_empty() {
            self.keys.extend(&from.keys, entries.clone());
            self.values.extend(&from.values, entries);
        }
    }

    /// Returns the range of entries of the map at `row`.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        span(&self.ends, row..row + 1)
    }
}

#[inline]
fn push_end(ends: &mut Vec<u32>, items: &Column) {
    ends.push(u32::try_from(items.len()).expect("a batch holds under 2^32 items"));
}

/// The columns of a struct or a tuple.
#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    /// Every field has this length. Code that adds to the fields must raise it.
    pub len: usize,
    /// Each field has a name. The names differ, unless this is a tuple whose names are all empty.
    pub names: Vec<String>,
    pub fields: Vec<Column>,
}

impl Struct {
    pub(crate) fn new(members: &[StructField]) -> Self {
        Self {
            len: 0,
            names: members.iter().map(|member| member.name.clone()).collect(),
            fields: members
                .iter()
                .map(|member| Column::new(&member.kind))
                .collect(),
        }
    }

    #[inline]
    pub fn is_named(&self) -> bool {
        self.names.iter().any(|name| !name.is_empty())
    }

    pub fn members(&self) -> Vec<StructField> {
        let member = |(name, field): (&String, &Column)| StructField {
            name: name.clone(),
            kind: field.kind(),
        };
        self.names.iter().zip(&self.fields).map(member).collect()
    }

    pub(crate) fn extend(&mut self, from: &Self, rows: Range<usize>) {
        self.len += rows.len();
        for (to, from) in self.fields.iter_mut().zip(&from.fields) {
            to.extend(from, rows.clone());
        }
    }

    pub(crate) fn has_members(&self, members: &[StructField]) -> bool {
        let mut pairs = self.names.iter().zip(&self.fields).zip(members);
        self.fields.len() == members.len()
            && pairs
                .all(|((name, field), member)| *name == member.name && field.has_kind(&member.kind))
    }
}

/// The numbers are those of wit/job.wit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u8)]
pub enum Presence {
    Null = 0,
    Value = 1,
    /// This null stands for a field that its struct lacks.
    Absent = 2,
}

impl Presence {
    /// Converts a byte, which must be at most 2.
    #[inline]
    pub fn from_byte(byte: u8) -> Self {
        match byte {
            0 => Self::Null,
            1 => Self::Value,
            _ => Self::Absent,
        }
    }
}

/// A column with nulls.
#[derive(Clone, Debug, PartialEq)]
pub struct Optional {
    pub presence: Vec<Presence>,
    /// This is as long as `presence`, with a placeholder for each null. It is never optional.
    pub values: Column,
}
