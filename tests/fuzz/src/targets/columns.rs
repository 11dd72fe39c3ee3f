//! Columns of any type pass the validator as they are. If it also accepts them after some changes,
//! they are still well formed, and the host can print, store and convert them.

use mrhost_batch::flat::{self, Flat, Tag};
use mrhost_batch::testing::{Choices, shown};
use mrhost_batch::typed_file::{self, FrameHeader};
use mrhost_batch::validate::rebuild;
use mrhost_batch::{Batch, Cast, Column, Compared, Schema, calendar};

/// What makes the columns, and changes to them: which column, which of its members, and to what.
pub type Case<'a> = (&'a [u8], Vec<(u8, u8, u8, &'a [u8])>);

pub fn check((choices, changes): Case<'_>) {
    let mut choices = Choices(choices);
    let (len, kind, other_kind) = (1 + choices.below(4), choices.kind(4), choices.kind(4));
    let columns = [choices.column(&kind, len)];
    let mut flats = flat::flatten(&columns, &[]);
    let mut batch = Batch::default();
    assert_eq!(rebuild(len, &[], &flats, &mut batch), Ok(()));
    assert_eq!(batch.values, columns);

    for (column, member, number, bytes) in changes {
        change(&mut flats, column.into(), member, number, bytes);
    }
    if rebuild(len, &[], &flats, &mut batch).is_err() {
        return;
    }
    assert!(batch.columns().all(|it| it.len() == len && is_sound(it)));
    let buffers = |it: &Flat<'_>| (it.tag, it.length, [it.presence, it.ends, it.data].concat());
    let kept = flat::flatten(&batch.values, &[]);
    assert!(kept.iter().map(buffers).eq(flats.iter().map(buffers)));
    check_stored(&batch);

    let other = Batch {
        len: 1,
        keys: Vec::new(),
        values: vec![choices.column(&other_kind, 1)],
        ..Batch::default()
    };
    if let Ok(wide) = Schema::of(&batch).unify(&Schema::of(&other), Compared::default(), "") {
        for narrow in [&batch, &other] {
            // A number may not fit, but never a shape.
            let widened = wide.widen(narrow, &mut |piece| {
                assert!(wide.matches(piece) && piece.columns().all(is_sound));
                Ok(())
            });
            if let Err(error) = widened {
                let message = error.to_string();
                assert!(
                    message.contains("does not fit") || message.contains("null"),
                    "{message}"
                );
            }
        }
    }
    for column in batch.columns() {
        if let Ok(cast) = Cast::column(column, &other_kind) {
            assert!(cast.has_kind(&other_kind) && cast.len() == len && is_sound(&cast));
        }
    }
}

fn change<'a>(flats: &mut Vec<Flat<'a>>, column: usize, member: u8, number: u8, bytes: &'a [u8]) {
    let Some(index) = column.checked_rem(flats.len()) else {
        return;
    };
    // Mostly small, and otherwise near the top of the range.
    let count = i32::from(number as i8) as u32;
    let flat = &mut flats[index];
    match member % 12 {
        0 => flat.tag = super::pick(&Tag::ALL, number),
        1 => flat.name = str::from_utf8(bytes).unwrap_or_default(),
        2 => flat.precision = number,
        3 => flat.scale = number,
        4 => flat.nullable ^= true,
        5 => flat.children = count,
        6 => flat.length = count,
        7 => flat.presence = bytes,
        8 => flat.ends = bytes,
        9 => flat.data = bytes,
        10 => flats.insert(index, flats[index]),
        _ => _ = flats.remove(index),
    }
}

fn check_stored(batch: &Batch) {
    let mut frame = Vec::new();
    typed_file::encode_frame(batch, &mut frame);
    let mut rest = &frame[..];
    let header = FrameHeader::read(&mut rest).unwrap();
    let stored = header.read_batch(rest, &mut Vec::new()).unwrap();
    for (column, stored) in batch.columns().zip(stored.columns()) {
        for row in 0..batch.len {
            assert_eq!(
                shown(column.get(row)),
                shown(stored.slice(row..row + 1).get(0))
            );
        }
    }
}

/// The invariants of a column, stated again.
fn is_sound(column: &Column) -> bool {
    let cuts =
        |ends: &[u32], total| ends.is_sorted() && *ends.last().unwrap_or(&0) as usize == total;
    match column {
        Column::Text(it) | Column::Bytes(it) => cuts(&it.ends, it.data.len()),
        Column::Dates(days) => days.iter().all(|it| calendar::DAYS.contains(it)),
        Column::Timestamps(times) | Column::TimestampsTz(times) => {
            times.iter().all(|it| calendar::MICROS.contains(it))
        }
        Column::Decimals(decimal, units) => {
            let digits = |it: &i128| it.unsigned_abs().to_string().len();
            decimal.scale <= decimal.precision
                && units
                    .iter()
                    .all(|it| digits(it) <= decimal.precision.into())
        }
        Column::List(it) => cuts(&it.ends, it.items.len()) && is_sound(&it.items),
        Column::Map(it) => {
            let sides = [&it.keys, &it.values];
            !it.keys.kind().is_optional()
                && sides
                    .iter()
                    .all(|side| cuts(&it.ends, side.len()) && is_sound(side))
        }
        Column::Struct(it) | Column::Tuple(it) => {
            it.names.len() == it.fields.len()
                && it
                    .fields
                    .iter()
                    .all(|field| field.len() == it.len && is_sound(field))
        }
        Column::Optional(it) => it.presence.len() == it.values.len() && is_sound(&it.values),
        Column::Integers(_) | Column::Floats(_) | Column::Bools(_) | Column::Unknown(_) => true,
    }
}
