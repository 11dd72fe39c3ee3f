//! For the benchmark of a reduce-side join. Each input has a key and a number. The first value of
//! a key is from the small table, and is written beside each of the others.

use mrhost_sdk::{Context, Mapper, Reducer, Result, Text, Values, export};

#[derive(Default)]
pub struct Tag {
    is_small: bool,
}

impl Mapper for Tag {
    type Input<'a> = (i64, (Text<'a>, i64));
    type Output<'a> = (Text<'a>, (i64, i64));

    fn setup(&mut self, context: &mut Context<Self>) -> Result<()> {
        self.is_small = context.input_name().as_deref() == Some("small");
        Ok(())
    }

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write(row.0, (self.is_small.into(), row.1));
        Ok(())
    }
}

#[derive(Default)]
pub struct Join;

impl Reducer for Join {
    type Input<'a> = (Text<'a>, (i64, i64));
    type Output<'a> = (Text<'a>, (i64, i64));

    fn reduce(
        &mut self,
        key: Text,
        mut rows: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        if let Some((1, small)) = rows.next() {
            while let Some((_, large)) = rows.next() {
                context.write(key, (small, large));
            }
        }
        Ok(())
    }
}

export!(mapper: Tag, reducer: Join);
