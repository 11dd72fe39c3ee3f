//! The object stores of Amazon, Azure and Google, through blocking calls. They differ only in their
//! [`Cloud`], and no other module names object_store.

mod address;
pub(crate) mod azure;
mod bucket;
mod client;
mod cloud;
mod commit;
mod error;
pub(crate) mod google;
mod list;
mod new_file;
mod read;
mod request;
pub(crate) mod s3;
mod upload;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::event::Observer;
use object_store::ObjectStoreExt;

use super::windows::{Sequential, WindowReader};
use super::{
    Entry, FileWriter, OutputLock, OutputTarget, ReadAt, StagedFile, Store, StoreOptions,
    TempFolder, Version, Workspace,
};
use address::Address;
use client::Client;
use cloud::Cloud;

const PARALLEL_REQUESTS: usize = 32;

pub fn is_secret_variable(name: &str) -> bool {
    let clouds = [s3::FACTS, azure::FACTS, google::FACTS];
    clouds.iter().any(|cloud| cloud.secrets.contains(&name))
}

pub(crate) struct Objects {
    client: Arc<Client>,
    part_size: Option<u64>,
}

impl Objects {
    pub(crate) fn open<C: Cloud + Default + 'static>(
        options: &StoreOptions,
        cancel: &Cancel,
        observer: &Observer,
    ) -> Arc<dyn Store> {
        Arc::new(Self {
            client: Arc::new(Client::new(Box::new(C::default()), cancel, observer)),
            part_size: options.s3_part_size,
        })
    }

    fn address(&self, path: &Path) -> Result<Address> {
        Address::parse(&self.client, path)
    }

    fn version_of(&self, path: &Path, action: &str) -> Result<Version> {
        let address = self.address(path)?;
        // This uses GET, because the answer to a HEAD would not say what is wrong.
        let found = address.start(|store, key| async move { Ok(store.get(&key).await?.meta) });
        Ok(list::version(
            &found.wait().map_err(address.failed(action))?,
        ))
    }
}

impl Store for Objects {
    fn parallel_requests(&self) -> usize {
        PARALLEL_REQUESTS
    }

    fn find(&self, path: &Path) -> Result<Option<Entry>> {
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        list::find(&self.address(path)?, names_folder)
    }

    fn list(&self, folder: &Path, name_start: &str) -> Result<Vec<Entry>> {
        Ok(list::tree(&self.address(folder)?, name_start)?.unwrap_or_default())
    }

    fn list_level(&self, folder: &Path) -> Result<Option<Vec<Entry>>> {
        list::level(&self.address(folder)?).map(Some)
    }

    fn version(&self, path: &Path) -> Result<Version> {
        self.version_of(path, "read")
    }

    fn open(&self, path: &Path, version: &Version, horizon: u64) -> Result<Box<dyn ReadAt>> {
        let (address, version) = (self.address(path)?, version.clone());
        let object = read::Object { address, version };
        Ok(Box::new(WindowReader::new(object, horizon)))
    }

    fn read(&self, path: &Path, action: &str) -> Result<(Box<dyn Read>, u64)> {
        let version = self.version_of(path, action)?;
        let (address, length) = (self.address(path)?, version.length);
        let object = read::Object { address, version };
        Ok((Box::new(Sequential::new(object)), length))
    }

    fn check_output(&self, target: &OutputTarget<'_>) -> Result<()> {
        commit::check(&self.address(target.path)?, target.mode)
    }

    fn lock_output(&self, target: &OutputTarget<'_>) -> Result<Box<dyn OutputLock>> {
        Ok(Box::new(commit::PrefixLock::take(
            self.address(target.path)?,
            target.mode,
        )?))
    }

    fn stage(&self, workspace: &Workspace, _: u64, name: &str) -> Result<Box<dyn FileWriter>> {
        let folder = self.address(workspace.folder())?;
        Ok(Box::new(upload::Upload::new(
            &folder,
            name,
            self.part_size,
        )?))
    }

    fn discard(&self, workspace: &Workspace, file: &StagedFile) {
        if let Ok(folder) = self.address(workspace.folder()) {
            upload::abort(&folder, [file]);
        }
    }

    fn create(&self, path: &Path, content: &[u8]) -> Result<bool> {
        commit::create(&self.address(path)?, content)
    }

    fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        let addresses = paths.iter().map(|path| self.address(path));
        commit::remove(&addresses.collect::<Result<Vec<_>>>()?)
    }

    fn create_file(&self, path: &Path, overwrite: bool) -> Result<Box<dyn crate::NewFile>> {
        let (folder, name) = crate::new_file::folder_and_name(path);
        let folder = self.address(folder)?;
        Ok(Box::new(new_file::NewObject {
            upload: upload::Upload::new(&folder, &name, self.part_size)?.into(),
            folder,
            overwrite,
        }))
    }

    fn temp_folder(&self, output: &Path) -> Result<Box<dyn TempFolder>> {
        Ok(Box::new(commit::TempPrefix::new(&self.address(output)?)?))
    }

    fn task_environment(&self) -> Result<Vec<(String, Option<String>)>> {
        Ok(self.client.task_environment())
    }

    fn redact(&self, text: String) -> String {
        self.client.redact(text)
    }
}
