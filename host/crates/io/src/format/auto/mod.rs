//! `--input-format auto`: each file is read as rows, in the format that its extension names.

use std::path::Path;
use std::sync::Arc;

use mrhost_batch::StructField;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_store::StoredFile;

use super::{Descriptor, FORMATS, Records, csv, for_head, for_path, jsonl};
use crate::archive::{self, Member};
use crate::codec::Codec;
use crate::input::row::RowSpec;
use crate::input::signature::{self, HEAD_BYTES, UTF8_BOM};
use crate::input::window::{ByteWindow, Reading};
use crate::input::{FileFormat, FileSplit, InputOptions, RecordReader, Spreading, members};
use crate::source::inquiry::{Jail, Question, forged};

/// The first line of a file without an extension is looked for in this many bytes.
const LINE_BYTES: usize = 64 << 10;

pub(crate) static FORMAT: Descriptor = Descriptor {
    name: "auto",
    // A binary file is told by its first bytes.
    is_text: true,
    flags: csv::FORMAT.flags,
    records: Records::Rows,
    reader: Some(new_reader),
    ..Descriptor::BASE
};

fn new_reader(options: &InputOptions, spec: Arc<RowSpec>) -> Result<Arc<dyn FileFormat>> {
    let formats = FORMATS
        .iter()
        .filter(|format| format.has_rows() && ***format != FORMAT);
    let readers = formats.filter_map(|format| {
        let reader = format.reader?(options, Arc::clone(&spec));
        Some(reader.map(|reader| (*format, reader)))
    });
    Ok(Arc::new(ByExtension {
        readers: readers.collect::<Result<_>>()?,
        reading: options.reading(),
    }))
}

struct ByExtension {
    readers: Vec<(&'static Descriptor, Arc<dyn FileFormat>)>,
    reading: Reading,
}

impl ByExtension {
    fn reader(&self, split: &FileSplit) -> Result<&dyn FileFormat> {
        let format = format_of(split, &self.reading)?;
        let found = self.readers.iter().find(|(known, _)| *known == format);
        Ok(&*found.expect("every format of rows has a reader").1)
    }
}

impl FileFormat for ByExtension {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        let reader = self.reader(whole)?;
        Ok(reader.spreading() == Spreading::Ranges && reader.is_splittable(whole)?)
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        self.reader(whole)?.splits(whole, split_size)
    }

    fn record_bytes(&self, split: &FileSplit) -> Result<u64> {
        self.reader(split)?.record_bytes(split)
    }

    fn columns(&self, whole: &FileSplit) -> Result<Option<Vec<StructField>>> {
        self.reader(whole)?.columns(whole)
    }

    fn may_match(&self, split: &FileSplit) -> Result<bool> {
        self.reader(split)?.may_match(split)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        self.reader(split)?.open(split)
    }
}

pub(crate) fn by_extension(path: &Path) -> Option<&'static Descriptor> {
    for_path(path).filter(|format| format.has_rows() && format.reader.is_some())
}

/// Returns the format of rows that has its types in the file, if `head` starts such a file.
pub(crate) fn by_signature(head: &[u8]) -> Option<&'static Descriptor> {
    for_head(head).filter(|format| format.has_rows())
}

