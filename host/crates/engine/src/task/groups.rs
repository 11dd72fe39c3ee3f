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
/// A reducer with no state first gets batches of this size, so that even a few slow keys can be
/// shared out. Later each has this share of what came before it, up to the usual size.
const FIRST_BATCH_BYTES: usize = 64;
const SHARE_OF_EARLIER: usize = 16;
/// With more reducers than this, the threads have enough to share.
const MOST_SHARED_PARTITIONS: usize = 16;

/// How a guest takes its groups.
#[derive(Clone, Copy)]
pub(super) struct GroupShape {
    /// Each group is one record, with a list for each side. Only the last side may go on.
    is_join: bool,
    /// No group goes on, and the batches are large.
    is_whole: bool,
    /// The part of a group that is handed over at once may have this many bytes.
    most_bytes: u64,
    /// Several instances may share the batches. These are cut alike whatever the threads, because
    /// some formats' bytes depend on the batches that are written.
    pub is_shared: bool,
}

impl GroupShape {
    /// The guest serves as the step's `role`, which is its reducer or its combiner.
    pub(super) fn of(loaded: &LoadedStep, guest_role: &GuestRole, role: Role) -> Self {
        let options = &loaded.step.options;
        Self {
            is_join: role == Role::Reducer && !options.order.sides.is_empty(),
            is_whole: loaded.takes_whole_groups(guest_role),
            most_bytes: options.limits.guest_memory.min(MAX_GATHERED_BYTES),
            is_shared: role == Role::Reducer
                && options.job.reducers() <= MOST_SHARED_PARTITIONS
                && loaded.is_stateless(guest_role),
        }
    }
}

pub(super) struct GroupReader {
    pub records: Records,
    shape: GroupShape,
    /// This is false while the guest has a group that is known to be whole.
    pub may_go_on: bool,
    /// The batches so far were given this much room in all.
    earlier_bytes: usize,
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
            earlier_bytes: 0,
        }
    }

    pub(super) fn next_groups(&mut self, groups: &mut Groups) -> Result<bool> {
        self.next_groups_within(groups, 0)
    }

    /// Also reads up to `ahead` bytes more of the last group. If that ends it, it cannot go on.
    pub(super) fn next_groups_within(&mut self, groups: &mut Groups, ahead: u64) -> Result<bool> {
        let GroupShape {
            is_join, is_whole, ..
        } = self.shape;
        let usual = self.records.batch_bytes;
        if self.shape.is_shared {
            let share = self.earlier_bytes / SHARE_OF_EARLIER;
            self.records.batch_bytes = share.max(FIRST_BATCH_BYTES).min(usual);
            self.earlier_bytes += self.records.batch_bytes;
        }
        let has_groups = self.records.next_groups(groups);
        self.records.batch_bytes = usual;
        self.may_go_on = false;
        if !has_groups? {
            return Ok(false);
        }
        self.may_go_on = self.gather(groups, |groups, bytes| {
            !is_whole && bytes >= ahead && (!is_join || reaches_last_side(&groups.items))
        })?;
        if is_join {
            merge_each_group(groups);
        }
        Ok(true)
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

    /// Adds to the last group until it ends, or until `is_enough`. Returns whether it may go on.
    fn gather(
        &mut self,
        groups: &mut Groups,
        is_enough: impl Fn(&Groups, u64) -> bool,
    ) -> Result<bool> {
        let (mut more, mut bytes) = (Batch::default(), 0);
        while !is_enough(groups, bytes) {
            if !self.records.more_items(&mut more)? {
                return Ok(false);
            }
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
        Ok(true)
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
