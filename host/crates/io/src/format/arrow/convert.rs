//! Converts between a batch and a record batch that are both in memory.

use arrow_array::RecordBatch;
use mrhost_batch::{Batch, CastError, Column, Struct, arrow};
use mrhost_core::error::{Error, Result};

use super::types;
use super::values::{self, Context};
use crate::input::row::{Matching, RowSpec};
use crate::output::table::NamedBatch;

/// Returns the records as a table, with the columns that `--output-format arrow` would write: a
/// row's own fields, or else `key`, `value_2` and so on. Text that is not UTF-8 is an error.
pub fn to_record_batch(batch: &Batch) -> Result<RecordBatch> {
    let table = NamedBatch::of(batch)?;
    table.record_batch(&arrow::schema(&table.members()), "Arrow")
}

/// Returns a record for each row of `table`, with no key, and the row as its value. The columns
/// get the types that `--input-schema auto` gives them, and a value that would change is an error.
pub fn from_record_batch(table: &RecordBatch) -> Result<Batch> {
    let refuse =
        |misfit: CastError| Error::data(format!("cannot convert a record batch: column {misfit}"));
    let (fields, len) = (table.schema_ref().fields(), table.num_rows());
    let kinds = types::members(fields).map_err(refuse)?;
    let mut spec = RowSpec::default();
    spec.is_inferred = true;
    let mut columns = Vec::new();
    for (member, kind) in (values::members(fields, table.columns())
        .map_err(refuse)?
        .iter())
    .zip(&kinds)
    {
        let mut context = Context {
            spec: &spec,
            bytes_left: i32::MAX as usize,
            max_length: i32::MAX as usize,
            scratch: Vec::new(),
        };
        let (mut column, mut matching) = (Column::new(&kind.kind), Matching::default());
        (member
            .values
            .extend(0..len, &mut column, &mut matching, &mut context))
        .map_err(|(row, bad)| refuse(bad.in_item(row).in_field(&member.name).into_misfit()))?;
        columns.push(column);
    }
    let row = Struct {
        len,
        names: kinds.into_iter().map(|member| member.name).collect(),
        fields: columns,
    };
    Ok(Batch {
        len,
        values: vec![Column::Tuple(row)],
        ..Batch::default()
    })
}

#[cfg(test)]
mod tests {
    use mrhost_batch::testing::Choices;
    use mrhost_batch::{DataType, StructField};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(mrhost_testing::seeded(2000))]

        #[test]
        fn every_type_goes_there_and_back(choices: Vec<u8>, len in 0..6usize) {
            let mut choices = Choices(&choices);
            let kind = choices.kind(3);
            let inner = Struct { len, names: vec!["a".into()], fields: vec![choices.column(&kind, len)] };
            let batch = Batch { len, values: vec![Column::Struct(inner)], ..Batch::default() };
            match to_record_batch(&batch) {
                Ok(table) => {
                    table.columns()[0].to_data().validate_full().unwrap();
                    let back = from_record_batch(&table).unwrap();
                    prop_assert_eq!(&to_record_batch(&back).unwrap(), &table);
                    // A tuple comes back as a struct, which a cast makes a tuple again.
                    let row = DataType::Struct(vec![StructField { name: "a".into(), kind }]);
                    let cast = mrhost_batch::Cast::column(&back.values[0], &row).unwrap();
                    let shown = |column: &Column| {
                        Vec::from_iter((0..len).map(|row| mrhost_batch::testing::shown(column.get(row))))
                    };
                    prop_assert_eq!(shown(&cast), shown(&batch.values[0]));
                }
                Err(error) => prop_assert!(error.to_string().contains("is not UTF-8"), "{}", error),
            }
        }
    }
}
