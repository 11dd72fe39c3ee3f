//! Turns values in PostgreSQL's binary format into columns, one column at a time.

use std::io::Write;

use mrhost_batch::calendar::{DAYS, MICROS, MICROS_PER_DAY};
use mrhost_batch::{
    Column, DataType, DecimalType, List, Optional, Presence, Strings, power_of_ten,
};
use tokio_postgres::types::{Kind, Type};

use crate::input::row::widen;

/// PostgreSQL counts from 2000-01-01.
const DAYS_BEFORE_2000: i32 = 10_957;
const NEGATIVE: u16 = 0x4000;

type Casts = &'static [&'static str];
const TO_TEXT: Casts = &["text"];

/// A value that no column can hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fault {
    pub found: &'static str,
    /// The query may cast the column to one of these types.
    pub casts: Casts,
}

const fn fault(found: &'static str, casts: Casts) -> Fault {
    Fault { found, casts }
}

const MALFORMED: Fault = fault("a malformed value", TO_TEXT);
const NOT_UTF8: Fault = fault("text that is not UTF-8", &["bytea"]);
const FAR_TIME: Fault = fault("infinity, or a time outside the years 1 to 9999,", TO_TEXT);
const NOT_FINITE: Fault = fault("NaN or infinity", &["float8", "text"]);
const TOO_LONG: Fault = fault(
    "a number that takes it past 38 digits",
    &["numeric(38,10)", "float8", "text"],
);
const NOT_FLAT: Fault = fault("an array of several dimensions", TO_TEXT);

type Decoded<T> = Result<T, (usize, Fault)>;

pub(super) enum Decoder {
    Bool,
    Integer,
    Oid,
    Real,
    Double,
    /// Without a declared scale, the type takes the greatest that the values have had so far.
    Numeric {
        kind: DecimalType,
        is_declared: bool,
    },
    Text,
    Jsonb,
    Uuid,
    Time,
    Bytes,
    Date,
    Timestamp,
    TimestampTz,
    /// `SELECT pg_sleep(1)` has this type.
    Void,
    Array(Box<Decoder>),
}

impl Decoder {
    /// `modifier` is the declared precision and scale, as `atttypmod` has them. The error lists the
    /// types that the query may cast the column to.
    pub(super) fn new(kind: &Type, modifier: i32) -> Result<Self, Casts> {
        Ok(match (kind, kind.kind()) {
            (&Type::BOOL, _) => Self::Bool,
            (&Type::INT2 | &Type::INT4 | &Type::INT8, _) => Self::Integer,
            (&Type::OID, _) => Self::Oid,
            (&Type::FLOAT4, _) => Self::Real,
            (&Type::FLOAT8, _) => Self::Double,
            (&Type::NUMERIC, _) => Self::numeric(modifier),
            (&Type::TEXT | &Type::VARCHAR | &Type::BPCHAR | &Type::NAME | &Type::CHAR, _)
            | (&Type::JSON | &Type::XML | &Type::UNKNOWN, _)
            | (_, Kind::Enum(_)) => Self::Text,
            _ if kind.name() == "citext" => Self::Text,
            (&Type::JSONB, _) => Self::Jsonb,
            (&Type::UUID, _) => Self::Uuid,
            (&Type::TIME, _) => Self::Time,
            (&Type::BYTEA, _) => Self::Bytes,
            (&Type::DATE, _) => Self::Date,
            (&Type::TIMESTAMP, _) => Self::Timestamp,
            (&Type::TIMESTAMPTZ, _) => Self::TimestampTz,
            (&Type::VOID, _) => Self::Void,
            (&Type::MONEY, _) => return Err(&["numeric"]),
            (_, Kind::Domain(base)) => Self::new(base, modifier)?,
            (_, Kind::Array(item)) => {
                let item = Self::new(item, modifier).map_err(|_| &["text[]"] as Casts)?;
                Self::Array(item.into())
            }
            _ => return Err(TO_TEXT),
        })
    }

