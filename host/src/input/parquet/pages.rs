//! Reads a column's pages within a budget of memory.
//!
//! The library allocates what a page says that it needs. So it is given every page as if that were
//! not compressed, and the sizes and counts are checked here first.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use ::parquet::basic::{Compression, Encoding, Type as PhysicalType};
use ::parquet::column::page::{Page, PageMetadata, PageReader};
use ::parquet::file::metadata::ColumnChunkMetaData;
use ::parquet::schema::types::ColumnDescPtr;
use bytes::Bytes;

use super::damage::{self, Outcome, damaged, unsupported};
use super::delta;
use super::hybrid::Hybrid;
use crate::format::codec::Codec;
use crate::input::decompress;
use crate::input::source::Reading;
use crate::input::split::FileSplit;

/// A cursor's refill decodes this many rows, or as many as make about this many bytes.
const REFILL_ROWS: u64 = 256;
const REFILL_BYTES: u64 = 256 << 10;
/// A few bytes of a page can stand for billions of list items, and a row's are decoded at once.
/// A page may have this many, or as many as the longest record has bytes.
const PAGE_ITEMS: usize = 64 << 20;
/// What the library's decoded string takes, beside its bytes.
const STRING_BYTES: u64 = 32;
/// Neither Snappy nor LZ4 expands more than this.
const MAX_BLOCK_EXPANSION: usize = 255;

/// What the pages of one reader may take at once: as much as its file may expand to.
pub(super) struct Budget {
    left: AtomicU64,
    whole: FileSplit,
    reading: Reading,
}

impl Budget {
    pub(super) fn new(whole: &FileSplit, reading: &Reading) -> Arc<Self> {
        Arc::new(Self {
            left: decompress::max_expanded(whole.length, reading).into(),
            whole: whole.clone(),
            reading: *reading,
        })
    }

    fn exceeded(&self) -> ::parquet::errors::ParquetError {
        damage::ours(decompress::expands_too_much(
            &self.whole.path,
            &self.reading,
        ))
    }

    fn left(&self) -> usize {
        self.left.load(Relaxed) as usize
    }

    fn take(self: &Arc<Self>, bytes: u64) -> Outcome<Share> {
        let taken = self
            .left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        taken
            .map(|_| Share(Arc::clone(self), bytes))
            .map_err(|_| self.exceeded())
    }
}

struct Share(Arc<Budget>, u64);

impl Drop for Share {
    fn drop(&mut self) {
        self.0.left.fetch_add(self.1, Relaxed);
    }
}

/// A page's bytes, which count for as long as any value refers to them.
struct Charged {
    bytes: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) struct CheckedPages<P> {
    pages: P,
    column: ColumnDescPtr,
    compression: Compression,
    budget: Arc<Budget>,
    /// For the decoded dictionary, which outlives its page.
    dictionary: Option<Share>,
    /// For a refill's levels and values.
    refill: Option<Share>,
    pub refill_rows: u64,
    /// In items: all the pages so far, their longest row, and the row that they end in.
    items: u64,
    longest_row: u64,
    open_row: u64,
    max_items: usize,
    /// In the pages read since the cursor's refill began.
    pub refill_items: Arc<AtomicUsize>,
    /// The values still to come, if only their number tells where the chunk ends.
    values_left: Option<usize>,
}

impl<P> CheckedPages<P> {
    /// `pages` gives those of `chunk` as they are stored.
    pub(super) fn new(
        pages: P,
        chunk: &ColumnChunkMetaData,
        rows: usize,
        ends_by_count: bool,
        budget: &Arc<Budget>,
    ) -> Self {
        let bytes = (chunk.uncompressed_size()).max(chunk.num_values().saturating_mul(8));
        let row_bytes = (bytes as u64 / rows.max(1) as u64).max(1);
        Self {
            pages,
            refill: None,
            refill_rows: (REFILL_BYTES / row_bytes).clamp(1, REFILL_ROWS),
            items: 0,
            longest_row: 1,
            open_row: 0,
            column: chunk.column_descr_ptr(),
            compression: chunk.compression(),
            budget: Arc::clone(budget),
            dictionary: None,
            max_items: match chunk.column_descr().max_rep_level() {
                0 => usize::MAX,
                _ => PAGE_ITEMS.max(budget.reading.max_record_size),
            },
            refill_items: Arc::default(),
            values_left: ends_by_count.then_some(chunk.num_values() as usize),
        }
    }

