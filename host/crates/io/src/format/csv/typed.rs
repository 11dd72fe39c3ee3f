//! Reads rows into the columns of `--input-schema`.
//!
//! Plain rows are read many at a time, a column at a time. Any other row, and any with a bad
//! value, goes through the tokenizer, so that there is one source of messages.

use std::ops::Range;
use std::sync::Arc;

use mrhost_batch::{Column, DataType, Presence, StructField};
use mrhost_core::error::{Error, Result};

use super::advice::LAYOUT;
use super::field::FieldReader;
use super::numbers::{self, Notation};
use super::sample;
use super::scanner::{MAX_WINDOW, PlainRows, Scanner};
use super::table::TableReader;
use crate::format::jsonl::Decoder;
use crate::input::row::guess::Fields;
use crate::input::row::{self, Decoding, Origin, RowSpec};

const MIN_WINDOW: usize = 256;

pub(super) struct TypedRows {
    fields: Vec<FieldReader>,
    /// This is set if all the columns that the file gives are optional.
    pub may_all_be_null: bool,
    /// This is set if each of those columns is optional, or else holds text.
    pub takes_empty_field: bool,
    decimal_mark: Option<char>,
    decoding: Decoding,
    scanner: Option<Scanner>,
    /// The next scan covers this many bytes. It shrinks where few rows are plain, to save work.
    window: usize,
    /// This is the mean length of the last plain rows, or else a high guess.
    row_bytes: usize,
    scratch: Vec<u8>,
}

impl TypedRows {
    pub(super) fn new(
        table: &mut TableReader,
        spec: &Arc<RowSpec>,
        decimal_mark: Option<char>,
    ) -> Result<Self> {
        let (path, members) = (table.rows.source.path(), spec.members().unwrap_or_default());
        let origins = match &table.layout {
            Some(layout) => {
                let places = layout.names.iter().enumerate();
                let (places, names): (Vec<_>, Vec<_>) =
                    (places.filter_map(|(place, name)| Some((place, name.as_deref()?)))).unzip();
                // If the header has none of the schema's names, it is probably not a header.
                let has_none = !members.iter().any(|member| names.contains(&&*member.name));
                let origins = spec.origins(&names, path, has_none.then_some(LAYOUT))?;
                let placed = |origin| match origin {
                    Origin::File(index) => Origin::File(places[index]),
                    constant => constant,
                };
                origins.into_iter().map(placed).collect()
            }
            // With no header, the columns that no folder gives are the file's, in order.
            None => {
                let (values, unused) = (spec.folder_values(path)?, spec.unused_folders(path));
                let is_in_file = |name: &&String| match members
                    .iter()
                    .position(|member| member.name == **name)
                {
                    Some(place) => values[place].is_none(),
                    None => !unused.contains(name),
                };
                let others = members
                    .iter()
                    .map(|member| &member.name)
                    .filter(|name| !spec.positions.contains(name));
                let names = Vec::from_iter(spec.positions.iter().chain(others).filter(is_in_file));
                let origin = |(member, value): (&StructField, &Option<Column>)| match value {
                    Some(value) => Origin::Constant(value.clone()),
                    None => Origin::File(
                        names
                            .iter()
                            .position(|name| **name == member.name)
                            .unwrap_or_default(),
                    ),
                };
                members.iter().zip(&values).map(origin).collect::<Vec<_>>()
            }
        };
        let is_required = |(member, origin): (&StructField, &Origin)| {
            matches!(origin, Origin::File(_)) && !member.kind.is_optional()
        };
        let may_all_be_null = !members.iter().zip(&origins).any(is_required);
        let is_text = |kind: &DataType| matches!(kind, DataType::Text | DataType::Bytes);
        let takes_empty_field =
            (members.iter().zip(&origins)).all(|pair| !is_required(pair) || is_text(&pair.0.kind));
        let place_of_number =
            |(member, origin): (&StructField, &Origin)| match (member.kind.required(), origin) {
                (
                    DataType::Integer | DataType::Float | DataType::Decimal(_),
                    Origin::File(place),
                ) => Some(*place),
                _ => None,
            };
        let places: Vec<_> = members
            .iter()
            .zip(&origins)
            .filter_map(place_of_number)
            .collect();
        let decimal_mark = match spec.inference {
            Some(_) if decimal_mark.is_none() => table.evident_mark()?,
            _ => decimal_mark,
        };
        let (sample, dialect) = (table.next_rows()?, &table.rows.tokenizer.dialect);
        let shown = numbers::shown_mark(&sample, dialect, &places);
        let field = |(member, origin): (&StructField, _)| FieldReader {
            name: member.name.clone(),
            origin,
            nested: (member.kind.is_nested()).then(|| Decoder::new(&member.kind)),
            notation: Notation::of(&member.kind, decimal_mark, &dialect.delimiter, shown),
            is_guessed: spec.is_guessed(&member.name),
        };
        Ok(Self {
            fields: members.iter().zip(origins).map(field).collect(),
            may_all_be_null,
            takes_empty_field,
            decimal_mark,
            decoding: Decoding::new(spec, &table.reading),
            scanner: Scanner::new(&table.rows.tokenizer.dialect),
            window: MIN_WINDOW,
            row_bytes: MAX_WINDOW,
            scratch: Vec::new(),
        })
    }

