//! The writer's schema, which a file's header holds as JSON.

use std::collections::{HashMap, HashSet};

use mrhost_batch::{CastError, DataType, MAX_COLUMNS, MAX_DEPTH, StructField};
use mrhost_core::escape;
use serde_json::{Map, Value};

use crate::input::json;
use crate::input::row::{self, Meaning};
use crate::input::spark_calendar::{Calendar, Rebase};

/// A type refers to others by their index in [`Schema::types`], since it may contain itself.
pub(super) enum Type {
    Null,
    Bool,
    /// This is `int` or `long`, which are written alike.
    Long(Meaning),
    /// This is a date or a timestamp in Spark's legacy calendar.
    LegacyLong(Meaning, Rebase),
    Float,
    Double,
    /// This is `bytes` or `string`.
    Bytes(Meaning),
    Fixed(usize, Meaning),
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    /// This union has at most one branch beside null. No branch of any union is itself a union.
    Optional(Vec<usize>),
    Union(Union),
    Record(Record),
    /// The file lacks this field, so the variant holds the type and the bytes of its default.
    Default(usize, Vec<u8>),
}

impl Type {
    pub(super) fn as_record(&self) -> Option<&Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }

    pub(super) fn as_record_mut(&mut self) -> Option<&mut Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Record {
    /// The name includes its namespace.
    pub name: String,
    pub fields: Vec<Field>,
}

pub(super) struct Union {
    /// Each branch has the name of its type.
    pub branches: Vec<Field>,
    /// This is set if several branches are records or maps, so a value does not show its branch.
    pub needs_names: bool,
    /// If this is false, the file has a bare record where a later schema has a union, and no index.
    pub has_index: bool,
}

#[derive(Clone)]
pub(super) struct Field {
    pub name: String,
    /// This is `"name":`, ready to write as JSON.
    pub label: Vec<u8>,
    pub of: usize,
    pub aliases: Vec<String>,
    /// A default of null is `None` too, since a missing field is null anyway.
    pub default: Option<Value>,
}

pub(super) struct Schema {
    pub types: Vec<Type>,
    /// The file's values have this type.
    pub root: usize,
    /// This record type is `root`, or else wraps it in the single field `value`.
    pub row: usize,
}

impl Schema {
    pub(super) fn parse(text: &[u8]) -> Result<Self, String> {
        let mut parser = Parser::default();
        let (root, row) = parser.parse_file(text)?;
        let types = parser.types;
        Ok(Self { types, root, row })
    }

    /// Adds the types of another file's schema, and returns the index of its row type.
    pub(super) fn add_row(&mut self, text: &str) -> Option<usize> {
        let mut parser = Parser {
            types: std::mem::take(&mut self.types),
            ..Parser::default()
        };
        let parsed = parser.parse_file(text.as_bytes());
        self.types = parser.types;
        parsed.ok().map(|(_, row)| row)
    }

    /// Marks the dates and timestamps that Spark has counted in its legacy calendar.
    pub(super) fn use_calendar(&mut self, calendar: &Calendar) {
        for own in &mut self.types {
            if let Type::Long(meaning) = *own
                && let Some(rebase) = calendar.rebase(meaning, false)
            {
                *own = Type::LegacyLong(meaning, rebase);
            }
        }
    }

    pub(super) fn columns(&self) -> &[Field] {
        match &self.types[self.row] {
            Type::Record(record) => &record.fields,
            _ => unreachable!("a row is a record"),
        }
    }

    /// Returns the columns that `--input-schema auto` finds.
    pub(super) fn members(&self) -> Result<Vec<StructField>, CastError> {
        self.members_of(self.columns(), 1, &mut 0)
    }

