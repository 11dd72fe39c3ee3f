//! Finds a filter's columns among an input's, and gives each literal its column's type.

use mrhost_batch::calendar::MICROS_PER_DAY;
use mrhost_batch::{DataType, DecimalType, StructField, calendar, language, parse, power_of_ten};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::predicate::{Check, Place, Predicate, Rule, Values, float_key};
use super::{Comparison, Condition, Filter, Literal, Test};
use crate::input::InputOptions;
use crate::input::row::{InputSchema, loosely};

/// Text that is compared with a number is read as this type, which holds any 64-bit integer.
pub(super) const ANY_NUMBER: DataType = DataType::Decimal(DecimalType {
    precision: 38,
    scale: 18,
});

impl Filter {
    /// Returns the test for rows that have these columns.
    pub fn bind(&self, columns: &[StructField]) -> Result<Predicate> {
        let mut check = |condition: &Condition| {
            let place = locate(&condition.column, columns)?;
            condition.bind(place, columns)
        };
        let checks = self.0.try_map(&mut check);
        checks.map(Predicate).map_err(|error| error.about("where"))
    }

    /// Returns the test for the files of a table that has `columns`. The job's schema may give some
    /// of them other types, and those decide what the filter means.
    pub fn for_table(&self, columns: &[StructField], options: &InputOptions) -> Result<Predicate> {
        let mut columns = columns.to_vec();
        if let Some(InputSchema::Given(declared)) = &options.schema {
            for member in declared {
                match find(&member.name, &columns) {
                    Some(index) => columns[index].kind = member.kind.clone(),
                    None => columns.push(member.clone()),
                }
            }
        }
        self.bind(&columns)
    }
}

/// Returns the index of the column `name`, or else of the only one that differs from it in case.
pub(super) fn find(name: &str, columns: &[StructField]) -> Option<usize> {
    let exact = columns.iter().position(|column| column.name == name);
    exact.or_else(|| {
        let is_alike = |index: &usize| loosely(&columns[*index].name) == loosely(name);
        let mut alike = (0..columns.len()).filter(is_alike);
        alike.next().filter(|_| alike.next().is_none())
    })
}

fn locate(path: &[String], columns: &[StructField]) -> Result<Place> {
    let mut members = columns;
    let (mut indices, mut names, mut kind) = (Vec::new(), Vec::new(), &DataType::Unknown);
    for name in path {
        let index = find(name, members).ok_or_else(|| no_such_column(&names, name, members))?;
        indices.push(index);
        names.push(members[index].name.clone());
        kind = members[index].kind.required();
        members = kind.named_members().unwrap_or_default();
    }
    Ok(Place {
        indices,
        names,
        kind: kind.clone(),
    })
}

/// Spells a name as a filter must.
fn quote(name: &str) -> String {
    let is_plain = !name.starts_with(|first: char| first.is_ascii_digit())
        && (name.chars()).all(|character| character.is_alphanumeric() || character == '_');
    let name = escape::excerpt(name.as_bytes(), 200);
    match is_plain {
        true => name,
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

pub(super) fn show(path: &[String]) -> String {
    Vec::from_iter(path.iter().map(|name| quote(name))).join(".")
}

/// `parents` lead to the struct that has `members`, unless those are the input's columns.
pub(super) fn no_such_column(parents: &[String], name: &str, members: &[StructField]) -> Error {
    let message = match parents {
        [] => format!(
            "--where names the column {}, which the input lacks",
            quote(name)
        ),
        _ => format!(
            "--where names the field {}, which {} lacks",
            quote(name),
            show(parents)
        ),
    };
    let distance =
        |member: &StructField| strsim::osa_distance(&loosely(&member.name), &loosely(name));
    let is_near = |member: &&StructField| distance(member) <= name.chars().count().div_ceil(3);
    let short = members.iter().filter(|_| name.len() <= 100);
    let help = match short.filter(is_near).min_by_key(|member| distance(member)) {
        Some(near) => format!("did you mean {}?", quote(&near.name)),
        None => "text goes in single quotes, as in --where \"land = 'de'\"".into(),
    };
    let error = Error::usage(message).about("where");
    let names = Vec::from_iter(members.iter().map(|member| language::quote(&member.name)));
    match names.is_empty() {
        true => {
            error.with_help("only a struct has fields; a name with a dot goes in double quotes")
        }
        false => error
            .with_detail("it has", escape::excerpt(names.join(",").as_bytes(), 1000))
            .with_help(help),
    }
}

impl Condition {
    /// `place` is where this condition's column is among `columns`.
    pub(super) fn bind(&self, place: Place, columns: &[StructField]) -> Result<Check> {
        let (name, kind) = (show(&place.names), &place.kind);
        let refuse = |what: &str, help: &str| {
            let message = format!("--where compares {name}, which is {kind}, with {what}");
            Error::usage(message).with_help(help)
        };
        let mut read_as = None;
        let rule = match (&self.test, kind) {
            (Test::Null, _) => Rule::Null,
            (_, DataType::Unknown) => Rule::Keys(Values::Among(Vec::new())),
            _ if kind.is_nested() => {
                let help = "test it with is null, or name a struct's field, as in geo.city";
                return Err(refuse("a single value", help));
            }
            (Test::Like(pattern), DataType::Text | DataType::Integer | DataType::Date) => {
                Rule::Like(pattern.clone())
            }
            (Test::Like(_), _) => return Err(refuse("a pattern", "use between, or >= and <")),
            (Test::Column(comparison, path), _) => {
                let other = locate(path, columns)?;
                if other.kind != DataType::Unknown && family(kind) != family(&other.kind) {
                    let what = format!("{}, which is {}", show(&other.names), other.kind);
                    return Err(refuse(&what, "--input-schema gives a column another type"));
                }
                Rule::Column(*comparison, other)
            }
            (Test::Literals(comparison, literals), _) => {
                if *kind == DataType::Text {
                    read_as = literals.iter().find_map(Literal::kind);
                }
                let kind = read_as.as_ref().unwrap_or(kind);
                compile(*comparison, literals, kind)
                    .map_err(|literal| refuse(&literal.show(), spelling(kind)))?
            }
        };
        Ok(Check {
            place,
            read_as,
            rule,
            is_negated: self.is_negated,
        })
    }
}

/// Returns one type for all those whose values can be compared.
fn family(kind: &DataType) -> &DataType {
    match kind {
        DataType::Integer | DataType::Decimal(_) => &DataType::Float,
        DataType::Date | DataType::TimestampTz => &DataType::Timestamp,
        _ => kind,
    }
}

fn spelling(kind: &DataType) -> &'static str {
    match kind {
        DataType::Date => {
            "a date is written '2026-03-01', and a time of day timestamp '2026-03-01 12:00:00'"
        }
        DataType::Timestamp => "a time is written '2026-03-01 12:00:00', and this one has no zone",
        DataType::TimestampTz => {
            "a time is written '2026-03-01 12:00:00', which is in UTC, or '2026-03-01 12:00:00+01'"
        }
        DataType::Bool => "write true or false",
        DataType::Bytes => "write text in single quotes",
        _ => "write a number of up to 38 digits, or make the column text with --input-schema",
    }
}

/// The error is the first literal that is no value of `kind`.
fn compile<'a>(
    comparison: Comparison,
    literals: &'a [Literal],
    kind: &DataType,
) -> Result<Rule, &'a Literal> {
    if let DataType::Text | DataType::Bytes = kind {
        let bytes = |literal: &'a Literal| match literal {
            Literal::Text(text) => Ok((text.as_bytes().to_vec(), true)),
            _ => Err(literal),
        };
        let strings = literals.iter().map(bytes).collect::<Result<_, _>>()?;
        return Ok(Rule::Strings(Values::new(comparison, strings)));
    }
    let keys = (literals.iter()).map(|literal| literal.key(kind).ok_or(literal));
    let keys = keys.collect::<Result<_, _>>()?;
    Ok(Rule::Keys(Values::new(comparison, keys)))
}

