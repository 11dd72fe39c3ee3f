//! Chooses each key's reducer: as Hadoop's `HashPartitioner` does, or as a guest says.

use mrhost_batch::{Batch, Column, Field};
use mrhost_core::error::Result;
use mrhost_core::hash::scramble;
use mrhost_core::separated::text_field;

use super::Shuffle;
use super::entry::{Entry, write_head};
use super::layout::Layout;
use super::run::BlockWriter;
use super::sort_key::encode_decimal;

pub trait Partitioner: Send {
    /// Returns one number below `partitions` for each of the `length` keys.
    fn partition(&mut self, keys: &[Column], length: usize, partitions: u32) -> Result<Vec<u32>>;
}

fn hash_bytes(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, &byte| {
        hash.wrapping_mul(31).wrapping_add((byte as i8).into())
    })
}

/// Hashes a type that Hadoop lacks. Whole seconds and round sums differ only in their higher bits.
fn scatter(number: i64) -> i32 {
    ((number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as i32
}

fn hash_fields<'a>(start: i32, fields: impl Iterator<Item = Field<'a>>) -> i32 {
    fields.fold(start, |hash, field| {
        hash.wrapping_mul(31).wrapping_add(hash_field(field))
    })
}

/// Returns the `hashCode` of the field's writable. Equal decimals hash alike, whatever their scale.
fn hash_field(field: Field<'_>) -> i32 {
    match field {
        Field::Text(bytes) | Field::Bytes(bytes) => hash_bytes(1, bytes),
        Field::Integer(number) => number as i32,
        Field::Float(number) if number.is_nan() => 0,
        Field::Float(number) => number.to_bits() as i32,
        Field::Null => 0,
        Field::Bool(truth) => (!truth).into(),
        Field::Date(days) => scatter(days.into()),
        Field::Timestamp(micros) | Field::TimestampTz(micros) => scatter(micros),
        Field::Decimal(units, scale) => {
            scatter(hash_bytes(1, &encode_decimal(units, scale)).into())
        }
        Field::List(list, row) => hash_fields(1, list.span(row).map(|item| list.items.get(item))),
        Field::Map(map, row) => hash_fields(
            1,
            map.span(row)
                .flat_map(|entry| [map.keys.get(entry), map.values.get(entry)]),
        ),
        // A sum does not depend on the order of the fields, in which tasks may differ.
        Field::Struct(it, row) | Field::Tuple(it, row) => {
            let hashes = it.fields.iter().map(|field| hash_field(field.get(row)));
            hashes.fold(0, |sum, hash| {
                sum.wrapping_add(scramble(hash as u64) as i32)
            })
        }
    }
}

/// The fields of a text key hash as in `KeyFieldBasedPartitioner`.
pub(crate) fn hash_partition(
    keys: &[Column],
    row: usize,
    (fields, separator): (&[usize], &[u8]),
    partitions: u32,
) -> u32 {
    let hash = match (keys, fields) {
        ([], _) | (_, []) => hash_fields(0, keys.iter().map(|key| key.get(row))),
        ([key], _) => match key.get(row) {
            Field::Text(text) => (fields.iter()).fold(0, |hash, i| {
                hash_bytes(hash, text_field(text, separator, *i))
            }),
            whole => hash_field(whole),
        },
        _ => hash_fields(0, fields.iter().map(|index| keys[*index].get(row))),
    };
    (hash & i32::MAX) as u32 % partitions
}

/// Deals sorted entries out to one open block per partition. This comes after combining, so a key
/// is mostly decoded and hashed once however many values it has.
pub(crate) struct Router<'a> {
    layout: &'a Layout,
    custom: Option<&'a mut (dyn Partitioner + 'static)>,
    open: Vec<Vec<u8>>,
    block_bytes: usize,
    keys: Batch,
    /// The caller keeps a buffer here between blocks.
    pub unrouted: Vec<u8>,
}

impl<'a> Router<'a> {
    pub(crate) fn new(
        shuffle: &Shuffle,
        layout: &'a Layout,
        custom: Option<&'a mut (dyn Partitioner + 'static)>,
    ) -> Self {
        let partitions = shuffle.hashed_partitions();
        let share = shuffle.memory_per_thread() / 8 / partitions;
        Self {
            layout,
            custom,
            open: vec![Vec::new(); partitions],
            block_bytes: share.clamp(1 << 10, shuffle.block_bytes()),
            keys: Batch::default(),
            unrouted: Vec::new(),
        }
    }

    pub(crate) fn route(&mut self, entries: &[u8], run: &mut BlockWriter<'_>) -> Result<()> {
        let (layout, keys) = (self.layout, &mut self.keys);
        keys.reset(&layout.schema.keys, &[]);
        for_each_key(layout, entries, |sort_key, mut payloads, _| {
            layout.decode_key(sort_key, entries, &mut payloads.start, &mut keys.keys);
            keys.len += 1;
            Ok(())
        })?;
        let count = self.open.len() as u32;
        let partitions = match &mut self.custom {
            _ if keys.len == 0 => return Ok(()),
            Some(custom) => custom.partition(&keys.keys, keys.len, count)?,
            None => (0..keys.len)
                .map(|row| {
                    hash_partition(
                        &keys.keys,
                        row,
                        (&layout.partition_by, &layout.separator),
                        count,
                    )
                })
                .collect(),
        };
        let mut partitions = partitions.into_iter();
        for_each_key(layout, entries, |sort_key, payloads, count| {
            let partition = partitions
                .next()
                .expect("there is a partition for each key");
            let block = &mut self.open[partition as usize];
            write_head(sort_key, payloads.len(), count, block);
            block.extend_from_slice(&entries[payloads]);
            if block.len() >= self.block_bytes {
                run.push_block(partition, block)?;
                block.clear();
                block.shrink_to(2 * self.block_bytes);
            }
            Ok(())
        })
    }

    pub(crate) fn finish(self, run: &mut BlockWriter<'_>) -> Result<()> {
        self.open
            .iter()
            .zip(0..)
            .try_for_each(|(block, partition)| run.push_block(partition, block))
    }
}

/// Gives each entry's sort key, payloads and count. Where the records of an entry may differ in
/// their full keys, it gives them one by one.
fn for_each_key(
    layout: &Layout,
    entries: &[u8],
    mut visit: impl FnMut(&[u8], std::ops::Range<usize>, usize) -> Result<()>,
) -> Result<()> {
    let mut position = 0;
    while position < entries.len() {
        let Entry { key, count, end } = Entry::at(entries, position);
        position = key.end;
        let sort_key = &entries[key];
        if layout.key_in_payload() {
            for _ in 0..count {
                let start = position;
                layout.skip_payload(entries, &mut position);
                visit(sort_key, start..position, 1)?;
            }
        } else {
            visit(sort_key, position..end, count)?;
        }
        position = end;
    }
    Ok(())
}
