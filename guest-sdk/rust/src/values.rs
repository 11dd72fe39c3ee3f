//! The values of one key, which may span any number of batches.

use std::marker::PhantomData;
use std::ops::Range;

use crate::batch::{Column, Host, Pairs};
use crate::field::{Field, InputPair, Readable, Type, conform};
use crate::role::{AsReducer, Reads, ValueOf};
use crate::{Error, Reducer, Result};

/// A batch of values.
pub(crate) struct Items {
    values: Column<'static>,
    /// Each value's full key. There is no column if that is the group's key.
    keys: Vec<Column<'static>>,
    /// The full keys, as the type that they were last read as.
    conformed_keys: Option<(Type, Column<'static>)>,
}

impl Items {
    pub(crate) fn new(batch: Pairs<'static>, declared: &Type) -> Result<Self> {
        Ok(Self {
            values: conform("value", declared, batch.values, batch.length)?,
            keys: batch.keys,
            conformed_keys: None,
        })
    }
}

/// The values of one key, in order. There may be more of them than fit in memory.
///
/// It is an [`Iterator`] if the value borrows nothing: `i64`, `String`, `Vec<f64>` and so on.
/// A value that borrows, such as [`Text`](crate::Text), lasts only until the next one is read,
/// so it is read by `while let Some(value) = values.next()`.
pub struct Values<'a, R, Role = AsReducer> {
    /// The batch's grouped keys, and this group's place among them.
    pub(crate) group: (&'a [Column<'static>], usize),
    /// Replaced as the batch's last group goes on.
    pub(crate) items: &'a mut Items,
    /// The rows of `items` still to be read.
    pub(crate) rows: Range<usize>,
    /// Whom to ask for more, while the group may go on.
    pub(crate) more: Option<&'a dyn Host>,
    /// An unreadable value ends the values and is left here, to fail the task.
    pub(crate) fault: &'a mut Option<Error>,
    pub(crate) reducer: PhantomData<(R, Role)>,
}

impl<R: Reads<Role>, Role> Values<'_, R, Role> {
    /// The next value.
    #[allow(
        clippy::should_implement_trait,
        reason = "an Iterator's items cannot borrow from it"
    )]
    #[inline(always)]
    pub fn next(&mut self) -> Option<ValueOf<'_, R, Role>> {
        let row = self.next_row()?;
        match Readable::get(&self.items.values, row) {
            Ok(value) => Some(value),
            Err(error) => {
                (*self.fault, self.rows, self.more) = (Some(error), 0..0, None);
                None
            }
        }
    }

    /// Whether no value is left.
    pub fn is_empty(&mut self) -> bool {
        self.rows.is_empty() && self.refill().is_none()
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
        self.rows = 0..more_items(host, self.items, &ValueOf::<R, Role>::TYPE, self.fault)?;
        self.more = Some(host);
        Some(())
    }
}

impl<R: Reducer> Values<'_, R> {
    /// The next value, after its full key: under `group_by`, all the fields that the mapper wrote.
    /// It is an error if they are not a `K`.
    #[inline]
    pub fn next_with_key<'v, K: Readable<'v>>(&'v mut self) -> Result<Option<(K, ValueOf<'v, R>)>> {
        let Some(row) = self.next_row() else {
            return Ok(None);
        };
        let items = &mut *self.items;
        let (keys, key_row) = match items.keys.as_slice() {
            [] => self.group,
            full_keys => (full_keys, row),
        };
        let cached = &mut items.conformed_keys;
        if !cached.as_ref().is_some_and(|it| it.0.is(&K::TYPE)) {
            // With no key column, all the records are one group.
            let length = keys.first().map_or(1, |column| column.length);
            let column = conform("full key", &K::TYPE, keys.to_vec(), length)?;
            *cached = Some((K::TYPE, column));
        }
        let (_, conformed) = cached.as_ref().expect("it has just been set");
        let key = K::get(conformed, key_row)?;
        Ok(Some((key, Readable::get(&items.values, row)?)))
    }
}

/// Replaces `items` by the group's next values, and gives their number, which is never 0.
#[cold]
fn more_items(
    host: &dyn Host,
    items: &mut Items,
    declared: &Type,
    fault: &mut Option<Error>,
) -> Option<usize> {
    let batch = std::iter::from_fn(|| host.more_items()).find(|more| more.length > 0)?;
    let length = batch.length;
    *items = (Items::new(batch, declared).map_err(|error| *fault = Some(error))).ok()?;
    Some(length)
}

/// A value's type is the same for every lifetime only if it borrows nothing.
impl<R: Reads<Role>, Role, V> Iterator for Values<'_, R, Role>
where
    for<'v> R::Pair<'v>: InputPair<'v, Value = V>,
    V: for<'v> Readable<'v>,
{
    type Item = V;

    #[inline(always)]
    fn next(&mut self) -> Option<V> {
        Values::next(self)
    }

    /// Goes a batch at a time, so that `sum` and its kin are plain loops over a slice.
    #[inline]
    fn fold<T, F: FnMut(T, V) -> T>(mut self, mut total: T, mut add: F) -> T {
        let error = 'batches: loop {
            for row in self.rows.clone() {
                match V::get(&self.items.values, row) {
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
