//! The join of ../python-steps/job.py.

use mrhost_sdk::{Context, Ignored, Join, LastSide, Mapper, Result, Row};

fn split(line: &str) -> Result<(i64, &str)> {
    let (key, value) = line.split_once(' ').ok_or("no space")?;
    Ok((key.parse()?, value))
}

#[derive(Default)]
pub(crate) struct Counts;

impl Mapper for Counts {
    type Input<'a> = (Ignored, &'a str);
    type Output<'a> = (i64, i64);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let (key, value) = split(line)?;
        context.write(key, value.parse()?);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Words;

impl Mapper for Words {
    type Input<'a> = (Ignored, &'a str);
    type Output<'a> = (i64, (&'a str, bool));

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let (key, value) = split(line)?;
        context.write(key, (value, true));
        Ok(())
    }
}

#[derive(Row)]
pub(crate) struct Item {
    cents: i64,
}

#[derive(Default)]
pub(crate) struct Items;

impl Mapper for Items {
    type Input<'a> = (Ignored, &'a str);
    type Output<'a> = (i64, Item);

    fn map(&mut self, (_, line): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        let (key, value) = split(line)?;
        let cents = value.parse()?;
        context.write(key, Item { cents });
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Meet;

impl Join for Meet {
    type Input<'a> = (i64, Item);
    type Lists<'a> = (Vec<i64>, Vec<(&'a str, bool)>);
    type Output<'a> = (i64, (i64, String, bool, i64));

    fn reduce(
        &mut self,
        key: i64,
        (counts, words): Self::Lists<'_>,
        mut items: LastSide<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        let words = String::from_iter(words.iter().map(|word| word.0));
        let has_items = !items.is_empty();
        let cents = items.fold(0, |hash, item| (hash * 31 + item.cents) % 1_000_003);
        context.write(key, (counts.iter().sum(), words, has_items, cents));
        Ok(())
    }
}
