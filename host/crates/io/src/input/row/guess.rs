//! Infers the type of a column of CSV or JSON from its values. It guesses only what keeps them all.

use std::collections::HashMap;

use mrhost_batch::{Column, DataType, DecimalType, MAX_MEMBERS, StructField};

use super::matching::loosely;
use super::{Spellings, join};

/// A float holds every integer of this many digits.
const FLOAT_DIGITS: usize = 15;
/// With a `+` and more decimals than this, a number is more likely that of a phone.
const SIGNED_DECIMALS: usize = 6;

/// The narrowest type that holds the values so far. Any of them may also be null.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Guess {
    #[default]
    Null,
    Bool,
    Number(Numbers),
    Date,
    Timestamp,
    TimestampTz,
    Text(Strays),
    List(Box<Guess>),
    Struct(Fields),
    /// The objects have too many names between them for a struct.
    Map(Box<Guess>),
    /// No type holds the values, since some are nested and others are not, or in another way.
    Mixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Numbers {
    /// Some number is not written as an integer.
    has_fractions: bool,
    /// A float would round some integer.
    has_long_integers: bool,
    /// This many decimals hold every number.
    pub scale: u8,
}

/// What a column of text also holds. A job may ask for such a type, and call the text bad records.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Strays {
    /// This many decimals hold every number, if there is one.
    scale: Option<u8>,
    has_zones: bool,
}

/// The columns of a table or the fields of a struct, in the order in which they were met.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fields {
    pub list: Vec<(String, Guess)>,
    places: HashMap<String, usize>,
}

impl Fields {
    /// Returns the index of the field `name`, which is added if it is new.
    pub(crate) fn place(&mut self, name: &str) -> usize {
        if let Some(place) = self.places.get(name) {
            return *place;
        }
        self.places.insert(name.into(), self.list.len());
        self.list.push((name.into(), Guess::Null));
        self.list.len() - 1
    }

    /// Returns the index of the field that [`Self::merge`] has put `name` in.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied().or_else(|| {
            let name = loosely(name);
            self.list.iter().position(|(own, _)| loosely(own) == name)
        })
    }

    /// Adds the fields of `other`. If `is_loose`, names match as those of CSV do, in any case.
    pub(crate) fn merge(&mut self, other: Self, is_loose: bool) {
        let unmatched = (self.list.iter()).filter(|(name, _)| !other.places.contains_key(name));
        let unmatched = unmatched.map(|(name, _)| (loosely(name), self.places[name]));
        let mut alike: HashMap<_, _> = unmatched.filter(|_| is_loose).collect();
        for (name, guess) in other.list {
            let place = self.places.get(&name).copied();
            let place = place.or_else(|| alike.remove(&loosely(&name)));
            let place = place.unwrap_or_else(|| self.place(&name));
            self.list[place].1.merge(guess);
        }
    }
}

impl Guess {
    pub(crate) const TEXT: Self = Self::Text(Strays {
        scale: None,
        has_zones: false,
    });

