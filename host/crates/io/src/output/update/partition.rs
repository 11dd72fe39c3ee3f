//! Tells which files belong to one partition, although writers spell its values differently.

use std::collections::BTreeSet;
use std::path::Path;

use mrhost_batch::{Column, DataType, DecimalType, Field, StructField, print};

use crate::input::row::{self, Partition};

/// A partition has one value for each column, in its printed form. `None` is null.
pub(super) type Key = Vec<Option<Vec<u8>>>;

pub(super) fn is_folder(path: &Path) -> bool {
    path.file_name().is_some_and(row::is_partition)
}

/// Returns the partition folders that hold `files`.
pub(super) fn folders<'a>(files: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a str> {
    let folders = files
        .into_iter()
        .filter_map(|file| Some(file.rsplit_once('/')?.0));
    folders
        .filter(|folder| is_folder(folder.as_ref()))
        .collect()
}

/// Returns the partitions above `file`, or `None` if it is in a folder of another kind.
pub(super) fn of_file(file: &str) -> Option<Vec<Partition>> {
    let mut folders = file.split('/');
    folders.next_back();
    folders
        .map(|folder| Partition::of(folder.as_bytes()))
        .collect()
}

/// Returns the type of the column `name`.
pub(super) fn kind<'a>(columns: &'a [StructField], name: &str) -> &'a DataType {
    let column = columns.iter().find(|column| column.name == name);
    column.map_or(&DataType::Text, |column| column.kind.required())
}

/// Reads `text` as a value of the type `kind`, and gives it to `take`. It returns `None` if it is none.
pub(super) fn parse<T>(
    text: Option<&[u8]>,
    kind: &DataType,
    take: impl FnOnce(Field<'_>) -> T,
) -> Option<T> {
    let mut column = Column::new(match kind {
        DataType::Unknown => &DataType::Text,
        _ => kind,
    });
    match text {
        None | Some([]) => Some(take(Field::Null)),
        Some(text) if column.push_parsed(text) => Some(take(column.get(0))),
        // DuckDB has written null so.
        Some(b"NULL") => Some(take(Field::Null)),
        Some(_) => None,
    }
}

/// Returns the one spelling of `text` for a [`Key`], or `None` if it does not fit `kind`.
pub(super) fn normalize(text: Option<&[u8]>, kind: &DataType) -> Option<Option<Vec<u8>>> {
    let spell = |field: Field<'_>| {
        let mut printed = Vec::new();
        print::field(field, &mut printed);
        (field != Field::Null).then_some(printed)
    };
    match kind {
        // An inferred scale suits only this job's values, so each value gets the least that holds it.
        DataType::Decimal(_) => (0..=DecimalType::MAX_PRECISION).find_map(|scale| {
            let precision = DecimalType::MAX_PRECISION;
            parse(
                text,
                &DataType::Decimal(DecimalType { precision, scale }),
                spell,
            )
        }),
        _ => parse(text, kind, spell),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_are_one_partition() {
        let same = |kind: &DataType, a: &str, b: &str| {
            let [a, b] = [a, b].map(|text| normalize(Some(text.as_bytes()), kind).unwrap());
            a == b
        };
        let decimal = DataType::Decimal(DecimalType {
            precision: 3,
            scale: 1,
        });
        assert!(same(&decimal, "1.5", "1.50") && same(&decimal, "100", "100.0"));
        assert!(!same(&decimal, "1.5", "1.55") && !same(&decimal, "100", "10"));
        assert!(same(&DataType::Integer, "03", "3") && !same(&DataType::Text, "03", "3"));
        assert!(same(
            &DataType::TimestampTz,
            "2024-03-01 12:00:00.000000",
            "2024-03-01T12:00:00Z"
        ));
        assert_eq!(normalize(Some(b"x"), &DataType::Date), None);
    }
}
