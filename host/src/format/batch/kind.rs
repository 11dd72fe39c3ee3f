//! The types of fields.

use std::fmt;

use super::language;

/// Levels of a nested type, counting its outermost and its innermost.
pub(crate) const MAX_DEPTH: usize = 32;
/// Fields of one struct or tuple.
pub(crate) const MAX_MEMBERS: usize = 1024;
/// Columns of a key or a value, at all depths together.
pub(crate) const MAX_COLUMNS: usize = 4096;
pub(super) const MAX_NAME_BYTES: usize = 1024;

/// The type of a field, which decides its sort order and printed form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Bytes that print as they are: Hadoop's `Text`.
    Text,
    /// Bytes that print as hexadecimal pairs: `BytesWritable`.
    Bytes,
    /// `LongWritable`.
    Integer,
    /// `DoubleWritable`.
    Float,
    /// No value has shown the type: there have been only nulls, or only empty lists.
    Unknown,
    Bool,
    Date,
    Timestamp,
    TimestampTz,
    Decimal(DecimalType),
    List(Box<Kind>),
    /// The keys are neither optional nor nested.
    Map(Box<Kind>, Box<Kind>),
    /// Fields that are told apart by name.
    Struct(Vec<Member>),
    /// Fields that are told apart by position. With names, it is a row of a table.
    Tuple(Vec<Member>),
    /// Never of another `Optional`.
    Optional(Box<Kind>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DecimalType {
    /// Digits in all: 1 to 38.
    pub precision: u8,
    /// Digits after the point: 0 to `precision`.
    pub scale: u8,
}

impl DecimalType {
    pub(crate) const MAX_PRECISION: u8 = 38;

    pub(crate) fn new(precision: u8, scale: u8) -> Option<Self> {
        ((1..=Self::MAX_PRECISION).contains(&precision) && scale <= precision)
            .then_some(Self { precision, scale })
    }

    /// The same scale, with all the digits that a decimal can have.
    pub(crate) fn widest(self) -> Self {
        let precision = Self::MAX_PRECISION;
        Self { precision, ..self }
    }

    #[inline]
    pub(crate) fn holds(self, units: i128) -> bool {
        units.unsigned_abs() < power_of_ten(self.precision).unsigned_abs()
    }

    /// `units` at `scale` in this type's units, if no digit is lost.
    pub(crate) fn rescale(self, units: i128, scale: u8) -> Option<i128> {
        let factor = power_of_ten(scale.abs_diff(self.scale));
        let units = match scale <= self.scale {
            true => units.checked_mul(factor)?,
            false => (units % factor == 0).then(|| units / factor)?,
        };
        self.holds(units).then_some(units)
    }
}

/// For an exponent of up to 38.
#[inline]
pub(crate) fn power_of_ten(exponent: u8) -> i128 {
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

impl Kind {
    pub(crate) fn optional(self) -> Self {
        match self {
            Self::Optional(_) => self,
            _ => Self::Optional(Box::new(self)),
        }
    }

    pub(crate) fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    /// The type of the values that are not null.
    #[inline]
    pub(crate) fn required(&self) -> &Self {
        match self {
            Self::Optional(kind) => kind,
            _ => self,
        }
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(
            self.required(),
            Self::List(_) | Self::Map(..) | Self::Struct(_) | Self::Tuple(_)
        )
    }

    /// The fields of a struct or of a row, which have names.
    pub(crate) fn named_members(&self) -> Option<&[Member]> {
        match self.required() {
            Self::Struct(members) => Some(members),
            Self::Tuple(members) if members.iter().any(|it| !it.name.is_empty()) => Some(members),
            _ => None,
        }
    }

    /// The types directly inside this one.
    pub(crate) fn children(&self) -> Vec<&Self> {
        match self.required() {
            Self::List(item) => vec![item],
            Self::Map(key, value) => vec![key, value],
            Self::Struct(members) | Self::Tuple(members) => {
                members.iter().map(|member| &member.kind).collect()
            }
            _ => Vec::new(),
        }
    }

    /// This type's column and all those inside it.
    pub(crate) fn column_count(&self) -> usize {
        1 + (self.children().into_iter().map(Self::column_count)).sum::<usize>()
    }
}

/// As the schema language writes it.
impl fmt::Display for Kind {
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
                let kinds: Vec<_> = members.iter().map(|it| it.kind.to_string()).collect();
                write!(f, "tuple<{}>", kinds.join(","))
            }
            Self::Optional(kind) if **kind == Self::Unknown => kind.fmt(f),
            Self::Optional(kind) => write!(f, "{kind}?"),
        }
    }
}