    pub(super) fn fill(
        &mut self,
        table: &mut TableReader,
        keys: &mut Vec<i64>,
        columns: &mut [Column],
    ) -> Result<()> {
        self.decoding.start_batch();
        let stop = table.rows.source.offset() + self.decoding.batch_bytes as u64;
        let is_open = |this: &Self, table: &TableReader, rows: usize| {
            rows == 0 || (this.decoding.has_room(rows) && table.rows.source.offset() < stop)
        };
        while is_open(self, table, keys.len()) {
            if self.take_many(table, stop, keys, columns)? {
                continue;
            } else if !table.advance()? {
                break;
            }
            self.take_one(table, columns)?;
            keys.push(table.rows.offset as i64);
        }
        Ok(())
    }

    fn take_one(&mut self, table: &mut TableReader, columns: &mut [Column]) -> Result<()> {
        table.check_row()?;
        let (rows, layout) = (&table.rows, table.layout.as_ref());
        let (path, width) = (
            rows.source.path(),
            layout.map_or(0, |layout| layout.prefixes.len()),
        );
        self.decoding.start_row();
        for (field, column) in self.fields.iter_mut().zip(columns) {
            match &field.origin {
                Origin::Constant(constant) => column.push(constant.get(0)),
                // Only a file with no header can be too narrow.
                Origin::File(place) if *place >= width && column.push_null() => {}
                Origin::File(place) if *place >= width => {
                    let (path, name) = (path.display(), &field.name);
                    let message = format!("{path} has {width} columns, and so none for \"{name}\"");
                    let help = "with --csv-no-header, --input-schema names the columns in order";
                    return Err(Error::data(message).with_help(help));
                }
                Origin::File(place) => {
                    let (text, is_quoted) = rows.tokenizer.field(*place);
                    let pushed = field.push(text, is_quoted, column, &mut self.decoding);
                    pushed.map_err(|bad| {
                        let error =
                            bad.in_field(&field.name)
                                .into_error(path, rows.position(), &rows.raw);
                        let spec = &self.decoding.spec;
                        spec.advise(error, || {
                            let mut row = Fields::default();
                            let place = row.place(&field.name);
                            row.list[place].1 =
                                sample::of_field(text, self.decimal_mark, &spec.spellings);
                            row
                        })
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Adds the plain rows at hand that start before `stop`. Returns `false` if there are none.
    fn take_many(
        &mut self,
        table: &mut TableReader,
        stop: u64,
        keys: &mut Vec<i64>,
        columns: &mut [Column],
    ) -> Result<bool> {
        let (Some(scanner), Some(layout)) = (&mut self.scanner, &table.layout) else {
            return Ok(false);
        };
        if table.rows_read < table.checked_rows || table.rows.is_inside_row {
            return Ok(false);
        }
        let (source, width) = (&mut table.rows.source, layout.prefixes.len());
        // Rows past the end of the batch would be scanned twice.
        let wanted = (self.decoding.batch_rows - keys.len()) * self.row_bytes + MIN_WINDOW;
        let length = (source.peek(1)?.len().saturating_sub(1))
            .min(self.window)
            .min(wanted)
            .min(table.reading.max_record_size);
        let (offset, first) = (source.offset(), keys.len());
        let plain = scanner.scan(source.padded(), length, width);
        let delimiter = table.rows.tokenizer.dialect.delimiter[0];
        let is_blank = |byte: &u8| *byte == delimiter || byte.is_ascii_whitespace();
        let mut is_cut_short = plain.is_cut_short;
        for row in 0..plain.len.min(self.decoding.batch_rows - first) {
            let start = offset + plain.start(row) as u64;
            let text = plain.text(row);
            if start >= stop {
                break;
            } else if text.iter().all(is_blank) || layout.starts_again(text) {
                is_cut_short = true;
                break;
            }
            keys.push(start as i64);
        }
        let found = keys.len() - first;
        let mut count = found;
        // A column that the header does not name must be empty.
        for place in (0..width).filter(|place| layout.prefixes[*place].is_none()) {
            let is_empty = |row: &usize| plain.field(*row, place, &mut self.scratch).0.is_empty();
            count = (0..count).take_while(is_empty).count();
        }
        let (decoding, scratch) = (&mut self.decoding, &mut self.scratch);
        let mut cells = Cells {
            plain: &plain,
            width,
            decoding,
            scratch,
        };
        if self.fields.iter().any(|field| field.nested.is_some()) {
            // Nested values count toward the batch's size, which is checked after each row.
            let limit = std::mem::take(&mut count);
            while count < limit && (count == 0 || cells.decoding.has_room(0)) {
                let before = cells.decoding.start_row();
                if cells.read(&mut self.fields, columns, first, count..count + 1) == count {
                    cells.decoding.undo_row(before);
                    break;
                }
                count += 1;
            }
        } else {
            count = cells.read(&mut self.fields, columns, first, 0..count);
        }
        if count < found {
            keys.truncate(first + count);
            columns
                .iter_mut()
                .for_each(|column| column.truncate(first + count));
        }
        let taken = plain.start(count);
        self.window = match is_cut_short || count < found {
            true => 2 * taken,
            false => 2 * self.window,
        }
        .clamp(MIN_WINDOW, MAX_WINDOW);
        self.row_bytes = taken.checked_div(count).map_or(MAX_WINDOW, |mean| mean + 1);
        source.consume(taken);
        table.rows_read += count as u64;
        Ok(count > 0)
    }
}

struct Cells<'a> {
    plain: &'a PlainRows<'a>,
    width: usize,
    decoding: &'a mut Decoding,
    scratch: &'a mut Vec<u8>,
}

impl Cells<'_> {
    /// Adds a column's fields, up to the first that is not short and plain. Returns that field's row.
    fn read_short(
        &self,
        rows: Range<usize>,
        place: usize,
        column: &mut Column,
        is_guessed: bool,
    ) -> usize {
        let (presence, values) = match column {
            Column::Optional(optional) => (Some(&mut optional.presence), &mut optional.values),
            required => (None, required),
        };
        let (start, may_be_null) = (rows.start, presence.is_some());
        let end = match values {
            Column::Text(to) => self.plain.copy_short_texts(rows, place, may_be_null, to),
            Column::Integers(to) => self.plain.parse_short_integers(rows, place, is_guessed, to),
            _ => start,
        };
        if let Some(presence) = presence {
            presence.resize(presence.len() + end - start, Presence::Value);
        }
        end
    }

    /// Adds `rows`, where row 0 is item `first` of the columns. Returns the first bad row, or else
    /// the end of `rows`. After a bad row, some columns may be too long.
    fn read(
        &mut self,
        fields: &mut [FieldReader],
        columns: &mut [Column],
        first: usize,
        mut rows: Range<usize>,
    ) -> usize {
        for (field, column) in fields.iter_mut().zip(columns) {
            let place = match &field.origin {
                Origin::File(place) if *place < self.width => *place,
                Origin::File(_) => return rows.start,
                Origin::Constant(constant) => {
                    row::pad(column, constant, first + rows.end);
                    continue;
                }
            };
            let (mut row, names_nulls) =
                (rows.start, !self.decoding.spec.spellings.nulls.is_empty());
            // After a few fields that miss the fast path, the rest probably miss it too.
            let mut tries: u8 = if names_nulls { 0 } else { 8 };
            while row < rows.end {
                if tries > 0 {
                    row = self.read_short(row..rows.end, place, column, field.is_guessed);
                    tries -= 1;
                }
                if row < rows.end {
                    let (text, is_quoted) = self.plain.field(row, place, self.scratch);
                    match field.push(text, is_quoted, column, self.decoding) {
                        Ok(()) => row += 1,
                        Err(_) => rows.end = row,
                    }
                }
            }
        }
        rows.end
    }
}
