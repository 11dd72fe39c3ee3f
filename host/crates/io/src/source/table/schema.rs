//! A table's columns, and how each is found in a data file.

use mrhost_batch::{DataType, DecimalType, StructField};
use serde::{Deserialize, Serialize};

/// A column, or a field within one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableField {
    pub name: String,
    /// If a file's field has an ID too, only the IDs are compared.
    pub id: Option<i32>,
    /// Otherwise, the file's field must have one of these names.
    pub stored_names: Vec<String>,
    pub kind: TableType,
    pub is_nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableType {
    Null,
    Bool,
    Integer,
    /// This float has 32 bits.
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Timestamp {
        is_utc: bool,
        has_nanos: bool,
    },
    Text,
    /// A UUID or a time of day is read as text, but is not stored as text.
    Printed,
    Bytes,
    List(Box<TableField>),
    Map(Box<[TableField; 2]>),
    Struct(Vec<TableField>),
    /// The table can be read only without this column. The string names its type.
    Unsupported(String),
}

impl TableField {
    /// Makes a field that is known by its place, as a list's element is.
    pub(crate) fn unnamed(kind: TableType, is_nullable: bool) -> Self {
        Self {
            name: String::new(),
            id: None,
            stored_names: Vec::new(),
            kind,
            is_nullable,
        }
    }

    /// Returns the column that a job gets, or else the name of a type that cannot be read.
    pub fn member(&self) -> Result<StructField, &str> {
        Ok(StructField {
            name: self.name.clone(),
            kind: self.data_type()?,
        })
    }

    fn data_type(&self) -> Result<DataType, &str> {
        let kind = match &self.kind {
            TableType::Null => return Ok(DataType::Text.optional()),
            TableType::Bool => DataType::Bool,
            TableType::Integer => DataType::Integer,
            TableType::Float | TableType::Double => DataType::Float,
            &TableType::Decimal { precision, scale } => {
                DataType::Decimal(DecimalType { precision, scale })
            }
            TableType::Date => DataType::Date,
            TableType::Timestamp { is_utc: false, .. } => DataType::Timestamp,
            TableType::Timestamp { is_utc: true, .. } => DataType::TimestampTz,
            TableType::Text | TableType::Printed => DataType::Text,
            TableType::Bytes => DataType::Bytes,
            TableType::List(item) => DataType::List(item.data_type()?.into()),
            TableType::Map(entry) => map_type(entry[0].data_type()?, entry[1].data_type()?),
            TableType::Struct(fields) if fields.is_empty() => return Err("struct<>"),
            TableType::Struct(fields) => {
                DataType::Struct(fields.iter().map(Self::member).collect::<Result<_, _>>()?)
            }
            TableType::Unsupported(name) => return Err(name),
        };
        Ok(if self.is_nullable {
            kind.optional()
        } else {
            kind
        })
    }
}

/// A map whose keys are nested is a list of its entries, as in a plain Parquet file.
fn map_type(key: DataType, value: DataType) -> DataType {
    if !key.is_nested() {
        return DataType::Map(key.required().clone().into(), value.into());
    }
    let member = |(name, kind): (&str, _)| StructField {
        name: name.into(),
        kind,
    };
    DataType::List(DataType::Struct([("key", key), ("value", value)].map(member).into()).into())
}

impl TableType {
    /// Reads a name such as `decimal(9, 2)`. Any other name is of a type that cannot be read.
    pub(crate) fn decimal_or_unsupported(name: &str) -> Self {
        let decimal = || {
            let (precision, scale) = name
                .strip_prefix("decimal(")?
                .strip_suffix(')')?
                .split_once(',')?;
            let DecimalType { precision, scale } =
                DecimalType::new(precision.trim().parse().ok()?, scale.trim().parse().ok()?)?;
            Some(Self::Decimal { precision, scale })
        };
        decimal().unwrap_or_else(|| Self::Unsupported(name.into()))
    }

    /// Returns a struct's fields. Any other type has none.
    pub(crate) fn fields(&self) -> &[TableField] {
        match self {
            Self::Struct(fields) => fields,
            _ => &[],
        }
    }
}

/// Returns the fields that lead through structs to the one at `path`, which comes last.
pub(crate) fn field_at<'a>(
    mut fields: &'a [TableField],
    path: &[String],
) -> Option<Vec<&'a TableField>> {
    let step = |name: &String| {
        let field = fields.iter().find(|field| field.name == *name)?;
        fields = field.kind.fields();
        Some(field)
    };
    path.iter().map(step).collect()
}
