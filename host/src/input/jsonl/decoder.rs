//! Decodes JSON straight into columns.

use std::collections::HashMap;

use super::parser::{Expected, Fault, Parser};
use crate::format::batch::{Column, Kind, List, MAX_MEMBERS, Map, Member};
use crate::input::row::simd::LANES;
use crate::input::row::{self, BadValue, Decoded, Decoding};

/// A longer label is not remembered.
const MAX_LABEL_BYTES: usize = 256;

/// What is remembered for one column, and for those inside it.
pub(crate) enum Decoder {
    Scalar,
    /// Of a list's items or a map's values.
    Items(Box<Decoder>),
    Object(Box<ObjectDecoder>),
}

impl Decoder {
    pub(crate) fn new(kind: &Kind) -> Self {
        match kind.required() {
            Kind::List(item) | Kind::Map(_, item) => Self::Items(Self::new(item).into()),
            Kind::Struct(members) => Self::Object(ObjectDecoder::new(members, Vec::new()).into()),
            _ => Self::Scalar,
        }
    }

    /// Adds the value that all of `text` is.
    pub(crate) fn push(
        &mut self,
        text: &[u8],
        column: &mut Column,
        decoding: &mut Decoding,
    ) -> Decoded {
        let mut parser = Parser::new(text, text.len());
        let read = self.read(&mut parser, column, decoding, 0);
        match read.and_then(|()| Ok(parser.end()?)) {
            Ok(()) => Ok(()),
            Err(Fault::Value(bad)) => Err(bad),
            Err(Fault::Syntax(expected)) => Err(BadValue::new(
                format!("is not JSON: expected {}", expected.words()),
                "a list, a map or a struct is read from JSON; read other spellings as text",
            )),
        }
    }

    #[inline(always)]
    fn read(
        &mut self,
        parser: &mut Parser<'_>,
        column: &mut Column,
        decoding: &mut Decoding,
        depth: usize,
    ) -> Result<(), Fault> {
        match parser.peek() {
            b'"' => {
                let text = parser.string()?.unescaped(&mut decoding.scratch);
                match column.present() {
                    Column::Text(strings) => row::push_text(text, strings)?,
                    // Many writers put large integers and decimals in quotes.
                    column => decoding.spec.spellings.push(text, column)?,
                }
            }
            b'{' | b'[' => self.read_nested(parser, column.present(), decoding, depth + 1)?,
            _ => match parser.literal()? {
                [b'n', ..] if column.push_null() => {}
                [b'n', ..] => return Err(BadValue::no_value("null", column).into()),
                literal => push_literal(literal, column.present(), &decoding.spec.spellings)?,
            },
        }
        Ok(())
    }

    fn read_nested(
        &mut self,
        parser: &mut Parser<'_>,
        column: &mut Column,
        decoding: &mut Decoding,
        depth: usize,
    ) -> Result<(), Fault> {
        let opening = parser.peek();
        parser.at += 1;
        match (opening, self, column) {
            (b'[', Self::Items(item), Column::List(list)) => {
                item.read_list(parser, list, decoding, depth)
            }
            (b'{', Self::Items(value), Column::Map(map)) => {
                value.read_map(parser, map, decoding, depth)
            }
            (b'{', Self::Object(object), Column::Struct(it)) => {
                object.read(parser, &mut it.fields, it.len, decoding, depth)?;
                it.len += 1;
                Ok(())
            }
            (b'[', _, column) => Err(BadValue::other_type(b"an array", column).into()),
            (.., column) => Err(BadValue::other_type(b"an object", column).into()),
        }
    }

    fn read_list(
        &mut self,
        parser: &mut Parser<'_>,
        list: &mut List,
        decoding: &mut Decoding,
        depth: usize,
    ) -> Result<(), Fault> {
        let (mut index, mut item_bytes) = (0, None);
        while parser.item(index == 0)? {
            decoding.spend(*item_bytes.get_or_insert_with(|| row::item_bytes(&list.items)))?;
            let read = self.read(parser, &mut list.items, decoding, depth);
            read.map_err(|fault| fault.map(|bad| bad.in_item(index)))?;
            index += 1;
        }
        list.end_item();
        Ok(())
    }

    fn read_map(
        &mut self,
        parser: &mut Parser<'_>,
        map: &mut Map,
        decoding: &mut Decoding,
        depth: usize,
    ) -> Result<(), Fault> {
        let mut item_bytes = None;
        while let Some(name) = parser.member(item_bytes.is_none())? {
            decoding.spend(*item_bytes.get_or_insert_with(|| row::item_bytes(&map.values)))?;
            let name = name.unescaped(&mut decoding.scratch);
            (decoding.spec.spellings.push(name, &mut map.keys)).map_err(BadValue::in_key)?;
            let read = self.read(parser, &mut map.values, decoding, depth);
            read.map_err(|fault| fault.map(|bad| bad.in_entry(&map.keys)))?;
        }
        map.end_item();
        Ok(())
    }
}

