//! Encodes fields so that comparing the bytes compares the fields.
//!
//! Numbers take 8 bytes. A string has each zero byte followed by 0xff, and ends with 0, 0.
//! A list has 2 before each item and ends with 1. A descending field has all its bits flipped.
//!
//! Null is 0, 0, and any other field that would start with 0 gets 0, 1 before it. So a value's bytes
//! do not depend on whether its type allows null, which a task may learn only later, or never.
//! For the same reason a decimal's do not depend on its scale.

use mrhost_batch::{Column, DataType, DecimalType, Field, Strings, power_of_ten};

const NULL: [u8; 2] = [0, 0];
const ESCAPE: [u8; 2] = [0, 1];
const END: u8 = 1;
const ITEM: u8 = 2;
const DECIMAL_BYTES: usize = 18;
const SIGN: u64 = 1 << 63;

/// Ranks a float as Java's `Double.compare` does: -0.0 before 0.0, and every NaN last.
pub(crate) fn float_rank(number: f64) -> u64 {
    let bits = if number.is_nan() {
        f64::NAN.to_bits()
    } else {
        number.to_bits()
    };
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

#[inline]
pub(crate) fn encode(field: Field<'_>, descending: bool, out: &mut Vec<u8>) {
    let start = out.len();
    encode_ascending(field, out);
    if descending {
        flip(&mut out[start..]);
    }
}

fn encode_ascending(field: Field<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    match field {
        Field::Null => return out.extend(NULL),
        Field::Integer(number) | Field::Timestamp(number) | Field::TimestampTz(number) => {
            out.extend((number as u64 ^ SIGN).to_be_bytes());
        }
        Field::Float(number) => out.extend(float_rank(number).to_be_bytes()),
        Field::Text(mut rest) | Field::Bytes(mut rest) => {
            while let Some(zero) = memchr::memchr(0, rest) {
                out.extend_from_slice(&rest[..=zero]);
                out.push(0xff);
                rest = &rest[zero + 1..];
            }
            out.extend_from_slice(rest);
            out.extend([0, 0]);
        }
        Field::Bool(truth) => out.push(1 + u8::from(truth)),
        Field::Date(days) => out.extend((days ^ i32::MIN).to_be_bytes()),
        Field::Decimal(units, scale) => out.extend(encode_decimal(units, scale)),
        Field::List(list, row) => {
            for item in list.span(row) {
                out.push(ITEM);
                encode_ascending(list.items.get(item), out);
            }
            out.push(END);
        }
        Field::Map(map, row) => {
            for entry in map.span(row) {
                out.push(ITEM);
                encode_ascending(map.keys.get(entry), out);
                encode_ascending(map.values.get(entry), out);
            }
            out.push(END);
        }
        Field::Struct(it, row) | Field::Tuple(it, row) => {
            out.push(ITEM);
            (it.fields.iter()).for_each(|field| encode_ascending(field.get(row), out));
        }
    }
    if out[start] == 0 {
        out.splice(start..start, ESCAPE);
    }
}

/// Encodes the sign, the place of the first digit, and the digits padded with zeros to 38.
pub(crate) fn encode_decimal(units: i128, scale: u8) -> [u8; DECIMAL_BYTES] {
    let mut bytes = [0; DECIMAL_BYTES];
    bytes[0] = (2 + units.signum()) as u8;
    if units != 0 {
        let digits = units.unsigned_abs().ilog10() as u8 + 1;
        bytes[1] = DecimalType::MAX_PRECISION + digits - scale;
        let padded = units.abs() * power_of_ten(DecimalType::MAX_PRECISION - digits);
        bytes[2..].copy_from_slice(&padded.to_be_bytes());
    }
    if units < 0 {
        flip(&mut bytes[1..]);
    }
    bytes
}

fn decode_decimal(mut bytes: [u8; DECIMAL_BYTES], scale: u8) -> i128 {
    let sign = i128::from(bytes[0]) - 2;
    match sign {
        0 => return 0,
        ..0 => flip(&mut bytes[1..]),
        1.. => {}
    }
    let [_, place, padded @ ..] = bytes;
    let digits = place + scale - DecimalType::MAX_PRECISION;
    sign * (i128::from_be_bytes(padded) / power_of_ten(DecimalType::MAX_PRECISION - digits))
}

/// Encodes an ascending field that ends the sort key. There null is no bytes, and a string is
/// itself, with a 0 before it if it is empty or starts with 0.
#[inline]
pub(crate) fn encode_last(field: Field<'_>, out: &mut Vec<u8>) {
    match field {
        Field::Null => {}
        Field::Text(bytes) | Field::Bytes(bytes) => {
            if matches!(bytes, [] | [0, ..]) {
                out.push(0);
            }
            out.extend_from_slice(bytes);
        }
        _ => encode_ascending(field, out),
    }
}

/// Whether [`encode_last`] would leave every one of `strings` as it is.
pub(crate) fn need_no_encoding(strings: &Strings) -> bool {
    // The loop has no early exit, so that it compiles to vector instructions.
    let pairs = (strings.ends.iter()).zip(strings.ends.get(1..).unwrap_or_default());
    let has_empty = pairs.fold(false, |found, (end, next)| found | (end == next));
    !has_empty
        && strings.ends.first() != Some(&0)
        && (memchr::memchr(0, &strings.data).is_none() || strings.iter().all(|text| text[0] != 0))
}

#[inline]
pub(crate) fn decode_last(encoded: &[u8], column: &mut Column) {
    if encoded.is_empty() {
        return column.push_placeholder();
    }
    match column.present() {
        Column::Text(strings) | Column::Bytes(strings) => {
            strings.push(encoded.strip_prefix(&[0]).unwrap_or(encoded));
        }
        column => Reader::new(encoded, false).decode(column),
    }
}

/// Takes fields from the start of a sort key.
pub(crate) struct Reader<'a> {
    pub rest: &'a [u8],
    /// Each byte has been XORed with this mask.
    mask: u8,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(encoded: &'a [u8], descending: bool) -> Self {
        Self {
            rest: encoded,
            mask: if descending { 0xff } else { 0 },
        }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (bytes, rest) = self.rest.split_first_chunk().expect("a sort key is whole");
        self.rest = rest;
        bytes.map(|byte| byte ^ self.mask)
    }

    /// Takes a null and returns true, or else takes any escape that stands before a value.
    #[inline]
    fn take_null(&mut self) -> bool {
        self.rest[0] == self.mask && self.take() == NULL
    }

    /// Takes the bytes up to the next zero, and says whether the string goes on after it.
    #[inline]
    fn take_piece(&mut self) -> (&'a [u8], bool) {
        let zero = memchr::memchr(self.mask, self.rest).expect("an encoded string has an end");
        let piece;
        (piece, self.rest) = self.rest.split_at(zero);
        (piece, self.take() != [0, 0])
    }

    pub(crate) fn skip(&mut self, kind: &DataType) {
        if self.take_null() {
            return;
        }
        match kind.required() {
            DataType::Text | DataType::Bytes => while self.take_piece().1 {},
            DataType::Bool => _ = self.take::<1>(),
            DataType::Date => _ = self.take::<4>(),
            DataType::Decimal(_) => _ = self.take::<DECIMAL_BYTES>(),
            DataType::List(item) => {
                while self.take() == [ITEM] {
                    self.skip(item);
                }
            }
            DataType::Map(key, value) => {
                while self.take() == [ITEM] {
                    self.skip(key);
                    self.skip(value);
                }
            }
            DataType::Struct(members) | DataType::Tuple(members) => {
                self.take::<1>();
                members.iter().for_each(|member| self.skip(&member.kind));
            }
            _ => _ = self.take::<8>(),
        }
    }

    pub(crate) fn decode(&mut self, column: &mut Column) {
        if self.take_null() {
            return column.push_placeholder();
        }
        match column.present() {
            Column::Integers(numbers)
            | Column::Timestamps(numbers)
            | Column::TimestampsTz(numbers) => {
                numbers.push(i64::from_be_bytes(self.take()) ^ i64::MIN);
            }
            Column::Floats(numbers) => {
                let rank = u64::from_be_bytes(self.take());
                numbers.push(f64::from_bits(if rank & SIGN == 0 {
                    !rank
                } else {
                    rank ^ SIGN
                }));
            }
            Column::Text(strings) | Column::Bytes(strings) => {
                let (start, mut goes_on) = (strings.data.len(), true);
                while goes_on {
                    let piece;
                    (piece, goes_on) = self.take_piece();
                    strings.data.extend_from_slice(piece);
                    strings.data.extend(goes_on.then_some(self.mask));
                }
                if self.mask != 0 {
                    flip(&mut strings.data[start..]);
                }
                strings.end_item();
            }
            Column::Bools(truths) => truths.push(self.take() == [2]),
            Column::Dates(days) => days.push(i32::from_be_bytes(self.take()) ^ i32::MIN),
            Column::Decimals(it, units) => units.push(decode_decimal(self.take(), it.scale)),
            Column::List(list) => {
                while self.take() == [ITEM] {
                    self.decode(&mut list.items);
                }
                list.end_item();
            }
            Column::Map(map) => {
                while self.take() == [ITEM] {
                    self.decode(&mut map.keys);
                    self.decode(&mut map.values);
                }
                map.end_item();
            }
            Column::Struct(it) | Column::Tuple(it) => {
                self.take::<1>();
                it.fields.iter_mut().for_each(|field| self.decode(field));
                it.len += 1;
            }
            Column::Unknown(_) | Column::Optional(_) => unreachable!("they hold no value"),
        }
    }
}

pub(crate) fn flip(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
