//! The reducers that the host runs itself. Each folds a tuple of values field by field.

use super::Records;
use super::sort_key::float_rank;
use super::table::KeyTable;
use crate::format::batch::{Batch, Column, Field, Groups, Kind, Schema, Strings, print};
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Sum,
    Min,
    Max,
    First,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// A sum that does not fit is written in pieces, since later values may bring it back.
    Combine,
    Reduce,
}

/// One field's result so far. Only the member for the field's type is used.
#[derive(Clone, Default)]
struct Total {
    integer: i128,
    float: f64,
    bytes: Vec<u8>,
}

impl Fold {
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("first", Self::First),
    ];

    pub(super) fn check(self, schema: &Schema) -> Result<()> {
        let is_number = |kind: &Kind| matches!(kind, Kind::Integer | Kind::Float);
        if self == Self::Sum && (schema.values.is_empty() || !schema.values.iter().all(is_number)) {
            let values = Schema::describe(&schema.values);
            return Err(Error::data(format!(
                "sum needs numbers, but the mapper's value is {values}"
            ))
            .with_help("have the mapper write integers or floats; text is read as integers only if --reducer is sum and --combiner is no .wasm"));
        }
        Ok(())
    }

    /// Floats are summed only by the reducer, in input order, so that the rounding never varies.
    pub(super) fn is_associative(self, schema: &Schema) -> bool {
        self != Self::Sum || !schema.values.contains(&Kind::Float)
    }

    /// Folds integers into their keys' words. `overflowed` gets each row that was left out.
    pub(super) fn into_table(
        self,
        table: &mut KeyTable,
        keys: &Strings,
        values: &[i64],
        mut overflowed: impl FnMut(usize),
    ) {
        if self == Self::Sum {
            return table.upsert(keys, |row, total, _| {
                match (*total as i64).checked_add(values[row]) {
                    Some(sum) => *total = sum as u64,
                    None => overflowed(row),
                }
            });
        }
        table.upsert(keys, |row, kept, is_new| {
            if is_new || self.prefers(values[row], *kept as i64) {
                *kept = values[row] as u64;
            }
        });
    }

    fn prefers<T: PartialOrd>(self, new: T, kept: T) -> bool {
        match self {
            Self::Min => new < kept,
            Self::Max => new > kept,
            Self::Sum | Self::First => false,
        }
    }

    /// Writes one record for each group.
    pub(crate) fn reduce(
        self,
        records: &mut Records,
        write: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        self.over(records, Pass::Reduce, write)
    }

    pub(super) fn over(
        self,
        records: &mut Records,
        pass: Pass,
        write: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut more, mut out) =
            (Groups::default(), Batch::default(), Batch::default());
        let mut totals = Vec::new();
        while records.next_groups(&mut groups)? {
            // `first` keeps a whole record, so under --group-by it keeps the full key.
            let keeps_full_key = self == Self::First && !groups.items.keys.is_empty();
            let keys = if keeps_full_key {
                &groups.items.keys
            } else {
                &groups.keys
            };
            let schema = Schema {
                keys: keys.iter().map(Column::kind).collect(),
                ..Schema::of(&groups.items)
            };
            self.check(&schema)?;
            out.reset(&schema.keys, &schema.values);
            totals.resize(schema.values.len(), Total::default());
            for group in 0..groups.len() {
                let rows = groups.rows(group);
                for (total, column) in totals.iter_mut().zip(&groups.items.values) {
                    total.start(self, column.get(rows.start));
                    (rows.start + 1..rows.end).for_each(|row| total.add(self, column.get(row)));
                }
                while group + 1 == groups.len()
                    && self != Self::First
                    && records.more_items(&mut more)?
                {
                    for (total, column) in totals.iter_mut().zip(&more.values) {
                        (0..more.len).for_each(|row| total.add(self, column.get(row)));
                    }
                }
                let key_row = if keeps_full_key { rows.start } else { group };
                while push_totals(keys, key_row, &mut totals, &mut out) {
                    if pass == Pass::Reduce {
                        return Err(Error::data(
                            "a sum does not fit a 64-bit integer: it would overflow",
                        )
                        .with_detail("key", print::excerpt(keys, key_row))
                        .with_help(
                            "have the mapper write floats, or use a --reducer of your own",
                        ));
                    }
                }
            }
            write(&out)?;
        }
        Ok(())
    }
}

/// Adds a record with as much of each total as fits, and says whether any is left over.
fn push_totals(keys: &[Column], row: usize, totals: &mut [Total], out: &mut Batch) -> bool {
    out.len += 1;
    keys.iter()
        .zip(&mut out.keys)
        .for_each(|(key, column)| column.push(key.get(row)));
    for (total, column) in totals.iter_mut().zip(&mut out.values) {
        match column {
            Column::Text(strings) | Column::Bytes(strings) => strings.push(&total.bytes),
            Column::Floats(numbers) => numbers.push(total.float),
            Column::Integers(numbers) => {
                let fitting = total.integer.clamp(i64::MIN.into(), i64::MAX.into());
                total.integer -= fitting;
                numbers.push(fitting as i64);
            }
        }
    }
    totals.iter().any(|total| total.integer != 0)
}

impl Total {
    #[inline]
    fn start(&mut self, fold: Fold, field: Field<'_>) {
        match field {
            Field::Integer(number) => self.integer = number.into(),
            // A sum starts from 0.0, which turns a lone -0.0 into 0.0.
            Field::Float(number) => {
                self.float = if fold == Fold::Sum {
                    0.0 + number
                } else {
                    number
                }
            }
            Field::Text(bytes) | Field::Bytes(bytes) => bytes.clone_into(&mut self.bytes),
        }
    }

    #[inline]
    fn add(&mut self, fold: Fold, field: Field<'_>) {
        let replaces = match field {
            Field::Integer(number) if fold == Fold::Sum => {
                return self.integer += i128::from(number);
            }
            Field::Float(number) if fold == Fold::Sum => return self.float += number,
            Field::Integer(number) => fold.prefers(number.into(), self.integer),
            Field::Float(number) => fold.prefers(float_rank(number), float_rank(self.float)),
            Field::Text(bytes) | Field::Bytes(bytes) => fold.prefers(bytes, &self.bytes),
        };
        if replaces {
            self.start(fold, field);
        }
    }
}