    fn numeric(modifier: i32) -> Self {
        let declared = || {
            let packed = modifier.checked_sub(4).filter(|packed| *packed >= 0)?;
            DecimalType::new(
                (packed >> 16).try_into().ok()?,
                (packed & 0xffff).try_into().ok()?,
            )
        };
        let whole = DecimalType {
            precision: DecimalType::MAX_PRECISION,
            scale: 0,
        };
        Self::Numeric {
            kind: declared().unwrap_or(whole),
            is_declared: declared().is_some(),
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        match self {
            Self::Numeric { is_declared, .. } => *is_declared,
            Self::Array(item) => item.is_settled(),
            _ => true,
        }
    }

    /// Any column may be null, since even one that is `NOT NULL` can be in an outer join.
    pub(super) fn kind(&self) -> DataType {
        match self {
            Self::Bool => DataType::Bool,
            Self::Integer | Self::Oid => DataType::Integer,
            Self::Real | Self::Double => DataType::Float,
            Self::Numeric { kind, .. } => DataType::Decimal(*kind),
            Self::Text | Self::Jsonb | Self::Uuid | Self::Time | Self::Void => DataType::Text,
            Self::Bytes => DataType::Bytes,
            Self::Date => DataType::Date,
            Self::Timestamp => DataType::Timestamp,
            Self::TimestampTz => DataType::TimestampTz,
            Self::Array(item) => DataType::List(item.kind().into()),
        }
        .optional()
    }

    /// The error comes with the index of the value at fault.
    pub(super) fn decode(&mut self, raw: &[Option<&[u8]>]) -> Decoded<Column> {
        let values = match self {
            Self::Bool => Column::Bools(each(raw, |bytes| Ok(array(bytes)? != [0]))?),
            Self::Integer => Column::Integers(each(raw, integer)?),
            Self::Oid => Column::Integers(each(raw, |bytes| {
                Ok(u32::from_be_bytes(array(bytes)?).into())
            })?),
            Self::Real => Column::Floats(each(raw, |bytes| {
                Ok(widen(f32::from_be_bytes(array(bytes)?)))
            })?),
            Self::Double => {
                Column::Floats(each(raw, |bytes| Ok(f64::from_be_bytes(array(bytes)?)))?)
            }
            Self::Numeric { kind, is_declared } => {
                if !*is_declared {
                    let scales = each(raw, |bytes| Numeric::of(bytes).map(|number| number.scale))?;
                    kind.scale = scales.into_iter().fold(kind.scale, u8::max);
                }
                Column::Decimals(*kind, each(raw, |bytes| Numeric::of(bytes)?.units(*kind))?)
            }
            Self::Text | Self::Void => Column::Text(strings(raw, text)?),
            Self::Jsonb => Column::Text(strings(raw, |bytes, out| {
                text(bytes.strip_prefix(&[1]).ok_or(MALFORMED)?, out)
            })?),
            Self::Uuid => Column::Text(strings(raw, uuid)?),
            Self::Time => Column::Text(strings(raw, time)?),
            Self::Bytes => Column::Bytes(strings(raw, |bytes, out| {
                out.extend_from_slice(bytes);
                Ok(())
            })?),
            Self::Date => Column::Dates(each(raw, |bytes| {
                let day = i32::from_be_bytes(array(bytes)?).checked_add(DAYS_BEFORE_2000);
                day.filter(|day| DAYS.contains(day)).ok_or(FAR_TIME)
            })?),
            Self::Timestamp => Column::Timestamps(each(raw, timestamp)?),
            Self::TimestampTz => Column::TimestampsTz(each(raw, timestamp)?),
            Self::Array(item) => Column::List(lists(raw, item)?.into()),
        };
        let presence = (raw.iter()).map(|value| Presence::from_byte(value.is_some().into()));
        let presence = presence.collect();
        Ok(Column::Optional(Optional { presence, values }.into()))
    }
}

fn each<T: Default>(
    raw: &[Option<&[u8]>],
    decode: impl Fn(&[u8]) -> Result<T, Fault>,
) -> Decoded<Vec<T>> {
    let mut items = Vec::with_capacity(raw.len());
    for value in raw {
        let item = value.map_or_else(|| Ok(T::default()), &decode);
        items.push(item.map_err(|fault| (items.len(), fault))?);
    }
    Ok(items)
}

fn strings(
    raw: &[Option<&[u8]>],
    print: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), Fault>,
) -> Decoded<Strings> {
    let mut strings = Strings::default();
    for (index, value) in raw.iter().enumerate() {
        if let Some(bytes) = value {
            print(bytes, &mut strings.data).map_err(|fault| (index, fault))?;
        }
        strings.end_item();
    }
    Ok(strings)
}

fn lists(raw: &[Option<&[u8]>], item: &mut Decoder) -> Decoded<List> {
    let (mut items, mut ends) = (Vec::new(), Vec::with_capacity(raw.len()));
    for value in raw {
        if let Some(bytes) = value {
            split_array(bytes, &mut items).map_err(|fault| (ends.len(), fault))?;
        }
        ends.push(items.len() as u32);
    }
    let list_of = |index: usize| ends.partition_point(|end| *end as usize <= index);
    let items = item.decode(&items).map_err(|(index, fault)| {
        let casts = &["text[]"];
        (list_of(index), Fault { casts, ..fault })
    })?;
    Ok(List { ends, items })
}

