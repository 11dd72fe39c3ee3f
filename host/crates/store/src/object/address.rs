//! An object, or the prefix that the objects of a folder share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::error::{Error, Result};

use super::bucket::{Bucket, Connection};
use super::client::Client;
use super::cloud::Facts;
use super::error;
use super::request::Request;

pub(super) type Key = object_store::path::Path;

#[derive(Clone)]
pub(super) struct Address {
    pub client: Arc<Client>,
    pub bucket: Arc<Bucket>,
    /// This is `s3://BUCKET`, with the scheme that the user wrote.
    root: Arc<str>,
    pub key: Key,
}

impl Address {
    /// Parses the URL, without connecting to the bucket.
    pub(super) fn parse(client: &Arc<Client>, path: &Path) -> Result<Self> {
        let text = path.to_string_lossy();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if !client.cloud.is_bucket(bucket) {
            // The text in the bucket's place may hold a password, so it is not shown.
            let message = format!("{scheme}:// must be followed by the plain name of a bucket");
            let Facts { form, prefix, .. } = client.facts();
            return Err(Error::usage(message).with_help(format!(
                "write {form}; {prefix} variables give the server and the credentials"
            )));
        }
        let key = Key::parse(key).map_err(|_| {
            Error::usage(format!(
                "{text} has //, /./, /../ or a control character in its key"
            ))
        })?;
        Ok(Self {
            client: Arc::clone(client),
            bucket: client.bucket(bucket)?,
            root: format!("{scheme}://{bucket}").into(),
            key,
        })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.path_of(&self.key)
    }

    pub(super) fn path_of(&self, key: &Key) -> PathBuf {
        format!("{}/{key}", self.root).into()
    }

    pub(super) fn join(&self, name: &str) -> Result<Self> {
        Self::parse(&self.client, &self.path().join(name))
    }

    /// Makes a call about this key. It is made again if the bucket is in another region.
    pub(super) fn call<T, F, C>(
        &self,
        call: C,
    ) -> impl Future<Output = F::Output> + Send + use<T, F, C>
    where
        T: Send,
        C: Fn(Arc<dyn Connection>, Key) -> F + Send + Sync + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (bucket, key) = (Arc::clone(&self.bucket), self.key.clone());
        async move { bucket.call(move |store| call(store, key.clone())).await }
    }

    pub(super) fn start<T, F, C>(&self, call: C) -> Request<T>
    where
        T: Send + 'static,
        C: Fn(Arc<dyn Connection>, Key) -> F + Send + Sync + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        Request::start(&self.client.cancel, self.call(call))
    }

    pub(super) fn failed(&self, action: &str) -> impl FnOnce(object_store::Error) -> Error {
        move |cause| error::explain(action, &self.path(), &cause, &self.client)
    }
}
