//! Reads a column's pages within a budget of memory.
//!
//! The library allocates whatever a page says that it needs. So it is told that no page is
//! compressed, and the sizes and counts are checked here first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::budget::{Budget, Share};
use super::codec::Decompressor;
use super::damage::{Outcome, called_back, damaged, in_library, unsupported};
use super::delta;
use super::hybrid::Hybrid;

/// A cursor's refill decodes this many rows, or as many as make about this many bytes.
const REFILL_ROWS: u64 = 256;
const REFILL_BYTES: u64 = 256 << 10;
/// A few bytes of a page can stand for billions of list items, and a row's are decoded at once.
/// A page may have this many, or as many as the longest record has bytes.
const PAGE_ITEMS: usize = 64 << 20;
/// The library's decoded string takes this much beside its bytes.
const STRING_BYTES: u64 = 32;

pub(super) struct CheckedPages<P> {
    pages: P,
    column: ColumnDescPtr,
    compression: Compression,
    budget: Arc<Budget>,
    /// This share pays for the decoded dictionary, which outlives its page.
    dictionary: Option<Share>,
    /// This share pays for a refill's levels and values.
    refill: Option<Share>,
    pub refill_rows: u64,
    /// These count the items in all the pages so far, in their longest row, and in their last row.
    items: u64,
    longest_row: u64,
    open_row: u64,
    max_items: usize,
    /// This counts the items in the pages read since the cursor's refill began.
    pub refill_items: Arc<AtomicUsize>,
    /// This counts the values still to come, if only their number tells where the chunk ends.
    values_left: Option<usize>,
}

impl<P> CheckedPages<P> {
    /// `pages` gives the pages of `chunk` as they are stored.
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

    fn value_bytes(&self) -> u64 {
        match self.column.physical_type() {
            PhysicalType::BOOLEAN => 1,
            PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY => STRING_BYTES,
            _ => 12,
        }
    }

    /// Returns the bytes that the lengths and shared prefixes of a data page's strings may take.
    fn decoding_bytes(&self, page: &Page) -> Option<u64> {
        let items = u64::from(page.num_values());
        let at_once = items.min(self.refill_rows.saturating_mul(self.longest_row));
        let has_prefixes = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => false,
            Encoding::DELTA_BYTE_ARRAY => true,
            _ => return Some(0),
        };
        let mut rest = self.after_levels(page)?;
        // The page has no values, which the library finds out without allocating.
        if rest.is_empty() {
            return Some(0);
        }
        let (count, mut shared, mut longest) = (delta::count(rest)?, 0_u64, 0);
        if !has_prefixes || count > items || 4 * count > self.budget.left() as u64 {
            return (count <= items).then(|| 4 * count);
        }
        // Each string repeats the start of the one before, and is decoded whole.
        delta::for_each(&mut rest, |prefix| {
            let prefix = u64::from(prefix as u32);
            (shared, longest) = (shared.saturating_add(prefix), longest.max(prefix));
        })?;
        let suffixes = delta::count(rest).filter(|count| *count <= items)?;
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
        for (most, encoding) in levels.into_iter().filter(|level| level.0 > 0) {
            let length = match encoding {
                Encoding::RLE => 4 + u32::from_le_bytes(*rest.first_chunk()?) as usize,
                _ => (page.num_values() as usize * (most.ilog2() as usize + 1)).div_ceil(8),
            };
            rest = rest.get(length..)?;
        }
        Some(rest)
    }

    /// Finds the longest row from a list's repetition levels, or returns `None` if it cannot.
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

impl<P: PageReader> CheckedPages<P> {
    fn next_page(&mut self) -> Outcome<Option<Page>> {
        if self.values_left == Some(0) {
            return Ok(None);
        }
        let Some(mut page) = in_library(|| self.pages.get_next_page())? else {
            return Ok(None);
        };
        if !matches!(
            page,
            Page::DataPageV2 {
                is_compressed: false,
                ..
            }
        ) {
            let decompressor = Decompressor {
                compression: self.compression,
                budget: &self.budget,
            };
            *buffer_of(&mut page) = decompressor.decompress(page.buffer(), plain_bytes(&page))?;
        }
        let length = page.buffer().len();
        if length > self.budget.left() {
            return Err(self.budget.exceeded());
        }
        let cost = self.check_counts(&page)?.saturating_add(length as u64);
        *buffer_of(&mut page) = self.budget.charge(page.buffer().clone(), cost)?;
        Ok(Some(page))
    }
}

impl<P: PageReader> PageReader for CheckedPages<P> {
    fn get_next_page(&mut self) -> Outcome<Option<Page>> {
        called_back(|| self.next_page())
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
