//! Thrift's compact encoding, as far as a footer needs it: a tree of the wanted fields.

use std::collections::BTreeMap;

use super::damage::{Outcome, damaged};

const MAX_DEPTH: usize = 32;

// These are the codes of Thrift's types.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// What a field must be, in order to be kept.
#[derive(Clone, Copy)]
pub enum Wanted {
    Integer,
    Binary,
    /// The field is a struct, and all its fields that are not collections are kept.
    Whole,
    /// The field is a list of structs, and these fields of each are kept.
    List(&'static [(i16, Wanted)]),
    Struct(&'static [(i16, Wanted)]),
}

/// A struct's fields, by number.
pub type Fields<'a> = BTreeMap<i16, Value<'a>>;

pub enum Value<'a> {
    Bool(bool),
    Byte(u8),
    /// The number comes after the code of its type.
    Integer(u8, i64),
    Binary(&'a [u8]),
    /// A list holds its structs encoded, and their count. A footer has too many to hold as trees.
    List(Vec<u8>, usize),
    Struct(Fields<'a>),
}

impl Value<'_> {
    pub fn of(number: i64) -> Self {
        Self::Integer(I64, number)
    }

    pub fn of_i32(number: i64) -> Self {
        Self::Integer(I32, number)
    }
}

pub fn integer(fields: &Fields<'_>, id: i16) -> Option<i64> {
    match fields.get(&id)? {
        Value::Integer(_, number) => Some(*number),
        _ => None,
    }
}

pub fn binary<'a>(fields: &Fields<'a>, id: i16) -> Option<&'a [u8]> {
    match fields.get(&id)? {
        Value::Binary(bytes) => Some(bytes),
        _ => None,
    }
}

/// A visitor is given each struct of a list, and the numbers of the fields that lead to that list.
/// It may change the struct, and returns whether to keep it.
pub type Visitor<'a, 'b> = &'b mut dyn FnMut(&[i16], &mut Fields<'a>) -> Outcome<bool>;

/// Decodes the `wanted` fields of the struct in `bytes`. As in Thrift's own readers, a field of an
/// unexpected type is passed over.
pub fn decode<'a>(
    bytes: &'a [u8],
    wanted: &'static [(i16, Wanted)],
    visitor: Visitor<'a, '_>,
) -> Outcome<Fields<'a>> {
    let path = Vec::new();
    Decoder {
        bytes,
        path,
        visitor,
    }
    .fields(Some(wanted))
}

struct Decoder<'a, 'b> {
    bytes: &'a [u8],
    path: Vec<i16>,
    visitor: Visitor<'a, 'b>,
}

const MALFORMED: &str = "its footer is malformed";

