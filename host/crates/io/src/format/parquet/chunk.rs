//! The fast way to read a column that is not nested: from its pages straight into a batch.
//!
//! The library gives each string a counted reference, which costs more than all the rest. This
//! reader knows only plain values and dictionaries. It gives up at anything else, including a bad
//! value or damage, and the library's reader goes on from the same row.

use bytes::{Buf, Bytes};
use mrhost_batch::{Column, Presence, Strings};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageReader};
use parquet::schema::types::ColumnDescriptor;

use super::damage::{Outcome, damaged};
use super::hybrid::Hybrid;
use super::scalar;
use crate::input::row::{Decoding, Meaning, RowSpec, Scalar};

/// Strings up to this long are copied without a call.
const SHORT: usize = 32;

pub(super) struct ChunkReader {
    pages: Box<dyn PageReader>,
    plain: Plain,
    is_optional: bool,
    dictionary: Option<Dictionary>,
    /// This many rows are left in the current page.
    rows_left: usize,
    levels: Hybrid,
    values: Values,
    definitions: Vec<u32>,
    indices: Vec<u32>,
}

enum Values {
    Plain(Bytes),
    Indices(Hybrid),
}

/// How values are laid out end to end.
#[derive(Clone, Copy)]
struct Plain {
    physical: PhysicalType,
    fixed_length: usize,
    meaning: Meaning,
    max_length: usize,
}

struct Dictionary {
    /// The entries already have the wanted type. [`SHORT`] bytes follow the last string.
    entries: Column,
    longest: usize,
}

impl ChunkReader {
    pub(super) fn can_read(column: &ColumnDescriptor) -> bool {
        !matches!(
            column.physical_type(),
            PhysicalType::BOOLEAN | PhysicalType::INT96
        ) && column.max_rep_level() == 0
            && column.path().parts().len() == 1
    }

    pub(super) fn new(
        pages: Box<dyn PageReader>,
        column: &ColumnDescriptor,
        max_length: usize,
    ) -> Self {
        Self {
            pages,
            plain: Plain {
                physical: column.physical_type(),
                fixed_length: column.type_length().max(0) as usize,
                meaning: scalar::meaning(column.self_type()),
                max_length,
            },
            is_optional: column.max_def_level() > 0,
            dictionary: None,
            rows_left: 0,
            levels: Hybrid::default(),
            values: Values::Plain(Bytes::new()),
            definitions: Vec::new(),
            indices: Vec::new(),
        }
    }

