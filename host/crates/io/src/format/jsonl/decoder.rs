//! Decodes JSON straight into columns.

use std::collections::HashMap;

use mrhost_batch::{Column, DataType, List, MAX_MEMBERS, Map, StructField};

use super::parser::{Expected, Fault, Parser};
use crate::input::row::simd::LANES;
use crate::input::row::{self, BadValue, Decoded, Decoding, guess};

/// A longer label is not remembered.
const MAX_LABEL_BYTES: usize = 256;

/// The state for decoding one column, and the columns inside it.
pub enum Decoder {
    Scalar,
    /// This scalar's type was inferred, so it takes no value that the type would change.
    Guessed,
    /// This decodes a list's items or a map's values.
    Items(Box<Decoder>),
    Object(Box<ObjectDecoder>),
}

impl Decoder {
    pub fn new(kind: &DataType) -> Self {
        match kind.required() {
            DataType::List(item) | DataType::Map(_, item) => Self::Items(Self::new(item).into()),
            DataType::Struct(members) => {
                Self::Object(ObjectDecoder::new(members, Vec::new()).into())
            }
            _ => Self::Scalar,
        }
    }

    /// Makes it refuse what the first rows did not show.
    fn guard(&mut self) {
        match self {
            Self::Scalar | Self::Guessed => *self = Self::Guessed,
            Self::Items(item) => item.guard(),
            Self::Object(object) => object.guard(|_| true, true),
        }
    }

    /// Adds the one JSON value that makes up all of `text`.
    pub fn push(&mut self, text: &[u8], column: &mut Column, decoding: &mut Decoding) -> Decoded {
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
                let string = parser.string()?;
                let text = string.unescaped(&mut decoding.scratch);
                match column.present() {
                    Column::Text(strings) => {
                        row::push_text(text, strings).map_err(|bad| string.explain(bad))?;
                    }
                    column @ (Column::Integers(_) | Column::Floats(_) | Column::Bools(_))
                        if matches!(self, Self::Guessed) =>
                    {
                        return Err(BadValue::other_type(b"a string", column).into());
                    }
                    // Many writers put large integers and decimals in quotes.
                    column => decoding.spec.spellings.push(text, column)?,
                }
            }
            b'{' | b'[' => self.read_nested(parser, column.present(), decoding, depth + 1)?,
            _ => match parser.literal()? {
                [b'n', ..] if column.push_null() => {}
                [b'n', ..] => return Err(BadValue::no_value("null", column).into()),
                literal
                    if matches!(self, Self::Guessed) && guess::would_change(literal, column) =>
                {
                    return Err(BadValue::other_type(literal, column).into());
                }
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
            let key = name.unescaped(&mut decoding.scratch);
            let pushed = decoding.spec.spellings.push(key, &mut map.keys);
            pushed.map_err(|bad| name.explain(bad).in_key())?;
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
        // A title or an id may be a number in some records. It keeps its digits as written.
        (_, Column::Text(_)) => true,
        (b't' | b'f', column) => matches!(column, Column::Bools(_)),
        (_, Column::Integers(_) | Column::Floats(_) | Column::Decimals(..)) => true,
        (_, Column::Dates(_) | Column::Timestamps(_) | Column::TimestampsTz(_)) => {
            return spellings.push_counted_time(literal, column);
        }
        _ => false,
    };
    match may_fit && spellings.push(literal, column).is_ok() {
        true => Ok(()),
        false => Err(BadValue::other_type(literal, column)),
    }
}

/// What a member of an object is to the schema.
#[derive(Clone, Copy, Default)]
enum Role {
    Field(usize),
    /// The schema does not ask for the member, but its name is nearly that of this field.
    NearMiss(usize),
    #[default]
    Unused,
}

/// What stood before a member's value in the last object, such as `,"size":`.
#[derive(Default)]
struct Label {
    bytes: Vec<u8>,
    /// `head` holds the first of `bytes`, and `mask` covers as many bytes.
    head: u128,
    mask: u128,
    role: Role,
}

