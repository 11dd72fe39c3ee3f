//! The schema language of `--input-schema` and `--output-schema`: `name:text,pages:list<text>?`.

use std::collections::HashSet;

use mrhost_core::flag::Parsed;

use super::{DataType, DecimalType, MAX_COLUMNS, MAX_DEPTH, MAX_MEMBERS, StructField};
use crate::data_type::MAX_NAME_BYTES;

const SCALARS: [(&str, DataType); 10] = [
    ("text", DataType::Text),
    ("bytes", DataType::Bytes),
    ("int", DataType::Integer),
    ("integer", DataType::Integer),
    ("float", DataType::Float),
    ("bool", DataType::Bool),
    ("boolean", DataType::Bool),
    ("date", DataType::Date),
    ("timestamp", DataType::Timestamp),
    ("timestamptz", DataType::TimestampTz),
];
const WITH_PARAMETERS: [&str; 4] = ["decimal", "list", "map", "struct"];
const ALL_TYPES: &str = "text, bytes, int, float, bool, date, timestamp, timestamptz, \
                         decimal(P,S), list<T>, map<K,V> or struct<NAME:T>";
const NO_NAME: &str = "expected names with types, such as word:text,count:int";

pub fn parse(text: &str) -> Parsed<Vec<StructField>> {
    parse_with(text, false)
}

/// Parses a schema that may leave types open: `any` gives [`DataType::Unknown`], and `decimal`
/// without its digits gives a precision of 0.
pub fn parse_open(text: &str) -> Parsed<Vec<StructField>> {
    parse_with(text, true)
}

fn parse_with(text: &str, is_open: bool) -> Parsed<Vec<StructField>> {
    let mut parser = Parser {
        rest: text,
        is_open,
    };
    let members = parser.members("", 1)?;
    match (parser.rest.trim(), members.last()) {
        ("", _) | (_, None) => check(&members).map(|()| members),
        (rest, Some(last)) => Err(format!(
            "expected a comma after the type of {}, not {rest}",
            last.name
        )),
    }
}

/// Returns the text that [`parse`] reads as `members`.
pub fn show(members: &[StructField]) -> String {
    let show = |member: &StructField| format!("{}:{}", quote(&member.name), member.kind);
    members.iter().map(show).collect::<Vec<_>>().join(",")
}

/// Puts `name` in quotes unless it is one word.
pub fn quote(name: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    match !name.is_empty() && name.chars().all(is_word) {
        true => name.into(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// Checks the columns of a table against the limits on types.
pub fn check(members: &[StructField]) -> Parsed<()> {
    let row = DataType::Struct(members.to_vec());
    check_kind(&row, 1)?;
    match row.column_count() {
        ..=MAX_COLUMNS => Ok(()),
        _ => Err(format!(
            "there are over {MAX_COLUMNS} columns, counting nested ones"
        )),
    }
}

fn check_kind(kind: &DataType, depth: usize) -> Parsed<()> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    match kind.required() {
        DataType::Struct(members) => check_names(members.iter().map(|member| &*member.name))?,
        DataType::Map(key, _) if key.is_optional() || key.is_nested() => {
            return Err(format!("the key of a map cannot be {key}"));
        }
        _ => {}
    }
    (kind.children().into_iter()).try_for_each(|child| check_kind(child, depth + 1))
}

/// Checks the names of one struct's fields.
pub(crate) fn check_names<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Parsed<()> {
    if names.len() > MAX_MEMBERS {
        return Err(format!("there are over {MAX_MEMBERS} fields side by side"));
    }
    let mut seen = HashSet::with_capacity(names.len());
    for name in names {
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("a name has over {MAX_NAME_BYTES} bytes"));
        } else if !seen.insert(name) {
            return Err(format!("the name {name} is used twice"));
        }
    }
    Ok(())
}

fn too_deep() -> String {
    format!("types are nested over {MAX_DEPTH} deep, counting the row")
}

