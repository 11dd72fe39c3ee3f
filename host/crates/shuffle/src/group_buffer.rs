//! Holds records whose keys repeat. Each key is stored and sorted once.

use std::iter::repeat_n;
use std::mem;

use mrhost_batch::{Batch, Column, Strings};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::pages;

use super::entry::{MAX_PAYLOAD_BYTES, MAX_RECORDS, write_integer};
use super::layout::Layout;
use super::run::RunWriter;
use super::table::KeyTable;

/// This many records pass between two checks for cancellation.
const RECORDS_PER_CHECK: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Record {
    /// Keys are numbered as they first appear.
    key: u32,
    payload_bytes: u32,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    count: u32,
    bytes: u32,
}

/// Records that all have one payload, as when a job counts its keys. Only their counts are kept.
#[derive(Default)]
struct Alike {
    payload: Vec<u8>,
    records: usize,
}

#[derive(Default)]
pub(crate) struct GroupBuffer {
    /// A key's word is its number, or its count of records while they are `alike`.
    table: KeyTable,
    alike: Alike,
    records: Vec<Record>,
    /// The payloads lie here in the order of arrival.
    payloads: Vec<u8>,
    /// Draining copies the payloads here, gathered by key.
    gathered: Vec<u8>,
    /// Records whose full keys may differ are partitioned singly, each with its sort key again.
    /// This counts the bytes of those copies.
    repeated_key_bytes: usize,
}

impl GroupBuffer {
    pub(crate) fn reserve(&mut self, bytes: usize) {
        if self.records.capacity() == 0 {
            self.records = pages::vector(bytes / size_of::<Record>());
            self.payloads = pages::vector(bytes / 2);
            self.gathered = pages::vector(bytes / 2);
        }
    }

    pub(crate) fn keys(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn records(&self) -> usize {
        self.records.len() + self.alike.records
    }

    fn payload_bytes(&self) -> usize {
        self.payloads.len() + self.alike.records * self.alike.payload.len()
    }

    /// This leaves room to write out the records that are alike.
    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let per_key = size_of::<Extent>() + size_of::<u32>();
        self.table.memory_with(more)
            + self.keys() * per_key
            + self.records() * size_of::<Record>()
            + 2 * self.payload_bytes()
    }

    pub(crate) fn run_bytes(&self) -> usize {
        self.table.key_bytes()
            + 4 * self.keys()
            + self.payload_bytes()
            + self.payload_bytes() / 16
            + self.repeated_key_bytes
    }

    pub(crate) fn add(&mut self, layout: &Layout, keys: &Strings, batch: &Batch) {
        if self.records.is_empty()
            && let Some(payload) = only_payload(layout, batch)
            && (self.alike.records == 0 || self.alike.payload == payload)
        {
            let records = self.alike.records + batch.len;
            self.alike = Alike { payload, records };
            return self.table.upsert(keys, |_, count, _| *count += 1);
        }
        self.write_out_alike();
        let (first, mut next_key) = (self.records.len(), self.table.len() as u64);
        match (&batch.values[..], layout.key_in_payload()) {
            ([Column::Integers(numbers)], false) => {
                self.push_payloads(batch.len, |row, out| write_integer(numbers[row], out))
            }
            _ => self.push_payloads(batch.len, |row, out| layout.encode_payload(batch, row, out)),
        }
        if layout.key_in_payload() {
            self.repeated_key_bytes += keys.data.len() + 4 * batch.len;
        }
        let records = &mut self.records[first..];
        self.table.upsert(keys, |row, key, is_new| {
            if is_new {
                *key = next_key;
                next_key += 1;
            }
            records[row].key = *key as u32;
        });
    }

    fn write_out_alike(&mut self) {
        let Alike { payload, records } = mem::take(&mut self.alike);
        if records == 0 {
            return;
        }
        self.payloads
            .extend(payload.iter().cycle().take(records * payload.len()));
        let payload_bytes = payload.len() as u32;
        for (word, key) in self.table.words().zip(0..) {
            let count = mem::replace(word, u64::from(key)) as usize;
            (self.records).extend(repeat_n(Record { key, payload_bytes }, count));
        }
    }

    #[inline]
    fn push_payloads(&mut self, rows: usize, encode: impl Fn(usize, &mut Vec<u8>)) {
        self.records.extend((0..rows).map(|row| {
            let start = self.payloads.len();
            encode(row, &mut self.payloads);
            Record {
                key: 0,
                payload_bytes: (self.payloads.len() - start) as u32,
            }
        }));
    }

