//! Files at `hdfs://NAMENODE/PATH`, through blocking calls. No other module names hdfs_native.

mod access;
mod address;
mod cluster;
mod commit;
mod error;
mod new_file;
mod read;
mod settings;
mod site_file;
mod web;
mod write;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use hdfs_native::client::FileStatus;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::event::Observer;
use mrhost_core::threads::lock;

use super::windows::{Sequential, WindowReader};
use super::{
    Block, Entry, EntryKind, FileWriter, OutputLock, OutputTarget, ReadAt, StagedFile, Store,
    TempFolder, Version, Workspace,
};
use address::Address;
use cluster::Cluster;
use commit::Destination;
use read::OpenFile;
use settings::Settings;

pub(crate) const SCHEMES: &[&str] = &["hdfs"];
/// A NameNode has ten handlers by default.
const PARALLEL_REQUESTS: usize = 8;
/// Under Kerberos, this variable lists the file systems for which a runner must get tokens.
const FILE_SYSTEMS: &str = "MRHOST_HDFS_FILE_SYSTEMS";

pub(crate) struct Hdfs {
    cancel: Cancel,
    observer: Observer,
    /// The settings are read when the job first uses HDFS.
    settings: OnceLock<Result<Settings>>,
    /// The key is a URL's authority. Several keys may share one cluster.
    clusters: Mutex<BTreeMap<String, Arc<Cluster>>>,
}

impl Hdfs {
    pub(crate) fn new(cancel: &Cancel, observer: &Observer) -> Self {
        Self {
            cancel: cancel.clone(),
            observer: Arc::clone(observer),
            settings: OnceLock::new(),
            clusters: Mutex::default(),
        }
    }

    fn cluster(&self, authority: &str) -> Result<Arc<Cluster>> {
        let mut clusters = lock(&self.clusters);
        if let Some(known) = clusters.get(authority) {
            return Ok(Arc::clone(known));
        }
        let settings = self.settings.get_or_init(Settings::load);
        let settings = settings.as_ref().map_err(Error::clone)?;
        let service = settings.name_service(authority)?;
        let cluster = match clusters
            .values()
            .find(|cluster| cluster.name == service.name)
        {
            Some(same) => Arc::clone(same),
            None => Cluster::new(service, settings, &self.cancel, &self.observer)?.into(),
        };
        clusters.insert(authority.into(), Arc::clone(&cluster));
        Ok(cluster)
    }

    fn address(&self, url: &Path) -> Result<Address> {
        let (authority, path) = address::split_url(url)?;
        Ok(Address {
            cluster: self.cluster(authority)?,
            shown: url.into(),
            path,
        })
    }

    fn destination(&self, target: &OutputTarget<'_>) -> Result<Destination> {
        let address = self.address(target.path)?;
        // One input for each authority is enough to decide whether to refuse the output.
        let mut inputs_below = BTreeMap::new();
        let is_here = |url: &&PathBuf| url.to_string_lossy().starts_with("hdfs://");
        for input in target.inputs.iter().filter(is_here) {
            let (authority, path) = address::split_url(input)?;
            if Path::new(&path).starts_with(&address.path) {
                inputs_below.entry(authority).or_insert(input);
            }
        }
        let inputs_below = inputs_below.values().map(|url| self.address(url));
        Ok(Destination {
            address,
            mode: target.mode,
            inputs_below: inputs_below.collect::<Result<_>>()?,
        })
    }
}

fn entry(path: PathBuf, status: &FileStatus) -> Entry {
    match status.isdir {
        true => Entry::folder(path, None),
        false => Entry {
            path,
            kind: EntryKind::File(Some(address::version(status))),
        },
    }
}