    /// Returns the type of a number as it is written, or `None` if it is none or may be a code, as
    /// `007`, `+4930123`, `2310009E13` and an id of 20 digits are.
    pub(crate) fn of_number(text: &[u8]) -> Option<Self> {
        let text = without_plus(text);
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, rest) = digits(unsigned);
        if matches!(whole, [b'0', _, ..]) {
            return None;
        } else if rest.is_empty() {
            mrhost_batch::parse::integer(text)?;
            return Some(Self::Number(Numbers {
                has_long_integers: whole.len() > FLOAT_DIGITS,
                ..Numbers::default()
            }));
        }
        let (decimals, exponent) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
        let shift = match exponent {
            [] => 0,
            [b'e' | b'E', b'0'..=b'9', ..] if rest == exponent && whole.len() > 1 => return None,
            [b'e' | b'E', shift @ ..] => mrhost_batch::parse::integer(shift)?,
            _ => return None,
        };
        mrhost_batch::parse::float(text).filter(|number| number.is_finite())?;
        let scale = (decimals.len() as i64).saturating_sub(shift);
        Some(Self::fraction(
            scale.clamp(0, DecimalType::MAX_PRECISION.into()) as u8,
        ))
    }

    pub(crate) fn fraction(scale: u8) -> Self {
        Self::Number(Numbers {
            has_fractions: true,
            scale,
            ..Numbers::default()
        })
    }

    /// Returns the type of text that is no number: a date or a time if it has only one reading.
    pub(crate) fn of_text(text: &[u8], spellings: &Spellings) -> Self {
        let is_digit_or_point = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
        let has_points = text.contains(&b'.') && !spellings.date_formats.is_empty();
        // Such text is more likely a code or a version.
        let is_number = text.iter().all(is_digit_or_point) && !has_points;
        match spellings.time_of(text.trim_ascii()).filter(|_| !is_number) {
            Some(DataType::Date) => Self::Date,
            Some(DataType::Timestamp) => Self::Timestamp,
            Some(_) => Self::TimestampTz,
            None => Self::TEXT,
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        use Guess::{Date, List, Map, Mixed, Null, Number, Struct, Text, Timestamp};
        *self = match (std::mem::take(self), other) {
            (Null, known) | (known, Null) => known,
            (Number(a), Number(b)) => Number(Numbers {
                has_fractions: a.has_fractions || b.has_fractions,
                has_long_integers: a.has_long_integers || b.has_long_integers,
                scale: a.scale.max(b.scale),
            }),
            (Date, Timestamp) | (Timestamp, Date) => Timestamp,
            (List(mut items), List(more)) => {
                items.merge(*more);
                List(items)
            }
            (Struct(mut fields), Struct(more)) => {
                fields.merge(more, false);
                Struct(fields).or_map()
            }
            (Map(mut values), more @ (Map(_) | Struct(_)))
            | (more @ Struct(_), Map(mut values)) => {
                values.merge(more.into_values());
                Map(values)
            }
            (a, b) if a.is_nested() || b.is_nested() => Mixed,
            (a, b) if a == b => a,
            (a, b) => Text(Strays {
                scale: a.strays().scale.max(b.strays().scale),
                has_zones: a.strays().has_zones || b.strays().has_zones,
            }),
        }
    }

    fn strays(&self) -> Strays {
        match self {
            Self::Text(strays) => *strays,
            Self::Number(numbers) => Strays {
                scale: Some(numbers.scale),
                has_zones: false,
            },
            other => Strays {
                scale: None,
                has_zones: *other == Self::TimestampTz,
            },
        }
    }

    /// Returns whether `text` would leave the guess as it is, without the cost of reading it.
    pub(crate) fn ignores(&self, text: &[u8]) -> bool {
        matches!(self, Self::Text(_)) && !matches!(text, [b'0'..=b'9' | b'-' | b'.' | b' ', ..])
    }

    /// Turns a struct that has too many fields into a map.
    pub(crate) fn or_map(self) -> Self {
        match &self {
            Self::Struct(fields) if fields.list.len() > MAX_MEMBERS => {
                Self::Map(self.into_values().into())
            }
            _ => self,
        }
    }

    /// Returns the one type of all the values in an object.
    fn into_values(self) -> Self {
        match self {
            Self::Struct(fields) => fields.list.into_iter().fold(Self::Null, |mut all, field| {
                all.merge(field.1);
                all
            }),
            Self::Map(values) => *values,
            other => other,
        }
    }

    fn is_nested(&self) -> bool {
        matches!(
            self,
            Self::List(_) | Self::Struct(_) | Self::Map(_) | Self::Mixed
        )
    }

    /// Returns the type, or `None` if no type holds the values. Numbers become a decimal where
    /// `hint`, the type that the job has asked for, is one.
    pub(crate) fn data_type(&self, hint: &DataType) -> Option<DataType> {
        let hint = hint.required();
        let inner_hint = |name: &str| match hint {
            DataType::List(inner) | DataType::Map(_, inner) => inner,
            DataType::Struct(members) => (members.iter())
                .find(|member| member.name == name)
                .map_or(&DataType::Unknown, |member| &member.kind),
            _ => &DataType::Unknown,
        };
        let map = |values: &Self| {
            let values = values.data_type(inner_hint(""))?;
            Some(DataType::Map(DataType::Text.into(), values.into()))
        };
        let kind = match self {
            Self::Mixed => return None,
            Self::Null => DataType::Unknown,
            Self::Bool => DataType::Bool,
            Self::Number(numbers) if matches!(hint, DataType::Decimal(_)) => decimal(numbers.scale),
            Self::Number(numbers) if !numbers.has_fractions => DataType::Integer,
            Self::Number(numbers) if !numbers.has_long_integers => DataType::Float,
            Self::Text(Strays {
                scale: Some(scale), ..
            }) if matches!(hint, DataType::Decimal(_)) => decimal(*scale),
            Self::Text(strays) if strays.has_zones && *hint == DataType::Timestamp => {
                DataType::TimestampTz
            }
            Self::Number(_) | Self::Text(_) => DataType::Text,
            Self::Date => DataType::Date,
            Self::Timestamp => DataType::Timestamp,
            Self::TimestampTz => DataType::TimestampTz,
            Self::List(items) => DataType::List(items.data_type(inner_hint(""))?.into()),
            Self::Map(values) => map(values)?,
            Self::Struct(fields) if fields.list.is_empty() || matches!(hint, DataType::Map(..)) => {
                map(&self.clone().into_values())?
            }
            Self::Struct(fields) => {
                // A field that the job does not ask for need not have a type.
                let is_wanted = |(name, _): &&(String, Self)| match hint {
                    DataType::Struct(members) => members.iter().any(|member| member.name == *name),
                    _ => true,
                };
                let member = |(name, guess): &(String, Self)| {
                    let (name, kind) = (name.clone(), guess.data_type(inner_hint(name))?);
                    Some(StructField { name, kind })
                };
                DataType::Struct(
                    fields
                        .list
                        .iter()
                        .filter(is_wanted)
                        .map(member)
                        .collect::<Option<_>>()?,
                )
            }
        };
        Some(kind.optional())
    }

    /// Returns a type that holds these values and those of `kind`. If there is none, these win.
    pub(crate) fn widen(&self, kind: &DataType) -> DataType {
        let wider = match (self, kind.required()) {
            (Self::Null, _) => return kind.clone().optional(),
            (Self::List(items), DataType::List(item)) => DataType::List(items.widen(item).into()),
            (Self::Struct(_) | Self::Map(_), DataType::Map(key, value)) => {
                DataType::Map(key.clone(), self.clone().into_values().widen(value).into())
            }
            (Self::Struct(fields), DataType::Struct(members)) => {
                DataType::Struct(fields.widen(members))
            }
            (Self::Number(numbers), DataType::Decimal(own)) => {
                decimal(own.scale.max(numbers.scale))
            }
            (Self::Number(numbers), DataType::Float) if numbers.has_long_integers => DataType::Text,
            (_, own) => match self.data_type(&DataType::Unknown) {
                Some(found) if found.is_nested() => found,
                Some(found) => join(own, &found).unwrap_or(DataType::Text),
                None => own.clone(),
            },
        };
        wider.optional()
    }
}

