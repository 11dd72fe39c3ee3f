//! Decides from statistics whether a file or a row group can have a row that a filter keeps.

use std::slice;

use mrhost_batch::calendar::MICROS_PER_DAY;
use mrhost_batch::{Column, DataType, DecimalType, Field};

use super::predicate::{Check, Place, Predicate, Rule, Values, Verdict, float_key};

/// No byte of UTF-8 is as great as this one, so text sorts before its prefix followed by it.
const AFTER_TEXT: u8 = 0xff;

/// What is known of one column's values in some rows. The bounds need not be reached.
#[derive(Clone, Debug)]
pub struct Bounds {
    least: Option<Bound>,
    greatest: Option<Bound>,
    may_have_null: bool,
    may_have_value: bool,
    /// Writers leave NaN out of their statistics.
    may_have_nan: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Bound {
    Text(Vec<u8>),
    Bytes(Vec<u8>),
    /// This holds the digits, and how many of them follow the point.
    Exact(i128, u8),
    Float(f64),
    Bool(bool),
    Time(i64),
}

impl Bound {
    fn of(field: Field<'_>) -> Option<Self> {
        Some(match field {
            Field::Text(text) => Self::Text(text.into()),
            Field::Bytes(bytes) => Self::Bytes(bytes.into()),
            Field::Integer(number) => Self::Exact(number.into(), 0),
            Field::Decimal(units, scale) => Self::Exact(units, scale),
            Field::Float(number) if !number.is_nan() => Self::Float(number),
            Field::Bool(truth) => Self::Bool(truth),
            Field::Date(day) => Self::Time(i64::from(day).checked_mul(MICROS_PER_DAY)?),
            Field::Timestamp(micros) | Field::TimestampTz(micros) => Self::Time(micros),
            _ => return None,
        })
    }

    /// Returns `None` unless the column keeps the order of its values when it is read as `kind`.
    fn key(&self, kind: &DataType) -> Option<i128> {
        use DataType::{Bool, Date, Decimal, Float, Integer, Timestamp, TimestampTz};
        match (self, kind) {
            (Self::Exact(units, scale), Integer) => {
                DecimalType::new(38, 0)?.rescale(*units, *scale)
            }
            (Self::Exact(units, scale), Decimal(to)) => to.widest().rescale(*units, *scale),
            (Self::Exact(number, 0), Float) => Some(float_key(*number as f64)),
            (Self::Float(number), Float) => Some(float_key(*number)),
            (Self::Bool(truth), Bool) => Some((*truth).into()),
            (Self::Time(micros), Date | Timestamp | TimestampTz) => Some((*micros).into()),
            _ => None,
        }
    }

    fn bytes(&self, kind: &DataType) -> Option<&[u8]> {
        match (self, kind) {
            (Self::Text(bytes) | Self::Bytes(bytes), DataType::Text | DataType::Bytes) => {
                Some(bytes)
            }
            _ => None,
        }
    }
}

impl Bounds {
    /// The values lie between these two, or are null or NaN. `None` leaves a side open.
    pub fn between(least: Option<Field<'_>>, greatest: Option<Field<'_>>) -> Self {
        // A writer that took NaN for a bound has compared the other values wrongly.
        let is_nan = |field| matches!(field, Some(Field::Float(number)) if number.is_nan());
        let is_sound = !is_nan(least) && !is_nan(greatest);
        Self {
            least: least.filter(|_| is_sound).and_then(Bound::of),
            greatest: greatest.filter(|_| is_sound).and_then(Bound::of),
            may_have_null: true,
            may_have_value: true,
            may_have_nan: true,
        }
    }

    /// Every row has this one value, which may be null.
    pub fn only(value: Field<'_>) -> Self {
        let nulls = u64::from(matches!(value, Field::Null));
        let bounds = Self::between(Some(value), Some(value));
        bounds.nulls(Some(nulls), Some(1)).without_nan()
    }

    /// Notes that `nulls` of the `rows` are null.
    #[must_use]
    pub fn nulls(mut self, nulls: Option<u64>, rows: Option<u64>) -> Self {
        let has_bound = self.least.is_some() || self.greatest.is_some();
        self.may_have_null = nulls != Some(0);
        self.may_have_value = nulls.is_none() || nulls != rows || has_bound;
        self
    }

    #[must_use]
    pub fn without_nan(mut self) -> Self {
        self.may_have_nan = false;
        self
    }

