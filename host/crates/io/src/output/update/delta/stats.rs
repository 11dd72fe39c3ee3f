//! A file's statistics as Delta's log holds them, by which readers pass over the file.
//!
//! A wrong bound would hide rows, so any that is in doubt is left out.

use mrhost_batch::{DataType, Field, StructField, json};
use mrhost_core::error::Result;
use mrhost_store::StoredFile;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use crate::format::parquet::Parquet;
use crate::input::FileSplit;

/// Delta's own writers describe this many of a file's scalar columns.
const MAX_LEAVES: usize = 32;
/// Readers take no time after the year 9999.
const LAST_MILLISECOND: i128 = 253_402_300_799_999_000;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Min,
    Max,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Bound<'a> {
    Whole(i128),
    Float(f64),
    Text(&'a [u8]),
}

/// Each row group has a number of rows, and perhaps statistics of the column.
type Chunks<'a> = [(i64, Option<&'a Statistics>)];
type Describe = fn(&DataType, &Chunks<'_>) -> Option<Vec<u8>>;

pub(super) fn of_file(file: StoredFile, columns: &[StructField]) -> Result<String> {
    let footer = Parquet::whole_footer(&FileSplit::whole(file))?;
    let members: [(&str, Describe); 3] = [
        ("minValues", |kind, chunks| bound(kind, chunks, Side::Min)),
        ("maxValues", |kind, chunks| bound(kind, chunks, Side::Max)),
        ("nullCount", |_, chunks| {
            let counts = chunks.iter().map(|(_, stats)| (*stats)?.null_count_opt());
            let total = counts
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .try_fold(0, u64::checked_add);
            Some(total?.to_string().into())
        }),
    ];
    let mut text = format!(r#"{{"numRecords":{}"#, footer.file_metadata().num_rows());
    for (name, describe) in members {
        let values = object(&footer, &[], columns, describe).unwrap_or(b"{}".into());
        text += &format!(r#","{name}":{}"#, String::from_utf8_lossy(&values));
    }
    Ok(text + "}")
}

/// Describes the scalars among `fields` and in their structs, unless nothing is known of any.
fn object(
    footer: &ParquetMetaData,
    above: &[&str],
    fields: &[StructField],
    describe: Describe,
) -> Option<Vec<u8>> {
    let leaves = footer.file_metadata().schema_descr().columns();
    let mut text = Vec::new();
    for StructField { name, kind } in fields {
        let path = [above, &[name]].concat();
        let value = match kind.required() {
            DataType::Struct(inner) => object(footer, &path, inner, describe),
            kind => (leaves
                .iter()
                .take(MAX_LEAVES)
                .position(|leaf| leaf.path().parts() == path))
            .and_then(|leaf| {
                let groups = footer.row_groups().iter();
                let chunks = groups.map(|group| {
                    (
                        group.num_rows(),
                        group
                            .columns()
                            .get(leaf)
                            .and_then(|chunk| chunk.statistics()),
                    )
                });
                describe(kind, &Vec::from_iter(chunks))
            }),
        };
        if let Some(value) = value {
            text.push(if text.is_empty() { b'{' } else { b',' });
            json::field(Field::Text(name.as_bytes()), &mut text);
            text.push(b':');
            text.extend(value);
        }
    }
    (!text.is_empty()).then(|| [&text[..], b"}"].concat())
}

fn bound(kind: &DataType, chunks: &Chunks<'_>, side: Side) -> Option<Vec<u8>> {
    let has_values = |(rows, stats): &&(i64, Option<&Statistics>)| {
        stats.and_then(Statistics::null_count_opt) != Some(*rows as u64)
    };
    let bounds = chunks
        .iter()
        .filter(has_values)
        .map(|(_, stats)| of_chunk((*stats)?, side));
    let further = |a, b| if (b > a) == (side == Side::Max) { b } else { a };
    let bound = bounds
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .reduce(further)?;
    // The log holds times to the millisecond.
    let rounded = |micros: i128| {
        let millis = (micros + if side == Side::Max { 999 } else { 0 }).div_euclid(1000);
        i64::try_from(millis * 1000)
            .ok()
            .filter(|_| millis * 1000 <= LAST_MILLISECOND)
    };
    let field = match (kind, bound) {
        (DataType::Integer, Bound::Whole(number)) => Field::Integer(number.try_into().ok()?),
        (DataType::Date, Bound::Whole(days)) => Field::Date(days.try_into().ok()?),
        (DataType::Timestamp, Bound::Whole(micros)) => Field::Timestamp(rounded(micros)?),
        (DataType::TimestampTz, Bound::Whole(micros)) => Field::TimestampTz(rounded(micros)?),
        // Some readers parse a decimal as a float, which keeps 15 digits.
        (DataType::Decimal(decimal), Bound::Whole(units))
            if units.unsigned_abs() < 10_u128.pow(15) =>
        {
            Field::Decimal(units, decimal.scale)
        }
        (DataType::Float, Bound::Float(number)) if number.is_finite() => Field::Float(number),
        (DataType::Text, Bound::Text(text)) if str::from_utf8(text).is_ok() => Field::Text(text),
        _ => return None,
    };
    let mut text = Vec::new();
    json::field(field, &mut text);
    Some(text)
}

fn of_chunk(stats: &Statistics, side: Side) -> Option<Bound<'_>> {
    macro_rules! pick {
        ($typed:expr) => {
            match side {
                Side::Min => $typed.min_opt()?,
                Side::Max => $typed.max_opt()?,
            }
        };
    }
    // Parquet's bounds leave NaN out, while Delta counts it as the greatest float.
    let has_no_nan = stats.nan_count_opt() == Some(0);
    Some(match stats {
        Statistics::Int32(typed) => Bound::Whole((*pick!(typed)).into()),
        Statistics::Int64(typed) => Bound::Whole((*pick!(typed)).into()),
        Statistics::Float(typed) if has_no_nan => Bound::Float((*pick!(typed)).into()),
        Statistics::Double(typed) if has_no_nan => Bound::Float(*pick!(typed)),
        Statistics::ByteArray(typed) => Bound::Text(pick!(typed).data()),
        Statistics::FixedLenByteArray(typed) => {
            let bytes = pick!(typed).data();
            let sign = i128::from(*bytes.first().filter(|_| bytes.len() <= 16)? as i8);
            Bound::Whole(
                bytes[1..]
                    .iter()
                    .fold(sign, |units, byte| units << 8 | i128::from(*byte)),
            )
        }
        _ => return None,
    })
}
