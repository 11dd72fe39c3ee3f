//! For the benchmark of rows: adds up the second column of a table for each value of the first.

use mrhost_sdk::{Context, Mapper, Result, Text, export};

#[derive(Default)]
pub struct SumByKey;

impl Mapper for SumByKey {
    type Input<'a> = (i64, (Text<'a>, i64));
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(row.0, row.1);
        Ok(())
    }
}

export!(mapper: SumByKey, reducer: sum);
