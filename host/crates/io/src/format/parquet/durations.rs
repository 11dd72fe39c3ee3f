//! Finds the columns that hold durations.
//!
//! Parquet has no such type. Arrow's writers store a plain integer, and give its unit only in a
//! copy of their own schema among the footer's properties. That is a FlatBuffers message in base64,
//! and the numbers here are those of the fields in Arrow's `Message.fbs` and `Schema.fbs`.

use std::collections::{HashMap, VecDeque};

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) const PROPERTY: &[u8] = b"ARROW:schema";

// Message
const HEADER: usize = 2;
// Schema
const FIELDS: usize = 1;
// Field
const NAME: usize = 0;
const TYPE_CODE: usize = 2;
const TYPE: usize = 3;
const CHILDREN: usize = 5;
// Duration, and its code among the types
const UNIT: usize = 0;
const DURATION: u8 = 18;

/// Each leaf of a column has an entry. For a duration, it holds the nanoseconds in its unit.
type Units = VecDeque<Option<i32>>;

#[derive(Default)]
pub struct Durations {
    columns: HashMap<Vec<u8>, Units>,
    /// These units and elements are left in the column of Parquet's schema that is being walked.
    units: Units,
    elements: i64,
    is_past_root: bool,
}

impl Durations {
    /// An unreadable property gives no durations, since the file is sound Parquet without it.
    pub fn of(property: &[u8]) -> Self {
        let message = BASE64_STANDARD.decode(property).unwrap_or_default();
        Self {
            columns: columns(&message).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Takes each element of Parquet's schema in turn. For a duration, it returns the nanoseconds
    /// in its unit.
    pub(super) fn next_element(&mut self, name: &[u8], children: i64) -> Option<i32> {
        if !std::mem::replace(&mut self.is_past_root, true) {
            return None;
        } else if self.elements <= 0 {
            (self.units, self.elements) = (self.columns.remove(name).unwrap_or_default(), 1);
        }
        self.elements = (self.elements - 1).saturating_add(children.max(0));
        (children == 0).then(|| self.units.pop_front())??
    }
}

fn columns(message: &[u8]) -> Option<HashMap<Vec<u8>, Units>> {
    // The message starts with its length. Since Arrow 0.15, a mark comes before that.
    let bytes = (message.strip_prefix(&[0xff; 4]).unwrap_or(message)).get(4..)?;
    let schema = Place { bytes, at: 0 }.follow()?.field(HEADER)?.follow()?;
    // Fields can share their children, so only this count bounds the time spent on them.
    let mut steps_left = bytes.len();
    let mut columns = HashMap::new();
    for column in schema.tables(FIELDS)? {
        let (mut units, mut pending) = (Units::new(), vec![column]);
        while let Some(field) = pending.pop() {
            let children = field.tables(CHILDREN)?;
            steps_left = steps_left.checked_sub(1 + children.len())?;
            if children.is_empty() {
                units.push_back(unit_nanos(field));
            }
            pending.extend(children.into_iter().rev());
        }
        if units.iter().any(Option::is_some) {
            let name = column.field(NAME)?.follow()?.string()?;
            steps_left = steps_left.checked_sub(name.len())?;
            columns.insert(name.into(), units);
        }
    }
    Some(columns)
}

fn unit_nanos(field: Place<'_>) -> Option<i32> {
    (field.field(TYPE_CODE)?.array()? == [DURATION]).then_some(())?;
    // FlatBuffers leaves out a field that has its default, which here is the millisecond.
    let unit = match field.field(TYPE)?.follow()?.field(UNIT) {
        Some(unit) => u16::from_le_bytes(unit.array()?),
        None => 1,
    };
    [1_000_000_000, 1_000_000, 1_000, 1]
        .get(usize::from(unit))
        .copied()
}

/// An offset in a FlatBuffers message.
#[derive(Clone, Copy)]
struct Place<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn array<const N: usize>(self) -> Option<[u8; N]> {
        self.bytes.get(self.at..)?.first_chunk().copied()
    }

    fn after(self, count: usize) -> Self {
        let at = self.at + count;
        Self { at, ..self }
    }

    fn number(self) -> Option<usize> {
        self.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    /// Returns the place that the reference here points to.
    fn follow(self) -> Option<Self> {
        Some(self.after(self.number()?))
    }

    fn string(self) -> Option<&'a [u8]> {
        self.bytes.get(self.at + 4..)?.get(..self.number()?)
    }

    /// Finds this table's field `number`. A table starts with the distance back to its vtable,
    /// which lists its own size, the table's size, and the offset of each field in the table.
    fn field(self, number: usize) -> Option<Self> {
        let back = i32::from_le_bytes(self.array()?) as isize;
        let at = self.at.checked_add_signed(-back)?;
        let entry = |offset| {
            Some(u16::from_le_bytes(
                Self { at, ..self }.after(offset).array()?,
            ))
        };
        let slot = 4 + 2 * number;
        (slot < entry(0)?.into()).then_some(())?;
        let offset = entry(slot).filter(|offset| *offset > 0)?;
        Some(self.after(offset.into()))
    }

    /// Returns the tables in the vector that is this table's field `number`.
    fn tables(self, number: usize) -> Option<Vec<Self>> {
        let Some(reference) = self.field(number) else {
            return Some(Vec::new());
        };
        let vector = reference.follow()?;
        (1..=vector.number()?)
            .map(|place| vector.after(4 * place).follow())
            .collect()
    }
}