impl Store for Hdfs {
    fn parallel_requests(&self) -> usize {
        PARALLEL_REQUESTS
    }

    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        let found = self.address(path)?.status("read")?;
        Ok(found.map(|status| entry(path.into(), &status)))
    }

    fn list(&self, folder: &Path, _: &str) -> Result<Vec<Entry>> {
        let found = self.address(folder)?.list()?;
        let named = |status: &FileStatus| entry(folder.join(address::name(status)), status);
        Ok(found.iter().map(named).collect())
    }

    fn version(&self, path: &Path) -> Result<Version> {
        self.address(path)?.version("read")
    }

    fn open(&self, path: &Path, version: &Version, horizon: u64) -> Result<Box<dyn ReadAt>> {
        let file = OpenFile::open(self.address(path)?, version.clone(), "read")?;
        Ok(Box::new(WindowReader::new(file, horizon)))
    }

    fn read(&self, path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)> {
        let address = self.address(path)?;
        let version = address.version(action)?;
        let length = version.length;
        let file = OpenFile::open(address, version, action)?;
        Ok((Box::new(Sequential::new(file)), length))
    }

    /// A job can run without hosts, so a failure only warns.
    fn blocks(&self, path: &Path) -> Result<Option<Vec<Block>>> {
        let address = self.address(path)?;
        let cluster = &address.cluster;
        if let Some(why) = cluster.web.objection() {
            cluster.give_up_on_blocks(&why);
        }
        if cluster.hides_blocks.load(Relaxed) {
            return Ok(Some(Vec::new()));
        }
        let web = Arc::clone(&cluster.web);
        let found = address.call("locate", |_, path| async move { web.blocks(&path).await });
        self.cancel.check()?;
        let found = found.inspect_err(|error| {
            let why = error.message();
            cluster.give_up_on_blocks(&format!(
                "WebHDFS gave none: {why}; check dfs.namenode.http-address"
            ));
        });
        Ok(Some(found.unwrap_or_default()))
    }

    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()> {
        self.destination(target)?.check().map(drop)
    }

    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>> {
        Ok(Box::new(commit::LeaseLock::take(
            self.destination(target)?,
        )?))
    }

    fn stage(&self, workspace: &Workspace, _: u64, name: &str) -> Result<Box<dyn FileWriter>> {
        let (folder, shown) = (
            self.address(workspace.folder())?,
            workspace.output().join(name),
        );
        Ok(Box::new(write::StagedWriter::create(&folder, name, shown)?))
    }

    fn discard(&self, workspace: &Workspace, file: &StagedFile) {
        if let Ok(folder) = self.address(workspace.folder()) {
            write::discard(&write::staged_address(&folder, file));
        }
    }

    fn create(&self, path: &Path, content: &[u8]) -> Result<bool> {
        write::create_new(&self.address(path)?, content)
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        paths
            .iter()
            .try_for_each(|path| write::remove(&self.address(path)?))
    }

    fn create_file(&self, path: &Path, overwrite: bool) -> Result<Box<dyn crate::NewFile>> {
        Ok(Box::new(new_file::HiddenFile::create(
            self.address(path)?,
            overwrite,
        )?))
    }

    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>> {
        Ok(Box::new(commit::StepsFolder::new(&self.address(output)?)?))
    }

    /// Returns nothing unless the job has used HDFS. A task gets its tokens from its own container.
    fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        let Some(Ok(settings)) = self.settings.get() else {
            return Ok(Vec::new());
        };
        let clusters = lock(&self.clusters);
        let mut urls = Vec::from_iter(
            clusters
                .values()
                .map(|cluster| format!("hdfs://{}", cluster.name)),
        );
        urls.sort();
        urls.dedup();
        let identity = match settings.uses_kerberos() {
            true => (FILE_SYSTEMS, urls.join(",")),
            false => (settings::USER, settings.user()),
        };
        let json = serde_json::json!(settings.properties).to_string();
        let allows_http = std::env::var(settings::ALLOW_HTTP).unwrap_or_default();
        let variables = [
            (settings::FORWARDED, json),
            (settings::ALLOW_HTTP, allows_http),
            identity,
        ];
        Ok(variables
            .map(|(name, value)| (name.into(), Some(value)))
            .into())
    }
}