#[inline]
fn push_literal(literal: &[u8], column: &mut Column, spellings: &row::Spellings) -> Decoded {
    let may_fit = match (literal[0], &*column) {
        (b't' | b'f', column) => matches!(column, Column::Bools(_)),
        (_, Column::Integers(_) | Column::Floats(_) | Column::Decimals(..)) => true,
        (_, Column::Dates(_) | Column::Timestamps(_) | Column::TimestampsTz(_)) => {
            spellings.names_date_formats()
        }
        _ => false,
    };
    match may_fit && spellings.push(literal, column).is_ok() {
        true => Ok(()),
        false => Err(BadValue::other_type(literal, column)),
    }
}

/// What stood before a member's value in the last object, such as `,"size":`.
#[derive(Default)]
struct Label {
    bytes: Vec<u8>,
    /// The first of `bytes`, and a mask of as many bytes.
    head: u128,
    mask: u128,
    field: Option<usize>,
}

impl Label {
    fn set(&mut self, bytes: &[u8], field: Option<usize>) {
        let (mut head, length) = ([0; LANES], bytes.len().min(LANES));
        head[..length].copy_from_slice(&bytes[..length]);
        bytes.clone_into(&mut self.bytes);
        self.head = u128::from_le_bytes(head);
        self.mask = u128::MAX >> (8 * (LANES - length));
        self.field = field;
    }

    #[inline(always)]
    fn is_next(&self, parser: &Parser<'_>) -> bool {
        let Some(next) = parser.text.get(parser.at..parser.at + self.bytes.len()) else {
            return false;
        };
        match parser.lanes() {
            Some(lanes) if next.len() <= LANES => {
                u128::from_le_bytes(lanes) & self.mask == self.head
            }
            _ => next == self.bytes,
        }
    }
}

/// Decodes objects into the fields of a struct or a row.
pub(crate) struct ObjectDecoder {
    names: Vec<String>,
    places: HashMap<Vec<u8>, usize>,
    decoders: Vec<Decoder>,
    /// What the first fields get from an object that lacks them, if not null.
    defaults: Vec<Option<Column>>,
    /// Most objects have the names of the last in the same order, and then none is looked up.
    labels: Vec<Label>,
    /// The number of the last object that had each field.
    seen_in: Vec<u64>,
    objects: u64,
}

impl ObjectDecoder {
    pub(super) fn new(members: &[Member], defaults: Vec<Option<Column>>) -> Self {
        let names = || members.iter().map(|it| it.name.clone());
        Self {
            names: names().collect(),
            places: names().map(String::into_bytes).zip(0..).collect(),
            decoders: members.iter().map(|it| Decoder::new(&it.kind)).collect(),
            defaults,
            labels: Vec::new(),
            seen_in: vec![0; members.len()],
            objects: 0,
        }
    }

    /// Adds item number `row` to each of `fields`. The parser is past the opening brace.
    #[inline]
    pub(super) fn read(
        &mut self,
        parser: &mut Parser<'_>,
        fields: &mut [Column],
        row: usize,
        decoding: &mut Decoding,
        depth: usize,
    ) -> Result<(), Fault> {
        self.objects += 1;
        let mut found = 0;
        for index in 0.. {
            let field = match self.labels.get(index).filter(|it| it.is_next(parser)) {
                Some(label) => {
                    parser.at += label.bytes.len();
                    label.field
                }
                None if parser.eat(b'}') => break,
                None => self.read_label(parser, index, &mut decoding.scratch)?,
            };
            let Some(field) = field else {
                parser.skip(depth)?;
                continue;
            };
            // Of two members with one name the last counts, as in Python and JavaScript.
            match std::mem::replace(&mut self.seen_in[field], self.objects) == self.objects {
                true => fields[field].truncate(row),
                false => found += 1,
            }
            let read = self.decoders[field].read(parser, &mut fields[field], decoding, depth);
            read.map_err(|fault| fault.map(|bad| bad.in_field(&self.names[field])))?;
        }
        if found < fields.len() {
            self.fill_missing(fields)?;
        }
        Ok(())
    }

    fn read_label(
        &mut self,
        parser: &mut Parser<'_>,
        index: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<usize>, Expected> {
        let start = parser.at;
        let name = parser.member(index == 0)?.ok_or(Expected::Name)?;
        let field = self.places.get(name.unescaped(scratch)).copied();
        parser.peek();
        let bytes = &parser.text[start..parser.at];
        if bytes.len() <= MAX_LABEL_BYTES && index <= self.labels.len() && index < MAX_MEMBERS {
            if index == self.labels.len() {
                self.labels.push(Label::default());
            }
            self.labels[index].set(bytes, field);
        }
        Ok(field)
    }

    fn fill_missing(&self, fields: &mut [Column]) -> Decoded {
        for (index, field) in fields.iter_mut().enumerate() {
            match self.defaults.get(index) {
                _ if self.seen_in[index] == self.objects => {}
                Some(Some(default)) => field.push(default.get(0)),
                _ if field.push_null() => {}
                _ => return Err(BadValue::no_value("missing", field).in_field(&self.names[index])),
            }
        }
        Ok(())
    }
}
