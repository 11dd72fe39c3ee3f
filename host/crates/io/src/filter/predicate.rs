//! Tests rows a column at a time.
//!
//! Every type but text and bytes has a *key*: an integer that sorts as its values do.

use std::borrow::Borrow;

use mrhost_batch::calendar::MICROS_PER_DAY;
use mrhost_batch::{Column, DataType, Field, Presence, Strings, power_of_ten, print};
use mrhost_core::escape;

use super::{ColumnPath, Comparison, Logic, Pattern, bind};
use crate::input::row::Spellings;

/// A filter that is bound to the columns of an input.
#[derive(Clone, Debug)]
pub struct Predicate(pub(super) Logic<Check>);

/// What a test says of a row. `and` takes the least of these, and `or` the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Verdict {
    Drop,
    /// The answer depends on text that is no value of the type that it is compared with.
    Unreadable,
    Keep,
}

#[derive(Clone, Debug)]
pub(super) struct Check {
    pub place: Place,
    /// The column is text, and is read as this type for the comparison.
    pub read_as: Option<DataType>,
    pub rule: Rule,
    pub is_negated: bool,
}

/// Where a column or a field of a struct is in a row.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub indices: Vec<usize>,
    pub names: ColumnPath,
    /// This is the type of the values that are not null.
    pub kind: DataType,
}

#[derive(Clone, Debug)]
pub(super) enum Rule {
    Null,
    Keys(Values<i128>),
    Strings(Values<Vec<u8>>),
    Like(Pattern),
    Column(Comparison, Place),
}

/// The values that pass a comparison with literals.
#[derive(Clone, Debug)]
pub(super) enum Values<T> {
    Below(T),
    AtMost(T),
    /// These are sorted.
    Among(Vec<T>),
}

impl<T: Ord> Values<T> {
    /// Each literal comes with whether it is exact. One that is not has been rounded down.
    pub(super) fn new(comparison: Comparison, mut literals: Vec<(T, bool)>) -> Self {
        match (
            comparison,
            literals.pop_if(|_| comparison != Comparison::Equal),
        ) {
            (Comparison::Less, Some((limit, true))) => Self::Below(limit),
            (_, Some((limit, _))) => Self::AtMost(limit),
            (_, None) => {
                let exact = literals.into_iter().filter(|(_, is_exact)| *is_exact);
                let mut values: Vec<_> = exact.map(|(value, _)| value).collect();
                values.sort();
                Self::Among(values)
            }
        }
    }

    #[inline(always)]
    pub(super) fn contains<V: Ord + ?Sized>(&self, value: &V) -> bool
    where
        T: Borrow<V>,
    {
        match self {
            Self::Below(limit) => value < limit.borrow(),
            Self::AtMost(limit) => value <= limit.borrow(),
            Self::Among(values) if values.len() <= 8 => {
                values.iter().any(|listed| listed.borrow() == value)
            }
            Self::Among(values) => {
                (values.binary_search_by(|listed| listed.borrow().cmp(value))).is_ok()
            }
        }
    }
}

