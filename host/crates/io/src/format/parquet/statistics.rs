//! Finds the row groups whose statistics show that `--where` keeps none of their rows.
//!
//! A bound is used only if the writer surely sorted the values as a filter compares them. The
//! numbers are those of the fields in the format's `parquet.thrift`.

use std::collections::HashMap;
use std::path::Path;

use mrhost_batch::{Column, DataType};
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::ColumnDescriptor;

use super::damage::{Outcome, ours};
use super::file::Footer;
use super::metadata::{COLUMNS, CREATED_BY, GROUP_ROWS, META_DATA, ROW_GROUPS};
use super::scalar;
use super::thrift::Wanted::{Binary, Integer, List, Struct, Whole};
use super::thrift::{self, Fields, Value, Wanted};
use crate::filter::{Bounds, Predicate};
use crate::input::row::{Meaning, Origin, RowSpec, Scalar};
use crate::input::spark_calendar;

// FileMetaData, and its ColumnOrder
const COLUMN_ORDERS: i16 = 7;
const TYPE_ORDER: i16 = 1;
// ColumnMetaData
const STATISTICS: i16 = 12;
// Statistics
const SIGNED_MAX: i16 = 1;
const SIGNED_MIN: i16 = 2;
const NULL_COUNT: i16 = 3;
const MAX: i16 = 5;
const MIN: i16 = 6;
const IS_MAX_EXACT: i16 = 7;
const NAN_COUNT: i16 = 9;

const WRITER: &[(i16, Wanted)] = &[
    (CREATED_BY, Binary),
    (COLUMN_ORDERS, List(&[(TYPE_ORDER, Struct(&[]))])),
];
const GROUP: &[(i16, Wanted)] = &[
    (
        COLUMNS,
        List(&[(META_DATA, Struct(&[(STATISTICS, Whole)]))]),
    ),
    (GROUP_ROWS, Integer),
];
const FILE: &[(i16, Wanted)] = &[(ROW_GROUPS, List(GROUP))];

/// Where a column that the filter names comes from.
enum Found {
    Leaf(usize),
    Constant(Bounds),
}

/// Returns, for each group that has rows, whether `predicate` may keep one of them.
pub(super) fn possible_groups(
    footer: &Footer,
    predicate: &Predicate,
    spec: &RowSpec,
    path: &Path,
) -> Outcome<Vec<bool>> {
    let found = find_columns(footer, predicate, spec, path)?;
    let mut has_order = Vec::new();
    let writer = thrift::decode(&footer.bytes, WRITER, &mut |_, order| {
        has_order.push(order.contains_key(&TYPE_ORDER));
        Ok(false)
    })?;
    let is_faulty = thrift::binary(&writer, CREATED_BY).is_some_and(has_faulty_statistics);

    let (mut possible, mut leaf, mut statistics) = (Vec::new(), 0, HashMap::new());
    thrift::decode(&footer.bytes, FILE, &mut |place, fields| {
        if place == [ROW_GROUPS, COLUMNS] {
            if let Some(Value::Struct(mut column)) = fields.remove(&META_DATA)
                && let Some(Value::Struct(own)) = column.remove(&STATISTICS)
            {
                statistics.insert(leaf, own);
            }
            leaf += 1;
            return Ok(false);
        }
        let rows = thrift::integer(fields, GROUP_ROWS);
        let bounds_of = |names: &[String]| match found.get(names)? {
            Found::Constant(bounds) => Some(bounds.clone()),
            Found::Leaf(_) if is_faulty => None,
            Found::Leaf(leaf) => {
                let chunk = Chunk {
                    column: &footer.schema().column(*leaf),
                    statistics: statistics.get(leaf)?,
                    has_order: has_order.get(*leaf) == Some(&true),
                };
                Some(chunk.bounds(footer, rows))
            }
        };
        if rows != Some(0) {
            possible.push(predicate.may_match(&bounds_of));
        }
        leaf = 0;
        statistics.clear();
        Ok(false)
    })?;
    Ok(possible)
}

/// Before Arrow 6, its writer sorted decimals wrongly, and miscounted the nulls of dictionaries.
fn has_faulty_statistics(created_by: &[u8]) -> bool {
    let version = created_by.strip_prefix(b"parquet-cpp-arrow version ");
    created_by.starts_with(b"parquet-cpp")
        && version.is_none_or(|version| spark_calendar::version(version) < [6, 0, 0])
}

