//! Turns a serialized writable into a field.

use std::io;

use mrhost_batch::{Column, Field};

use super::invalid;
use crate::format::sequence::{Writable, vint};

/// Adds `object` to `columns`, which have the kinds of `class`.
#[inline]
pub(super) fn push(class: Writable, object: &[u8], columns: &mut [Column]) -> io::Result<()> {
    match (field(class, object), columns) {
        (Some(field), [column]) => column.push(field),
        (None, []) if object.is_empty() => {}
        _ => return Err(invalid("a key or value does not fit its class")),
    }
    Ok(())
}

#[inline]
fn field(class: Writable, mut object: &[u8]) -> Option<Field<'_>> {
    Some(match class {
        Writable::Null => return None,
        Writable::Text => {
            let length = vint::read(&mut object).ok()?;
            (length == object.len()).then_some(Field::Text(object))?
        }
        Writable::Bytes => {
            let (length, bytes) = object.split_first_chunk()?;
            (u32::from_be_bytes(*length) as usize == bytes.len()).then_some(Field::Bytes(bytes))?
        }
        Writable::Int => Field::Integer(i32::from_be_bytes(object.try_into().ok()?).into()),
        Writable::Long => Field::Integer(i64::from_be_bytes(object.try_into().ok()?)),
        Writable::Float => Field::Float(f32::from_be_bytes(object.try_into().ok()?).into()),
        Writable::Double => Field::Float(f64::from_be_bytes(object.try_into().ok()?)),
        Writable::Other => Field::Bytes(object),
    })
}