struct Parser<'a> {
    rest: &'a str,
    is_open: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, mark: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(mark);
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char, path: &str, example: &str) -> Parsed<()> {
        let missing = || format!("for the type of {path}, expected {mark} as in {example}");
        self.eat(mark).then_some(()).ok_or_else(missing)
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| !c.is_alphanumeric());
        let word;
        (word, self.rest) = rest.split_at(end.unwrap_or(rest.len()));
        word
    }

    /// Reads a list of fields. `prefix` is the path of their struct, with its dot.
    fn members(&mut self, prefix: &str, depth: usize) -> Parsed<Vec<StructField>> {
        let mut members = Vec::new();
        loop {
            let name = self.name()?;
            let kind = self.kind(&format!("{prefix}{name}"), depth + 1)?;
            members.push(StructField { name, kind });
            if !self.eat(',') {
                return Ok(members);
            }
        }
    }

    /// Reads a name and the colon after it.
    fn name(&mut self) -> Parsed<String> {
        let name = match ['"', '`'].into_iter().find(|mark| self.eat(*mark)) {
            Some(mark) => self.quoted_name(mark)?,
            None => self.bare_name().ok_or(NO_NAME)?.into(),
        };
        self.eat(':').then_some(name).ok_or_else(|| NO_NAME.into())
    }

    /// Reads a name up to the closing `mark`. A doubled `mark` stands for itself.
    fn quoted_name(&mut self, mark: char) -> Parsed<String> {
        let mut name = String::new();
        loop {
            let unclosed = || format!("a name lacks its closing {mark}");
            let (piece, rest) = self.rest.split_once(mark).ok_or_else(unclosed)?;
            name += piece;
            self.rest = rest.strip_prefix(mark).unwrap_or(rest);
            if self.rest.len() == rest.len() {
                return Ok(name);
            }
            name.push(mark);
        }
    }

    /// Reads an unquoted name, which may hold spaces and colons. It ends at a colon before a type.
    fn bare_name(&mut self) -> Option<&'a str> {
        let field = self.rest.split(',').next()?;
        let precedes_type = |at: &usize| {
            let mut after = Parser {
                rest: &field[at + 1..],
                is_open: self.is_open,
            };
            let word = after.word();
            let is_type =
                WITH_PARAMETERS.contains(&word) || SCALARS.iter().any(|scalar| scalar.0 == word);
            is_type && !after.eat(':')
        };
        let mut colons = field.match_indices(':').map(|(at, _)| at);
        let end = colons.find(precedes_type).or(field.rfind(':'))?;
        self.rest = &self.rest[end..];
        Some(field[..end].trim())
            .filter(|name| !name.is_empty() && !name.contains(char::is_control))
    }

    fn kind(&mut self, path: &str, depth: usize) -> Parsed<DataType> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let kind = match self.word() {
            "any" if self.is_open => DataType::Unknown,
            "decimal" if self.is_open && !self.rest.trim_start().starts_with('(') => {
                DataType::Decimal(DecimalType {
                    precision: 0,
                    scale: 0,
                })
            }
            "decimal" => DataType::Decimal(self.decimal().ok_or_else(|| {
                format!(
                    "for the type of {path}, expected decimal(P,S) with 1 to 38 digits, \
                     of which S follow the point, such as decimal(12,2)"
                )
            })?),
            "list" => self.bracketed(path, "list<text>", |parser| {
                Ok(DataType::List(parser.kind(path, depth + 1)?.into()))
            })?,
            "map" => self.bracketed(path, "map<text,int>", |parser| {
                let key = parser.kind(path, depth + 1)?;
                parser.expect(',', path, "map<text,int>")?;
                Ok(DataType::Map(
                    key.into(),
                    parser.kind(path, depth + 1)?.into(),
                ))
            })?,
            "struct" => self.bracketed(path, "struct<x:int,y:int>", |parser| {
                parser
                    .members(&format!("{path}."), depth)
                    .map(DataType::Struct)
            })?,
            word => match SCALARS.iter().find(|(name, _)| *name == word) {
                Some((_, kind)) => kind.clone(),
                None => return Err(format!("for the type of {path}, expected {ALL_TYPES}")),
            },
        };
        Ok(if self.eat('?') { kind.optional() } else { kind })
    }

    fn bracketed(
        &mut self,
        path: &str,
        example: &str,
        inside: impl FnOnce(&mut Self) -> Parsed<DataType>,
    ) -> Parsed<DataType> {
        self.expect('<', path, example)?;
        let kind = inside(self)?;
        self.expect('>', path, example).map(|()| kind)
    }

    fn decimal(&mut self) -> Option<DecimalType> {
        let mut number_after = |mark| self.eat(mark).then(|| self.word().parse().ok())?;
        let decimal = DecimalType::new(number_after('(')?, number_after(',')?);
        decimal.filter(|_| self.eat(')'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_reads_back() {
        for (text, shown) in [
            (
                " a : int ? , b:decimal( 12, 2 )",
                "a:integer?,b:decimal(12,2)",
            ),
            (
                "g:struct<c:text,d:list<date?>?>",
                "g:struct<c:text,d:list<date?>?>",
            ),
            (
                "m:map<text,map<int,bool>>?",
                "m:map<text,map<integer,bool>>?",
            ),
            (
                "unit price:float,dc:text:text",
                r#""unit price":float,"dc:text":text"#,
            ),
            (
                r#"`a,``b`:text,"c""<":text,"":text"#,
                r#""a,`b":text,"c""<":text,"":text"#,
            ),
        ] {
            let members = parse(text).unwrap();
            assert_eq!(show(&members), shown);
            assert_eq!(parse(shown).unwrap(), members);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = format!("a:{}int{}", "list<".repeat(9999), ">".repeat(9999));
        for (text, message) in [
            ("a", "expected names with types"),
            ("a:int,", "expected names with types"),
            ("g:struct<c:string>", "for the type of g.c, expected text"),
            ("a:list<int", "expected > as in list<text>"),
            ("a:decimal(39,0)", "1 to 38 digits"),
            ("a:map<text?,int>", "the key of a map cannot be text?"),
            ("a:int,a:text", "the name a is used twice"),
            ("a:int>", "expected a comma after the type of a"),
            ("\"a:int", "lacks its closing"),
            (&deep, "over 32 deep"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