impl Fields {
    /// Returns `members` with types that also hold these fields, and then the fields that they lack.
    pub(crate) fn widen(&self, members: &[StructField]) -> Vec<StructField> {
        let mut wider = members.to_vec();
        let places: HashMap<_, _> = members.iter().map(|member| &member.name).zip(0..).collect();
        for (name, guess) in &self.list {
            match places.get(name) {
                Some(&place) => wider[place].kind = guess.widen(&members[place].kind),
                None => wider.push(StructField {
                    name: name.clone(),
                    kind: guess.widen(&DataType::Unknown),
                }),
            }
        }
        wider.iter_mut().for_each(|member| settle(&mut member.kind));
        wider
    }
}

/// Gives the type text to a column that holds only nulls.
pub(crate) fn settle(kind: &mut DataType) {
    match kind {
        _ if *kind.required() == DataType::Unknown => *kind = DataType::Text.optional(),
        DataType::Optional(inner) | DataType::List(inner) | DataType::Map(_, inner) => {
            settle(inner)
        }
        DataType::Struct(members) => members
            .iter_mut()
            .for_each(|member| settle(&mut member.kind)),
        _ => {}
    }
}

pub(crate) fn decimal(scale: u8) -> DataType {
    let precision = DecimalType::MAX_PRECISION;
    DataType::Decimal(DecimalType { precision, scale })
}

