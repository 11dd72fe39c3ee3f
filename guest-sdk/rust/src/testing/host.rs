//! A host that keeps all that a job gives it.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use super::row::{self, Row};
use crate::Result;
use crate::batch::{self, Host, Pairs};

/// The records written to one output.
#[derive(Debug, Default)]
pub(super) struct Written {
    pub(super) rows: Vec<Row>,
    /// The types of the first batch, which the others must have.
    types: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Recorded {
    pub(super) main: Written,
    pub(super) named: BTreeMap<String, Written>,
    pub(super) counters: BTreeMap<(String, String), i64>,
    pub(super) status: Option<String>,
    /// What the real host would have stopped the job for.
    refusal: Option<String>,
}

#[derive(Default)]
pub(super) struct Recorder {
    pub(super) recorded: RefCell<Recorded>,
    pub(super) more_items: RefCell<VecDeque<Pairs<'static>>>,
    pub(super) input_path: Option<String>,
    pub(super) input_name: Option<String>,
}

impl Recorder {
    /// Ends a stage, and gives its main output, with one scale for each column of decimals.
    pub(super) fn take_rows(&mut self) -> Result<Vec<Row>> {
        let recorded = self.recorded.get_mut();
        match recorded.refusal.take() {
            Some(refusal) => Err(refusal.into()),
            None => Ok(row::rows(&row::pairs(
                &std::mem::take(&mut recorded.main).rows,
            ))),
        }
    }
}

impl Host for Recorder {
    fn write(&self, output: Option<&str>, batch: &Pairs<'_>) {
        let recorded = &mut *self.recorded.borrow_mut();
        let written = match output {
            Some(name) => recorded.named.entry(name.into()).or_default(),
            None => &mut recorded.main,
        };
        let [key, value] = [&batch.keys, &batch.values].map(|columns| batch::describe(columns));
        // A type joins the same type with nulls.
        let types = format!("({key}, {value})").replace('?', "");
        let first = written.types.get_or_insert_with(|| types.clone());
        if *first == types {
            written.rows.extend(row::rows(batch));
        } else {
            recorded.refusal = Some(format!("an output changed from {first} to {types}"));
        }
    }

    fn more_items(&self) -> Option<Pairs<'static>> {
        self.more_items.borrow_mut().pop_front()
    }

    fn increment(&self, group: &str, counter: &str, amount: i64) {
        let recorded = &mut *self.recorded.borrow_mut();
        let name = (group.into(), counter.into());
        let total = recorded.counters.entry(name).or_default();
        match total.checked_add(amount) {
            Some(sum) => *total = sum,
            None => recorded.refusal = Some(format!("the counter {group}:{counter} overflowed")),
        }
    }

    fn status(&self, message: &str) {
        self.recorded.borrow_mut().status = Some(message.into());
    }

    fn input_path(&self) -> Option<String> {
        self.input_path.clone()
    }

    fn input_name(&self) -> Option<String> {
        self.input_name.clone()
    }
}