    /// Fills the empty `column` with `rows` items, or with fewer if they are long. Returns `false`
    /// if the reader gives up.
    pub(super) fn read(
        &mut self,
        rows: usize,
        column: &mut Column,
        decoding: &Decoding,
    ) -> Outcome<bool> {
        let spec = &*decoding.spec;
        while column.len() < rows && (column.is_empty() || column.byte_len() < decoding.batch_bytes)
        {
            let progress = if self.rows_left == 0 {
                let page = self.pages.get_next_page()?;
                page.and_then(|page| self.start_page(page, column, spec))
            } else {
                let longest = self
                    .dictionary
                    .as_ref()
                    .map_or(1, |dictionary| dictionary.longest);
                let fitting = (decoding.batch_bytes / longest).max(1);
                let count = (rows - column.len()).min(self.rows_left).min(fitting);
                self.rows_left -= count;
                self.read_rows(count, column, spec)
            };
            if progress.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn finish(&mut self) -> Outcome {
        while self.rows_left == 0 {
            match self.pages.get_next_page()? {
                Some(page) if page.is_data_page() => self.rows_left = page.num_values() as usize,
                Some(_) => {}
                None => return Ok(()),
            }
        }
        Err(damaged("a column has too many rows"))
    }

    fn start_page(&mut self, page: Page, column: &Column, spec: &RowSpec) -> Option<()> {
        let (count, encoding) = (page.num_values() as usize, page.encoding());
        let mut bytes = page.buffer().clone();
        let levels_length = match page {
            Page::DictionaryPage { .. } => {
                let is_plain = matches!(encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
                let mut entries = Column::new(&column.required().kind());
                (is_plain && self.dictionary.is_none()).then_some(())?;
                self.plain.read(&mut bytes, count, &mut entries, spec)?;
                self.dictionary = Some(Dictionary::new(entries));
                return Some(());
            }
            Page::DataPage { .. } if !self.is_optional => 0,
            Page::DataPage {
                def_level_encoding: Encoding::RLE,
                ..
            } => bytes.try_get_u32_le().ok()?,
            Page::DataPageV2 {
                rep_levels_byte_len: 0,
                def_levels_byte_len,
                ..
            } => def_levels_byte_len,
            _ => return None,
        } as usize;
        (levels_length <= bytes.len() && count > 0).then_some(())?;
        self.levels = Hybrid::new(bytes.split_to(levels_length), 1)?;
        self.values = match encoding {
            Encoding::PLAIN => Values::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = bytes.try_get_u8().ok()?;
                Values::Indices(Hybrid::new(bytes, width)?)
            }
            _ => return None,
        };
        self.rows_left = count;
        Some(())
    }

    fn read_rows(&mut self, count: usize, column: &mut Column, spec: &RowSpec) -> Option<()> {
        if !self.is_optional || self.levels.skip_run(1, count)? {
            return self.read_values(count, column, spec);
        }
        let mut definitions = std::mem::take(&mut self.definitions);
        self.levels.read(count, &mut definitions)?;
        for run in definitions.chunk_by(|a, b| a == b) {
            match run[0] {
                0 => run.iter().all(|_| column.push_null()).then_some(())?,
                1 => self.read_values(run.len(), column, spec)?,
                _ => return None,
            }
        }
        self.definitions = definitions;
        Some(())
    }

    fn read_values(&mut self, count: usize, column: &mut Column, spec: &RowSpec) -> Option<()> {
        let column = match column {
            Column::Optional(optional) => {
                (optional.presence).resize(optional.presence.len() + count, Presence::Value);
                &mut optional.values
            }
            column => column,
        };
        match &mut self.values {
            Values::Plain(bytes) => self.plain.read(bytes, count, column, spec),
            Values::Indices(indices) => {
                indices.read(count, &mut self.indices)?;
                self.dictionary.as_ref()?.look_up(&self.indices, column)
            }
        }
    }
}

impl Plain {
    fn read(
        self,
        bytes: &mut Bytes,
        count: usize,
        column: &mut Column,
        spec: &RowSpec,
    ) -> Option<()> {
        if let (PhysicalType::INT64, Meaning::Plain, Column::Integers(numbers)) =
            (self.physical, self.meaning, &mut *column)
        {
            let words = bytes.as_chunks().0.get(..count)?;
            numbers.extend(words.iter().map(|word| i64::from_le_bytes(*word)));
            bytes.advance(8 * count);
            return Some(());
        }
        let mut rest = &bytes[..];
        for _ in 0..count {
            let scalar = match self.physical {
                PhysicalType::INT32 => Scalar::Integer(rest.try_get_i32_le().ok()?.into()),
                PhysicalType::INT64 => Scalar::Integer(rest.try_get_i64_le().ok()?),
                PhysicalType::FLOAT => Scalar::Float(rest.try_get_f32_le().ok()?),
                PhysicalType::DOUBLE => Scalar::Double(rest.try_get_f64_le().ok()?),
                physical => {
                    let length = match physical {
                        PhysicalType::BYTE_ARRAY => rest.try_get_u32_le().ok()? as usize,
                        _ => self.fixed_length,
                    };
                    Scalar::Bytes(
                        rest.split_off(..length)
                            .filter(|_| length <= self.max_length)?,
                    )
                }
            };
            self.meaning.push(scalar, column, spec).ok()?;
        }
        bytes.advance(bytes.len() - rest.len());
        Some(())
    }
}

impl Dictionary {
    fn new(mut entries: Column) -> Self {
        let mut longest = 1;
        if let Column::Text(strings) | Column::Bytes(strings) = &mut entries {
            longest = strings.iter().map(<[u8]>::len).fold(1, usize::max);
            strings.data.extend([0; SHORT]);
        }
        Self { entries, longest }
    }

    fn look_up(&self, indices: &[u32], column: &mut Column) -> Option<()> {
        fn gather<T: Copy>(entries: &[T], indices: &[u32], to: &mut Vec<T>) {
            to.extend(indices.iter().map(|index| entries[*index as usize]));
        }
        if indices.iter().copied().fold(0, u32::max) as usize >= self.entries.len() {
            return None;
        }
        match (&self.entries, column) {
            (Column::Text(from), Column::Text(to)) | (Column::Bytes(from), Column::Bytes(to)) => {
                self.gather_strings(from, indices, to);
            }
            (Column::Integers(from), Column::Integers(to)) => gather(from, indices, to),
            (Column::Floats(from), Column::Floats(to)) => gather(from, indices, to),
            (from, to) => (indices.iter()).for_each(|index| to.push(from.get(*index as usize))),
        }
        Some(())
    }

    fn gather_strings(&self, from: &Strings, indices: &[u32], to: &mut Strings) {
        if self.longest > SHORT {
            return indices
                .iter()
                .for_each(|index| to.push(from.get(*index as usize)));
        }
        // Each copy has a fixed size, and the next overwrites its excess.
        let mut end = to.data.len();
        to.data
            .resize(end + indices.len() * self.longest + SHORT, 0);
        let data = &mut to.data[..];
        to.ends.extend(indices.iter().map(|index| {
            let start = from.start(*index as usize);
            data[end..end + SHORT].copy_from_slice(&from.data[start..start + SHORT]);
            end += from.ends[*index as usize] as usize - start;
            end as u32
        }));
        to.data.truncate(end);
    }
}
