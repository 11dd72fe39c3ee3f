//! The real host, and the moves between the bindings' types and ours.

use super::bindings::borrowed::mrhost::job::{context as sink, types as lent};
use super::bindings::owned::mrhost::job::{context, types};
use crate::batch::{Column, Groups, Host, Pairs, Strings};

pub(super) struct Imports;

impl Host for Imports {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>) {
        let batch = lent::PairsParam {
            length: batch.length as u32,
            keys: &Vec::from_iter(batch.keys.iter().map(lend)),
            values: &Vec::from_iter(batch.values.iter().map(lend)),
        };
        match output {
            None => sink::write(batch),
            Some(output) => sink::write_named(output, batch),
        }
    }

    fn more_items(&self) -> Option<Pairs<'static>> {
        context::more_items().map(pairs)
    }

    fn increment(&self, group: &str, counter: &str, amount: i64) {
        context::increment(group, counter, amount);
    }

    fn status(&self, message: &str) {
        context::status(message);
    }

    fn input_path(&self) -> Option<String> {
        context::input_path()
    }

    fn input_name(&self) -> Option<String> {
        context::input_name()
    }

    fn trace(&self, index: usize) {
        context::trace(index as u32);
    }
}

fn lend<'a>(column: &'a Column<'_>) -> lent::ColumnParam<'a> {
    let strings = |Strings { data, ends }: &'a Strings<'_>| lent::StringsParam { data, ends };
    match column {
        Column::Text(items) => lent::ColumnParam::Text(strings(items)),
        Column::Bytes(items) => lent::ColumnParam::Bytes(strings(items)),
        Column::Integers(items) => lent::ColumnParam::Integers(items),
        Column::Floats(items) => lent::ColumnParam::Floats(items),
    }
}

pub(super) fn columns(fields: types::Fields) -> Vec<Column<'static>> {
    let strings = |types::Strings { data, ends }| Strings {
        data: data.into(),
        ends: ends.into(),
    };
    let column = |column| match column {
        types::Column::Text(items) => Column::Text(strings(items)),
        types::Column::Bytes(items) => Column::Bytes(strings(items)),
        types::Column::Integers(items) => Column::Integers(items.into()),
        types::Column::Floats(items) => Column::Floats(items.into()),
    };
    fields.into_iter().map(column).collect()
}

pub(super) fn pairs(batch: types::Pairs) -> Pairs<'static> {
    Pairs {
        length: batch.length as usize,
        keys: columns(batch.keys),
        values: columns(batch.values),
    }
}

pub(super) fn groups(batch: types::Groups) -> Groups {
    Groups {
        keys: columns(batch.keys),
        ends: batch.ends,
        items: pairs(batch.items),
    }
}