    /// Notes that the writer may have cut the greatest text short, or a time to milliseconds.
    #[must_use]
    pub fn truncated(mut self) -> Self {
        match &mut self.greatest {
            Some(Bound::Text(text)) => text.push(AFTER_TEXT),
            Some(Bound::Bytes(_)) => self.greatest = None,
            Some(Bound::Time(micros)) => *micros = micros.saturating_add(999),
            _ => {}
        }
        self
    }
}

impl Predicate {
    /// Returns false only if no row within the bounds is kept. `bounds_of` is given the names that
    /// lead to a column, and returns `None` if nothing is known of it.
    pub fn may_match(&self, bounds_of: &dyn Fn(&[String]) -> Option<Bounds>) -> bool {
        // NaN passes `x >= 1` and a lesser number `x <= 2`, but no one row does both for `between`.
        // So a few columns are each tried as NaN and as a number.
        let mut floats = Vec::new();
        for Check { place, .. } in self.0.tests() {
            if place.kind == DataType::Float && floats.len() < 3 && !floats.contains(&&place.names)
            {
                floats.push(&place.names);
            }
        }
        (0..1 << floats.len()).any(|nans: u32| {
            self.0.holds(&|check: &Check| {
                let Some(bounds) = bounds_of(&check.place.names) else {
                    return true;
                };
                match floats.iter().position(|names| **names == check.place.names) {
                    Some(index) if nans >> index & 1 == 1 => check.may_pass_as_nan(&bounds),
                    Some(_) => check.may_pass(&bounds),
                    None => check.may_pass(&bounds) || check.may_pass_as_nan(&bounds),
                }
            })
        })
    }
}

impl Check {
    fn may_pass_as_nan(&self, bounds: &Bounds) -> bool {
        let passes = match &self.rule {
            Rule::Keys(wanted) => wanted.contains(&float_key(f64::NAN)) != self.is_negated,
            _ => !self.keeps_null(),
        };
        passes && bounds.may_have_nan && bounds.may_have_value && self.place.kind == DataType::Float
    }

    fn may_pass(&self, bounds: &Bounds) -> bool {
        if self.keeps_null() {
            return bounds.may_have_null;
        } else if !bounds.may_have_value {
            return false;
        }
        let (kind, ends) = (&self.place.kind, [&bounds.least, &bounds.greatest]);
        let strings = ends.map(|end| end.as_ref()?.bytes(kind));
        match (&self.rule, strings) {
            (Rule::Null | Rule::Column(..), _) => true,
            (_, [Some(least), Some(greatest)]) if least == greatest && *kind == DataType::Text => {
                let mut column = Column::new(kind);
                column.push(Field::Text(least));
                self.may_keep(&column)
            }
            (Rule::Keys(wanted), _) => {
                let [least, greatest] = ends.map(|end| end.as_ref()?.key(kind));
                wanted.may_pass(least.as_ref(), greatest.as_ref(), self.is_negated)
            }
            (Rule::Strings(wanted), _) => {
                let [least, greatest] = strings.map(|end| end.map(<[u8]>::to_vec));
                wanted.may_pass(least.as_ref(), greatest.as_ref(), self.is_negated)
            }
            (Rule::Like(pattern), [least, greatest]) => {
                let prefix = pattern.prefix();
                let is_after = |least: &[u8]| least > prefix && !least.starts_with(prefix);
                let is_outside =
                    least.is_some_and(is_after) || greatest.is_some_and(|text| text < prefix);
                self.is_negated || !is_outside
            }
        }
    }

    /// Tests the one item of `column`, which stands in for this check's own column or field.
    pub(super) fn may_keep(&self, column: &Column) -> bool {
        let place = Place::alone(self.place.kind.clone());
        self.test(&place, slice::from_ref(column)) != [Verdict::Drop]
    }
}

impl<T: Ord> Values<T> {
    /// Returns whether a value between the two may be one of these or, if negated, not one.
    fn may_pass(&self, least: Option<&T>, greatest: Option<&T>, is_negated: bool) -> bool {
        match (self, is_negated) {
            // Bounds that cross were sorted by other rules than these.
            _ if least.zip(greatest).is_some_and(|(a, b)| a > b) => true,
            (Self::Among(values), false) => {
                let first = values.partition_point(|value| least.is_some_and(|end| value < end));
                (values.get(first)).is_some_and(|value| greatest.is_none_or(|end| value <= end))
            }
            (Self::Among(_), true) => {
                least != greatest || least.is_none_or(|end| !self.contains(end))
            }
            (_, false) => least.is_none_or(|end| self.contains(end)),
            (_, true) => greatest.is_none_or(|end| !self.contains(end)),
        }
    }
}
