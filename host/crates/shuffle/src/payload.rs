//! The bytes of a record's fields where their order does not matter.
//!
//! Every item takes at least a byte, so a payload's size bounds the memory of its decoded form.

use mrhost_batch::{Column, DataType, Presence};

use super::entry::{read_integer, read_varint, write_integer, write_varint};

#[inline]
pub(crate) fn encode(column: &Column, row: usize, out: &mut Vec<u8>) {
    match column {
        Column::Integers(numbers) => write_integer(numbers[row], out),
        Column::Floats(numbers) => out.extend(numbers[row].to_le_bytes()),
        Column::Text(strings) | Column::Bytes(strings) => {
            let bytes = strings.get(row);
            write_varint(bytes.len() as u64, out);
            out.extend_from_slice(bytes);
        }
        _ => encode_other(column, row, out),
    }
}

fn encode_other(column: &Column, row: usize, out: &mut Vec<u8>) {
    match column {
        Column::Bools(truths) => out.push(truths[row].into()),
        Column::Dates(days) => write_integer(days[row].into(), out),
        Column::Timestamps(micros) | Column::TimestampsTz(micros) => {
            out.extend(micros[row].to_le_bytes());
        }
        Column::Decimals(_, units) => {
            let low = units[row] as i64;
            write_integer(low, out);
            write_integer(((units[row] - i128::from(low)) >> 64) as i64, out);
        }
        Column::List(list) => {
            write_varint(list.span(row).len() as u64, out);
            (list.span(row)).for_each(|item| encode(&list.items, item, out));
        }
        Column::Map(map) => {
            write_varint(map.span(row).len() as u64, out);
            for entry in map.span(row) {
                encode(&map.keys, entry, out);
                encode(&map.values, entry, out);
            }
        }
        Column::Struct(it) | Column::Tuple(it) if !it.fields.is_empty() => {
            it.fields.iter().for_each(|field| encode(field, row, out));
        }
        Column::Optional(optional) => {
            out.push(optional.presence[row] as u8);
            if optional.presence[row] == Presence::Value || has_fields(&optional.values) {
                encode(&optional.values, row, out);
            }
        }
        _ => out.push(0),
    }
}

/// A null of such a column takes room in every field, so its placeholders are encoded too.
fn has_fields(column: &Column) -> bool {
    matches!(column, Column::Struct(_) | Column::Tuple(_))
}

/// Adds one item to each of `columns` from the payload at `position`.
#[inline]
pub(crate) fn decode_fields(block: &[u8], position: &mut usize, columns: &mut [Column]) {
    for column in columns {
        decode(block, position, column);
    }
}

#[inline]
fn decode(block: &[u8], position: &mut usize, column: &mut Column) {
    match column {
        Column::Integers(numbers) => numbers.push(read_integer(block, position)),
        Column::Floats(numbers) => numbers.push(f64::from_le_bytes(take(block, position))),
        Column::Text(strings) | Column::Bytes(strings) => {
            let length = read_varint(block, position) as usize;
            strings.push(&block[*position..*position + length]);
            *position += length;
        }
        _ => decode_other(block, position, column),
    }
}

fn decode_other(block: &[u8], position: &mut usize, column: &mut Column) {
    match column {
        Column::Bools(truths) => truths.push(take(block, position) == [1]),
        Column::Dates(days) => days.push(read_integer(block, position) as i32),
        Column::Timestamps(micros) | Column::TimestampsTz(micros) => {
            micros.push(i64::from_le_bytes(take(block, position)));
        }
        Column::Decimals(_, units) => {
            let low = i128::from(read_integer(block, position));
            units.push((i128::from(read_integer(block, position)) << 64) + low);
        }
        Column::List(list) => {
            (0..read_varint(block, position))
                .for_each(|_| decode(block, position, &mut list.items));
            list.end_item();
        }
        Column::Map(map) => {
            for _ in 0..read_varint(block, position) {
                decode(block, position, &mut map.keys);
                decode(block, position, &mut map.values);
            }
            map.end_item();
        }
        Column::Struct(it) | Column::Tuple(it) if !it.fields.is_empty() => {
            decode_fields(block, position, &mut it.fields);
            it.len += 1;
        }
        Column::Optional(optional) => {
            let [presence] = take(block, position).map(Presence::from_byte);
            optional.presence.push(presence);
            match presence == Presence::Value || has_fields(&optional.values) {
                true => decode(block, position, &mut optional.values),
                false => optional.values.push_placeholder(),
            }
        }
        _ => {
            *position += 1;
            column.push_placeholder();
        }
    }
}

#[inline]
fn take<const N: usize>(block: &[u8], position: &mut usize) -> [u8; N] {
    *position += N;
    *(block[*position - N..].first_chunk()).expect("a payload is whole")
}

/// Moves `position` past one item.
pub(crate) fn skip(kind: &DataType, block: &[u8], position: &mut usize) {
    match kind {
        DataType::Integer | DataType::Date => _ = read_varint(block, position),
        DataType::Text | DataType::Bytes => *position += read_varint(block, position) as usize,
        DataType::Float | DataType::Timestamp | DataType::TimestampTz => *position += 8,
        DataType::Decimal(_) => (0..2).for_each(|_| _ = read_varint(block, position)),
        DataType::List(item) => {
            (0..read_varint(block, position)).for_each(|_| skip(item, block, position));
        }
        DataType::Map(key, value) => {
            for _ in 0..read_varint(block, position) {
                skip(key, block, position);
                skip(value, block, position);
            }
        }
        DataType::Struct(members) | DataType::Tuple(members) if !members.is_empty() => {
            members
                .iter()
                .for_each(|member| skip(&member.kind, block, position));
        }
        DataType::Optional(kind) => {
            let is_value = take(block, position) == [Presence::Value as u8];
            if is_value || matches!(**kind, DataType::Struct(_) | DataType::Tuple(_)) {
                skip(kind, block, position);
            }
        }
        DataType::Unknown | DataType::Bool | DataType::Struct(_) | DataType::Tuple(_) => {
            *position += 1
        }
    }
}
