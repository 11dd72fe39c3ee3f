//! Writes a staged file.
//!
//! The library cannot ask the NameNode to leave a DataNode out of a new block, and the NameNode
//! offers a dead one for ten minutes. So once a write has failed, later files go through WebHDFS.
//! There a live DataNode writes them with Hadoop's own client, which can avoid a dead one. WebHDFS
//! is not used if it would send in the clear what the cluster protects.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::{Client, HdfsError, WriteOptions};
use mrhost_core::error::Result;
use mrhost_core::retry::retry;
use mrhost_core::scratch::random_number;

use super::address::{Address, status};
use super::web::Upload;
use crate::commit::not_removed;
use crate::{FileWriter, StagedFile};

const CHUNK_BYTES: usize = 512 << 10;
/// One chunk may take this long, which is well above the minute's wait for a silent DataNode.
const STALL_TIMEOUT: Duration = Duration::from_secs(180);

enum Sink {
    Direct(Box<hdfs_native::file::FileWriter>),
    Web(Upload),
}

impl Sink {
    async fn send(&mut self, bytes: Bytes, is_last: bool) -> hdfs_native::Result<()> {
        match self {
            Self::Direct(writer) => drop(writer.write_bytes(bytes).await?),
            Self::Web(upload) => upload.write(bytes).await?,
        }
        match self {
            _ if !is_last => Ok(()),
            Self::Direct(writer) => writer.close().await,
            Self::Web(upload) => upload.close().await,
        }
    }
}

/// Creates a file but no parent folder, so a task that outlives its job can leave nothing behind.
async fn create(client: &Client, path: &str) -> hdfs_native::Result<hdfs_native::file::FileWriter> {
    let options = WriteOptions::default().overwrite(true).create_parent(false);
    client.create(path, options).await
}

pub(super) fn create_empty(address: &Address) -> Result<()> {
    let touch = |client, path: String| async move { create(&client, &path).await?.close().await };
    retry(|| address.call("create", touch))
}

/// See [`Store::create`](crate::Store::create). A file is visible as it is written, so it gets its
/// name last.
pub(super) fn create_new(address: &Address, content: &[u8]) -> Result<bool> {
    let hidden = address.beside(&format!("{:016x}.tmp", random_number()));
    let (from, content) = (hidden.path.clone(), Bytes::copy_from_slice(content));
    let created = address.call("write", |client, to| async move {
        let mut file = client.create(&from, WriteOptions::default()).await?;
        if !content.is_empty() {
            file.write_bytes(content).await?;
        }
        file.close().await?;
        match client.rename(&from, &to, false).await {
            Err(_) if status(&client, &to).await?.is_some() => Ok(false),
            renamed => renamed.map(|()| true),
        }
    });
    if !matches!(created, Ok(true)) {
        // A hidden file that is left does no harm.
        let _ = remove(&hidden);
    }
    created
}

/// See [`Store::remove`](crate::Store::remove).
pub(super) fn remove(address: &Address) -> Result<()> {
    let (client, path) = (address.cluster.client.clone(), address.path.clone());
    let is_done =
        (address.cluster).finish(async move { client.delete(&path, false).await.map(drop) });
    is_done
        .then_some(())
        .ok_or_else(|| not_removed(&address.shown))
}

/// Returns where a staged file waits in the job's `folder`.
pub(super) fn staged_address(folder: &Address, file: &StagedFile) -> Address {
    folder.join(file.handle.first().map_or("lost", String::as_str))
}

/// Deletes the file in the background. If that fails, the file is removed with the job's folder.
pub(super) fn discard(address: &Address) {
    let (client, path) = (address.cluster.client.clone(), address.path.clone());
    (address.cluster).detach(async move { client.delete(&path, false).await });
}

pub(super) struct StagedWriter {
    address: Address,
    /// This is `None` once the file is closed.
    file: Option<StagedFile>,
    /// This is `None` after a failure.
    sink: Option<Sink>,
    buffer: Vec<u8>,
}

impl StagedWriter {
    /// Messages call the file `shown`, which is the path that it will have in the output.
    pub(super) fn create(folder: &Address, name: &str, shown: std::path::PathBuf) -> Result<Self> {
        let file = StagedFile {
            name: name.into(),
            length: 0,
            handle: vec![format!("attempt-{:016x}", random_number())],
        };
        let address = staged_address(folder, &file).shown_as(shown);
        let cluster = &address.cluster;
        let uses_web = cluster.has_failed_write.load(Relaxed) && cluster.web.objection().is_none();
        let web = uses_web.then(|| Arc::clone(&cluster.web));
        let sink = address.call("create", |client, path| async move {
            if let Some(web) = web {
                // Creating the file here gives it this client's block size, replication and mode.
                create(&client, &path).await?.close().await?;
                // WebHDFS may be absent, and a direct write may still miss the dead DataNode.
                if let Ok(upload) = web.append(&path).await {
                    return Ok(Sink::Web(upload));
                }
            }
            Ok(Sink::Direct(create(&client, &path).await?.into()))
        })?;
        Ok(Self {
            address,
            file: Some(file),
            sink: Some(sink),
            buffer: Vec::new(),
        })
    }

    fn send(&mut self, is_last: bool) -> Result<()> {
        let (sink, bytes) = (self.sink.take(), mem::take(&mut self.buffer));
        let sent = self.address.call("write", |_, _| async move {
            let lost = |why: &str| HdfsError::DataTransferError(why.into());
            let mut sink = sink.ok_or_else(|| lost("an earlier write failed"))?;
            match tokio::time::timeout(STALL_TIMEOUT, sink.send(bytes.into(), is_last)).await {
                Ok(Ok(())) => Ok(sink),
                Ok(Err(HdfsError::IOError(why))) => Err(lost(&why.to_string())),
                Ok(Err(HdfsError::OperationFailed(why))) => Err(lost(&why)),
                Ok(Err(error)) => Err(error),
                Err(_) => Err(lost("its DataNodes take no more bytes")),
            }
        });
        let cluster = &self.address.cluster;
        self.sink = Some(sent.map_err(|error| {
            cluster.has_failed_write.store(true, Relaxed);
            match cluster.web.objection().filter(|_| error.is_transient()) {
                Some(why) => {
                    error.with_detail("note", format!("a dead DataNode is not avoided: {why}"))
                }
                None => error,
            }
        })?);
        Ok(())
    }
}

impl Write for StagedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == CHUNK_BYTES {
            self.send(false).map_err(io::Error::other)?;
        }
        let count = bytes.len().min(CHUNK_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        self.file
            .iter_mut()
            .for_each(|file| file.length += count as u64);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for StagedWriter {
    fn close(mut self: Box<Self>) -> Result<StagedFile> {
        self.send(true)?;
        let stored = self.address.version("write")?.length;
        self.file
            .take_if(|file| file.length == stored)
            .ok_or_else(|| {
                let cause =
                    HdfsError::DataTransferError(format!("only {stored} bytes were stored"));
                self.address.failure("write", &cause)
            })
    }
}

impl Drop for StagedWriter {
    fn drop(&mut self) {
        if self.file.is_some() {
            discard(&self.address);
        }
    }
}
