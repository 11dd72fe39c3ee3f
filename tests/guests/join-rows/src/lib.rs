//! For the benchmark of a reduce-side join. Each input has a key and a number. A key's number in
//! the small table is written beside each of those in the large one.

use mrhost_sdk::{Context, Join, LastSide, Mapper, Result, Text, export};

#[derive(Default)]
pub struct ByKey;

impl Mapper for ByKey {
    type Input<'a> = (i64, (Text<'a>, i64));
    type Output<'a> = (Text<'a>, i64);

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(row.0, row.1);
        Ok(())
    }
}

#[derive(Default)]
pub struct Pairs;

impl Join for Pairs {
    type Input<'a> = (Text<'a>, i64);
    type Lists<'a> = Vec<i64>;
    type Output<'a> = (Text<'a>, (i64, i64));

    fn reduce(
        &mut self,
        key: Text,
        small: Vec<i64>,
        large: LastSide<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        if let Some(small) = small.first() {
            large.for_each(|large| context.write(key, (*small, large)));
        }
        Ok(())
    }
}

export!(inputs: { small: ByKey, large: ByKey }, join: Pairs);
