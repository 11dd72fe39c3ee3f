//! A host that keeps all that a role gives it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use crate::Result;
use crate::batch::{Column, Host, Pairs};
use crate::buffer::Buffer;
use crate::field::{Readable, Writable, conform};

/// What a job or one of its roles wrote and counted.
#[derive(Debug, Default)]
pub struct Written {
    /// The main output has no name.
    pub(super) outputs: BTreeMap<Option<String>, Vec<Pairs<'static>>>,
    pub(super) counters: BTreeMap<(String, String), i128>,
    pub(super) status: Option<String>,
}

impl Written {
    /// Returns the records, if they have these types.
    pub fn records<'a, K: Readable<'a>, V: Readable<'a>>(&'a self) -> Result<Vec<(K, V)>> {
        self.read(None)
    }

    /// Returns the records of a named output, if they have these types.
    pub fn named_records<'a, K: Readable<'a>, V: Readable<'a>>(
        &'a self,
        output: &str,
    ) -> Result<Vec<(K, V)>> {
        self.read(Some(output.into()))
    }

    fn read<'a, K: Readable<'a>, V: Readable<'a>>(
        &'a self,
        output: Option<String>,
    ) -> Result<Vec<(K, V)>> {
        let mut records = Vec::new();
        for batch in self.outputs.get(&output).into_iter().flatten() {
            // The records borrow from these few columns, so they are never freed.
            let column = |what, declared, columns: &'a [Column<'_>]| -> Result<&'a Column<'a>> {
                let columns = columns.iter().map(Column::borrowed).collect();
                let column = conform(what, &declared, columns, batch.length)?;
                Ok(Box::leak(Box::new(column)))
            };
            let keys = column("key", K::TYPE, &batch.keys)?;
            let values = column("value", V::TYPE, &batch.values)?;
            for row in 0..batch.length {
                records.push((K::get(keys, row)?, V::get(values, row)?));
            }
        }
        Ok(records)
    }

    /// Returns the total of a counter, which stops at the limit of an `i64` as a job's does.
    pub fn counter(&self, group: &str, counter: &str) -> i64 {
        let total = self.counters.get(&(group.into(), counter.into()));
        total.map_or(0, |&total| {
            total.clamp(i64::MIN.into(), i64::MAX.into()) as i64
        })
    }

    /// Returns the last status that a task has set.
    pub fn status(&self) -> Option<&str> {
        self.status.as_deref()
    }
}

#[derive(Default)]
pub(super) struct Recorder {
    pub(super) written: RefCell<Written>,
    pub(super) more_items: RefCell<VecDeque<Pairs<'static>>>,
    pub(super) input_path: Option<String>,
    pub(super) input_name: Option<String>,
}

impl Host for Recorder {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>) {
        let outputs = &mut self.written.borrow_mut().outputs;
        (outputs.entry(output.map(String::from)).or_default()).push(copy(batch));
    }

    fn more_items(&self) -> Option<Pairs<'static>> {
        self.more_items.borrow_mut().pop_front()
    }

    fn increment(&self, group: &str, counter: &str, amount: i64) {
        let counters = &mut self.written.borrow_mut().counters;
        *counters.entry((group.into(), counter.into())).or_default() += i128::from(amount);
    }

    fn status(&self, message: &str) {
        self.written.borrow_mut().status = Some(message.into());
    }

    fn input_path(&self) -> Option<String> {
        self.input_path.clone()
    }

    fn input_name(&self) -> Option<String> {
        self.input_name.clone()
    }
}

pub(super) fn batches_of<K: Writable, V: Writable>(
    records: impl IntoIterator<Item = (K, V)>,
) -> Vec<Pairs<'static>> {
    let (mut buffer, host) = (Buffer::new::<K, V>(None), Recorder::default());
    for (key, value) in records {
        buffer.write(key, value, &host);
    }
    buffer.flush(&host);
    (host.written.into_inner().outputs.remove(&None)).unwrap_or_default()
}

pub(super) fn copy(batch: &Pairs<'_>) -> Pairs<'static> {
    fn owned(column: &Column<'_>) -> Column<'static> {
        Column {
            name: Cow::Owned(column.name.to_string()),
            presence: column.presence.to_vec().into(),
            ends: column.ends.to_vec().into(),
            data: column.data.to_vec().into(),
            children: column.children.iter().map(owned).collect(),
            ..*column
        }
    }
    Pairs {
        length: batch.length,
        keys: batch.keys.iter().map(owned).collect(),
        values: batch.values.iter().map(owned).collect(),
    }
}