fn find_columns<'a>(
    footer: &Footer,
    predicate: &'a Predicate,
    spec: &RowSpec,
    path: &Path,
) -> Outcome<HashMap<&'a [String], Found>> {
    let schema = footer.schema();
    let own = schema.root_schema().get_fields().iter();
    let own: Vec<_> = own.map(|field| field.name()).collect();
    let origins = spec.origins(&own, path, None).map_err(ours)?;
    let find = |names: &[String]| {
        let mut members = spec.members().unwrap_or_default().iter();
        let member = members.position(|member| member.name == names[0]);
        let root = match member.map(|member| &origins[member]) {
            Some(Origin::File(index)) => *index,
            Some(Origin::Constant(column)) => {
                return (names.len() == 1).then(|| Found::Constant(Bounds::only(column.get(0))));
            }
            None => own.iter().position(|name| *name == names[0])?,
        };
        let is_named = |leaf: &usize| {
            let column = schema.column(*leaf);
            schema.get_column_root_idx(*leaf) == root
                && column.max_rep_level() == 0
                && column.path().parts()[1..] == names[1..]
        };
        (0..schema.num_columns()).find(is_named).map(Found::Leaf)
    };
    let found = (predicate.paths()).filter_map(|names| Some((names, find(names)?)));
    Ok(found.collect())
}

/// One column of one row group.
struct Chunk<'a> {
    column: &'a ColumnDescriptor,
    statistics: &'a Fields<'a>,
    /// The footer says that the values were sorted by the rules of their type.
    has_order: bool,
}

impl Chunk<'_> {
    fn bounds(&self, footer: &Footer, rows: Option<i64>) -> Bounds {
        let number = |id| thrift::integer(self.statistics, id);
        let mut ends = [(MIN, SIGNED_MIN), (MAX, SIGNED_MAX)].map(|ids| self.end(ids));
        // Spark's old calendar moves only dates long before 1970.
        let is_ancient = |end: &Option<Column>| match end {
            Some(Column::Dates(days)) => days[0] < 0,
            Some(Column::Timestamps(times) | Column::TimestampsTz(times)) => times[0] < 0,
            _ => true,
        };
        if footer.rebase(self.column).is_some() && is_ancient(&ends[0]) {
            ends = [None, None];
        }
        let [least, greatest] = (ends.each_ref()).map(|end| end.as_ref().map(|end| end.get(0)));
        // Writers differ on whether a field is null when its struct is.
        let is_flat = self.column.path().parts().len() == 1;
        let nulls = number(NULL_COUNT).filter(|nulls| is_flat || Some(*nulls) == rows);
        let count = |count: Option<i64>| u64::try_from(count?).ok();
        let mut bounds = Bounds::between(least, greatest).nulls(count(nulls), count(rows));
        if number(NAN_COUNT) == Some(0) {
            bounds = bounds.without_nan();
        }
        let is_exact = matches!(self.statistics.get(&IS_MAX_EXACT), Some(Value::Bool(true)));
        match self.column.physical_type() {
            PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY if !is_exact => {
                bounds.truncated()
            }
            _ => bounds,
        }
    }

    /// Returns a column that holds one bound. Old writers gave it in the field `signed`, and
    /// compared bytes and unsigned numbers as if they had signs.
    fn end(&self, (ordered, signed): (i16, i16)) -> Option<Column> {
        use PhysicalType::{
            BOOLEAN, BYTE_ARRAY, DOUBLE, FIXED_LEN_BYTE_ARRAY, FLOAT, INT32, INT64,
        };
        let (physical, field) = (self.column.physical_type(), self.column.self_type());
        let meaning = scalar::meaning(field);
        let has_sign = matches!(physical, BOOLEAN | INT32 | INT64 | FLOAT | DOUBLE)
            && !matches!(meaning, Meaning::Unsigned32 | Meaning::Unsigned64);
        let stored = |id, is_sound| thrift::binary(self.statistics, id).filter(|_| is_sound);
        let bytes = stored(ordered, self.has_order || has_sign).or(stored(signed, has_sign))?;
        let value = match (physical, meaning) {
            (BOOLEAN, _) => Scalar::Bool(<[u8; 1]>::try_from(bytes).ok()? != [0]),
            (INT32, _) => Scalar::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            (INT64, _) => Scalar::Integer(i64::from_le_bytes(bytes.try_into().ok()?)),
            (FLOAT, _) => Scalar::Float(f32::from_le_bytes(bytes.try_into().ok()?)),
            (DOUBLE, _) => Scalar::Double(f64::from_le_bytes(bytes.try_into().ok()?)),
            (BYTE_ARRAY | FIXED_LEN_BYTE_ARRAY, Meaning::Text | Meaning::Plain) => {
                Scalar::Bytes(bytes)
            }
            (FIXED_LEN_BYTE_ARRAY, Meaning::Decimal { .. })
                if i32::try_from(bytes.len()) == Ok(self.column.type_length()) =>
            {
                Scalar::Bytes(bytes)
            }
            _ => return None,
        };
        let kind = scalar::kind(field, &DataType::Timestamp);
        // A time of day or a very long decimal reads as text, which sorts differently.
        if kind == DataType::Text && meaning != Meaning::Text {
            return None;
        }
        let mut column = Column::new(&kind);
        meaning.push(value, &mut column, &RowSpec::default()).ok()?;
        Some(column)
    }
}