/// As in DuckDB and PostgreSQL, NaN equals itself and is the greatest, and -0 equals 0.
#[inline]
pub(super) fn float_key(number: f64) -> i128 {
    let magnitude = i128::from(number.abs().to_bits());
    match number {
        _ if number.is_nan() => i128::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

/// Maps the key of each item of `column`, which is not optional.
#[inline(always)]
fn map_keys<T>(column: &Column, map: impl Fn(i128) -> T) -> Vec<T> {
    match column {
        Column::Integers(items) | Column::Timestamps(items) | Column::TimestampsTz(items) => {
            items.iter().map(|item| map((*item).into())).collect()
        }
        Column::Floats(items) => items.iter().map(|item| map(float_key(*item))).collect(),
        Column::Bools(items) => items.iter().map(|item| map((*item).into())).collect(),
        Column::Dates(items) => {
            let midnight = |day: i32| i64::from(day) * MICROS_PER_DAY;
            items.iter().map(|day| map(midnight(*day).into())).collect()
        }
        Column::Decimals(_, items) => items.iter().map(|item| map(*item)).collect(),
        // A column of no known type has only nulls.
        _ => (0..column.len()).map(|_| map(0)).collect(),
    }
}

impl Predicate {
    /// Tests each of the `len` rows whose columns are `fields`.
    pub fn test(&self, fields: &[Column], len: usize) -> Vec<Verdict> {
        test(&self.0, fields, len)
    }

    /// Returns the names that lead to each column whose bounds count.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.0.tests().into_iter().map(|check| &*check.place.names)
    }

    /// Says which value of a row made it [`Verdict::Unreadable`].
    pub(super) fn unreadable(&self, fields: &[Column], row: usize) -> String {
        let faults = self.0.tests().into_iter().filter_map(|check| {
            let (kind, value) = (check.read_as.as_ref()?, check.place.values(fields));
            let Field::Text(text) = value.get(row) else {
                return None;
            };
            let kind = match kind {
                _ if push_text(text, &mut Column::new(&kind.clone().optional())) => return None,
                DataType::Bool => "true or false",
                DataType::TimestampTz => "a date or a time",
                _ => "a number of up to 20 digits before the point and 18 after it",
            };
            let (name, text) = (bind::show(&check.place.names), escape::excerpt(text, 100));
            Some(format!("{name} is \"{text}\", which is not {kind}"))
        });
        faults.into_iter().next().unwrap_or_default()
    }
}

fn test(logic: &Logic<Check>, fields: &[Column], len: usize) -> Vec<Verdict> {
    let (parts, needs_all) = match logic {
        Logic::Test(check) => return check.test(&check.place, fields),
        Logic::All(parts) => (parts, true),
        Logic::Any(parts) => (parts, false),
    };
    let mut verdicts = vec![Verdict::of(needs_all); len];
    for part in parts {
        let pairs = verdicts.iter_mut().zip(test(part, fields, len));
        match needs_all {
            true => pairs.for_each(|(all, own)| *all = own.min(*all)),
            false => pairs.for_each(|(any, own)| *any = own.max(*any)),
        }
        let settled = Verdict::of(!needs_all);
        if verdicts.iter().all(|verdict| *verdict == settled) {
            break;
        }
    }
    verdicts
}

impl Verdict {
    #[inline(always)]
    fn of(is_kept: bool) -> Self {
        if is_kept { Self::Keep } else { Self::Drop }
    }
}

impl Place {
    /// Returns the place of a row's only column.
    pub(super) fn alone(kind: DataType) -> Self {
        Self {
            indices: vec![0],
            names: Vec::new(),
            kind,
        }
    }

    /// Returns the structs around the column, outermost first, and then the column.
    fn levels<'a>(&self, fields: &'a [Column]) -> impl Iterator<Item = &'a Column> {
        self.indices.iter().scan(fields, |fields, index| {
            let column = &fields[*index];
            if let Column::Struct(inner) | Column::Tuple(inner) = column.required() {
                *fields = &inner.fields;
            }
            Some(column)
        })
    }

    /// Returns the values, with a placeholder for each null.
    fn values<'a>(&self, fields: &'a [Column]) -> &'a Column {
        let column = self.levels(fields).last();
        column.expect("a path has a name").required()
    }

    fn set_nulls(&self, fields: &[Column], verdicts: &mut [Verdict], to: Verdict) {
        (self.levels(fields)).for_each(|column| set_nulls(column, verdicts, to));
    }
}

fn set_nulls(column: &Column, verdicts: &mut [Verdict], to: Verdict) {
    match column {
        Column::Optional(optional) => {
            for (verdict, presence) in verdicts.iter_mut().zip(&optional.presence) {
                *verdict = if *presence == Presence::Value {
                    *verdict
                } else {
                    to
                };
            }
        }
        Column::Unknown(_) => verdicts.fill(to),
        _ => {}
    }
}

/// Adds what `text` spells, as a field of CSV would, to an optional column. If it spells nothing,
/// this adds null and returns false.
fn push_text(text: &[u8], column: &mut Column) -> bool {
    let (spellings, len) = (Spellings::default(), column.len());
    let is_null = spellings.is_null(text, false, column.required());
    let is_read = !is_null && spellings.push(text, column.present()).is_ok();
    if !is_read {
        column.truncate(len);
        column.push_null();
    }
    is_null || is_read
}

