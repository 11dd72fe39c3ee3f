//! The reducers that the host runs itself. Each folds tuples and structs field by field.

use mrhost_batch::{Batch, Column, DataType, Groups, Schema, Strings, StructField, print};
use mrhost_core::error::{Error, Result};

use super::Records;
use super::table::KeyTable;
use super::total::{self, Total};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Fold {
    Sum,
    Min,
    Max,
    First,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// A sum that does not fit is written in pieces, since later values may bring it back.
    Combine,
    Reduce,
}

impl Fold {
    pub const NAMES: &[(&str, Self)] = &[
        ("sum", Self::Sum),
        ("min", Self::Min),
        ("max", Self::Max),
        ("first", Self::First),
    ];

    /// Refuses values that the fold cannot take. A combiner accepts a value of no fields, since
    /// later values may have one.
    pub(crate) fn check(self, schema: &Schema, pass: Pass) -> Result<()> {
        let values = || Schema::describe(&schema.values);
        let is_number = |kind: &DataType| {
            matches!(
                kind,
                DataType::Integer | DataType::Float | DataType::Decimal(_) | DataType::Unknown
            )
        };
        let is_nothing = schema.values.is_empty() && pass == Pass::Reduce;
        match self {
            Self::Sum if is_nothing || any_leaf(&schema.values, &|kind| !is_number(kind)) => {
                Err(Error::data(format!("sum needs numbers, but the mapper's value is {}", values()))
                .with_help("have the mapper write integers, floats or decimals; text is read as integers only if --reducer is sum and --combiner is no .wasm"))
            }
            Self::Min | Self::Max if any_leaf(&schema.values, &DataType::is_nested) => {
                Err(Error::data(format!("min and max take no list or map, but the mapper's value is {}", values()))
                    .with_help("use first, or a --reducer of your own"))
            }
            _ => Ok(()),
        }
    }

    /// Whether the fold may combine. Floats are summed only by the reducer, in input order, so that
    /// the rounding never varies. So are the integers of a struct or a nested tuple, where a later
    /// record may have a float.
    pub(crate) fn is_associative(self, schema: &Schema) -> bool {
        let may_be_float = |kind: &DataType| match kind.is_nested() {
            true => any_leaf([kind], &|leaf| {
                matches!(leaf, DataType::Integer | DataType::Float)
            }),
            false => *kind.required() == DataType::Float,
        };
        self != Self::Sum || !schema.values.iter().any(may_be_float)
    }

    /// Returns the type of the result. A sum of decimals may need more digits than any of them.
    fn result_kind(self, kind: &DataType) -> DataType {
        let members = |members: &[StructField]| {
            let member = |member: &StructField| StructField {
                name: member.name.clone(),
                kind: self.result_kind(&member.kind),
            };
            members.iter().map(member).collect()
        };
        match kind {
            _ if self != Self::Sum => kind.clone(),
            DataType::Decimal(decimal) => DataType::Decimal(decimal.widest()),
            DataType::Optional(kind) => self.result_kind(kind).optional(),
            DataType::Struct(fields) => DataType::Struct(members(fields)),
            DataType::Tuple(fields) => DataType::Tuple(members(fields)),
            _ => kind.clone(),
        }
    }

    /// Folds `values` into their keys' words in `table`. `overflowed` gets each row left out.
    pub(crate) fn into_table(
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

    pub(crate) fn prefers<T: PartialOrd>(self, new: T, kept: T) -> bool {
        match self {
            Self::Min => new < kept,
            Self::Max => new > kept,
            Self::Sum | Self::First => false,
        }
    }

    /// Writes one record for each group.
    pub fn reduce(
        self,
        records: &mut Records,
        write: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        self.over(records, Pass::Reduce, write)
    }

    pub(crate) fn over(
        self,
        records: &mut Records,
        pass: Pass,
        write: &mut dyn FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut more, mut out) =
            (Groups::default(), Batch::default(), Batch::default());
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
            self.check(&schema, pass)?;
            let results: Vec<_> = schema
                .values
                .iter()
                .map(|kind| self.result_kind(kind))
                .collect();
            out.reset(&schema.keys, &results);
            out.names.clone_from(&groups.items.names);
            if !keeps_full_key {
                out.names.keys.clone_from(&groups.key_names);
            }
            let mut totals: Vec<_> = schema.values.iter().map(Total::new).collect();
            for group in 0..groups.len() {
                let rows = groups.rows(group);
                let key_row = if keeps_full_key { rows.start } else { group };
                push_key(keys, key_row, &mut out);
                if self == Self::First {
                    let pairs = out.values.iter_mut().zip(&groups.items.values);
                    pairs.for_each(|(to, from)| to.push_from(from, rows.start));
                    continue;
                }
                for (total, column) in totals.iter_mut().zip(&groups.items.values) {
                    total.reset();
                    total.add(self, column, rows.clone());
                }
                while group + 1 == groups.len() && records.more_items(&mut more)? {
                    for (total, column) in totals.iter_mut().zip(&more.values) {
                        total.add(self, column, 0..more.len);
                    }
                }
                while total::push_all(&mut totals, &mut out.values) {
                    if pass == Pass::Reduce {
                        return Err(overflow(&results, print::excerpt(keys, key_row)));
                    }
                    push_key(keys, key_row, &mut out);
                }
            }
            write(&out)?;
        }
        Ok(())
    }
}

/// Whether `test` holds for any of `kinds`, looking through structs and tuples.
fn any_leaf<'a>(
    kinds: impl IntoIterator<Item = &'a DataType>,
    test: &dyn Fn(&DataType) -> bool,
) -> bool {
    kinds.into_iter().any(|kind| match kind.required() {
        DataType::Struct(_) | DataType::Tuple(_) => any_leaf(kind.children(), test),
        leaf => test(leaf),
    })
}

/// Starts a record in `out` with the key at `row`.
#[inline]
fn push_key(keys: &[Column], row: usize, out: &mut Batch) {
    out.len += 1;
    (keys.iter().zip(&mut out.keys)).for_each(|(key, column)| column.push(key.get(row)));
}

fn overflow(kinds: &[DataType], key: String) -> Error {
    let room = match any_leaf(kinds, &|kind| matches!(kind, DataType::Decimal(_))) {
        true => "a 64-bit integer or a decimal of 38 digits",
        false => "a 64-bit integer",
    };
    Error::data(format!("a sum does not fit {room}: it would overflow"))
        .with_detail("key", key)
        .with_help("have the mapper write floats, or use a --reducer of your own")
}
