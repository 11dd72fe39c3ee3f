//! Records as a program's own formats give and take them.

use std::fmt;

use mrhost_batch::{self as own, Strings, print};

/// Records in columns. A key or value with no columns is Hadoop's `NullWritable`, and one with
/// several is a tuple.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// This is the number of records, and so of items in every column.
    pub len: usize,
    /// The keys have one column for each field.
    pub keys: Vec<Column>,
    /// The values have one column for each field.
    pub values: Vec<Column>,
}

impl Batch {
    /// Empties the batch and gives it these types, keeping the memory that it can.
    pub fn reset(&mut self, keys: &[Kind], values: &[Kind]) {
        self.len = 0;
        reset_columns(&mut self.keys, keys);
        reset_columns(&mut self.values, values);
    }

    /// Copies `batch`. A column of a type that `Kind` lacks becomes its printed text.
    pub(super) fn copy_of(batch: &own::Batch) -> Self {
        let copy =
            |columns: &[own::Column]| columns.iter().cloned().map(Column::from_own).collect();
        Self {
            len: batch.len,
            keys: copy(&batch.keys),
            values: copy(&batch.values),
        }
    }

    /// Trades records with `batch`, and copies none of them.
    pub(super) fn swap(&mut self, batch: &mut own::Batch) {
        std::mem::swap(&mut self.len, &mut batch.len);
        for (ours, theirs) in [
            (&mut self.keys, &mut batch.keys),
            (&mut self.values, &mut batch.values),
        ] {
            let given = ours.drain(..).map(Column::into_own).collect();
            ours.extend(
                std::mem::replace(theirs, given)
                    .into_iter()
                    .map(Column::from_own),
            );
        }
    }
}

fn reset_columns(columns: &mut Vec<Column>, kinds: &[Kind]) {
    if columns.iter().map(Column::kind).ne(kinds.iter().copied()) {
        *columns = kinds.iter().copied().map(Column::new).collect();
    }
    for column in columns {
        match column {
            Column::Text(strings) | Column::Bytes(strings) => strings.clear(),
            Column::Integers(numbers) => numbers.clear(),
            Column::Floats(numbers) => numbers.clear(),
        }
    }
}

/// The type of a field, which decides its sort order and printed form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Bytes that print as they are: Hadoop's `Text`.
    Text,
    /// Bytes that print as hexadecimal pairs: `BytesWritable`.
    Bytes,
    /// A 64-bit integer: Hadoop's `LongWritable`.
    Integer,
    /// A 64-bit float: Hadoop's `DoubleWritable`.
    Float,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Integer => "integer",
            Self::Float => "float",
        })
    }
}

/// One field of every record in a [`Batch`].
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// See [`Kind::Text`].
    Text(Strings),
    /// See [`Kind::Bytes`].
    Bytes(Strings),
    /// See [`Kind::Integer`].
    Integers(Vec<i64>),
    /// See [`Kind::Float`].
    Floats(Vec<f64>),
}

/// One item of a [`Column`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    /// See [`Kind::Text`].
    Text(&'a [u8]),
    /// See [`Kind::Bytes`].
    Bytes(&'a [u8]),
    /// See [`Kind::Integer`].
    Integer(i64),
    /// See [`Kind::Float`].
    Float(f64),
}

impl Column {
    fn new(kind: Kind) -> Self {
        match kind {
            Kind::Text => Self::Text(Strings::default()),
            Kind::Bytes => Self::Bytes(Strings::default()),
            Kind::Integer => Self::Integers(Vec::new()),
            Kind::Float => Self::Floats(Vec::new()),
        }
    }

    /// Returns the type of the items.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Bytes(_) => Kind::Bytes,
            Self::Integers(_) => Kind::Integer,
            Self::Floats(_) => Kind::Float,
        }
    }

    /// Returns the item at `index`. Panics if there is none.
    #[inline]
    pub fn get(&self, index: usize) -> Field<'_> {
        match self {
            Self::Text(strings) => Field::Text(strings.get(index)),
            Self::Bytes(strings) => Field::Bytes(strings.get(index)),
            Self::Integers(numbers) => Field::Integer(numbers[index]),
            Self::Floats(numbers) => Field::Float(numbers[index]),
        }
    }

    /// Adds an item. Panics if it has another type than the column.
    #[inline]
    pub fn push(&mut self, field: Field<'_>) {
        match (self, field) {
            (Self::Text(strings), Field::Text(bytes))
            | (Self::Bytes(strings), Field::Bytes(bytes)) => strings.push(bytes),
            (Self::Integers(numbers), Field::Integer(number)) => numbers.push(number),
            (Self::Floats(numbers), Field::Float(number)) => numbers.push(number),
            (column, field) => panic!("{field:?} pushed to a {} column", column.kind()),
        }
    }

    fn into_own(self) -> own::Column {
        match self {
            Self::Text(strings) => own::Column::Text(strings),
            Self::Bytes(strings) => own::Column::Bytes(strings),
            Self::Integers(numbers) => own::Column::Integers(numbers),
            Self::Floats(numbers) => own::Column::Floats(numbers),
        }
    }

    fn from_own(column: own::Column) -> Self {
        match column {
            own::Column::Text(strings) => Self::Text(strings),
            own::Column::Bytes(strings) => Self::Bytes(strings),
            own::Column::Integers(numbers) => Self::Integers(numbers),
            own::Column::Floats(numbers) => Self::Floats(numbers),
            other => {
                let mut printed = Strings::default();
                for row in 0..other.len() {
                    print::field(other.get(row), &mut printed.data);
                    printed.end_item();
                }
                Self::Text(printed)
            }
        }
    }
}