impl<'a> Decoder<'a, '_> {
    fn take(&mut self, count: u64) -> Outcome<&'a [u8]> {
        let count = usize::try_from(count).map_err(|_| damaged(MALFORMED))?;
        self.bytes
            .split_off(..count)
            .ok_or_else(|| damaged(MALFORMED))
    }

    fn byte(&mut self) -> Outcome<u8> {
        Ok(self.take(1)?[0])
    }

    fn varint(&mut self) -> Outcome<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(damaged(MALFORMED))
    }

    fn zigzag(&mut self) -> Outcome<i64> {
        let number = self.varint()?;
        Ok((number >> 1) as i64 ^ -((number & 1) as i64))
    }

    /// If `wanted` is `None`, every field that is not a collection is kept.
    fn fields(&mut self, wanted: Option<&'static [(i16, Wanted)]>) -> Outcome<Fields<'a>> {
        let (mut fields, mut id) = (Fields::new(), 0i16);
        loop {
            let header = self.byte()?;
            let code = header & 15;
            id = match (code, header >> 4) {
                (0, _) => return Ok(fields),
                (_, 0) => self.zigzag()? as i16,
                (_, step) => id.wrapping_add(step.into()),
            };
            let kind = match wanted {
                Some(wanted) => wanted
                    .iter()
                    .find(|field| field.0 == id)
                    .map(|field| field.1),
                None => Some(Wanted::Whole),
            };
            let value = match code {
                TRUE | FALSE => Some(Value::Bool(code == TRUE)),
                _ => self.nested(id, code, kind)?,
            };
            let is_wanted = |value: &Value<'_>| {
                wanted.is_none()
                    || matches!(
                        (kind, value),
                        (Some(Wanted::Integer), Value::Integer(..))
                            | (Some(Wanted::Binary), Value::Binary(_))
                            | (Some(Wanted::List(_)), Value::List(..))
                            | (Some(Wanted::Struct(_) | Wanted::Whole), Value::Struct(_))
                    )
            };
            fields.extend(value.filter(is_wanted).map(|value| (id, value)));
        }
    }

    fn nested(&mut self, id: i16, code: u8, wanted: Option<Wanted>) -> Outcome<Option<Value<'a>>> {
        if self.path.len() == MAX_DEPTH {
            return Err(damaged(MALFORMED));
        }
        self.path.push(id);
        let value = self.value(code, wanted);
        self.path.pop();
        value
    }

    /// Every value takes at least a byte, so no count can make this loop for long.
    fn value(&mut self, code: u8, wanted: Option<Wanted>) -> Outcome<Option<Value<'a>>> {
        Ok(Some(match code {
            TRUE | FALSE | BYTE => Value::Byte(self.byte()?),
            I16 | I32 | I64 => Value::Integer(code, self.zigzag()?),
            DOUBLE => return self.take(8).map(|_| None),
            UUID => return self.take(16).map(|_| None),
            BINARY => {
                let length = self.varint()?;
                Value::Binary(self.take(length)?)
            }
            LIST | SET => return self.list(wanted),
            MAP => {
                let count = self.varint()?;
                let codes = if count > 0 { self.byte()? } else { 0 };
                for _ in 0..count {
                    self.nested(0, codes >> 4, None)?;
                    self.nested(0, codes & 15, None)?;
                }
                return Ok(None);
            }
            STRUCT => Value::Struct(self.fields(match wanted {
                Some(Wanted::Struct(fields)) => Some(fields),
                Some(Wanted::Whole) => None,
                _ => Some(&[]),
            })?),
            _ => return Err(damaged(MALFORMED)),
        }))
    }

    fn list(&mut self, wanted: Option<Wanted>) -> Outcome<Option<Value<'a>>> {
        let header = self.byte()?;
        let (code, count) = match header >> 4 {
            15 => (header & 15, self.varint()?),
            count => (header & 15, count.into()),
        };
        let (Some(Wanted::List(wanted)), true) = (wanted, code == STRUCT || count == 0) else {
            for _ in 0..count {
                self.nested(0, code, None)?;
            }
            return Ok(None);
        };
        let (mut encoded, mut kept) = (Vec::new(), 0);
        for _ in 0..count {
            let mut fields = self.fields(Some(wanted))?;
            if (self.visitor)(&self.path, &mut fields)? {
                encode(&fields, &mut encoded);
                kept += 1;
            }
        }
        Ok(Some(Value::List(encoded, kept)))
    }
}

pub fn encode(fields: &Fields<'_>, out: &mut Vec<u8>) {
    for (&id, value) in fields {
        // Each header takes the long form, which does not depend on the field before.
        out.push(match value {
            Value::Bool(true) => TRUE,
            Value::Bool(false) => FALSE,
            Value::Byte(_) => BYTE,
            Value::Integer(code, _) => *code,
            Value::Binary(_) => BINARY,
            Value::List(..) => LIST,
            Value::Struct(_) => STRUCT,
        });
        push_zigzag(id.into(), out);
        match value {
            Value::Bool(_) => {}
            Value::Byte(byte) => out.push(*byte),
            Value::Integer(_, number) => push_zigzag(*number, out),
            Value::Binary(bytes) => {
                push_varint(bytes.len() as u64, out);
                out.extend_from_slice(bytes);
            }
            Value::List(encoded, count) => {
                out.push(0xf0 | STRUCT);
                push_varint(*count as u64, out);
                out.extend_from_slice(encoded);
            }
            Value::Struct(fields) => encode(fields, out),
        }
    }
    out.push(0);
}

fn push_zigzag(number: i64, out: &mut Vec<u8>) {
    push_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

fn push_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
