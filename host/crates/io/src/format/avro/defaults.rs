//! Turns a field's default, which a schema gives as JSON, into the bytes that a file would hold.

use serde_json::Value;

use super::schema::Type;
use crate::input::row::Meaning;

/// A record's default may leave fields to their own defaults, so a short schema can stand for a
/// value of any size. These limit the values and bytes in a default, and how deep they nest.
const MAX_SIZE: usize = 1 << 16;
const MAX_DEPTH: usize = 64;

/// Returns `None` if `value` is not of the type `of`. Writers let such defaults pass, and here they
/// count as no default.
pub(super) fn encode(types: &[Type], of: usize, value: &Value) -> Option<Vec<u8>> {
    let mut encoder = Encoder {
        types,
        bytes: Vec::new(),
        values: 0,
    };
    encoder.value(of, value, 0).map(|()| encoder.bytes)
}

struct Encoder<'a> {
    types: &'a [Type],
    bytes: Vec<u8>,
    values: usize,
}

impl Encoder<'_> {
    fn long(&mut self, number: i64) {
        let mut bits = (number << 1 ^ number >> 63) as u64;
        while bits >= 0x80 {
            self.bytes.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.bytes.push(bits as u8);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.long(bytes.len() as i64);
        self.bytes.extend_from_slice(bytes);
    }

    fn value(&mut self, of: usize, value: &Value, depth: usize) -> Option<()> {
        self.values += 1;
        (depth < MAX_DEPTH && self.values + self.bytes.len() < MAX_SIZE).then_some(())?;
        let (types, depth) = (self.types, depth + 1);
        match &types[of] {
            Type::Null => value.as_null()?,
            Type::Bool => self.bytes.push(value.as_bool()?.into()),
            Type::Long(_) | Type::LegacyLong(..) => self.long(value.as_i64()?),
            Type::Float => self.bytes.extend((float(value)? as f32).to_le_bytes()),
            Type::Double => self.bytes.extend(float(value)?.to_le_bytes()),
            Type::Bytes(Meaning::Text) => self.sized(value.as_str()?.as_bytes()),
            Type::Bytes(_) => self.sized(&code_points(value)?),
            Type::Fixed(size, _) => {
                let bytes = code_points(value).filter(|bytes| bytes.len() == *size)?;
                self.bytes.extend(bytes);
            }
            Type::Enum(symbols) => {
                self.long(symbols.iter().position(|symbol| value == symbol)? as i64)
            }
            Type::Array(items) => {
                for item in value.as_array()? {
                    self.long(1);
                    self.value(*items, item, depth)?;
                }
                self.long(0);
            }
            Type::Map(values) => {
                for (key, item) in value.as_object()? {
                    self.long(1);
                    self.sized(key.as_bytes());
                    self.value(*values, item, depth)?;
                }
                self.long(0);
            }
            Type::Optional(branches) => self.branch(branches.iter().copied(), value, depth)?,
            Type::Union(union) if !union.has_index => {
                self.value(union.branches[0].of, value, depth)?
            }
            Type::Union(union) => {
                self.branch(union.branches.iter().map(|branch| branch.of), value, depth)?
            }
            Type::Record(record) => {
                let object = value.as_object()?;
                for field in &record.fields {
                    let mut names = [&field.name].into_iter().chain(&field.aliases);
                    let given = names.find_map(|name| object.get(name));
                    let given = given.or(field.default.as_ref()).unwrap_or(&Value::Null);
                    self.value(field.of, given, depth)?;
                }
            }
            Type::Default(..) => {}
        }
        Some(())
    }

    /// A union's default belongs to the first branch that it fits.
    fn branch(
        &mut self,
        branches: impl Iterator<Item = usize>,
        value: &Value,
        depth: usize,
    ) -> Option<()> {
        let start = self.bytes.len();
        (0..).zip(branches).find_map(|(index, branch)| {
            self.bytes.truncate(start);
            self.long(index);
            self.value(branch, value, depth)
        })
    }
}

/// Java's writer gives `"NaN"` and `"Infinity"` as strings.
fn float(value: &Value) -> Option<f64> {
    let special = || (value.as_str()?.parse::<f64>().ok()).filter(|number| !number.is_finite());
    value.as_f64().or_else(special)
}

/// Bytes are written as the characters U+0000 to U+00FF.
fn code_points(value: &Value) -> Option<Vec<u8>> {
    let characters = value.as_str()?.chars();
    characters
        .map(|character| character.try_into().ok())
        .collect()
}
