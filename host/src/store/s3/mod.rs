//! Objects at `s3://BUCKET/KEY`, through blocking calls. No other module names object_store.

mod client;
mod fault;
mod read;
mod upload;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

pub(crate) use fault::without_secrets;
pub(crate) use upload::{Upload, Uploaded};

use crate::support::error::{Error, OrCannot, Result};
use client::Request;

const SCHEME: &str = "s3://";
/// How many small requests are worth having under way at once.
pub(crate) const PARALLEL_REQUESTS: usize = 32;

type Key = object_store::path::Path;

pub(crate) fn is_address(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.starts_with(SCHEME.as_bytes())
}

/// An object that was found.
pub(crate) struct Entry {
    pub path: PathBuf,
    pub length: u64,
    pub modified: SystemTime,
}

/// An object, or the prefix that the objects of a folder share.
#[derive(Clone)]
pub(crate) struct Address {
    store: Arc<AmazonS3>,
    bucket: String,
    key: Key,
}

impl Address {
    /// Connects to nothing.
    pub(crate) fn parse(path: &Path) -> Result<Self> {
        let text = path.to_string_lossy();
        let rest = text.strip_prefix(SCHEME).unwrap_or(&text);
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
            // What stands there may be a password, so it is not shown.
            return Err(
                Error::usage("s3:// must be followed by the plain name of a bucket").with_help(
                    "write s3://BUCKET/KEY; AWS_ variables give the server and the credentials",
                ),
            );
        }
        let key = Key::parse(key).map_err(|_| {
            Error::usage(format!(
                "{text} has //, /./, /../ or a control character in its key"
            ))
        })?;
        Ok(Self {
            store: client::store(bucket)?,
            bucket: bucket.into(),
            key,
        })
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.path_of(&self.key)
    }

    fn path_of(&self, key: &Key) -> PathBuf {
        format!("{SCHEME}{}/{key}", self.bucket).into()
    }

    pub(crate) fn join(&self, name: &str) -> Result<Self> {
        Self::parse(&self.path().join(name))
    }

    fn start<T: Send + 'static, F>(&self, call: impl FnOnce(Arc<AmazonS3>, Key) -> F) -> Request<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        Request::start(call(Arc::clone(&self.store), self.key.clone()))
    }

    fn failed(&self, action: &str) -> impl FnOnce(object_store::Error) -> Error {
        move |error| fault::explain(action, &self.path(), &error)
    }

    fn entry(&self, found: &ObjectMeta) -> Entry {
        Entry {
            path: self.path_of(&found.location),
            length: found.size,
            modified: found.last_modified.into(),
        }
    }

    /// The object at exactly this key. None also if access is denied: only a listing says why.
    pub(crate) fn find(&self) -> Result<Option<Entry>> {
        use object_store::Error::{NotFound, PermissionDenied};
        if self.key.is_root() {
            return Ok(None);
        }
        match (self.start(|store, key| async move { store.head(&key).await })).wait() {
            Ok(found) => Ok(Some(self.entry(&found))),
            Err(NotFound { .. } | PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(self.failed("read")(error)),
        }
    }

    /// The objects below this folder whose keys go on with `start`, without folder markers.
    pub(crate) fn list(&self, start: &str) -> Result<Vec<Entry>> {
        let slash = if self.key.is_root() { "" } else { "/" };
        let prefix = format!("{}{slash}{start}", self.key);
        let listing = self.start(|store, _| async move {
            let (mut all, mut options) = (Vec::new(), PaginatedListOptions::default());
            loop {
                let page = store.list_paginated(Some(&prefix), options).await?;
                all.extend(page.result.objects);
                if page.page_token.is_none() {
                    return Ok(all);
                }
                options = PaginatedListOptions {
                    page_token: page.page_token,
                    ..Default::default()
                };
            }
        });
        let objects = listing.wait().map_err(self.failed("list"))?;
        let entries: Vec<_> = objects.iter().map(|found| self.entry(found)).collect();
        // Some programs mark a folder with an empty object, whose final slash is lost by now.
        let above = entries.iter().flat_map(|it| it.path.ancestors().skip(1));
        let mut folders: HashSet<&Path> = above.collect();
        let own = self.path();
        folders.insert(&own);
        let is_marker = |entry: &Entry| entry.length == 0 && folders.contains(&*entry.path);
        let markers: Vec<_> = entries.iter().map(is_marker).collect();
        let kept = entries.into_iter().zip(markers).filter(|(_, is)| !is);
        Ok(kept.map(|(entry, _)| entry).collect())
    }

    pub(crate) fn put_empty(&self) -> Result<()> {
        let put = self.start(|store, key| async move { store.put(&key, "".into()).await });
        put.wait().map(drop).map_err(self.failed("write"))
    }

    /// Creates the object with `token`, which no other job has. False if another's is there.
    pub(crate) fn claim(&self, token: String) -> Result<bool> {
        let claim = self.start(|store, key| async move {
            let put = store.put_opts(&key, token.clone().into(), PutMode::Create.into());
            match put.await {
                // A put that is repeated after a lost answer meets itself.
                Err(object_store::Error::AlreadyExists { .. }) => match store.get(&key).await {
                    Err(object_store::Error::NotFound { .. }) => Ok(false),
                    held => Ok(held?.bytes().await? == token),
                },
                put => put.map(|_| true),
            }
        });
        claim.wait().map_err(self.failed("write"))
    }

    /// Tries to delete these objects of the same bucket, and says whether they are gone.
    pub(crate) fn tidy(&self, objects: impl IntoIterator<Item = Self>) -> bool {
        let keys: Vec<_> = objects.into_iter().map(|it| Ok(it.key)).collect();
        client::tidy(self.store.delete_stream(stream::iter(keys).boxed()))
    }

    /// Tries to delete all below this folder.
    pub(crate) fn tidy_folder(&self) {
        let keys = self.store.list(Some(&self.key)).map_ok(|it| it.location);
        client::tidy(self.store.delete_stream(keys.boxed()));
    }
}

/// The object at `path`, which is read ahead no further than `horizon`.
pub(crate) fn open(
    path: &Path,
    length: u64,
    horizon: u64,
) -> Result<impl FileExt + Send + Sync + use<>> {
    Ok(read::Object::new(Address::parse(path)?, length, horizon))
}

/// Up to `count` bytes from the start of the object at `path`, which must not be empty.
pub(crate) fn first_bytes(path: &Path, count: u64) -> Result<Vec<u8>> {
    let address = Address::parse(path)?;
    let bytes = address.start(|store, key| async move { store.get_range(&key, 0..count).await });
    bytes.wait().map(Vec::from).map_err(address.failed("read"))
}

/// The bytes of an object or of a file, and their number. A failure says "cannot `action`".
pub(crate) fn open_object_or_file(path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)> {
    if !is_address(path) {
        let file = File::open(path).or_cannot(action, path)?;
        let length = file.metadata().or_cannot(action, path)?.len();
        return Ok((Box::new(file), length));
    }
    let address = Address::parse(path)?;
    // Unlike that of a HEAD, the answer to a GET says what is wrong.
    let found = address.start(|store, key| async move { Ok(store.get(&key).await?.meta.size) });
    let length = found.wait().map_err(address.failed(action))?;
    let object = read::Object::new(address, length, length);
    Ok((Box::new(Whole(object, 0)), length))
}

struct Whole(read::Object, u64);

impl Read for Whole {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}
