//! Reads ranges of one version of a file.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::HdfsError;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};

use super::address::{self, Address};
use super::cluster::Call;
use crate::Version;
use crate::windows::RemoteFile;

pub(super) struct OpenFile {
    address: Address,
    version: Version,
    /// It reads the blocks that the file had when it was opened, whatever is at the path later.
    reader: Arc<FileReader>,
}

impl OpenFile {
    pub(super) fn open(address: Address, version: Version, action: &str) -> Result<Self> {
        let reader = address.call(action, |client, path| async move {
            match client.read(&path).await {
                Err(HdfsError::FileNotFound(_)) => Ok(None),
                opened => opened.map(Some),
            }
        })?;
        // This check follows the opening, so it shows that the blocks are the listed version's.
        let status = check_version(&address, &version)?;
        let reader = reader.ok_or_else(|| version.changed(&address.shown, None))?;
        // The library counts only finished blocks, so the listed bytes may end within a record.
        if reader.file_length() != status.length || has_unfinished_block(&address, &status)? {
            return Err(still_open(&address));
        }
        Ok(Self {
            address,
            version,
            reader: Arc::new(reader),
        })
    }
}

fn check_version(address: &Address, listed: &Version) -> Result<FileStatus> {
    let Some(status) = address.status("read")? else {
        return Err(listed.changed(&address.shown, None));
    };
    let now = address::version(&status);
    match now.length.cmp(&listed.length) {
        Ordering::Equal if now.modified == listed.modified => Ok(status),
        // A file's modification time does not change until the file is closed.
        Ordering::Greater if now.modified == listed.modified => Err(still_open(address)),
        _ => Err(listed.changed(&address.shown, Some(now.length))),
    }
}

/// Returns whether a block is being written that the file's length leaves out.
///
/// The library cannot ask if a file is closed. But the NameNode counts the whole of such a block
/// against the quota, and shows that count to anyone who may read the file.
fn has_unfinished_block(address: &Address, status: &FileStatus) -> Result<bool> {
    let (length, block_size) = (status.length as u64, status.blocksize.unwrap_or(0));
    if length == 0 || !length.is_multiple_of(block_size) {
        return Ok(false);
    }
    let summary = address.call("read", |client, path| async move {
        client.get_content_summary(&path).await
    })?;
    let replicas = u64::from(status.replication.unwrap_or(1));
    Ok(summary.length != length || summary.space_consumed == (length + block_size) * replicas)
}

fn still_open(address: &Address) -> Error {
    let path = address.shown.display();
    Error::data(format!(
        "{path} is still open for writing, so its last record may be cut"
    ))
    .with_help(
        "wait until it is closed, or leave it out with --exclude; \
         if its writer has died, hdfs debug recoverLease -path PATH closes it",
    )
}

impl RemoteFile for OpenFile {
    type Request = Call<Bytes>;

    fn length(&self) -> u64 {
        self.version.length
    }

    fn cancel(&self) -> &Cancel {
        &self.address.cluster.cancel
    }

    fn request(&self, range: Range<u64>) -> Call<Bytes> {
        let (reader, size) = (Arc::clone(&self.reader), range.end - range.start);
        let read = async move { reader.read_range(range.start as usize, size as usize).await };
        self.address.cluster.start(read)
    }

    /// A failure means that the library has tried every replica that it knew of. A new attempt asks
    /// for the replicas again.
    fn receive(&self, request: &Call<Bytes>, size: u64) -> Result<Bytes> {
        let cause = match request.wait()? {
            Ok(bytes) if bytes.len() as u64 == size => return Ok(bytes),
            Ok(_) => HdfsError::DataTransferError("a block is too short".into()),
            Err(cause) => cause,
        };
        check_version(&self.address, &self.version)?;
        Err(self.address.failure("read", &cause))
    }
}
