//! Reads ranges of one version of a file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::HdfsError;
use hdfs_native::file::FileReader;

use super::address::{self, Address};
use super::cluster::Call;
use crate::store::Version;
use crate::store::windows::RemoteFile;
use crate::support::cancel::Cancel;
use crate::support::error::Result;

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
        // Asked afterwards, it shows that the blocks are the listed version's.
        check_version(&address, &version)?;
        match reader.filter(|it| it.file_length() as u64 >= version.length) {
            None => Err(version.changed(&address.shown, None)),
            Some(reader) => Ok(Self {
                address,
                version,
                reader: Arc::new(reader),
            }),
        }
    }
}

/// A file that is still open grows, and keeps its time until it is closed.
fn check_version(address: &Address, listed: &Version) -> Result<()> {
    match address.status("read")?.as_ref().map(address::version) {
        Some(now) if now.modified == listed.modified && now.length >= listed.length => Ok(()),
        now => Err(listed.changed(&address.shown, now.map(|it| it.length))),
    }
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

    /// The library has tried every replica that it knew of. A new attempt asks for them again.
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
