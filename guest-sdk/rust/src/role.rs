//! The traits that a job implements.

use crate::field::{InputPair, OutputPair, Readable, Writable};
use crate::{Context, InputFile, Result, Values};

/// Turns each input record into any number of records. Each task has a fresh instance.
pub trait Mapper: Default + 'static {
    /// `(key, value)`. A text file gives `(i64, Text<'a>)`: a line's byte offset, and the line.
    type Input<'a>: InputPair<'a>;
    /// `(key, value)`, as [`Context::write`] takes them.
    type Output<'a>: OutputPair;

    /// Runs before the first record.
    fn setup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs for each record, in order.
    fn map(&mut self, record: Self::Input<'_>, context: &mut Context<Self>) -> Result<()>;

    /// Runs after the last record, or after one that returned an error.
    fn cleanup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }
}

/// Turns each key and its values into any number of records. One instance sees all the keys of a
/// partition, in order.
///
/// A reducer can also be a combiner, if it is associative and writes the types that it reads.
/// One type cannot be both a [`Mapper`] and a `Reducer`.
pub trait Reducer: Default + 'static {
    /// `(key, value)`. Under `group_by` the key is the grouped fields.
    type Input<'a>: InputPair<'a>;
    /// `(key, value)`, as [`Context::write`] takes them.
    type Output<'a>: OutputPair;

    /// Runs before the first key.
    fn setup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs for each key. Values that it does not read are passed over.
    fn reduce(
        &mut self,
        key: KeyOf<'_, Self>,
        values: Values<Self>,
        context: &mut Context<Self>,
    ) -> Result<()>;

    /// Runs after the last key, or after one that returned an error.
    fn cleanup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }
}

/// Chooses the reducer for each key.
pub trait Partitioner: Default + 'static {
    /// The key that the mapper writes.
    type Key<'a>: Readable<'a>;

    /// Runs before the first key.
    fn setup(&mut self, _context: &mut Context<Self>) -> Result<()> {
        Ok(())
    }

    /// A number below `partitions` that depends on `key` alone.
    fn partition(&mut self, key: Self::Key<'_>, partitions: u32) -> Result<u32>;
}

/// Turns a file into the mapper's records, as Hadoop's `RecordReader` does. Each file of a split
/// has a fresh reader, which shares no memory with the mapper.
///
/// A file is one split, unless [`export!`](crate::export) says `splittable: true`. The reader must
/// then give just the records that start within [`InputFile::split_range`].
pub trait Reader: Sized + 'static {
    /// `(key, value)`, which may borrow from the reader.
    type Output<'a>: OutputPair;

    /// Takes the file, and finds the split's first record.
    fn open(file: InputFile, context: &mut Context<Self>) -> Result<Self>;

    /// The next record, or none after the split's last.
    fn next(&mut self, context: &mut Context<Self>) -> Result<Option<Self::Output<'_>>>;
}

pub type KeyOf<'a, R> = <<R as Reducer>::Input<'a> as InputPair<'a>>::Key;
pub type ValueOf<'a, R, Role = AsReducer> = <<R as Reads<Role>>::Pair<'a> as InputPair<'a>>::Value;

/// The input types of a reducer or a join. `Role` keeps the two apart, as in [`Writes`].
pub trait Reads<Role> {
    type Pair<'a>: InputPair<'a>;
}

impl<R: Reducer> Reads<AsReducer> for R {
    type Pair<'a> = R::Input<'a>;
}

/// The output types of a mapper or reducer. `Role` only keeps the two implementations apart, so
/// that both can have a `Context<Self>`; the compiler infers it.
pub trait Writes<Role> {
    type Key<'a>: Writable;
    type Value<'a>: Writable;
}

pub struct AsMapper;
pub struct AsReducer;

impl<M: Mapper> Writes<AsMapper> for M {
    type Key<'a> = <M::Output<'a> as OutputPair>::Key;
    type Value<'a> = <M::Output<'a> as OutputPair>::Value;
}

impl<R: Reducer> Writes<AsReducer> for R {
    type Key<'a> = <R::Output<'a> as OutputPair>::Key;
    type Value<'a> = <R::Output<'a> as OutputPair>::Value;
}