impl Check {
    /// Tests the column at `place`, which is this check's own unless another stands in for it.
    pub(super) fn test(&self, place: &Place, fields: &[Column]) -> Vec<Verdict> {
        let verdict = |passes: bool| Verdict::of(passes != self.is_negated);
        let values = place.values(fields);
        let mut verdicts = match (&self.rule, values) {
            (Rule::Null, _) => vec![verdict(false); values.len()],
            (Rule::Keys(wanted), Column::Text(texts)) => self.test_as_other_type(wanted, texts),
            (Rule::Keys(wanted), _) => map_keys(values, |key| verdict(wanted.contains(&key))),
            (Rule::Strings(wanted), Column::Text(texts) | Column::Bytes(texts)) => {
                Vec::from_iter(texts.iter().map(|text| verdict(wanted.contains(text))))
            }
            (Rule::Strings(_), _) => unreachable!("strings are compared with text or bytes"),
            (Rule::Like(pattern), _) => {
                let (mut printed, mut scratch) = (Vec::new(), String::new());
                let matches = (0..values.len()).map(|row| match values.get(row) {
                    Field::Text(text) => pattern.matches(text, &mut scratch),
                    other => {
                        printed.clear();
                        print::field(other, &mut printed);
                        pattern.matches(&printed, &mut scratch)
                    }
                });
                matches.map(verdict).collect()
            }
            (Rule::Column(comparison, other), _) => {
                let passes = compare(values, *comparison, other.values(fields));
                let mut verdicts: Vec<_> = passes.into_iter().map(verdict).collect();
                other.set_nulls(fields, &mut verdicts, Verdict::Drop);
                verdicts
            }
        };
        place.set_nulls(fields, &mut verdicts, Verdict::of(self.keeps_null()));
        verdicts
    }

    pub(super) fn keeps_null(&self) -> bool {
        matches!(self.rule, Rule::Null) && !self.is_negated
    }

    fn test_as_other_type(&self, wanted: &Values<i128>, texts: &Strings) -> Vec<Verdict> {
        let kind = self.read_as.clone().expect("text has no keys of its own");
        let mut column = Column::new(&kind.optional());
        let are_read = Vec::from_iter(texts.iter().map(|text| push_text(text, &mut column)));
        let verdict = |key| Verdict::of(wanted.contains(&key) != self.is_negated);
        let mut verdicts = map_keys(column.required(), verdict);
        set_nulls(&column, &mut verdicts, Verdict::Drop);
        for (verdict, _) in verdicts.iter_mut().zip(are_read).filter(|pair| !pair.1) {
            *verdict = Verdict::Unreadable;
        }
        verdicts
    }
}

fn compare(left: &Column, comparison: Comparison, right: &Column) -> Vec<bool> {
    if let (Column::Text(left) | Column::Bytes(left), Column::Text(right) | Column::Bytes(right)) =
        (left, right)
    {
        let orders = left.iter().zip(right.iter()).map(|(a, b)| a.cmp(b));
        return orders.map(|order| comparison.accepts(order)).collect();
    }
    let scale = |column: &Column| match column {
        Column::Decimals(decimal, _) => decimal.scale,
        _ => 0,
    };
    let keys = |own: &Column, other: &Column| match (own, other) {
        (Column::Integers(_) | Column::Decimals(..), Column::Floats(_)) => {
            let unit = power_of_ten(scale(own)) as f64;
            map_keys(own, |units| float_key(units as f64 / unit))
        }
        (Column::Floats(_), _) => map_keys(own, |key| key),
        _ => {
            // A number that saturates is beyond any that the other column holds.
            let factor = power_of_ten(scale(other).saturating_sub(scale(own)));
            map_keys(own, |key| key.saturating_mul(factor))
        }
    };
    let pairs = keys(left, right).into_iter().zip(keys(right, left));
    pairs.map(|(a, b)| comparison.accepts(a.cmp(&b))).collect()
}
