//! The values of one key, which may span any number of batches.

use std::marker::PhantomData;
use std::ops::Range;

use crate::batch::{Column, Host, Pairs};
use crate::field::{self, InputPair, Readable};
use crate::role::ValueOf;
use crate::{Error, Reducer, Result};

/// The values of one key, in order. There may be more of them than fit in memory.
///
/// It is an [`Iterator`] if the value borrows nothing: `i64`, `f64`, `String` and tuples of them.
/// A value that borrows, such as [`Text`](crate::Text), lasts only until the next one is read,
/// so it is read by `while let Some(value) = values.next()`.
pub struct Values<'a, R> {
    /// The batch's grouped keys, and this group's place among them.
    pub(crate) group: (&'a [Column<'static>], usize),
    /// Replaced as the batch's last group goes on.
    pub(crate) items: &'a mut Pairs<'static>,
    /// The rows of `items` still to be read.
    pub(crate) rows: Range<usize>,
    /// Whom to ask for more, while the group may go on.
    pub(crate) more: Option<&'a dyn Host>,
    /// An unreadable value ends the values and is left here, to fail the task.
    pub(crate) fault: &'a mut Option<Error>,
    pub(crate) reducer: PhantomData<R>,
}

impl<R: Reducer> Values<'_, R> {
    /// The next value.
    #[allow(
        clippy::should_implement_trait,
        reason = "an Iterator's items cannot borrow from it"
    )]
    #[inline(always)]
    pub fn next(&mut self) -> Option<ValueOf<'_, R>> {
        let row = self.next_row()?;
        match read("value", &self.items.values, row) {
            Ok(value) => Some(value),
            Err(error) => {
                (*self.fault, self.rows, self.more) = (Some(error), 0..0, None);
                None
            }
        }
    }

    /// The next value, after its full key: under `group_by`, all the fields that the mapper wrote.
    /// It is an error if they are not a `K`.
    #[inline]
    pub fn next_with_key<'v, K: Readable<'v>>(&'v mut self) -> Result<Option<(K, ValueOf<'v, R>)>> {
        let Some(row) = self.next_row() else {
            return Ok(None);
        };
        let (keys, key_row) = match self.items.keys.as_slice() {
            [] => self.group,
            full_keys => (full_keys, row),
        };
        let key = read("full key", keys, key_row)?;
        Ok(Some((key, read("value", &self.items.values, row)?)))
    }

    #[inline(always)]
    fn next_row(&mut self) -> Option<usize> {
        if self.rows.is_empty() {
            self.refill()?;
        }
        self.rows.next()
    }

    #[inline(always)]
    fn refill(&mut self) -> Option<()> {
        let host = self.more.take()?;
        self.rows = 0..more_items(host, self.items)?;
        self.more = Some(host);
        Some(())
    }
}

#[inline(always)]
fn read<'a, T: Readable<'a>>(what: &str, columns: &'a [Column<'a>], row: usize) -> Result<T> {
    field::get(field::view::<T>(what, columns)?, row)
}

/// Replaces `items` by the group's next values, and gives their number, which is never 0.
#[cold]
fn more_items(host: &dyn Host, items: &mut Pairs<'static>) -> Option<usize> {
    *items = std::iter::from_fn(|| host.more_items()).find(|more| more.length > 0)?;
    Some(items.length)
}

/// A value's type is the same for every lifetime only if it borrows nothing.
impl<R: Reducer, V> Iterator for Values<'_, R>
where
    for<'v> R::Input<'v>: InputPair<'v, Value = V>,
    V: for<'v> Readable<'v>,
{
    type Item = V;

    #[inline(always)]
    fn next(&mut self) -> Option<V> {
        Values::next(self)
    }

    /// Checks the types once a batch, so that `sum` and its kin are plain loops over a slice.
    #[inline]
    fn fold<T, F: FnMut(T, V) -> T>(mut self, mut total: T, mut add: F) -> T {
        let error = 'batches: loop {
            let view = match field::view::<V>("value", &self.items.values) {
                Ok(view) => view,
                Err(error) => break error,
            };
            for row in self.rows.clone() {
                match field::get(view, row) {
                    Ok(value) => total = add(total, value),
                    Err(error) => break 'batches error,
                }
            }
            if self.refill().is_none() {
                return total;
            }
        };
        *self.fault = Some(error);
        total
    }
}
