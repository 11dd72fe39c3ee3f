//! Writes an object as a multipart upload, which nobody sees until it is completed.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;

use futures_util::{StreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::multipart::{MultipartStore, PartId};

use super::client::{self, Request};
use super::{Address, PARALLEL_REQUESTS};
use crate::support::error::Result;

const FIRST_PART_BYTES: usize = 8 << 20;
/// An upload may have 10,000 parts, so they grow by the first one's size after so many.
const PARTS_OF_A_SIZE: usize = 500;
const PARTS_UNDER_WAY: usize = 3;

pub(crate) struct Upload {
    under_way: VecDeque<Request<PartId>>,
    next_part: Vec<u8>,
    length: u64,
    sent: Uploaded,
}

/// All the parts of an object. Dropping it aborts the upload.
pub(crate) struct Uploaded {
    address: Address,
    /// None for an empty object, which needs no upload.
    id: Option<String>,
    parts: Vec<String>,
}

impl Upload {
    pub(crate) fn to(address: Address) -> Self {
        Self {
            under_way: VecDeque::new(),
            next_part: Vec::new(),
            length: 0,
            sent: Uploaded::adopt(address, None, Vec::new()),
        }
    }

    fn next_index(&self) -> usize {
        self.sent.parts.len() + self.under_way.len()
    }

    fn send_part(&mut self) -> Result<()> {
        self.wait_for_all_but(PARTS_UNDER_WAY - 1)?;
        let index = self.next_index();
        let Uploaded { address, id, .. } = &mut self.sent;
        let id = match id {
            Some(id) => id.clone(),
            None => {
                let creating =
                    address.start(|store, key| async move { store.create_multipart(&key).await });
                let created = creating.wait().map_err(address.failed("write"))?;
                id.insert(created).clone()
            }
        };
        let part = mem::take(&mut self.next_part).into();
        let sending =
            address.start(|store, key| async move { store.put_part(&key, &id, index, part).await });
        self.under_way.push_back(sending);
        Ok(())
    }

    fn wait_for_all_but(&mut self, left: usize) -> Result<()> {
        let due = self.under_way.len().saturating_sub(left);
        for request in self.under_way.drain(..due) {
            let part = request.wait().map_err(self.sent.address.failed("write"))?;
            self.sent.parts.push(part.content_id);
        }
        Ok(())
    }

    /// Sends the rest, and gives the object's length.
    pub(crate) fn close(mut self) -> Result<(Uploaded, u64)> {
        if !self.next_part.is_empty() {
            self.send_part()?;
        }
        self.wait_for_all_but(0)?;
        Ok((self.sent, self.length))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = FIRST_PART_BYTES * (1 + self.next_index() / PARTS_OF_A_SIZE);
        let count = bytes.len().min(size - self.next_part.len());
        self.next_part.extend_from_slice(&bytes[..count]);
        self.length += count as u64;
        if self.next_part.len() == size {
            self.send_part().map_err(io::Error::other)?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Uploaded {
    /// Takes on what another process [handed over](Self::hand_over).
    pub(crate) fn adopt(address: Address, id: Option<String>, parts: Vec<String>) -> Self {
        Self { address, id, parts }
    }

    /// The names of the upload and of its parts. It is no longer this process's to abort.
    pub(crate) fn hand_over(mut self) -> (Option<String>, Vec<String>) {
        (self.id.take(), mem::take(&mut self.parts))
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    /// Makes the objects appear. After a failure, some may have.
    pub(crate) fn complete(all: &mut [Self]) -> Result<()> {
        for some in all.chunks_mut(PARALLEL_REQUESTS) {
            let requests: Vec<_> = some.iter().map(Self::start_completing).collect();
            // Each is awaited even after a failure, so that none appears once the caller has tidied up.
            let answers: Vec<_> = requests.iter().map(Request::wait).collect();
            for (upload, answer) in some.iter_mut().zip(answers) {
                answer.map_err(upload.address.failed("commit"))?;
                upload.id = None;
            }
        }
        Ok(())
    }

    fn start_completing(&self) -> Request<()> {
        let (id, parts) = (self.id.clone(), self.parts.iter().cloned());
        let parts = parts.map(|content_id| PartId { content_id }).collect();
        self.address.start(|store, key| async move {
            match id {
                Some(id) => store.complete_multipart(&key, &id, parts).await.map(drop),
                None => store.put(&key, "".into()).await.map(drop),
            }
        })
    }

    /// Tries to abort the uploads, several at a time.
    pub(crate) fn abort(all: &mut [Self]) {
        let take = |it: &mut Self| Some((it.address.clone(), it.id.take()?));
        let open: Vec<_> = all.iter_mut().filter_map(take).collect();
        if open.is_empty() {
            return;
        }
        let abort = |(address, id): (Address, String)| async move {
            address.store.abort_multipart(&address.key, &id).await
        };
        client::tidy(
            stream::iter(open)
                .map(abort)
                .buffer_unordered(PARALLEL_REQUESTS),
        );
    }
}

impl Drop for Uploaded {
    fn drop(&mut self) {
        Self::abort(std::slice::from_mut(self));
    }
}
