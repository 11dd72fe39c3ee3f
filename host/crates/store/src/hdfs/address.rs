//! A file or folder in a cluster, and the NameNode's calls about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hdfs_native::client::FileStatus;
use hdfs_native::{Client, HdfsError};
use mrhost_core::error::{Error, Result};
use mrhost_core::retry::retry;

use super::cluster::Cluster;
use super::error;
use crate::Version;

#[derive(Clone)]
pub(super) struct Address {
    pub cluster: Arc<Cluster>,
    /// Messages show this URL.
    pub shown: PathBuf,
    /// The path starts at the cluster's root, and has no empty component, `.` or `..`.
    pub path: String,
}

/// Splits an `hdfs://` URL into its authority, which may be empty, and its path.
pub(super) fn split_url(url: &Path) -> Result<(&str, String)> {
    let text = url.to_str().ok_or_else(|| {
        Error::usage(format!(
            "{} is not UTF-8, as a path on HDFS must be",
            url.display()
        ))
    })?;
    let rest = text.split_once("://").map_or("", |(_, rest)| rest);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    if !(authority.chars())
        .all(|character| character.is_ascii_alphanumeric() || "-._:[]".contains(character))
    {
        // The authority may hold a password, so it is not shown.
        return Err(Error::usage(
            "hdfs:// must be followed by a name service, by HOST:PORT, or by /",
        )
        .with_help("write hdfs://NAMENODE/PATH; HADOOP_USER_NAME or kinit gives the user"));
    }
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Ok((authority, format!("/{}", names.join("/"))))
}

pub(super) fn version(status: &FileStatus) -> Version {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(status.modification_time);
    Version {
        block_size: status.blocksize.filter(|size| *size > 0),
        ..Version::new(status.length as u64, modified, &[])
    }
}

pub(super) fn name(status: &FileStatus) -> &str {
    status.path.rsplit('/').next().unwrap_or_default()
}

pub(super) async fn status(client: &Client, path: &str) -> hdfs_native::Result<Option<FileStatus>> {
    match client.get_file_info(path).await {
        Err(error) if error::is_absence(&error) => Ok(None),
        found => found.map(Some),
    }
}

impl Address {
    pub(super) fn join(&self, name: &str) -> Self {
        Self {
            cluster: Arc::clone(&self.cluster),
            shown: self.shown.join(name),
            path: format!("{}/{name}", self.path.trim_end_matches('/')),
        }
    }

    /// Returns the address of the hidden `.NAME.suffix` in the same folder.
    pub(super) fn beside(&self, suffix: &str) -> Self {
        let (parent, name) = self.path.rsplit_once('/').unwrap_or_default();
        let path = format!("{parent}/.{name}.{suffix}");
        // A job server knows a dataset's paths by how they start, so the spelling is kept.
        let authority =
            split_url(&self.shown).map_or(&*self.cluster.name, |(authority, _)| authority);
        Self {
            cluster: Arc::clone(&self.cluster),
            shown: format!("hdfs://{authority}{path}").into(),
            path,
        }
    }

    /// Returns the same address, with `shown` as its name in messages.
    pub(super) fn shown_as(self, shown: PathBuf) -> Self {
        Self { shown, ..self }
    }

    /// Waits for `work` on this path. A failure says "cannot `action`".
    pub(super) fn call<T: Send + 'static, F>(
        &self,
        action: &str,
        work: impl FnOnce(Client, String) -> F,
    ) -> Result<T>
    where
        F: Future<Output = hdfs_native::Result<T>> + Send + 'static,
    {
        let cluster = &self.cluster;
        cluster.cancel.check()?;
        let call = cluster.start(work(cluster.client.clone(), self.path.clone()));
        call.wait()?.map_err(|cause| self.failure(action, &cause))
    }

    pub(super) fn failure(&self, action: &str, cause: &HdfsError) -> Error {
        error::explain(action, &self.shown, cause, &self.cluster.name)
    }

    pub(super) fn status(&self, action: &str) -> Result<Option<FileStatus>> {
        self.call(action, |client, path| async move {
            status(&client, &path).await
        })
    }

    /// Returns the version of the file that is here now.
    pub(super) fn version(&self, action: &str) -> Result<Version> {
        let path = self.path.clone();
        match self.status(action)? {
            None => Err(self.failure(action, &HdfsError::FileNotFound(path))),
            Some(it) if it.isdir => Err(self.failure(action, &HdfsError::IsADirectoryError(path))),
            Some(it) => Ok(version(&it)),
        }
    }

    /// Lists this folder. A file gives an empty list.
    pub(super) fn list(&self) -> Result<Vec<FileStatus>> {
        let mut found = self.call("read", |client, path| async move {
            match client.list_status(&path, false).await {
                Err(error) if error::is_absence(&error) => Ok(Vec::new()),
                found => found,
            }
        })?;
        found.retain(|status| status.path != self.path);
        Ok(found)
    }

    /// Makes this folder, unless it exists. Its parent must exist.
    pub(super) fn make_folder(&self, mode: u32, action: &str) -> Result<()> {
        let make =
            |client: Client, path: String| async move { client.mkdirs(&path, mode, false).await };
        retry(|| self.call(action, make))
    }

    pub(super) fn remove(&self, action: &str) -> Result<()> {
        let remove = |client: Client, path: String| async move { client.delete(&path, true).await };
        retry(|| self.call(action, remove)).map(drop)
    }

    /// Moves `from` here in one step. With `replaces`, it replaces a file that is here.
    pub(super) fn move_here(&self, from: &Self, replaces: bool) -> Result<()> {
        let mut is_repeat = false;
        retry(|| {
            let (from, is_repeat) = (from.path.clone(), std::mem::replace(&mut is_repeat, true));
            self.call("commit", |client, to| async move {
                // The last call may have succeeded although its answer was lost.
                if is_repeat
                    && status(&client, &from).await?.is_none()
                    && status(&client, &to).await?.is_some()
                {
                    return Ok(());
                }
                client.rename(&from, &to, replaces).await
            })
        })
    }
}