/// An array has its dimensions, flags and item type, each dimension's length and lower bound, and
/// then each item after its length.
fn split_array<'a>(mut bytes: &'a [u8], items: &mut Vec<Option<&'a [u8]>>) -> Result<(), Fault> {
    let header_bytes = match take_i32(&mut bytes)? {
        0 => 8,
        1 => 16,
        _ => return Err(NOT_FLAT),
    };
    bytes = bytes.get(header_bytes..).ok_or(MALFORMED)?;
    while !bytes.is_empty() {
        items.push(match usize::try_from(take_i32(&mut bytes)?) {
            Ok(length) => Some(bytes.split_off(..length).ok_or(MALFORMED)?),
            Err(_) => None,
        });
    }
    Ok(())
}

fn take_i32(bytes: &mut &[u8]) -> Result<i32, Fault> {
    array(bytes.split_off(..4).ok_or(MALFORMED)?).map(i32::from_be_bytes)
}

#[inline]
fn array<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Fault> {
    bytes.try_into().map_err(|_| MALFORMED)
}

#[inline]
fn integer(bytes: &[u8]) -> Result<i64, Fault> {
    Ok(match bytes.len() {
        2 => i16::from_be_bytes(array(bytes)?).into(),
        4 => i32::from_be_bytes(array(bytes)?).into(),
        _ => i64::from_be_bytes(array(bytes)?),
    })
}

#[inline]
fn timestamp(bytes: &[u8]) -> Result<i64, Fault> {
    let since_2000 = i64::from_be_bytes(array(bytes)?);
    let micros = since_2000.checked_add(i64::from(DAYS_BEFORE_2000) * MICROS_PER_DAY);
    micros.filter(|time| MICROS.contains(time)).ok_or(FAR_TIME)
}

#[inline]
fn text(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    out.extend_from_slice(bytes);
    let is_text = bytes.is_ascii() || str::from_utf8(bytes).is_ok();
    is_text.then_some(()).ok_or(NOT_UTF8)
}

fn uuid(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    for (index, byte) in array::<16>(bytes)?.into_iter().enumerate() {
        out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
    Ok(())
}

/// Prints a time of day as PostgreSQL does.
fn time(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    let micros = u64::from_be_bytes(array(bytes)?);
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let _ = write!(
        out,
        "{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    if fraction > 0 {
        let _ = write!(out, ".{fraction:06}");
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
    Ok(())
}

struct Numeric<'a> {
    /// These are in base 10,000, and the first is worth that to the power of `weight`.
    digits: &'a [[u8; 2]],
    weight: i16,
    is_negative: bool,
    scale: u8,
}

impl<'a> Numeric<'a> {
    #[inline]
    fn of(bytes: &'a [u8]) -> Result<Self, Fault> {
        let [_, weight, sign, scale, digits @ ..] = bytes.as_chunks().0 else {
            return Err(MALFORMED);
        };
        let (sign, scale) = (u16::from_be_bytes(*sign), u16::from_be_bytes(*scale));
        if !matches!(sign, 0 | NEGATIVE) {
            return Err(NOT_FINITE);
        } else if scale > DecimalType::MAX_PRECISION.into() {
            return Err(TOO_LONG);
        }
        Ok(Self {
            digits,
            weight: i16::from_be_bytes(*weight),
            is_negative: sign == NEGATIVE,
            scale: scale as u8,
        })
    }

    #[inline]
    fn units(&self, kind: DecimalType) -> Result<i128, Fault> {
        let (mut units, mut exponent) =
            (0_i128, 4 * i32::from(self.weight) + i32::from(kind.scale));
        for digit in self.digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
            let worth = match exponent {
                _ if digit == 0 => Some(0),
                0..=38 => i128::from(digit).checked_mul(power_of_ten(exponent as u8)),
                -3..0 => {
                    let unit = 10_u16.pow(exponent.unsigned_abs());
                    (digit % unit == 0).then_some((digit / unit).into())
                }
                _ => None,
            };
            units = (worth.and_then(|worth| units.checked_add(worth))).ok_or(TOO_LONG)?;
            exponent -= 4;
        }
        let signed = if self.is_negative { -units } else { units };
        kind.holds(units).then_some(signed).ok_or(TOO_LONG)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn any_bytes_give_one_item_or_a_fault(
            bytes in prop::collection::vec(prop_oneof![0..3_u8, any::<u8>()], 0..40),
        ) {
            let scalars = [Type::BOOL, Type::INT8, Type::NUMERIC, Type::JSONB, Type::UUID];
            let others = [Type::TIME, Type::DATE, Type::TIMESTAMP, Type::NUMERIC_ARRAY];
            for kind in scalars.into_iter().chain(others) {
                let mut decoder = Decoder::new(&kind, -1).unwrap();
                match decoder.decode(&[None, Some(&bytes)]) {
                    Ok(column) => prop_assert_eq!((column.len(), column.kind()), (2, decoder.kind())),
                    Err((index, _)) => prop_assert_eq!(index, 1),
                }
            }
        }
    }
}
