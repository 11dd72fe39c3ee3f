//! Reads ranges of one version of an object.

use std::ops::Range;

use bytes::Bytes;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::address::Address;
use super::list;
use super::request::Request;
use crate::Version;
use crate::windows::RemoteFile;

pub(super) struct Object {
    pub address: Address,
    pub version: Version,
}

impl RemoteFile for Object {
    type Request = Request<(Bytes, ObjectMeta)>;

    fn length(&self) -> u64 {
        self.version.length
    }

    fn cancel(&self) -> &Cancel {
        &self.address.client.cancel
    }

    fn request(&self, range: Range<u64>) -> Self::Request {
        let e_tag = str::from_utf8(&self.version.tag)
            .ok()
            .filter(|tag| !tag.is_empty());
        let options = GetOptions::new()
            .with_range(Some(range))
            .with_if_match(e_tag.map(|tag| format!("\"{tag}\"")));
        self.address.start(move |store, key| {
            let options = options.clone();
            async move {
                let answer = store.get_opts(&key, options).await?;
                let whole = answer.meta.clone();
                Ok((answer.bytes().await?, whole))
            }
        })
    }

    fn receive(&self, request: &Self::Request, size: u64) -> Result<Bytes> {
        let changed = || self.version.changed(&self.address.path(), None);
        let (bytes, whole) = request.wait().map_err(|error| match error {
            object_store::Error::Precondition { .. } => changed(),
            error => self.address.failed("read")(error),
        })?;
        // Not every server honours If-Match, and not every one gives an ETag.
        let (listed, found) = (&self.version, list::version(&whole));
        let is_same = listed.tag.is_empty() || found.tag.is_empty() || found.tag == listed.tag;
        if !is_same || found.length != listed.length || bytes.len() as u64 != size {
            return Err(changed());
        }
        Ok(bytes)
    }
}
