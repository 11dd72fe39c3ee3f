//! A file of many small entries, each of which would waste a block of disk in a file of its own.
//!
//! Numbers are little-endian.
//!
//! ```text
//! pack:  blocks, index, the index's length u32, CRC-32, MAGIC
//! block: a zstd frame of entries, each after its name's length u8, its name and its length u32
//! index: for each block, its length u32, its count of entries u32, and their keys u64
//! ```
//!
//! The CRC-32 covers the index, and then the names of the folder and the file. Each entry has its
//! own, so a run reads only the blocks that it needs.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::{Buf, Bytes};
use crc32fast::Hasher;
use mrhost_core::stream::open_nonblocking;

use super::entry::{MAX_SMALL_BYTES, checksum};

/// The last byte is the version of the format.
const MAGIC: [u8; 8] = *b"\x89MRHPAK\x01";
/// A block is closed once it has this many bytes. A larger one would compress better, but a task
/// decompresses a whole block to find its entry.
pub(super) const BLOCK_BYTES: usize = 64 << 10;
/// No block is longer, whether compressed or not.
const MAX_BLOCK_BYTES: usize = BLOCK_BYTES + MAX_SMALL_BYTES + (4 << 10);
const ZSTD_LEVEL: i32 = 1;

/// The index has this in place of a name. Its upper half is the start of the name's first digest,
/// so the entries for the same records are neighbours.
pub(super) fn key(name: &str) -> u64 {
    let start = (name.get(..8)).and_then(|digits| u64::from_str_radix(digits, 16).ok());
    (start.unwrap_or(0) << 32) | u64::from(crc32fast::hash(name.as_bytes()))
}

#[derive(Default)]
pub(super) struct NewBlock {
    bytes: Vec<u8>,
    keys: Vec<u64>,
    tasks: u64,
}

impl NewBlock {
    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn add(&mut self, name: &str, entry: &[u8], is_task: bool) {
        self.bytes.push(name.len() as u8);
        self.bytes.extend(name.as_bytes());
        self.bytes.extend((entry.len() as u32).to_le_bytes());
        self.bytes.extend(entry);
        self.keys.push(key(name));
        self.tasks += u64::from(is_task);
    }

    /// Returns a pack of this block alone.
    pub(super) fn compress(self) -> NewPack {
        let blocks = zstd::bulk::compress(&self.bytes, ZSTD_LEVEL).expect("the level is valid");
        let counts = [blocks.len(), self.keys.len()].map(|count| (count as u32).to_le_bytes());
        let keys = Vec::from_iter(self.keys.into_iter().map(u64::to_le_bytes));
        NewPack {
            blocks,
            index: [counts.as_flattened(), keys.as_flattened()].concat(),
            tasks: self.tasks,
        }
    }
}

#[derive(Default)]
pub(super) struct NewPack {
    blocks: Vec<u8>,
    index: Vec<u8>,
    /// This many of the entries have a task's output.
    pub tasks: u64,
}

impl NewPack {
    pub(super) fn size(&self) -> usize {
        self.blocks.len() + self.index.len()
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.blocks.append(&mut other.blocks);
        self.index.append(&mut other.index);
        self.tasks += other.tasks;
    }

    /// Returns the bytes of the file, which will be stored as `name` in `folder`.
    pub(super) fn finish(self, folder: &Path, name: &str) -> Vec<u8> {
        let tail = [
            self.index.len() as u32,
            index_checksum(&self.index, folder, name),
        ];
        let tail = tail.map(u32::to_le_bytes);
        [&self.blocks, &self.index, tail.as_flattened(), &MAGIC].concat()
    }
}

fn index_checksum(index: &[u8], folder: &Path, name: &str) -> u32 {
    let mut hasher = Hasher::new();
    hasher.update(index);
    checksum(hasher, folder, name)
}

fn take(bytes: &mut Bytes, count: usize) -> Option<Bytes> {
    (count <= bytes.len()).then(|| bytes.split_to(count))
}

/// Returns each block's place in the file and its keys, or `None` if the index is damaged.
pub(super) fn read_index(folder: &Path, name: &str) -> Option<Vec<(Range<u64>, Vec<u64>)>> {
    let file = open_nonblocking(&folder.join(name)).ok()?;
    let end = file.metadata().ok()?.len().checked_sub(16)?;
    let mut last = [[0; 8]; 2];
    file.read_exact_at(last.as_flattened_mut(), end).ok()?;
    let [tail, MAGIC] = last else {
        return None;
    };
    let [length, expected] = bytemuck::cast::<_, [[u8; 4]; 2]>(tail).map(u32::from_le_bytes);
    let start = end.checked_sub(length.into())?;
    let mut index = vec![0; length as usize];
    file.read_exact_at(&mut index, start).ok()?;
    (index_checksum(&index, folder, name) == expected).then_some(())?;

    let (mut index, mut blocks, mut offset) = (&index[..], Vec::new(), 0);
    while !index.is_empty() {
        let (length, count) = (index.try_get_u32_le().ok()?, index.try_get_u32_le().ok()?);
        (length as usize <= MAX_BLOCK_BYTES).then_some(())?;
        let keys = (0..count).map(|_| index.try_get_u64_le().ok());
        let place = offset..offset + u64::from(length);
        offset = place.end;
        blocks.push((place, keys.collect::<Option<_>>()?));
    }
    (offset == start).then_some(blocks)
}

/// This has each entry after its name. Neither has been verified.
pub(super) type Block = Vec<(Bytes, Bytes)>;

/// Reads the block at a `place` that [`read_index`] gave.
pub(super) fn read_block(path: &Path, place: &Range<u64>) -> Option<Block> {
    let mut stored = vec![0; (place.end - place.start) as usize];
    let file = open_nonblocking(path).ok()?;
    file.read_exact_at(&mut stored, place.start).ok()?;
    let bytes = zstd::bulk::decompress(&stored, MAX_BLOCK_BYTES).ok()?;
    let (mut bytes, mut block) = (Bytes::from(bytes), Vec::new());
    while let Ok(length) = bytes.try_get_u8() {
        let name = take(&mut bytes, length.into())?;
        let length = bytes.try_get_u32_le().ok()?;
        block.push((name, take(&mut bytes, length as usize)?));
    }
    Some(block)
}