    pub(crate) fn drain(&mut self, layout: &Layout, run: &mut RunWriter<'_>) -> Result<()> {
        if self.alike.records > 0 {
            return self.drain_alike(run);
        }
        let mut extents = vec![Extent::default(); self.keys()];
        for records in self.records.chunks(RECORDS_PER_CHECK) {
            run.cancel().check()?;
            for record in records {
                let extent = &mut extents[record.key as usize];
                extent.count += 1;
                extent.bytes += record.payload_bytes;
            }
        }
        let ends = self.gather(&extents, run.cancel())?;
        self.table.sort(run.cancel())?;
        self.table.visit(|sort_key, key| {
            let (Extent { count, bytes }, end) = (extents[key as usize], ends[key as usize]);
            let payloads = &self.gathered[(end - bytes) as usize..end as usize];
            push_in_pieces(layout, sort_key, payloads, count as usize, run)
        })?;
        self.table.clear();
        self.records.clear();
        self.payloads.clear();
        self.repeated_key_bytes = 0;
        Ok(())
    }

    fn drain_alike(&mut self, run: &mut RunWriter<'_>) -> Result<()> {
        let payload = mem::take(&mut self.alike).payload;
        let mut payloads = Vec::new();
        self.table.sort(run.cancel())?;
        self.table.visit(|key, count| {
            // Each entry repeats the key, so a long key takes more records.
            let most = MAX_RECORDS
                .min(MAX_PAYLOAD_BYTES / payload.len().max(1))
                .max(key.len());
            let mut left = count as usize;
            while left > 0 {
                let (taken, bytes) = (left.min(most), left.min(most) * payload.len());
                while payloads.len() < bytes {
                    payloads.extend_from_slice(&payload);
                }
                run.push(key, &payloads[..bytes], taken)?;
                left -= taken;
            }
            Ok(())
        })?;
        self.table.clear();
        Ok(())
    }

    /// Gathers the payloads by key with a counting sort, and returns where each key's payloads end.
    fn gather(&mut self, extents: &[Extent], cancel: &Cancel) -> Result<Vec<u32>> {
        let starts = extents.iter().scan(0, |next, extent| {
            Some(mem::replace(next, *next + extent.bytes))
        });
        let mut cursors: Vec<u32> = starts.collect();
        self.gathered.resize(self.payloads.len(), 0);
        let mut rest = &self.payloads[..];
        for records in self.records.chunks(RECORDS_PER_CHECK) {
            cancel.check()?;
            for record in records {
                let (payload, cursor);
                (payload, rest) = rest.split_at(record.payload_bytes as usize);
                cursor = &mut cursors[record.key as usize];
                match payload {
                    // For a small count of one byte, a call of memcpy would be most of the work.
                    [byte] => self.gathered[*cursor as usize] = *byte,
                    _ => {
                        self.gathered[*cursor as usize..][..payload.len()].copy_from_slice(payload)
                    }
                }
                *cursor += record.payload_bytes;
            }
        }
        Ok(cursors)
    }
}

/// Returns the payload of all the batch's records, if they have no value or one and the same integer.
fn only_payload(layout: &Layout, batch: &Batch) -> Option<Vec<u8>> {
    let are_alike = match &batch.values[..] {
        [] => true,
        [Column::Integers(numbers)] => {
            numbers.get(1..) == numbers.split_last().map(|(_, rest)| rest)
        }
        _ => false,
    };
    (are_alike && batch.len > 0 && !layout.key_in_payload()).then(|| {
        let mut payload = Vec::new();
        layout.encode_payload(batch, 0, &mut payload);
        payload
    })
}

fn push_in_pieces(
    layout: &Layout,
    key: &[u8],
    mut payloads: &[u8],
    mut count: usize,
    run: &mut RunWriter<'_>,
) -> Result<()> {
    // Each entry repeats the key, so a long key takes at least its own weight in payloads.
    let max_bytes = MAX_PAYLOAD_BYTES.max(key.len());
    let max_count = MAX_RECORDS.max(key.len());
    while count > max_count || (count > 1 && payloads.len() > max_bytes) {
        let (mut taken, mut end) = (0, 0);
        while taken < max_count.min(count - 1) && end < max_bytes {
            layout.skip_payload(payloads, &mut end);
            taken += 1;
        }
        run.push(key, &payloads[..end], taken)?;
        (payloads, count) = (&payloads[end..], count - taken);
    }
    run.push(key, payloads, count)
}
