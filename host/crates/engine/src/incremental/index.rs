//! Finds the entries that earlier runs kept, whether in files of their own or in [packs](pack).

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::io::{BufReader, Cursor};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use mrhost_core::scratch::random_number;
use mrhost_core::stream::open_nonblocking;
use mrhost_core::threads::lock;
use serde::de::DeserializeOwned;

use super::entry::Entry;
use super::pack::{self, Block};
use super::{Keeper, Need};

const PACK_PREFIX: &str = "pack-";
const BUFFER_BYTES: usize = 128 << 10;
/// Besides two blocks for each thread, this many stay in memory. Neighbouring tasks may have been
/// kept by different runs.
const SPARE_BLOCKS: usize = 32;

pub(super) struct Index {
    folder: PathBuf,
    /// These entries have files of their own.
    files: BTreeSet<String>,
    /// This has each pack's name and count of entries, the latest first.
    packs: Vec<(String, usize)>,
    /// This has each block's pack, and its place there.
    blocks: Vec<(usize, Range<u64>)>,
    /// These are sorted by key. Only the latest for each key is here, as it may replace a damaged one.
    packed: Vec<Packed>,
    /// The last to be used is first.
    recent: Mutex<VecDeque<(u32, Arc<Block>)>>,
    /// This run's packs have names that start so, and sort after those of the runs before it.
    pub new_prefix: String,
    /// Some pack's index is damaged, so any entry may have been lost.
    pub has_damage: bool,
}

struct Packed {
    key: u64,
    block: u32,
    place: u16,
    is_used: AtomicBool,
}

impl Index {
    /// Reads the latest packs until they have given `max_packed` entries, and gives up the rest.
    pub(super) fn read(folder: &Path, max_packed: u64) -> Self {
        let found = fs::read_dir(folder).into_iter().flatten();
        let (names, files): (BTreeSet<_>, _) = found
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .partition(|name| name.starts_with(PACK_PREFIX));
        let runs = (names.iter()).filter_map(|name| name.split('-').nth(1)?.parse::<u64>().ok());
        let run = runs.max().map_or(0, |last| last.saturating_add(1));

        let (mut packs, mut blocks, mut packed) = (Vec::new(), Vec::new(), Vec::new());
        let mut has_damage = false;
        for name in names.into_iter().rev() {
            let before = packed.len();
            let index = match (before as u64) < max_packed {
                true => pack::read_index(folder, &name),
                false => Some(Vec::new()),
            };
            has_damage |= index.is_none();
            for (range, keys) in index.unwrap_or_default() {
                packed.extend((0..=u16::MAX).zip(keys).map(|(place, key)| Packed {
                    key,
                    block: blocks.len() as u32,
                    place,
                    is_used: AtomicBool::new(false),
                }));
                blocks.push((packs.len(), range));
            }
            packs.push((name, packed.len() - before));
        }
        packed.sort_unstable_by_key(|entry| (entry.key, entry.block));
        packed.dedup_by_key(|entry| entry.key);
        Self {
            folder: folder.into(),
            new_prefix: format!("{PACK_PREFIX}{run:020}-{:016x}", random_number()),
            has_damage,
            files,
            packs,
            blocks,
            packed,
            recent: Mutex::default(),
        }
    }

    fn first_from(&self, key: u64) -> Option<&Packed> {
        (self.packed).get(self.packed.partition_point(|entry| entry.key < key))
    }

    fn packed(&self, name: &str) -> Option<&Packed> {
        let key = pack::key(name);
        self.first_from(key).filter(|entry| entry.key == key)
    }

    /// Returns the name and the bytes of a packed entry.
    fn unpack(&self, entry: &Packed) -> Option<(Bytes, Bytes)> {
        let mut recent = lock(&self.recent);
        let place = recent.iter().position(|block| block.0 == entry.block);
        let block = match place.and_then(|place| recent.remove(place)) {
            Some((_, block)) => block,
            None => {
                drop(recent);
                let (pack, range) = &self.blocks[entry.block as usize];
                let block = pack::read_block(&self.folder.join(&self.packs[*pack].0), range);
                recent = lock(&self.recent);
                recent.truncate(SPARE_BLOCKS + 2 * rayon::current_num_threads());
                Arc::new(block.unwrap_or_default())
            }
        };
        let found = block.get(usize::from(entry.place)).cloned();
        recent.push_front((entry.block, block));
        found
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.packed(name).is_some() || self.files.contains(name)
    }

    /// Returns `None` if there is no such entry, or it is damaged.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        name: &str,
        keeper: &dyn Keeper,
    ) -> Option<(Entry, T)> {
        let from_pack = self.packed(name).and_then(|entry| {
            // Different names can have the same key.
            let (_, bytes) = self.unpack(entry).filter(|found| found.0 == name)?;
            let opened = Entry::open(Cursor::new(bytes), &self.folder, name)?;
            entry.is_used.store(true, Relaxed);
            Some(opened)
        });
        from_pack.or_else(|| {
            let file = open_nonblocking(&self.folder.join(self.files.get(name)?)).ok()?;
            let reader = BufReader::with_capacity(BUFFER_BYTES, file);
            let opened = Entry::open(reader, &self.folder, name)?;
            keeper.note_need(name, Need::ALL);
            Some(opened)
        })
    }

    /// Returns the name of some entry for these records, which may not fit the task.
    pub(super) fn any_for(&self, records: &str) -> Option<String> {
        let start = pack::key(records) >> 32;
        let packed = (self.first_from(start << 32))
            .filter(|entry| entry.key >> 32 == start)
            .and_then(|entry| String::from_utf8(self.unpack(entry)?.0.into()).ok());
        let file = self.files.range(records.to_owned()..).next().cloned();
        (packed.into_iter().chain(file)).find(|name| name.starts_with(records))
    }

    /// Tells the keeper how much of each pack this run has used.
    pub(super) fn note_needs(&self, keeper: &dyn Keeper) {
        let mut used = vec![None; self.packs.len()];
        for entry in &self.packed {
            let count = used[self.blocks[entry.block as usize].0].get_or_insert(0);
            *count += usize::from(entry.is_used.load(Relaxed));
        }
        for ((name, entries), used) in self.packs.iter().zip(used) {
            let percent = |used: usize| Need::Percent((100 * used).div_ceil(*entries) as u8);
            if used != Some(0) {
                keeper.note_need(name, used.map_or(Need::Never, percent));
            }
        }
    }
}
