//! Reads values in Avro's binary encoding: as JSON, into a column, or only to pass over them.

use mrhost_batch::{Column, Struct};

use super::schema::{Field, Schema, Type, Union};
use crate::input::json::Json;
use crate::input::row::{self, BadValue, Decoding, Matching, Meaning, Scalar};
use crate::input::spark_calendar::Doubt;

/// Records, arrays and maps may nest this deep. Only a type that contains itself comes near it.
pub(super) const MAX_DEPTH: usize = 128;

pub(super) enum Fault {
    Damage(&'static str),
    TooDeep,
    /// The record is over `--max-record-size`.
    TooLong,
    /// See [`Datum::steps_left`].
    TooManySteps,
    Value(BadValue),
}

impl From<BadValue> for Fault {
    fn from(bad: BadValue) -> Self {
        Self::Value(bad)
    }
}

impl Fault {
    /// Says where in its column a bad value is.
    pub(super) fn map(self, place: impl FnOnce(BadValue) -> BadValue) -> Self {
        match self {
            Self::Value(bad) => Self::Value(place(bad)),
            other => other,
        }
    }
}

type Read<T = ()> = Result<T, Fault>;

const CUT_SHORT: Fault = Fault::Damage("a value runs past the end of its block");
const NO_SUCH_CHOICE: Fault = Fault::Damage("a union or an enum has no such choice");

/// Reads a zigzag number of up to ten bytes, and returns it with its length.
#[inline]
pub(super) fn long(bytes: &[u8]) -> Option<(i64, usize)> {
    let mut bits = 0_u64;
    for (index, byte) in bytes.iter().take(10).enumerate() {
        bits |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some(((bits >> 1) as i64 ^ -((bits & 1) as i64), index + 1));
        }
    }
    None
}

