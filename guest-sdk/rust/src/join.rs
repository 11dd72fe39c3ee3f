//! A reducer over several inputs, each with its own type of value.

use std::marker::PhantomData;

use crate::batch::{Column, Failure, Groups, Host, Pairs, Task};
use crate::field::{Field, InputPair, OutputPair, Readable, conform};
use crate::role::{Reads, ValueOf, Writes};
use crate::task::{ReduceTask, Running, at, output_of, start, trace};
use crate::values::Items;
use crate::{Context, Result, Values};

/// Joins the inputs that [`export!`](crate::export) names. It is a [`Reducer`](crate::Reducer)
/// that gets a key's values apart for each input. An input that lacks the key has none.
pub trait Join: Default + 'static {
    /// `(key, value)`, with the value of the last input.
    type Input<'a>: InputPair<'a>;
    /// The values of the other inputs: `Vec<A>` for one, and `(Vec<A>, Vec<B>)` for two.
    type Lists<'a>: Readable<'a>;
    /// `(key, value)`, as [`Context::write`] takes them.
    type Output<'a>: OutputPair;

    /// Runs before the first key.
    fn setup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs for each key. The `lists` must fit in memory, and the `last` input streams.
    fn reduce(
        &mut self,
        key: KeyOf<'_, Self>,
        lists: Self::Lists<'_>,
        last: LastSide<Self>,
        context: &mut Context<Self>,
    ) -> Result<()>;

    /// Runs after the last key, or after one that returned an error.
    fn cleanup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }
}

/// The values of one key in a join's last input.
pub type LastSide<'a, J> = Values<'a, J, AsJoin>;

pub type KeyOf<'a, J> = <<J as Join>::Input<'a> as InputPair<'a>>::Key;

pub struct AsJoin;

impl<J: Join> Reads<AsJoin> for J {
    type Pair<'a> = J::Input<'a>;
}

impl<J: Join> Writes<AsJoin> for J {
    type Key<'a> = <J::Output<'a> as OutputPair>::Key;
    type Value<'a> = <J::Output<'a> as OutputPair>::Value;
}

struct Joining<J>(Running<J>);

pub(crate) fn task<J: Join>(task: Task) -> Box<dyn ReduceTask> {
    Box::new(Joining(*start::<J>(task, output_of::<J, AsJoin>())))
}

impl<J: Join> ReduceTask for Joining<J> {
    fn setup(&mut self, host: &dyn Host) -> Result<()> {
        let Running { job, state } = &mut self.0;
        state.call(host, |context| job.setup(context))
    }

    /// Each group is one record, whose value has a list for each input.
    fn reduce(&mut self, batch: Groups, host: &dyn Host) -> Result<(), Failure> {
        let (length, mut lists) = (batch.ends.len(), batch.items.values);
        let mut last = lists.pop().unwrap_or_default();
        let Some(values) = last.children.pop() else {
            return Err(at(0)("a join needs `inputs` in export!".into()));
        };
        let values = Pairs {
            length: values.length,
            keys: Vec::new(),
            values: vec![values],
        };
        let mut items = Items::new(values, &ValueOf::<J, AsJoin>::TYPE).map_err(at(0))?;
        let keys = batch.keys.iter().map(Column::borrowed).collect();
        let keys = conform("key", &KeyOf::<J>::TYPE, keys, length).map_err(at(0))?;
        let lists = conform("lists", &J::Lists::<'_>::TYPE, lists, length).map_err(at(0))?;
        let Running { job, state } = &mut self.0;
        let tracing = state.task.tracing;
        state.call(host, |context| {
            let mut fault = None;
            for group in 0..length {
                if tracing {
                    trace(host, group);
                }
                let key = Readable::get(&keys, group).map_err(at(group))?;
                let lists = Readable::get(&lists, group).map_err(at(group))?;
                let values = Values {
                    group: (&batch.keys, group),
                    items: &mut items,
                    rows: last.span(group),
                    more: (group + 1 == length).then_some(host),
                    fault: &mut fault,
                    reducer: PhantomData,
                };
                let outcome = job.reduce(key, lists, values, context);
                fault.take().map_or(outcome, Err).map_err(at(group))?;
            }
            Ok(())
        })
    }

    fn cleanup(&mut self, host: &dyn Host) -> Result<()> {
        let Running { job, state } = &mut self.0;
        state.call(host, |context| job.cleanup(context))
    }
}
