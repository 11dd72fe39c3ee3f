//! What the readers share: the shape of their batches, and errors that concern one record.

use std::path::Path;

use mrhost_batch::{Batch, Column, DataType, Field, Strings};
use mrhost_core::error::{Error, ErrorKind, Position, Result};
use mrhost_core::escape;
use mrhost_core::flag;

/// An error shows this many bytes of a header, or of a name in it.
pub(crate) const EXCERPT_BYTES: usize = 200;

/// Refills `batch` with records whose key is a position and whose value is one string.
///
/// `fill` adds them, and may stop at a bad record by returning its error. The records before
/// it are then handed over first, and the error waits in `deferred` for the next call.
pub(crate) fn refill(
    batch: &mut Batch,
    value: DataType,
    deferred: &mut Option<Error>,
    fill: impl FnOnce(&mut Vec<i64>, &mut Strings) -> Result<()>,
) -> Result<bool> {
    batch.reset(&[DataType::Integer], &[value]);
    if let Some(error) = deferred.take() {
        return Err(error);
    }
    let ([Column::Integers(keys)], [Column::Text(values) | Column::Bytes(values)]) =
        (&mut batch.keys[..], &mut batch.values[..])
    else {
        unreachable!("the batch was reset to these types");
    };
    let outcome = fill(keys, values);
    values.data.truncate(values.start(values.ends.len()));
    batch.len = keys.len();
    end_refill(batch, outcome, deferred)
}

/// Returns whether `batch` has records. If so, a bad record that ended it waits in `deferred`.
pub(super) fn end_refill(
    batch: &Batch,
    outcome: Result<()>,
    deferred: &mut Option<Error>,
) -> Result<bool> {
    match outcome {
        Err(error) if batch.len > 0 && error.is_skippable() => *deferred = Some(error),
        outcome => outcome?,
    }
    Ok(batch.len > 0)
}

/// Returns the key of a record that [`refill`] made.
pub(crate) fn key(batch: &Batch, index: usize) -> u64 {
    match batch.keys[0].get(index) {
        Field::Integer(position) => position as u64,
        _ => unreachable!("the key is a position"),
    }
}

/// Makes the error for a record that the reader can skip. In the message, `fault` follows the
/// record's place.
pub(crate) fn bad(
    kind: ErrorKind,
    path: &Path,
    position: Position,
    fault: &str,
    record: &[u8],
) -> Error {
    let message = format!("the record at {}, {position} {fault}", path.display());
    Error::new(kind, message)
        .with_detail("record", escape::record(record))
        .at(path, position)
        .skippable(record)
}

/// Makes the error for a record over `--max-record-size`, of which only `start` is known.
pub(crate) fn too_long(path: &Path, position: Position, limit: usize, start: &[u8]) -> Error {
    let limit = flag::show_size(limit as u64);
    let fault = format!("is longer than --max-record-size {limit}");
    let shown = [&start[..start.len().min(EXCERPT_BYTES / 2)], "…".as_bytes()].concat();
    bad(ErrorKind::Limit, path, position, &fault, &shown)
        .with_help("raise --max-record-size, or set such records aside with --skip-bad-records")
}