/// The start of a value.
enum Start<'a> {
    Null,
    Scalar(Meaning, Scalar<'a>),
    Array(usize),
    Map(usize),
    Record(usize, &'a [Field]),
    /// This holds a union's type, and the index of a branch that is not null.
    Branch(usize, &'a Union, usize),
    Default(usize, &'a [u8]),
}

pub(super) struct Datum<'a> {
    pub schema: &'a Schema,
    /// This is the rest of the block.
    pub bytes: &'a [u8],
    /// Nulls and records take no bytes, so only this count bounds the time spent on them.
    pub steps_left: u64,
    pub doubt: Doubt,
}

impl<'a> Datum<'a> {
    #[inline(always)]
    fn long(&mut self) -> Read<i64> {
        let (number, length) = long(self.bytes).ok_or(CUT_SHORT)?;
        self.bytes = &self.bytes[length..];
        Ok(number)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        self.bytes.split_off(..length).ok_or(CUT_SHORT)
    }

    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        self.take(N)?.first_chunk().copied().ok_or(CUT_SHORT)
    }

    #[inline(always)]
    fn string(&mut self) -> Read<&'a [u8]> {
        let length = self.long()?;
        self.take(length as usize)
    }

    #[inline(always)]
    fn choice<T>(&mut self, choices: &'a [T]) -> Read<&'a T> {
        choices.get(self.long()? as usize).ok_or(NO_SUCH_CHOICE)
    }

    #[inline(always)]
    pub(super) fn step(&mut self) -> Read {
        self.steps_left = self.steps_left.checked_sub(1).ok_or(Fault::TooManySteps)?;
        Ok(())
    }

    #[inline(always)]
    fn start(&mut self, mut of: usize, depth: usize) -> Read<Start<'a>> {
        let types = &self.schema.types;
        if let Type::Optional(branches) = &types[of] {
            of = *self.choice(branches)?;
        }
        let plain = |scalar| Start::Scalar(Meaning::Plain, scalar);
        Ok(match &types[of] {
            Type::Long(meaning) => Start::Scalar(*meaning, Scalar::Integer(self.long()?)),
            Type::Bytes(meaning) => Start::Scalar(*meaning, Scalar::Bytes(self.string()?)),
            Type::Null => self.step().map(|()| Start::Null)?,
            Type::Bool => plain(Scalar::Bool(match self.array()? {
                [byte @ (0 | 1)] => byte == 1,
                _ => return Err(Fault::Damage("a boolean is neither 0 nor 1")),
            })),
            Type::Float => plain(Scalar::Float(f32::from_le_bytes(self.array()?))),
            Type::Double => plain(Scalar::Double(f64::from_le_bytes(self.array()?))),
            Type::Fixed(size, meaning) => {
                self.step()?;
                Start::Scalar(*meaning, Scalar::Bytes(self.take(*size)?))
            }
            Type::Enum(symbols) => Start::Scalar(
                Meaning::Text,
                Scalar::Bytes(self.choice(symbols)?.as_bytes()),
            ),
            Type::LegacyLong(meaning, rebase) => {
                let stored = Scalar::Integer(self.long()?);
                Start::Scalar(*meaning, rebase.apply(stored, &mut self.doubt))
            }
            Type::Union(union) => {
                let index = if union.has_index {
                    self.long()? as usize
                } else {
                    0
                };
                match types[union.branches.get(index).ok_or(NO_SUCH_CHOICE)?.of] {
                    Type::Null => self.step().map(|()| Start::Null)?,
                    _ => Start::Branch(of, union, index),
                }
            }
            Type::Default(of, bytes) => Start::Default(*of, bytes),
            _ if depth >= MAX_DEPTH => return Err(Fault::TooDeep),
            Type::Array(items) => Start::Array(*items),
            Type::Map(values) => Start::Map(*values),
            Type::Record(record) => self.step().map(|()| Start::Record(of, &record.fields))?,
            Type::Optional(_) => unreachable!("no branch is a union"),
        })
    }

    /// Has `read` take a default's `bytes` in place of the block's.
    fn with_default(&mut self, bytes: &'a [u8], read: impl FnOnce(&mut Self) -> Read) -> Read {
        let block = std::mem::replace(&mut self.bytes, bytes);
        let outcome = read(self);
        self.bytes = block;
        outcome
    }

    /// Calls `item` with the index of each item of an array or a map.
    fn items(&mut self, mut item: impl FnMut(&mut Self, usize) -> Read) -> Read {
        let mut index = 0;
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            } else if count < 0 {
                // A size in bytes follows, for readers that jump over the items unchecked.
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                item(self, index)?;
                index += 1;
            }
        }
    }

    pub(super) fn skip(&mut self, of: usize, depth: usize) -> Read {
        match self.start(of, depth)? {
            Start::Null | Start::Scalar(..) | Start::Default(..) => Ok(()),
            Start::Branch(_, union, index) => self.skip(union.branches[index].of, depth),
            Start::Array(items) => self.items(|this, _| this.skip(items, depth + 1)),
            Start::Map(values) => {
                self.items(|this, _| this.string().and_then(|_| this.skip(values, depth + 1)))
            }
            Start::Record(_, fields) => fields
                .iter()
                .try_for_each(|field| self.skip(field.of, depth + 1)),
        }
    }

    /// Writes a value as JSON. If JSON cannot hold a part, `unfit` says what that is, and the value
    /// is still read to its end.
    pub(super) fn write(
        &mut self,
        of: usize,
        depth: usize,
        json: &mut Json<'_>,
        unfit: &mut Option<String>,
    ) -> Read {
        if json.is_too_long() {
            return self.skip(of, depth);
        }
        let comma = |index| if index > 0 { &b","[..] } else { b"" };
        match self.start(of, depth)? {
            Start::Null => json.raw(b"null"),
            Start::Default(of, bytes) => {
                self.with_default(bytes, |this| this.write(of, depth, json, unfit))?;
            }
            Start::Branch(_, union, index) if union.needs_names => {
                json.raw(b"{");
                json.raw(&union.branches[index].label);
                self.write(union.branches[index].of, depth, json, unfit)?;
                json.raw(b"}");
            }
            Start::Branch(_, union, index) => {
                self.write(union.branches[index].of, depth, json, unfit)?;
            }
            Start::Scalar(meaning, scalar) => {
                if let Err(what) = meaning.write(scalar, json) {
                    unfit.get_or_insert_with(|| what.into());
                }
            }
            Start::Array(items) => {
                json.raw(b"[");
                self.items(|this, index| {
                    json.raw(comma(index));
                    this.write(items, depth + 1, json, unfit)
                })?;
                json.raw(b"]");
            }
            Start::Map(values) => {
                json.raw(b"{");
                self.items(|this, index| {
                    json.raw(comma(index));
                    if json.text(this.string()?).is_err() {
                        unfit.get_or_insert_with(|| "a key that is not UTF-8".into());
                    }
                    json.raw(b":");
                    this.write(values, depth + 1, json, unfit)
                })?;
                json.raw(b"}");
            }
            Start::Record(_, fields) => {
                json.raw(b"{");
                for (index, field) in fields.iter().enumerate() {
                    let was_fit = unfit.is_none();
                    json.raw(comma(index));
                    json.raw(&field.label);
                    self.write(field.of, depth + 1, json, unfit)?;
                    if let (true, 0, Some(what)) = (was_fit, depth, &mut *unfit) {
                        *what += &format!(" in column {}", field.name);
                    }
                }
                json.raw(b"}");
            }
        }
        Ok(())
    }

    pub(super) fn read(
        &mut self,
        of: usize,
        depth: usize,
        column: &mut Column,
        matching: &mut Matching,
        decoding: &mut Decoding,
    ) -> Read {
        let start = match self.start(of, depth)? {
            Start::Null if column.push_null() => return Ok(()),
            Start::Null => return Err(BadValue::no_value("null", column).into()),
            Start::Default(of, bytes) => {
                return self.with_default(bytes, |this| {
                    this.read(of, depth, column, matching, decoding)
                });
            }
            Start::Branch(of, union, index) => {
                return self.read_branch((of, union, index), depth, column, matching, decoding);
            }
            start => start,
        };
        let (depth, mut item_bytes) = (depth + 1, None);
        match (start, column.present()) {
            (Start::Scalar(meaning, scalar), column) => {
                if let Scalar::Bytes(bytes) = scalar {
                    decoding.spend(bytes.len())?;
                }
                meaning.push(scalar, column, &decoding.spec)?;
            }
            (Start::Array(items), Column::List(list)) => {
                self.items(|this, index| {
                    decoding
                        .spend(*item_bytes.get_or_insert_with(|| row::item_bytes(&list.items)))?;
                    let read =
                        this.read(items, depth, &mut list.items, matching.of_items(), decoding);
                    read.map_err(|fault| fault.map(|bad| bad.in_item(index)))
                })?;
                list.end_item();
            }
            (Start::Map(values), Column::Map(map)) => {
                self.items(|this, _| {
                    let key = this.string()?;
                    decoding.spend(
                        key.len() + *item_bytes.get_or_insert_with(|| row::item_bytes(&map.values)),
                    )?;
                    (decoding.spec.spellings.push(key, &mut map.keys)).map_err(BadValue::in_key)?;
                    let read = this.read(
                        values,
                        depth,
                        &mut map.values,
                        matching.of_items(),
                        decoding,
                    );
                    read.map_err(|fault| fault.map(|bad| bad.in_entry(&map.keys)))
                })?;
                map.end_item();
            }
            (Start::Record(of, fields), Column::Struct(to)) => {
                matching.match_fields(of, fields.iter().map(|field| &*field.name), to);
                self.read_fields(fields, depth, &mut to.fields, matching, decoding)?;
                matching.end_struct(to)?;
            }
            (Start::Record(_, []), Column::Bools(truths)) => truths.push(true),
            (Start::Array(_), column) => {
                return Err(BadValue::other_type(b"an array", column).into());
            }
            (Start::Map(_), column) => return Err(BadValue::other_type(b"a map", column).into()),
            (_, column) => return Err(BadValue::other_type(b"a record", column).into()),
        }
        Ok(())
    }

    /// A struct that has a field named for one of the union's branches gets the value in that
    /// branch's field. Any other column gets the value itself.
    fn read_branch(
        &mut self,
        (of, union, index): (usize, &Union, usize),
        depth: usize,
        column: &mut Column,
        matching: &mut Matching,
        decoding: &mut Decoding,
    ) -> Read {
        let branch = &union.branches[index];
        let Column::Struct(fields) = column.required() else {
            return self.read(branch.of, depth, column, matching, decoding);
        };
        matching.match_fields(
            of,
            union.branches.iter().map(|branch| &*branch.name),
            fields,
        );
        let width = fields.fields.len();
        if matching.places.iter().all(Option::is_none) {
            // Each branch is matched to the struct on its own.
            (matching.inner).resize_with(width + union.branches.len(), Matching::default);
            return self.read(
                branch.of,
                depth,
                column,
                &mut matching.inner[width + index],
                decoding,
            );
        }
        let Column::Struct(Struct { names, fields, len }) = column.present() else {
            unreachable!("the column holds structs");
        };
        for (place, (name, field)) in names.iter().zip(fields).enumerate() {
            if matching.places[index] == Some(place) {
                let read = self.read(
                    branch.of,
                    depth,
                    field,
                    &mut matching.inner[place],
                    decoding,
                );
                read.map_err(|fault| fault.map(|bad| bad.in_field(name)))?;
            } else if !field.push_null() {
                return Err(BadValue::no_value("null", field).in_field(name).into());
            }
        }
        *len += 1;
        match matching.places[index] {
            Some(_) => Ok(()),
            None => self.skip(branch.of, depth),
        }
    }

    /// Reads a record's `fields` into the `columns` that `matching` gives them.
    pub(super) fn read_fields(
        &mut self,
        fields: &[Field],
        depth: usize,
        columns: &mut [Column],
        matching: &mut Matching,
        decoding: &mut Decoding,
    ) -> Read {
        for (field, place) in fields.iter().zip(&matching.places) {
            match *place {
                Some(at) => self
                    .read(
                        field.of,
                        depth,
                        &mut columns[at],
                        &mut matching.inner[at],
                        decoding,
                    )
                    .map_err(|fault| fault.map(|bad| bad.in_field(&field.name)))?,
                None => self.skip(field.of, depth)?,
            }
        }
        Ok(())
    }
}