/// Reads a time that has no zone, or that of UTC.
pub(super) fn timestamp(text: &[u8]) -> Option<i64> {
    let zones: [&[u8]; 4] = [b"Z", b"UTC", b"+00", b"+00:00"];
    let local = zones.iter().find_map(|zone| text.strip_suffix(*zone));
    parse::timestamp(local.unwrap_or(text).trim_ascii_end())
}

/// Returns the number in units of `scale`, rounded down, and whether that is exact.
fn units(text: &[u8], scale: u8) -> Option<(i128, bool)> {
    let widest = DecimalType::MAX_PRECISION;
    let exact = (0..=widest)
        .find_map(|own| Some((parse::decimal(text, DecimalType::new(widest, own)?)?, own)));
    match exact {
        Some((units, own)) if own <= scale => {
            Some((units.saturating_mul(power_of_ten(scale - own)), true))
        }
        Some((units, own)) => {
            let factor = power_of_ten(own - scale);
            Some((units.div_euclid(factor), units % factor == 0))
        }
        None => match parse::float(text)? {
            ..-1e38 => Some((i128::MIN, true)),
            -1e38..=1e38 => None,
            _ => Some((i128::MAX, true)),
        },
    }
}

impl Literal {
    /// Returns the type that a column of text is read as, to be compared with this.
    fn kind(&self) -> Option<DataType> {
        match self {
            Self::Text(_) => None,
            Self::Number(_) => Some(ANY_NUMBER),
            Self::Bool(_) => Some(DataType::Bool),
            Self::Time(_) => Some(DataType::TimestampTz),
        }
    }

    /// Returns the greatest key of `kind` that is not above this, and whether the two are equal.
    fn key(&self, kind: &DataType) -> Option<(i128, bool)> {
        use DataType::{Bool, Date, Decimal, Float, Integer, Timestamp, TimestampTz};
        let key = match (self, kind) {
            (Self::Bool(truth), Bool) => (*truth).into(),
            (Self::Bool(truth), Integer) => (*truth).into(),
            (Self::Time(micros), Date | Timestamp | TimestampTz) => (*micros).into(),
            (Self::Text(text), Date) => {
                let micros = parse::timestamp(text.as_bytes())?;
                (micros % MICROS_PER_DAY == 0).then_some(micros)?.into()
            }
            (Self::Text(text), Timestamp) => timestamp(text.as_bytes())?.into(),
            (Self::Text(text), TimestampTz) => parse::timestamptz(text.as_bytes())?.into(),
            (Self::Text(text) | Self::Number(text), _) => match kind {
                Bool => parse::boolean(text.as_bytes())?.into(),
                Float => float_key(parse::float(text.as_bytes())?),
                Integer => return units(text.as_bytes(), 0),
                Decimal(decimal) => return units(text.as_bytes(), decimal.scale),
                _ => return None,
            },
            _ => return None,
        };
        Some((key, true))
    }

    fn show(&self) -> String {
        match self {
            Self::Number(digits) => escape::excerpt(digits.as_bytes(), 100),
            Self::Text(text) => format!("'{}'", escape::excerpt(text.as_bytes(), 100)),
            Self::Bool(truth) => truth.to_string(),
            Self::Time(micros) => {
                let mut text = Vec::new();
                calendar::print_timestamp(*micros, b' ', &mut text);
                format!("the time {}", escape::line(&text))
            }
        }
    }
}
