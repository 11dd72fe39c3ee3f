//! The result so far of `sum`, `min` or `max` over one field. Nulls are passed over, as in SQL.

use std::ops::Range;

use mrhost_batch::{Column, DataType, DecimalType, Field, Presence, power_of_ten};

use super::Fold;
use super::sort_key::float_rank;

/// The running total of one field. It uses only the members that the field's type needs.
pub(crate) struct Total {
    /// This is `Value` once a value has been added.
    presence: Presence,
    /// This serves every type that is ordered as a whole number is.
    integer: i128,
    /// This counts a sum's wraps past the top of `integer`, less its wraps past the bottom.
    carry: i64,
    float: f64,
    bytes: Vec<u8>,
    /// A struct or a tuple has a total for each field.
    fields: Vec<Total>,
}

impl Total {
    pub(crate) fn new(kind: &DataType) -> Self {
        Self {
            presence: Presence::Absent,
            integer: 0,
            carry: 0,
            float: 0.0,
            bytes: Vec::new(),
            fields: kind.children().into_iter().map(Self::new).collect(),
        }
    }

    #[inline]
    pub(crate) fn reset(&mut self) {
        // A sum starts from 0.0, which turns a lone -0.0 into 0.0.
        (self.presence, self.integer, self.carry, self.float) = (Presence::Absent, 0, 0, 0.0);
        self.fields.iter_mut().for_each(Self::reset);
    }

    /// Folds in the items at `rows`, which must not be empty.
    pub(crate) fn add(&mut self, fold: Fold, column: &Column, rows: Range<usize>) {
        match column {
            Column::Integers(numbers) if fold == Fold::Sum => {
                self.integer += numbers[rows]
                    .iter()
                    .map(|number| i128::from(*number))
                    .sum::<i128>();
                self.presence = Presence::Value;
            }
            Column::Struct(it) | Column::Tuple(it) => {
                for (total, field) in self.fields.iter_mut().zip(&it.fields) {
                    total.add(fold, field, rows.clone());
                }
                self.presence = Presence::Value;
            }
            Column::Optional(_) | Column::Unknown(_) => {
                for row in rows {
                    match (column.presence(row), self.presence) {
                        (Presence::Value, _) => self.add(fold, column.required(), row..row + 1),
                        (presence, Presence::Absent) => self.presence = presence,
                        _ => {}
                    }
                }
            }
            _ => rows.for_each(|row| self.add_scalar(fold, column.get(row))),
        }
    }

    #[inline]
    fn add_scalar(&mut self, fold: Fold, field: Field<'_>) {
        let is_first = std::mem::replace(&mut self.presence, Presence::Value) != Presence::Value;
        let number: i128 = match field {
            Field::Float(number) if fold == Fold::Sum => return self.float += number,
            Field::Float(number) => {
                if is_first || fold.prefers(float_rank(number), float_rank(self.float)) {
                    self.float = number;
                }
                return;
            }
            Field::Text(bytes) | Field::Bytes(bytes) => {
                if is_first || fold.prefers(bytes, &self.bytes) {
                    bytes.clone_into(&mut self.bytes);
                }
                return;
            }
            Field::Integer(number) | Field::Timestamp(number) | Field::TimestampTz(number) => {
                number.into()
            }
            Field::Bool(truth) => truth.into(),
            Field::Date(days) => days.into(),
            Field::Decimal(units, _) => units,
            _ => unreachable!("the fold has checked its types"),
        };
        if fold == Fold::Sum {
            self.add_exactly(number);
        } else if is_first || fold.prefers(number, self.integer) {
            self.integer = number;
        }
    }

    fn add_exactly(&mut self, number: i128) {
        let wrapped;
        (self.integer, wrapped) = self.integer.overflowing_add(number);
        self.carry += i64::from(wrapped) * number.signum() as i64;
    }

    /// Takes as much of the total as lies between `least` and `most`.
    fn take(&mut self, least: i128, most: i128) -> i128 {
        let taken = match self.carry {
            0 => self.integer.clamp(least, most),
            ..0 => least,
            1.. => most,
        };
        self.add_exactly(-taken);
        taken
    }

    /// Adds as much of the total as fits to `column`, and says whether any is left over.
    pub(crate) fn push_to(&mut self, column: &mut Column) -> bool {
        if self.presence != Presence::Value {
            column.push_missing(self.presence);
            return false;
        }
        match column.present() {
            Column::Integers(numbers) => {
                numbers.push(self.take(i64::MIN.into(), i64::MAX.into()) as i64);
                return self.integer != 0;
            }
            Column::Decimals(_, units) => {
                let most = power_of_ten(DecimalType::MAX_PRECISION) - 1;
                units.push(self.take(-most, most));
                return (self.integer, self.carry) != (0, 0);
            }
            Column::Struct(it) | Column::Tuple(it) => {
                it.len += 1;
                return push_all(&mut self.fields, &mut it.fields);
            }
            Column::Text(strings) | Column::Bytes(strings) => strings.push(&self.bytes),
            Column::Floats(numbers) => numbers.push(self.float),
            Column::Bools(truths) => truths.push(self.integer != 0),
            Column::Dates(days) => days.push(self.integer as i32),
            Column::Timestamps(micros) | Column::TimestampsTz(micros) => {
                micros.push(self.integer as i64);
            }
            _ => unreachable!("the fold has checked its types"),
        }
        false
    }
}

/// Calls [`Total::push_to`] for each field's total and column, and says whether any is left over.
#[inline]
pub(crate) fn push_all(totals: &mut [Total], columns: &mut [Column]) -> bool {
    let pairs = totals.iter_mut().zip(columns);
    pairs.fold(false, |is_left, (total, column)| {
        total.push_to(column) | is_left
    })
}
