//! Reads sorted groups in the form that a guest's reducer takes them.

use mrhost_batch::{Batch, Column, Groups, List, print};
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::show_size;
use mrhost_sandbox::Role;
use mrhost_shuffle::Records;

use super::large_batches::batch_bytes;
use crate::plan::{GuestRole, LoadedStep};

/// Columns have 32-bit offsets, so a group that is gathered must stay well below 4 GiB.
const MAX_GATHERED_BYTES: u64 = 2 << 30;

/// How a guest takes its groups.
#[derive(Clone, Copy)]
pub(super) struct GroupShape {
    /// Each group is one record, with a list for each side. Only the last side may go on.
    is_join: bool,
    /// No group goes on, and the batches are large.
    is_whole: bool,
    /// The part of a group that is handed over at once may have this many bytes.
    most_bytes: u64,
}

impl GroupShape {
    /// The guest serves as the step's `role`, which is its reducer or its combiner.
    pub(super) fn of(loaded: &LoadedStep, guest_role: &GuestRole, role: Role) -> Self {
        let options = &loaded.step.options;
        Self {
            is_join: role == Role::Reducer && !options.order.sides.is_empty(),
            is_whole: loaded.takes_whole_groups(guest_role),
            most_bytes: options.limits.guest_memory.min(MAX_GATHERED_BYTES),
        }
    }
}

pub(super) struct GroupReader {
    pub records: Records,
    shape: GroupShape,
    /// This is false while the guest has a group that is known to be whole.
    pub may_go_on: bool,
}

impl GroupReader {
    pub(super) fn new(mut records: Records, shape: GroupShape) -> Self {
        if shape.is_whole {
            // Numbers take several times the room in a batch that they take in the shuffle.
            records.batch_bytes = batch_bytes(shape.most_bytes).div_ceil(2);
        }
        Self {
            records,
            shape,
            may_go_on: false,
        }
    }

    pub(super) fn next_groups(&mut self, groups: &mut Groups) -> Result<bool> {
        self.may_go_on = self.records.next_groups(groups)?;
        let GroupShape {
            is_join, is_whole, ..
        } = self.shape;
        if self.may_go_on && (is_join || is_whole) {
            self.gather(groups, |groups| {
                !is_whole && reaches_last_side(&groups.items)
            })?;
        }
        if self.may_go_on && is_join {
            merge_each_group(groups);
        }
        Ok(self.may_go_on)
    }

    /// Refills `items` with more of the last group. In a join, they are values of the last side.
    pub(super) fn more_items(&mut self, items: &mut Batch) -> Result<bool> {
        let has_more = self.may_go_on && self.records.more_items(items)?;
        if has_more
            && self.shape.is_join
            && let Some(Column::List(last)) = items.values.pop()
        {
            *items = Batch {
                len: last.items.len(),
                values: vec![last.items],
                ..Batch::default()
            };
        }
        Ok(has_more)
    }

    /// Adds to the last group until it ends, or until `is_enough`.
    fn gather(&mut self, groups: &mut Groups, is_enough: impl Fn(&Groups) -> bool) -> Result<()> {
        let (mut more, mut bytes) = (Batch::default(), 0);
        while !is_enough(groups) && self.records.more_items(&mut more)? {
            bytes += (more.byte_len() + more.len) as u64;
            if bytes > self.shape.most_bytes {
                return Err(self.too_large(groups));
            }
            let items = &mut groups.items;
            let columns = items.keys.iter_mut().chain(&mut items.values);
            for (column, from) in columns.zip(more.columns()) {
                column.extend(from, 0..more.len);
            }
            items.len += more.len;
            groups.ends.pop();
            groups.ends.push(items.len as u32);
        }
        Ok(())
    }

    fn too_large(&self, groups: &Groups) -> Error {
        let size = show_size(self.shape.most_bytes);
        Error::limit(format!(
            "a key's values take more than {size}, and the reducer gets them all at once"
        ))
        .with_detail("key", print::excerpt(&groups.keys, groups.len() - 1))
        .with_help(match self.shape.is_whole {
            true => "raise --guest-memory, or take the values one by one and not as a frame",
            false => "list the largest input last, where it streams, or raise --guest-memory",
        })
    }
}

/// Whether the last of a join's records is from its last side.
fn reaches_last_side(items: &Batch) -> bool {
    matches!(items.values.last(), Some(Column::List(list)) if !list.span(items.len - 1).is_empty())
}

/// Makes one record of each group of a join, by joining its records' lists end to end.
fn merge_each_group(groups: &mut Groups) {
    let Groups { ends, items, .. } = groups;
    for side in &mut items.values {
        if let Column::List(list) = side {
            let List { ends: own, .. } = &mut **list;
            *own = ends.iter().map(|end| own[*end as usize - 1]).collect();
        }
    }
    items.keys.clear();
    items.names.keys.clear();
    items.len = ends.len();
    *ends = (1..=items.len as u32).collect();
}
