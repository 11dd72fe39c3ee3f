//! Joins Parquet files of one schema, by copying their column chunks under a new footer.

use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;

use crate::output::one_file::join::{PartReader, open};
use crate::output::spool::Spool;

pub(super) fn join(parts: &[Spool], out: &mut (dyn Write + Send)) -> io::Result<()> {
    copy_groups(parts, out).map_err(|error| match error {
        ParquetError::External(cause) => {
            (cause.downcast::<io::Error>()).map_or_else(io::Error::other, |cause| *cause)
        }
        error => io::Error::other(error),
    })
}

fn copy_groups(parts: &[Spool], out: &mut (dyn Write + Send)) -> Result<()> {
    let footer_of = |part| ParquetMetaDataReader::new().parse_and_finish(&Part(part));
    let first = footer_of(&parts[0])?;
    let first = first.file_metadata();
    let properties = WriterProperties::builder()
        .set_key_value_metadata(first.key_value_metadata().cloned())
        .build();
    let schema = first.schema_descr().root_schema_ptr();
    let mut file = SerializedFileWriter::new(out, schema, properties.into())?;
    for part in parts {
        for group in footer_of(part)?.row_groups() {
            let mut copy = file.next_row_group()?;
            for column in group.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                copy.append_column(&Part(part), chunk)?;
            }
            copy.close()?;
        }
    }
    file.close().map(drop)
}

struct Part<'a>(&'a Spool);

impl Length for Part<'_> {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl<'a> ChunkReader for Part<'a> {
    type T = PartReader<'a>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut reader = open(self.0)?;
        reader.seek(SeekFrom::Start(start))?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = Vec::new();
        (self.get_read(start)?.take(length as u64)).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}
