//! Runs a job's per-record functions over batches. The same code serves wasm and native callers.

use std::marker::PhantomData;

use crate::batch::{Column, Failure, Groups, Host, Pairs, Task};
use crate::buffer::Buffer;
use crate::context::State;
use crate::field::{Field, InputPair, Readable, conform};
use crate::role::{KeyOf, ValueOf, Writes};
use crate::values::Items;
use crate::{Error, Mapper, Partitioner, Reducer, Result, Values};

pub(crate) trait MapTask {
    fn setup(&mut self, host: &dyn Host) -> Result<()>;
    fn map(&mut self, batch: Pairs<'_>, host: &dyn Host) -> Result<(), Failure>;
    fn cleanup(&mut self, host: &dyn Host) -> Result<()>;
}

pub(crate) trait ReduceTask {
    fn setup(&mut self, host: &dyn Host) -> Result<()>;
    fn reduce(&mut self, batch: Groups, host: &dyn Host) -> Result<(), Failure>;
    fn cleanup(&mut self, host: &dyn Host) -> Result<()>;
}

pub(crate) trait PartitionTask {
    fn setup(&mut self, host: &dyn Host) -> Result<()>;
    fn partition(
        &mut self,
        keys: Vec<Column<'_>>,
        length: usize,
        partitions: u32,
        host: &dyn Host,
    ) -> Result<Vec<u32>, Failure>;
}

pub(crate) struct Running<J> {
    pub(crate) job: J,
    pub(crate) state: State,
}

pub(crate) fn start<J: Default>(task: Task, output: Buffer) -> Box<Running<J>> {
    Box::new(Running {
        job: J::default(),
        state: State::new(task, output),
    })
}

pub(crate) fn output_of<J: Writes<Role>, Role>() -> Buffer {
    Buffer::new::<J::Key<'static>, J::Value<'static>>(None)
}

pub(crate) fn mapper<M: Mapper>(task: Task) -> Box<dyn MapTask> {
    start::<M>(task, output_of::<M, crate::role::AsMapper>())
}

pub(crate) fn reducer<R: Reducer>(task: Task) -> Box<dyn ReduceTask> {
    start::<R>(task, output_of::<R, crate::role::AsReducer>())
}

pub(crate) fn partitioner<P: Partitioner>(task: Task) -> Box<dyn PartitionTask> {
    start::<P>(task, Buffer::new::<(), ()>(None))
}

pub(crate) fn at(index: usize) -> impl Fn(Error) -> Failure + Copy {
    move |error| Failure { index, error }
}

impl<M: Mapper> Running<M> {
    /// A function of its own, so that the job's inner loop has the registers.
    #[inline(never)]
    fn map_rows(
        &mut self,
        keys: &Column<'_>,
        values: &Column<'_>,
        length: usize,
        host: &dyn Host,
    ) -> Result<(), Failure> {
        let tracing = self.state.task.tracing;
        self.state.call(host, |context| {
            for row in 0..length {
                if tracing {
                    trace(host, row);
                }
                let key = Readable::get(keys, row).map_err(at(row))?;
                let value = Readable::get(values, row).map_err(at(row))?;
                let record = <M::Input<'_>>::new(key, value);
                self.job.map(record, context).map_err(at(row))?;
            }
            Ok(())
        })
    }
}

impl<M: Mapper> MapTask for Running<M> {
    fn setup(&mut self, host: &dyn Host) -> Result<()> {
        self.state.call(host, |context| self.job.setup(context))
    }

    fn map(&mut self, batch: Pairs<'_>, host: &dyn Host) -> Result<(), Failure> {
        type Key<'a, M> = <<M as Mapper>::Input<'a> as InputPair<'a>>::Key;
        type Value<'a, M> = <<M as Mapper>::Input<'a> as InputPair<'a>>::Value;
        let length = batch.length;
        let keys = conform("key", &Key::<M>::TYPE, batch.keys, length).map_err(at(0))?;
        let values = conform("value", &Value::<M>::TYPE, batch.values, length).map_err(at(0))?;
        self.map_rows(&keys, &values, length, host)
    }

    fn cleanup(&mut self, host: &dyn Host) -> Result<()> {
        self.state.call(host, |context| self.job.cleanup(context))
    }
}

impl<R: Reducer> ReduceTask for Running<R> {
    fn setup(&mut self, host: &dyn Host) -> Result<()> {
        self.state.call(host, |context| self.job.setup(context))
    }

    fn reduce(&mut self, batch: Groups, host: &dyn Host) -> Result<(), Failure> {
        let keys = batch.keys.iter().map(Column::borrowed).collect();
        let keys = conform("key", &KeyOf::<R>::TYPE, keys, batch.ends.len()).map_err(at(0))?;
        let mut items = Items::new(batch.items, &ValueOf::<R>::TYPE).map_err(at(0))?;
        let tracing = self.state.task.tracing;
        self.state.call(host, |context| {
            let (mut start, mut fault) = (0, None);
            for (group, &end) in batch.ends.iter().enumerate() {
                if tracing {
                    trace(host, group);
                }
                let key = Readable::get(&keys, group).map_err(at(group))?;
                let values = Values {
                    group: (&batch.keys, group),
                    items: &mut items,
                    rows: start..end as usize,
                    more: (group + 1 == batch.ends.len()).then_some(host),
                    fault: &mut fault,
                    reducer: PhantomData,
                };
                let outcome = self.job.reduce(key, values, context);
                fault.take().map_or(outcome, Err).map_err(at(group))?;
                start = end as usize;
            }
            Ok(())
        })
    }

    fn cleanup(&mut self, host: &dyn Host) -> Result<()> {
        self.state.call(host, |context| self.job.cleanup(context))
    }
}

impl<P: Partitioner> PartitionTask for Running<P> {
    fn setup(&mut self, host: &dyn Host) -> Result<()> {
        self.state.call(host, |context| self.job.setup(context))
    }

    fn partition(
        &mut self,
        keys: Vec<Column<'_>>,
        length: usize,
        partitions: u32,
        host: &dyn Host,
    ) -> Result<Vec<u32>, Failure> {
        let keys = conform("key", &P::Key::<'_>::TYPE, keys, length).map_err(at(0))?;
        let mut numbers = Vec::with_capacity(length);
        for row in 0..length {
            if self.state.task.tracing {
                trace(host, row);
            }
            let key = Readable::get(&keys, row).map_err(at(row))?;
            numbers.push(self.job.partition(key, partitions).map_err(at(row))?);
        }
        Ok(numbers)
    }
}

#[cold]
#[inline(never)]
pub(crate) fn trace(host: &dyn Host, index: usize) {
    host.trace(index);
}