impl Label {
    fn set(&mut self, bytes: &[u8], role: Role) {
        let (mut head, length) = ([0; LANES], bytes.len().min(LANES));
        head[..length].copy_from_slice(&bytes[..length]);
        bytes.clone_into(&mut self.bytes);
        self.head = u128::from_le_bytes(head);
        self.mask = u128::MAX >> (8 * (LANES - length));
        self.role = role;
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
pub struct ObjectDecoder {
    names: Vec<String>,
    places: HashMap<Vec<u8>, usize>,
    places_by_stem: HashMap<Vec<u8>, usize>,
    decoders: Vec<Decoder>,
    /// If an object lacks one of the first fields, that field gets this value in place of null.
    defaults: Vec<Option<Column>>,
    /// Most objects repeat the last one's names in the same order, and then no name is looked up.
    labels: Vec<Label>,
    /// This holds the number of the last object that had each field.
    seen_in: Vec<u64>,
    near_misses: Vec<NearMiss>,
    /// If this is set, a member that is no field is refused, unless it is null.
    is_closed: bool,
    last_unused: String,
    objects: u64,
    stem: Vec<u8>,
}

/// The last name that nearly matched a field's name.
#[derive(Clone, Default)]
struct NearMiss {
    name: Vec<u8>,
    /// This is the number of the last object that had the name. A folder's name counts as in all.
    seen_in: u64,
}

impl ObjectDecoder {
    pub(super) fn new(members: &[StructField], defaults: Vec<Option<Column>>) -> Self {
        let names = || members.iter().map(|member| member.name.clone());
        let stem = |name: String| {
            let mut stem = Vec::new();
            row::name_stem(name.as_bytes(), &mut stem);
            stem
        };
        Self {
            names: names().collect(),
            places_by_stem: names().map(stem).zip(0..).collect(),
            places: names().map(String::into_bytes).zip(0..).collect(),
            decoders: members
                .iter()
                .map(|member| Decoder::new(&member.kind))
                .collect(),
            defaults,
            labels: Vec::new(),
            seen_in: vec![0; members.len()],
            near_misses: vec![NearMiss::default(); members.len()],
            is_closed: false,
            last_unused: String::new(),
            objects: 0,
            stem: Vec::new(),
        }
    }

    /// Makes the fields that `is_guessed` refuse what the first rows did not show.
    pub(super) fn guard(&mut self, is_guessed: impl Fn(&str) -> bool, is_closed: bool) {
        self.is_closed = is_closed;
        let fields = self.names.iter().zip(&mut self.decoders);
        fields
            .filter(|(name, _)| is_guessed(name))
            .for_each(|(_, decoder)| decoder.guard());
    }

    /// Notes a folder that gives no field, in case its name nearly matches a field's.
    pub(super) fn note_folder(&mut self, name: &str) {
        if let Role::NearMiss(field) = self.role_of(name.as_bytes()) {
            self.near_misses[field].seen_in = u64::MAX;
        }
    }

    #[inline]
    fn role_of(&mut self, name: &[u8]) -> Role {
        if let Some(field) = self.places.get(name) {
            return Role::Field(*field);
        }
        row::name_stem(name, &mut self.stem);
        let Some(&field) = self.places_by_stem.get(&self.stem) else {
            return Role::Unused;
        };
        name.clone_into(&mut self.near_misses[field].name);
        Role::NearMiss(field)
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
            let role = match self.labels.get(index).filter(|label| label.is_next(parser)) {
                Some(label) => {
                    parser.at += label.bytes.len();
                    label.role
                }
                None if parser.eat(b'}') => break,
                None => self.read_label(parser, index, &mut decoding.scratch)?,
            };
            let Role::Field(field) = role else {
                if self.is_closed && parser.peek() != b'n' {
                    let bad =
                        BadValue::sound("is not among the inferred fields", "add it to the schema");
                    return Err(bad.in_field(&self.last_unused).into());
                }
                if let Role::NearMiss(field) = role {
                    let seen_in = &mut self.near_misses[field].seen_in;
                    *seen_in = self.objects.max(*seen_in);
                }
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
    ) -> Result<Role, Expected> {
        let start = parser.at;
        let name = parser.member(index == 0)?.ok_or(Expected::Name)?;
        let name = name.unescaped(scratch);
        let role = self.role_of(name);
        if self.is_closed && !matches!(role, Role::Field(_)) {
            self.last_unused = String::from_utf8_lossy(name).into();
            // The label is not remembered, so that the name is at hand if its value is refused.
            return Ok(role);
        }
        parser.peek();
        let bytes = &parser.text[start..parser.at];
        if bytes.len() <= MAX_LABEL_BYTES && index <= self.labels.len() && index < MAX_MEMBERS {
            if index == self.labels.len() {
                self.labels.push(Label::default());
            }
            self.labels[index].set(bytes, role);
        }
        Ok(role)
    }

    fn fill_missing(&self, fields: &mut [Column]) -> Decoded {
        for (index, field) in fields.iter_mut().enumerate() {
            match self.defaults.get(index) {
                _ if self.seen_in[index] == self.objects => {}
                Some(Some(default)) => field.push(default.get(0)),
                _ if self.near_misses[index].seen_in >= self.objects => {
                    let found = String::from_utf8_lossy(&self.near_misses[index].name);
                    return Err(BadValue::misnamed(&found).in_field(&self.names[index]));
                }
                _ if field.push_null() => {}
                _ => return Err(BadValue::no_value("missing", field).in_field(&self.names[index])),
            }
        }
        Ok(())
    }
}