/// Returns whether a column whose type was inferred would change `text`, which it can read: a
/// number would lose its first `0` or `+`, or a float the last digits of an integer.
#[inline]
pub(crate) fn would_change(text: &[u8], column: &Column) -> bool {
    let is_code = || {
        let unsigned = without_plus(text.trim_ascii());
        let unsigned = unsigned.strip_prefix(b"-").unwrap_or(unsigned);
        matches!(unsigned, [b'0', b'0'..=b'9', ..] | [b'+', ..])
    };
    let is_long = || {
        let (whole, rest) = digits(
            text.trim_ascii()
                .strip_prefix(b"-")
                .unwrap_or(text.trim_ascii()),
        );
        whole.len() > FLOAT_DIGITS && rest.is_empty()
    };
    match column.required() {
        Column::Integers(_) => is_code(),
        Column::Floats(_) => is_code() || (text.len() > FLOAT_DIGITS && is_long()),
        _ => false,
    }
}

/// Cuts the sign off a number such as `+1.5` or `+1,5`. Other digits keep it, as `+4930123` does.
fn without_plus(text: &[u8]) -> &[u8] {
    let [b'+', unsigned @ ..] = text else {
        return text;
    };
    let decimals = unsigned
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    match &unsigned[..unsigned.len() - decimals] {
        [b'0'..=b'9', .., b'.' | b','] if (1..=SIGNED_DECIMALS).contains(&decimals) => unsigned,
        _ => text,
    }
}

/// Cuts off the digits at the start.
fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn guess(text: &str) -> Guess {
        let text = text.as_bytes();
        Guess::of_number(text).unwrap_or_else(|| Guess::of_text(text, &Spellings::default()))
    }

    fn kind(texts: &[impl AsRef<str>]) -> DataType {
        let mut all = Guess::Null;
        texts
            .iter()
            .for_each(|text| all.merge(guess(text.as_ref())));
        all.data_type(&DataType::Unknown).unwrap()
    }

    #[test]
    fn codes_and_unclear_dates_stay_text() {
        for text in [
            "007",
            "-01",
            "+4930123",
            "+1.4155551234",
            "+01.5",
            "01.5",
            "2310009E13",
            "12345678901234567890",
            "1e999",
            "-",
            ".",
            "01/02/2024",
            "13/02/2024",
            "1-Mar-24",
            "2024.3.1",
            "2024-03-01T12:00:00.1234567",
        ] {
            assert_eq!(kind(&[text]).to_string(), "text?", "{text}");
        }
    }

    #[test]
    fn a_column_gets_the_type_that_holds_all_its_values() {
        for (texts, expected) in [
            (&["0", "-7", "20240301", "1709287200123"][..], "integer?"),
            (&["1", "2.50", ".5", "1e-05"], "float?"),
            (&["+1.5", "-0.3", "+10.25"], "float?"),
            (&["9007199254740993", "0.5"], "text?"),
            (&["2024-03-01", "1 Mar 2024"], "date?"),
            (&["2024-03-01", "2024-03-01 00:00:00"], "timestamp?"),
            (
                &["2024-03-01T12:00Z", "2024-03-01 12:00+01"],
                "timestamptz?",
            ),
            (&["2024-03-01T12:00Z", "2024-03-01T12:00"], "text?"),
        ] {
            assert_eq!(kind(texts).to_string(), expected, "{texts:?}");
        }
    }

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn every_value_fits_the_guess_in_any_order(
            mut texts in prop::collection::vec(
                "[-+]?[0-9]{0,20}(\\.[0-9]{0,3})?([eE][-+]?[0-9]{1,3})?|2024-0[0-9]-[0-3][0-9]( 1[0-9]:00Z?)?",
                1..4,
            ),
        ) {
            let found = kind(&texts);
            let mut column = Column::new(found.required());
            for text in &texts {
                prop_assert!(!would_change(text.as_bytes(), &column), "{found}");
                prop_assert!(Spellings::default().push(text.as_bytes(), &mut column).is_ok(), "{found}");
            }
            texts.reverse();
            prop_assert_eq!(kind(&texts), found);
        }
    }
}