/// Returns the format of a file of rows. If its name does not say, its first bytes must.
pub(crate) fn format_of(split: &FileSplit, reading: &Reading) -> Result<&'static Descriptor> {
    if let Some(format) = by_extension(&split.path) {
        return Ok(format);
    } else if split.member().is_some_and(Member::is_in_stream) {
        return Err(unknown(&split.path));
    }
    let whole = split.range(0, split.file_length);
    if let Some(format) = by_signature(ByteWindow::binary(&whole, 0, reading)?.peek(HEAD_BYTES)?) {
        return Ok(format);
    }
    let mut window = ByteWindow::text(&whole, 0, reading)?;
    let text = window.peek(LINE_BYTES)?;
    let text = &text[..text.len().min(LINE_BYTES)];
    let text = text
        .strip_prefix(UTF8_BOM)
        .unwrap_or(text)
        .trim_ascii_start();
    let line = text.split(|byte| b"\r\n".contains(byte)).next();
    match line.unwrap_or_default().trim_ascii_end() {
        [] | [b'{', .., b'}'] => Ok(&jsonl::FORMAT),
        [b'{' | b'[', ..] => Ok(&jsonl::DOCUMENT_FORMAT),
        header if header.iter().any(|byte| b",;\t|".contains(byte)) => Ok(&csv::FORMAT),
        _ => Err(unknown(&split.path)),
    }
}

fn unknown(path: &Path) -> Error {
    let message = format!(
        "the name of {} does not say how to read it as rows",
        path.display()
    );
    Error::data(message)
        .with_help("name its format, as in --input-format csv, or leave it out with --exclude")
}

/// Refuses a file without an extension of rows that a listing has found among files with one. It is
/// more likely a note than a part of the table. `is_named` says if the user gave the path itself.
pub(crate) fn check_strays<'a>(
    files: impl Iterator<Item = &'a FileSplit> + Clone,
    is_named: impl Fn(&Path) -> bool,
) -> Result<()> {
    let mut listed = files.filter(|file| !is_named(&file.path) && file.file_length > 0);
    if !listed
        .clone()
        .any(|file| by_extension(&file.path).is_some())
    {
        return Ok(());
    }
    let stray = listed.find(|file| by_extension(&file.path).is_none() && !has_signature(file));
    stray.map_or(Ok(()), |file| Err(unknown(&file.path)))
}

/// Returns the one format that the extensions of all `files` name, or else [`FORMAT`].
pub(crate) fn shared_by(files: &[StoredFile]) -> &'static Descriptor {
    let mut formats = files.iter().map(|file| by_extension(file.path()));
    let first = formats.next().flatten();
    first
        .filter(|_| formats.all(|format| format == first))
        .unwrap_or(&FORMAT)
}

/// Returns whether the first of `files` states its types, as Parquet does, and so is not text. A
/// file that cannot be read is left for its task to report.
pub(crate) fn starts_with_types(
    files: &[StoredFile],
    options: &InputOptions,
    jail: Option<Jail<'_>>,
    cancel: &Cancel,
) -> Result<bool> {
    let first = files.iter().find(|file| file.version.length > 0);
    let Some(file) = first.filter(|file| Codec::for_path(file.path()).is_none()) else {
        return Ok(false);
    };
    match (archive::is_archive(file.path()), jail) {
        (false, _) => Ok(has_types(&FileSplit::whole(file.clone()))),
        (true, None) => Ok(member_has_types(file.clone(), options, cancel)),
        (true, Some(jail)) => {
            let evidence = |path: &Path| {
                (path == file.path())
                    .then(|| file.clone())
                    .ok_or_else(forged)
            };
            let question = Question::MemberHasTypes(file.path().into(), file.version.clone());
            question.ask(jail, options, &evidence)
        }
    }
}

/// Returns whether the first member of `archive` states its types.
pub(crate) fn member_has_types(
    archive: StoredFile,
    options: &InputOptions,
    cancel: &Cancel,
) -> bool {
    let listed = members::list(&FileSplit::whole(archive.clone()), options, None, cancel);
    let first = listed
        .ok()
        .and_then(|(members, _)| members.into_iter().next());
    first.is_some_and(|member| has_types(&FileSplit::of_member(archive, member)))
}

fn has_types(whole: &FileSplit) -> bool {
    for_path(&whole.path).is_none_or(|format| !format.is_streamed) && has_signature(whole)
}

fn has_signature(whole: &FileSplit) -> bool {
    signature::head(whole).is_ok_and(|head| by_signature(&head).is_some())
}
