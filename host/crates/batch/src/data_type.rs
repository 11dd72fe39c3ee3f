//! The types of fields.

use std::fmt;

use super::language;

/// A nested type has at most this many levels, counting its outermost and its innermost.
pub const MAX_DEPTH: usize = 32;
/// A struct or a tuple has at most this many fields.
pub const MAX_MEMBERS: usize = 1024;
/// A key or a value has at most this many columns, at all depths together.
pub const MAX_COLUMNS: usize = 4096;
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// The type of a field, which decides its sort order and printed form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    /// These bytes print as they are, like Hadoop's `Text`.
    Text,
    /// These bytes print as hexadecimal pairs, like Hadoop's `BytesWritable`.
    Bytes,
    /// This is Hadoop's `LongWritable`.
    Integer,
    /// This is Hadoop's `DoubleWritable`.
    Float,
    /// No value has shown the type: there have been only nulls, or only empty lists.
    Unknown,
    Bool,
    Date,
    Timestamp,
    TimestampTz,
    Decimal(DecimalType),
    List(Box<DataType>),
    /// The keys are neither optional nor nested.
    Map(Box<DataType>, Box<DataType>),
    /// A struct's fields are told apart by name.
    Struct(Vec<StructField>),
    /// A tuple's fields are told apart by position. With names, it is a row of a table.
    Tuple(Vec<StructField>),
    /// The inner type is never another `Optional`.
    Optional(Box<DataType>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructField {
    pub name: String,
    pub kind: DataType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecimalType {
    /// A number has this many digits in all, from 1 to 38.
    pub precision: u8,
    /// This many digits follow the point, from 0 to `precision`.
    pub scale: u8,
}

impl DecimalType {
    pub const MAX_PRECISION: u8 = 38;

    pub fn new(precision: u8, scale: u8) -> Option<Self> {
        ((1..=Self::MAX_PRECISION).contains(&precision) && scale <= precision)
            .then_some(Self { precision, scale })
    }

    /// Returns the type with the same scale and the greatest precision.
    pub fn widest(self) -> Self {
        let precision = Self::MAX_PRECISION;
        Self { precision, ..self }
    }

    #[inline]
    pub fn holds(self, units: i128) -> bool {
        units.unsigned_abs() < power_of_ten(self.precision).unsigned_abs()
    }

    /// Converts `units` from `scale` to this type's scale, if no digit is lost.
    pub fn rescale(self, units: i128, scale: u8) -> Option<i128> {
        let factor = power_of_ten(scale.abs_diff(self.scale));
        let units = match scale <= self.scale {
            true => units.checked_mul(factor)?,
            false => (units % factor == 0).then(|| units / factor)?,
        };
        self.holds(units).then_some(units)
    }
}

/// Returns ten to the power of `exponent`, which must be at most 38.
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let (mut powers, mut index) = ([1; 39], 1);
        while index < powers.len() {
            powers[index] = 10 * powers[index - 1];
            index += 1;
        }
        powers
    };
    POWERS[usize::from(exponent)]
}

impl DataType {
    pub fn optional(self) -> Self {
        match self {
            Self::Optional(_) => self,
            _ => Self::Optional(Box::new(self)),
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    /// Returns the type of the values that are not null.
    #[inline]
    pub fn required(&self) -> &Self {
        match self {
            Self::Optional(kind) => kind,
            _ => self,
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(
            self.required(),
            Self::List(_) | Self::Map(..) | Self::Struct(_) | Self::Tuple(_)
        )
    }

    /// Returns the fields of a struct or of a row, which have names.
    pub fn named_members(&self) -> Option<&[StructField]> {
        match self.required() {
            Self::Struct(members) => Some(members),
            Self::Tuple(members) if members.iter().any(|member| !member.name.is_empty()) => {
                Some(members)
            }
            _ => None,
        }
    }

    /// Returns the types directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match self.required() {
            Self::List(item) => vec![item],
            Self::Map(key, value) => vec![key, value],
            Self::Struct(members) | Self::Tuple(members) => {
                members.iter().map(|member| &member.kind).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Counts this type's column and all those inside it.
    pub fn column_count(&self) -> usize {
        1 + (self.children().into_iter().map(Self::column_count)).sum::<usize>()
    }
}

/// A type prints as the schema language writes it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text => f.write_str("text"),
            Self::Bytes => f.write_str("bytes"),
            Self::Integer => f.write_str("integer"),
            Self::Float => f.write_str("float"),
            Self::Unknown => f.write_str("null"),
            Self::Bool => f.write_str("bool"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampTz => f.write_str("timestamptz"),
            Self::Decimal(it) => write!(f, "decimal({},{})", it.precision, it.scale),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(members) => write!(f, "struct<{}>", language::show(members)),
            Self::Tuple(members) if self.named_members().is_some() => {
                write!(f, "row<{}>", language::show(members))
            }
            Self::Tuple(members) => {
                let kinds: Vec<_> = members
                    .iter()
                    .map(|member| member.kind.to_string())
                    .collect();
                write!(f, "tuple<{}>", kinds.join(","))
            }
            Self::Optional(kind) if **kind == Self::Unknown => kind.fmt(f),
            Self::Optional(kind) => write!(f, "{kind}?"),
        }
    }
}