    fn members_of(
        &self,
        fields: &[Field],
        depth: usize,
        count: &mut usize,
    ) -> Result<Vec<StructField>, CastError> {
        let member = |field: &Field| {
            let kind = self.kind(field.of, depth + 1, count);
            Ok(StructField {
                name: field.name.clone(),
                kind: kind.map_err(|misfit| misfit.in_field(&field.name))?,
            })
        };
        fields.iter().map(member).collect()
    }

    /// `count` counts the types so far, since a short schema can name a type any number of times.
    fn kind(&self, of: usize, depth: usize, count: &mut usize) -> Result<DataType, CastError> {
        *count += 1;
        if depth > MAX_DEPTH {
            return Err(CastError::new("contains itself, or is nested too deep"));
        } else if *count > 4 * MAX_COLUMNS {
            return Err(CastError::new("has too many columns"));
        }
        Ok(match &self.types[of] {
            Type::Null => DataType::Unknown.optional(),
            Type::Bool => DataType::Bool,
            Type::Long(meaning) | Type::LegacyLong(meaning, _) => meaning.kind(DataType::Integer),
            Type::Float | Type::Double => DataType::Float,
            Type::Bytes(meaning) | Type::Fixed(_, meaning) => meaning.kind(DataType::Bytes),
            Type::Enum(_) => DataType::Text,
            Type::Array(items) => DataType::List(self.kind(*items, depth + 1, count)?.into()),
            Type::Map(values) => DataType::Map(
                DataType::Text.into(),
                self.kind(*values, depth + 1, count)?.into(),
            ),
            Type::Default(of, _) => self.kind(*of, depth, count)?,
            Type::Union(union) => union.kind(self.members_of(&union.branches, depth - 1, count)?),
            Type::Optional(branches) => {
                let mut kinds = branches
                    .iter()
                    .map(|branch| self.kind(*branch, depth, count));
                let first = kinds.next().unwrap_or(Ok(DataType::Unknown))?;
                kinds.try_fold(first, |all, kind| row::join(&all, &kind?))?
            }
            Type::Record(record) => {
                DataType::Struct(self.members_of(&record.fields, depth, count)?)
            }
        })
    }
}

impl Union {
    /// Returns the one type that holds all the `branches`, or else a struct with a field for each.
    fn kind(&self, branches: Vec<StructField>) -> DataType {
        let mut kinds = branches.iter().map(|branch| &branch.kind);
        let first = kinds.next().cloned().unwrap_or(DataType::Unknown);
        let joined = kinds.try_fold(first, |all, kind| row::join(&all, kind));
        if let (Ok(kind), false) = (joined, self.needs_names) {
            return kind;
        }
        let (nulls, others): (Vec<_>, Vec<_>) =
            (branches.into_iter()).partition(|branch| branch.kind.is_optional());
        let field = |StructField { name, kind }| {
            // A struct needs a field, so a record without any is read as the value true.
            let is_empty = kind == DataType::Struct(Vec::new());
            let kind = if is_empty { DataType::Bool } else { kind }.optional();
            StructField { name, kind }
        };
        let kind = DataType::Struct(others.into_iter().map(field).collect());
        if nulls.is_empty() {
            kind
        } else {
            kind.optional()
        }
    }
}

impl Field {
    pub(super) fn new(name: &str, of: usize) -> Self {
        Self {
            name: name.into(),
            label: json::label(name),
            of,
            aliases: Vec::new(),
            default: None,
        }
    }

    /// The old name becomes an alias.
    pub(super) fn rename(&mut self, name: &str) {
        self.label = json::label(name);
        let old = std::mem::replace(&mut self.name, name.into());
        self.aliases.push(old);
    }
}

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    /// This finds a type by its full name.
    named: HashMap<String, usize>,
}

/// Names are limited because a namespace is copied into each name within it.
const MAX_NAME_BYTES: usize = 1024;

type Attributes = Map<String, Value>;

fn attribute<'a, T>(
    of: &'a Attributes,
    name: &str,
    read: fn(&'a Value) -> Option<T>,
) -> Result<T, String> {
    (of.get(name).and_then(read)).ok_or_else(|| format!("a type lacks a proper \"{name}\""))
}

