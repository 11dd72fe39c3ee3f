//! Joins Arrow files, or streams, of one schema. It holds one record batch at a time.

use std::io::{self, BufRead, Write};

use arrow_array::{RecordBatchReader, RecordBatchWriter};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::ArrowError;

use super::writer::Arrow;
use crate::codec::Codec;
use crate::output::one_file::join::{PartReader, open};
use crate::output::spool::Spool;

type Result<T> = std::result::Result<T, ArrowError>;

pub(super) fn join(
    parts: &[Spool],
    codec: Option<Codec>,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let is_stream = !open(&parts[0])?.fill_buf()?.starts_with(b"ARROW1");
    let compression = Arrow::new(codec, is_stream)
        .map_err(io::Error::other)?
        .compression;
    let options = IpcWriteOptions::default().try_with_compression(compression);
    let joined = options.and_then(|options| match is_stream {
        true => {
            let read = |part| StreamReader::try_new(part, None);
            let schema = read(open(&parts[0])?)?.schema();
            copy(
                parts,
                read,
                StreamWriter::try_new_with_options(out, &schema, options)?,
            )
        }
        false => {
            let read = |part| FileReader::try_new(part, None);
            let schema = read(open(&parts[0])?)?.schema();
            copy(
                parts,
                read,
                FileWriter::try_new_with_options(out, &schema, options)?,
            )
        }
    });
    joined.map_err(|error| match error {
        ArrowError::IoError(_, cause) => cause,
        error => io::Error::other(error),
    })
}

fn copy<'a, R: RecordBatchReader>(
    parts: &'a [Spool],
    read: impl Fn(PartReader<'a>) -> Result<R>,
    mut writer: impl RecordBatchWriter,
) -> Result<()> {
    for part in parts {
        read(open(part)?)?.try_for_each(|batch| writer.write(&batch?))?;
    }
    writer.close()
}