    /// The first `plain` bytes are not compressed.
    fn decompress(&self, stored: &Bytes, plain: usize) -> Outcome<Bytes> {
        let (levels, packed) = (stored.split_at_checked(plain))
            .ok_or_else(|| damaged("a page's levels run past its end"))?;
        let codec = match self.compression {
            _ if packed.is_empty() => return Ok(stored.clone()),
            Compression::UNCOMPRESSED => return Ok(stored.clone()),
            Compression::LZO => return Err(unsupported("it is compressed with LZO")),
            Compression::SNAPPY => return self.snappy(levels, packed),
            Compression::LZ4_RAW => return self.lz4_block(levels, packed),
            Compression::LZ4 => Codec::Lz4,
            Compression::GZIP(_) => Codec::Gzip,
            Compression::BROTLI(_) => Codec::Brotli,
            Compression::ZSTD(_) => Codec::Zstd,
        };
        let mut bytes = levels.to_vec();
        let most = self.budget.left() as u64 + 1;
        match codec
            .buffered_decoder(packed)
            .and_then(|it| it.take(most).read_to_end(&mut bytes))
        {
            Ok(_) => Ok(bytes.into()),
            // Writers have given this name to Hadoop's blocks, to frames and to a bare block.
            Err(_) if codec == Codec::Lz4 => self.lz4_block(levels, packed),
            Err(error) => Err(undecodable(error)),
        }
    }

    fn buffer(&self, levels: &[u8], length: usize) -> Outcome<Vec<u8>> {
        if length > self.budget.left() {
            return Err(self.budget.exceeded());
        }
        let mut bytes = vec![0; levels.len() + length];
        bytes[..levels.len()].copy_from_slice(levels);
        Ok(bytes)
    }

    fn snappy(&self, levels: &[u8], packed: &[u8]) -> Outcome<Bytes> {
        let length = snap::raw::decompress_len(packed).map_err(undecodable)?;
        let mut bytes = self.buffer(levels, length.min(packed.len() * MAX_BLOCK_EXPANSION))?;
        let decoded = snap::raw::Decoder::new().decompress(packed, &mut bytes[levels.len()..]);
        decoded.map(|_| bytes.into()).map_err(undecodable)
    }

    /// A block does not say how long it is.
    fn lz4_block(&self, levels: &[u8], packed: &[u8]) -> Outcome<Bytes> {
        use lz4_flex::block::{DecompressError, decompress_into};
        let mut length = packed.len().saturating_mul(4).min(self.budget.left());
        loop {
            let mut bytes = self.buffer(levels, length)?;
            match decompress_into(packed, &mut bytes[levels.len()..]) {
                Ok(count) => {
                    bytes.truncate(levels.len() + count);
                    return Ok(Box::<[u8]>::from(bytes).into());
                }
                Err(DecompressError::OutputTooSmall { .. }) => {
                    length = (2 * length).min(self.budget.left()).max(length + 1);
                }
                Err(error) => return Err(undecodable(error)),
            }
        }
    }

    fn value_bytes(&self) -> u64 {
        match self.column.physical_type() {
            PhysicalType::BOOLEAN => 1,
            PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY => STRING_BYTES,
            _ => 12,
        }
    }

