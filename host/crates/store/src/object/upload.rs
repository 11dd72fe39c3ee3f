//! Writes an object as a multipart upload, which nobody sees until it is completed.
//!
//! A staged file's handle is the upload's id and then its parts. An empty file has neither.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;

use futures_util::{StreamExt, stream};
use mrhost_core::error::{Error, Result};
use mrhost_core::flag::show_size;
use object_store::multipart::PartId;
use object_store::{ObjectStoreExt, PutPayload};

use super::PARALLEL_REQUESTS;
use super::address::Address;
use super::request::Request;
use crate::{FileWriter, StagedFile};

const MAX_PARTS: usize = 10_000;
const FIRST_PART_BYTES: usize = 8 << 20;
/// Unless `--s3-part-size` is given, the part size grows by the first size after this many parts.
const PARTS_OF_A_SIZE: usize = 500;
const PARTS_UNDER_WAY: usize = 3;

pub(super) struct Upload {
    folder: Address,
    address: Address,
    part_size: Option<u64>,
    under_way: VecDeque<Request<PartId>>,
    next_part: Vec<u8>,
    parts_started: usize,
    file: StagedFile,
}

impl Upload {
    pub(super) fn new(folder: &Address, name: &str, part_size: Option<u64>) -> Result<Self> {
        Ok(Self {
            folder: folder.clone(),
            address: folder.join(name)?,
            part_size,
            under_way: VecDeque::new(),
            next_part: Vec::new(),
            parts_started: 0,
            file: StagedFile {
                name: name.into(),
                length: 0,
                handle: Vec::new(),
            },
        })
    }

    fn next_part_size(&self) -> usize {
        let growing = FIRST_PART_BYTES * (1 + self.parts_started / PARTS_OF_A_SIZE);
        self.part_size.map_or(growing, |size| size as usize)
    }

    fn send_part(&mut self) -> Result<()> {
        self.wait_for_all_but(PARTS_UNDER_WAY - 1)?;
        let (address, index) = (&self.address, self.parts_started);
        if index == MAX_PARTS {
            let (path, size) = (address.path(), show_size(self.next_part_size() as u64));
            let message = format!(
                "{} needs over {MAX_PARTS} parts of up to {size}",
                path.display()
            );
            return Err(Error::limit(message).with_help("raise --s3-part-size or --reducers"));
        }
        if self.file.handle.is_empty() {
            let creating =
                address.start(|store, key| async move { store.create_multipart(&key).await });
            self.file
                .handle
                .push(creating.wait().map_err(address.failed("write"))?);
        }
        let id = self.file.handle[0].clone();
        let part = PutPayload::from(mem::take(&mut self.next_part));
        self.under_way.push_back(address.start(move |store, key| {
            let (id, part) = (id.clone(), part.clone());
            async move { store.put_part(&key, &id, index, part).await }
        }));
        self.parts_started += 1;
        Ok(())
    }

    fn wait_for_all_but(&mut self, left: usize) -> Result<()> {
        let due = self.under_way.len().saturating_sub(left);
        for request in self.under_way.drain(..due) {
            let part = request.wait().map_err(self.address.failed("write"))?;
            self.file.handle.push(part.content_id);
        }
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = self.next_part_size();
        let count = bytes.len().min(size - self.next_part.len());
        self.next_part.extend_from_slice(&bytes[..count]);
        self.file.length += count as u64;
        if self.next_part.len() == size {
            self.send_part().map_err(io::Error::other)?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Upload {
    fn close(mut self: Box<Self>) -> Result<StagedFile> {
        if !self.next_part.is_empty() {
            self.send_part()?;
        }
        self.wait_for_all_but(0)?;
        let handle = mem::take(&mut self.file.handle);
        Ok(StagedFile {
            handle,
            ..self.file.clone()
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.clear();
        abort(&self.folder, [&self.file]);
    }
}

/// Starts to make `file` appear at `address`, which nothing else may write.
pub(super) fn start_completing(address: &Address, file: &StagedFile) -> Request<()> {
    start_replacing(address, file, None)
}

/// Works as [`start_completing`] does, where there may be an object whose ETag is `earlier`.
pub(super) fn start_replacing(
    address: &Address,
    file: &StagedFile,
    earlier: Option<String>,
) -> Request<()> {
    let file = file.clone();
    address.start(move |store, key| {
        let StagedFile { handle, length, .. } = file.clone();
        let earlier = earlier.clone();
        async move {
            let completed = match handle.split_first() {
                Some((id, parts)) => {
                    let parts = parts
                        .iter()
                        .cloned()
                        .map(|content_id| PartId { content_id });
                    store.complete_multipart(&key, id, parts.collect()).await
                }
                None => store.put(&key, "".into()).await,
            };
            match completed {
                // After a lost reply, some servers answer the retry with NoSuchUpload.
                Err(_)
                    if store.head(&key).await.is_ok_and(|object| {
                        object.size == length && (earlier.is_none() || object.e_tag != earlier)
                    }) =>
                {
                    Ok(())
                }
                completed => completed.map(drop),
            }
        }
    })
}

/// Aborts the uploads of `files` in `folder`, or warns that they are left.
pub(super) fn abort<'a>(folder: &Address, files: impl IntoIterator<Item = &'a StagedFile>) {
    let abort = |file: &StagedFile| {
        let id = file.handle.first()?.clone();
        Some(folder.join(&file.name).ok()?.call(move |store, key| {
            let id = id.clone();
            async move { store.abort_multipart(&key, &id).await }
        }))
    };
    let calls: Vec<_> = files.into_iter().filter_map(abort).collect();
    if !calls.is_empty() {
        folder.client.tidy(stream::iter(calls).buffer_unordered(PARALLEL_REQUESTS), || {
            format!(
                "incomplete uploads may be left in {}; the store charges for them until they are aborted",
                folder.path().display()
            )
        });
    }
}