impl Parser {
    fn add(&mut self, new: Type) -> usize {
        self.types.push(new);
        self.types.len() - 1
    }

    /// Returns [`Schema::root`] and [`Schema::row`].
    fn parse_file(&mut self, text: &[u8]) -> Result<(usize, usize), String> {
        // serde_json limits the nesting.
        let json: Value = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        let root = self.parse(&json, "")?;
        let row = match self.types[root] {
            Type::Record(_) => root,
            _ => self.add(Type::Record(Record {
                name: String::new(),
                fields: vec![Field::new("value", root)],
            })),
        };
        Ok((root, row))
    }

    fn parse(&mut self, json: &Value, namespace: &str) -> Result<usize, String> {
        match json {
            Value::String(name) => self.parse_type(name, &Attributes::new(), namespace),
            Value::Array(branches) => self.parse_union(branches, namespace),
            Value::Object(attributes) => match attribute(attributes, "type", Some)? {
                Value::String(name) => self.parse_type(name, attributes, namespace),
                inner => self.parse(inner, namespace),
            },
            _ => Err("a type is neither a name, an object nor an array".into()),
        }
    }

    fn parse_union(&mut self, json: &[Value], namespace: &str) -> Result<usize, String> {
        let branches = json.iter().map(|branch| self.parse(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>, _>>()?;
        let count = |is: fn(&Type) -> bool| {
            branches
                .iter()
                .filter(|branch| is(&self.types[**branch]))
                .count()
        };
        if count(|branch| matches!(branch, Type::Optional(_) | Type::Union(_))) > 0 {
            return Err("a union holds a union".into());
        } else if count(|branch| !matches!(branch, Type::Null)) < 2 {
            return Ok(self.add(Type::Optional(branches)));
        }
        let needs_names = count(|branch| matches!(branch, Type::Record(_) | Type::Map(_))) > 1;
        let names: Vec<_> = json.iter().map(short_name).collect();
        let are_distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
        // Spark's names count the branches that are not null.
        let mut numbers = 0..;
        let branch = |(name, of): (&str, usize)| match &self.types[of] {
            Type::Null => Field::new(name, of),
            _ if are_distinct => Field::new(name, of),
            _ => Field::new(&format!("member{}", numbers.next().unwrap_or(0)), of),
        };
        let branches = names.into_iter().zip(branches).map(branch).collect();
        Ok(self.add(Type::Union(Union {
            branches,
            needs_names,
            has_index: true,
        })))
    }

    fn parse_type(
        &mut self,
        name: &str,
        attributes: &Attributes,
        namespace: &str,
    ) -> Result<usize, String> {
        let mut inner = |name| self.parse(attribute(attributes, name, Some)?, namespace);
        let new = match name {
            "null" => Type::Null,
            "boolean" => Type::Bool,
            "int" | "long" => Type::Long(meaning(name, attributes)),
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(meaning(name, attributes)),
            "string" => Type::Bytes(Meaning::Text),
            "array" => Type::Array(inner("items")?),
            "map" => Type::Map(inner("values")?),
            "record" | "error" | "enum" | "fixed" => {
                return self.define(name, attributes, namespace);
            }
            _ => {
                let known = self.named.get(&full_name(name, namespace));
                return (known.or_else(|| self.named.get(name)).copied()).ok_or_else(|| {
                    format!(
                        "the type {} is unknown",
                        escape::excerpt(name.as_bytes(), 100)
                    )
                });
            }
        };
        Ok(self.add(new))
    }

    fn define(
        &mut self,
        what: &str,
        attributes: &Attributes,
        namespace: &str,
    ) -> Result<usize, String> {
        let own_namespace = attributes.get("namespace").and_then(Value::as_str);
        let name = attribute(attributes, "name", Value::as_str)?;
        let name = full_name(name, own_namespace.unwrap_or(namespace));
        if name.len() > MAX_NAME_BYTES {
            return Err(format!("a type's name has over {MAX_NAME_BYTES} bytes"));
        }
        // The type is registered first, since its own fields may refer to it.
        let index = self.add(Type::Record(Record::default()));
        self.named.insert(name.clone(), index);
        self.types[index] = match what {
            "fixed" => {
                let size = attribute(attributes, "size", Value::as_u64)?;
                Type::Fixed(size as usize, meaning(what, attributes))
            }
            "enum" => {
                let symbols = attribute(attributes, "symbols", Value::as_array)?.iter();
                let symbols = symbols.map(|symbol| symbol.as_str().map(String::from));
                Type::Enum(
                    symbols
                        .collect::<Option<_>>()
                        .ok_or("a symbol is not a string")?,
                )
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |halves| halves.0);
                let (mut fields, mut names) = (Vec::new(), HashSet::new());
                for field in attribute(attributes, "fields", Value::as_array)? {
                    let field = field.as_object().ok_or("a field is not an object")?;
                    let name = attribute(field, "name", Value::as_str)?;
                    if !names.insert(name) {
                        return Err("a record has two fields with one name".into());
                    }
                    let of = self.parse(attribute(field, "type", Some)?, namespace)?;
                    let aliases = field.get("aliases").and_then(Value::as_array);
                    let aliases = aliases.into_iter().flatten().filter_map(Value::as_str);
                    fields.push(Field {
                        aliases: aliases.map(String::from).collect(),
                        default: field
                            .get("default")
                            .filter(|value| !value.is_null())
                            .cloned(),
                        ..Field::new(name, of)
                    });
                }
                Type::Record(Record { name, fields })
            }
        };
        Ok(index)
    }
}

/// Returns a type's name without its namespace, such as `Opened`, `long` or `array`.
fn short_name(json: &Value) -> &str {
    match (json, json["type"].as_str()) {
        (Value::String(name), _) => name.rsplit('.').next().unwrap_or(name),
        (_, Some("record" | "error" | "enum" | "fixed")) => short_name(&json["name"]),
        (Value::Object(_), _) => short_name(&json["type"]),
        _ => "",
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.into(),
        false => format!("{namespace}.{name}"),
    }
}

/// A logical type that is unknown, or does not suit its type, is ignored, as the specification says.
fn meaning(underlying: &str, attributes: &Attributes) -> Meaning {
    let number = |name| {
        attributes
            .get(name)
            .and_then(Value::as_u64)
            .map(|number| number as usize)
    };
    let logical = attributes.get("logicalType").and_then(Value::as_str);
    let (logical, unit) = match logical.unwrap_or_default().rsplit_once('-') {
        Some((logical, "millis")) => (logical, Some(1_000_000)),
        Some((logical, "micros")) => (logical, Some(1_000)),
        Some((logical, "nanos")) => (logical, Some(1)),
        _ => (logical.unwrap_or_default(), None),
    };
    match (underlying, logical, unit) {
        ("int", "date", None) => Meaning::Date,
        ("int" | "long", "time", Some(unit_nanos)) => Meaning::Time { unit_nanos },
        ("long", "timestamp" | "local-timestamp", Some(unit_nanos)) => Meaning::Timestamp {
            unit_nanos,
            is_utc: logical == "timestamp",
        },
        ("bytes" | "fixed", "decimal", None) => {
            match (number("precision"), number("scale").unwrap_or(0)) {
                (Some(precision @ 1..), scale) if scale <= precision => {
                    Meaning::Decimal { precision, scale }
                }
                _ => Meaning::Plain,
            }
        }
        ("fixed", "uuid", None) if number("size") == Some(16) => Meaning::Uuid,
        ("fixed", "duration", None) if number("size") == Some(12) => Meaning::Interval,
        _ => Meaning::Plain,
    }
}