    /// What the lengths and the repeated starts of a data page's strings may take.
    fn decoding_bytes(&self, page: &Page) -> Option<u64> {
        let items = u64::from(page.num_values());
        let at_once = items.min(self.refill_rows.saturating_mul(self.longest_row));
        let has_prefixes = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => false,
            Encoding::DELTA_BYTE_ARRAY => true,
            _ => return Some(0),
        };
        let mut rest = self.after_levels(page)?;
        // It has no values, which the library finds out without allocating.
        if rest.is_empty() {
            return Some(0);
        }
        let (count, mut shared, mut longest) = (delta::count(rest)?, 0_u64, 0);
        if !has_prefixes || count > items || 4 * count > self.budget.left() as u64 {
            return (count <= items).then_some(4 * count);
        }
        // Each string repeats the start of the one before, and is decoded whole.
        delta::for_each(&mut rest, |prefix| {
            let prefix = u64::from(prefix as u32);
            (shared, longest) = (shared.saturating_add(prefix), longest.max(prefix));
        })?;
        let suffixes = delta::count(rest).filter(|it| *it <= items)?;
        Some(
            shared
                .min(at_once.saturating_mul(longest))
                .saturating_add(4 * (count + suffixes)),
        )
    }

    fn after_levels<'a>(&self, page: &'a Page) -> Option<&'a [u8]> {
        let mut rest = &page.buffer()[..];
        let Page::DataPage {
            rep_level_encoding,
            def_level_encoding,
            ..
        } = page
        else {
            return rest.get(plain_bytes(page)..);
        };
        let levels = [
            (self.column.max_rep_level(), rep_level_encoding),
            (self.column.max_def_level(), def_level_encoding),
        ];
        for (most, encoding) in levels.into_iter().filter(|it| it.0 > 0) {
            let length = match encoding {
                Encoding::RLE => 4 + u32::from_le_bytes(*rest.first_chunk()?) as usize,
                _ => (page.num_values() as usize * (most.ilog2() as usize + 1)).div_ceil(8),
            };
            rest = rest.get(length..)?;
        }
        Some(rest)
    }

    /// Finds the longest row from a list's repetition levels. `None` if they cannot be read here.
    fn measure_rows(&mut self, page: &Page) -> Option<()> {
        let levels = match page {
            Page::DataPage {
                buf,
                rep_level_encoding: Encoding::RLE,
                ..
            } => buf.slice(buf.len().min(4)..),
            Page::DataPageV2 { buf, .. } => buf.clone(),
            _ => return None,
        };
        let mut levels = Hybrid::new(levels, self.column.max_rep_level().ilog2() as u8 + 1)?;
        let (mut left, mut some) = (page.num_values() as usize, Vec::new());
        while left > 0 {
            levels.read(left.min(4096), &mut some)?;
            left -= some.len();
            for level in &some {
                self.open_row = if *level == 0 { 1 } else { self.open_row + 1 };
                self.longest_row = self.longest_row.max(self.open_row);
            }
        }
        Some(())
    }

    fn check_counts(&mut self, page: &Page) -> Outcome<u64> {
        let items = page.num_values() as usize;
        if page.is_dictionary_page() {
            if items > 1 + page.buffer().len() {
                return Err(damaged("a dictionary has more entries than bytes"));
            }
            let copy = page.buffer().len() as u64;
            self.dictionary = Some(self.budget.take(copy + items as u64 * self.value_bytes())?);
            return Ok(0);
        } else if items.max(self.refill_items.fetch_add(items, Relaxed)) > self.max_items {
            return Err(unsupported(
                "a page has more list items than --max-record-size allows",
            ));
        } else if let Some(left) = &mut self.values_left {
            *left = left.saturating_sub(items);
        }
        self.items += items as u64;
        if self.column.max_rep_level() > 0 && self.measure_rows(page).is_none() {
            self.longest_row = self.longest_row.max(self.open_row + items as u64);
        }
        let at_once = self
            .items
            .min(self.refill_rows.saturating_mul(self.longest_row));
        self.refill = None;
        self.refill = Some(
            self.budget
                .take(at_once.saturating_mul(self.value_bytes() + 4))?,
        );
        (self.decoding_bytes(page)).ok_or_else(|| damaged("a page's lengths do not fit its values"))
    }
}

fn undecodable(
    error: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> ::parquet::errors::ParquetError {
    damaged(&format!(
        "a page cannot be decompressed: {}",
        io::Error::other(error)
    ))
}

/// In version 2, the levels come first and are not compressed.
fn plain_bytes(page: &Page) -> usize {
    match page {
        Page::DataPageV2 {
            def_levels_byte_len,
            rep_levels_byte_len,
            ..
        } => *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
        _ => 0,
    }
}

fn buffer_of(page: &mut Page) -> &mut Bytes {
    let (Page::DataPage { buf, .. }
    | Page::DataPageV2 { buf, .. }
    | Page::DictionaryPage { buf, .. }) = page;
    buf
}

impl<P: PageReader> PageReader for CheckedPages<P> {
    fn get_next_page(&mut self) -> Outcome<Option<Page>> {
        if self.values_left == Some(0) {
            return Ok(None);
        }
        let Some(mut page) = self.pages.get_next_page()? else {
            return Ok(None);
        };
        if !matches!(
            page,
            Page::DataPageV2 {
                is_compressed: false,
                ..
            }
        ) {
            *buffer_of(&mut page) = self.decompress(page.buffer(), plain_bytes(&page))?;
        }
        let length = page.buffer().len();
        if length > self.budget.left() {
            return Err(self.budget.exceeded());
        }
        let cost = self.check_counts(&page)?.saturating_add(length as u64);
        let (_share, buffer) = (self.budget.take(cost)?, buffer_of(&mut page));
        *buffer = Bytes::from_owner(Charged {
            bytes: std::mem::take(buffer),
            _share,
        });
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Outcome<Option<PageMetadata>> {
        match self.values_left {
            Some(0) => Ok(None),
            _ => self.pages.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> Outcome {
        self.pages.skip_next_page()
    }
}

impl<P: PageReader> Iterator for CheckedPages<P> {
    type Item = Outcome<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
