//! The conformance job's `-D mode=rows`. Rust's types are fixed, so it is a module of its own.

use std::collections::{BTreeMap, HashMap};

use mrhost_sdk::{
    Bytes, Context, Date, Decimal, Mapper, Reducer, Result, Row, Text, Timestamp, TimestampTz,
    Values, export,
};

#[derive(Row)]
struct Place<'a> {
    country: &'a str,
    #[mrhost(rename = "City")]
    city: Option<Text<'a>>,
    visits: Vec<Option<Timestamp>>,
}

/// Not in the order of the input's columns, which are matched by name.
#[derive(Row)]
struct Everything<'a> {
    id: i64,
    key: Option<Date>,
    flag: Option<bool>,
    share: Option<f64>,
    bytes: Option<Bytes<'a>>,
    instant: TimestampTz,
    paid: Option<Decimal>,
    home: Option<Place<'a>>,
    trips: Option<Vec<Vec<Option<Place<'a>>>>>,
    prices: HashMap<String, Option<Decimal>>,
    counts: Option<BTreeMap<i64, Vec<i64>>>,
}

#[derive(Default)]
struct ByKey;

impl Mapper for ByKey {
    type Input<'a> = (i64, Everything<'a>);
    type Output<'a> = ((Option<Date>, i64), Everything<'a>);

    fn map(&mut self, (_, row): Self::Input<'_>, context: &mut Context<Self>) -> Result<()> {
        context.write((row.key, row.id), row);
        Ok(())
    }
}

#[derive(Default)]
struct Rows;

impl Reducer for Rows {
    type Input<'a> = (Option<Date>, Everything<'a>);
    type Output<'a> = ((), Everything<'a>);

    fn reduce(
        &mut self,
        _: Option<Date>,
        mut rows: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()> {
        while let Some(row) = rows.next() {
            context.write((), row);
        }
        Ok(())
    }
}

export!(mapper: ByKey, reducer: Rows, group_by: "1");
