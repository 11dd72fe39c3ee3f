//! Holds each tenant to its quota of disk, and removes what is old.

use std::fs;
use std::io;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::http::StatusCode;
use mrhost_core::flag::show_size;
use mrhost_core::threads::lock;
use mrhost_engine::expire_incremental;
use tempfile::NamedTempFile;

use super::Shared;
use super::config::Tenant;
use super::database::tokens::Token;
use super::database::{Connection, audit, storage};
use super::error::{ApiError, ApiResult};
use super::folder::{remove, sync};
use super::quota::{Stored, rough_size};
use crate::protocol::{Submission, now};

const MAX_UPLOADS_AT_ONCE: usize = 16;
/// An upload this new may be for a job that is about to be submitted.
const NEW_UPLOAD: Duration = Duration::from_secs(600);

/// Room in a tenant's quota for an upload that is arriving.
pub(crate) struct Reservation {
    shared: Arc<Shared>,
    tenant: String,
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(sizes) = lock(&self.shared.arriving).get_mut(&self.tenant)
            && let Some(place) = sizes.iter().position(|size| *size == self.bytes)
        {
            sizes.swap_remove(place);
        }
    }
}

fn ago(time: Duration) -> i64 {
    now() - time.as_millis() as i64
}

/// Lets the uploads of a job that its tenant removes give way at once, however new they are.
pub(crate) fn age_uploads(db: &Connection, tenant: &str, job: &Submission) -> ApiResult<()> {
    let mut hashes = job.files.iter().filter_map(|file| file.sha256.as_deref());
    hashes.try_for_each(|sha256| storage::age_upload(db, tenant, sha256, ago(NEW_UPLOAD) - 1))
}

impl Shared {
    /// Unlike [`Self::make_room`], this does not count arriving uploads against the tenant.
    pub(crate) fn check_stored(&self, name: &str, tenant: &Tenant) -> ApiResult<()> {
        let _ = self.make_room(name, tenant, 0, |_| false);
        self.database.read(|db| {
            if storage::stored_bytes(db, name)? <= tenant.max_stored {
                return Ok(());
            }
            Err(Stored::of(db, name)?.refusal("the job did not start, because you are", tenant, 0))
        })
    }

    pub(crate) fn reserve(self: &Arc<Self>, token: &Token, bytes: u64) -> ApiResult<Reservation> {
        let (name, tenant) = self.tenant_of(token)?;
        if bytes > tenant.max_upload {
            let message = format!(
                "the file has {}, and is larger than your max-upload of {}",
                rough_size(bytes),
                show_size(tenant.max_upload)
            );
            let refusal = ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message);
            return Err(refusal.with_help("ask the operator for a dataset"));
        }
        let bytes = bytes.max(4096);
        {
            let arriving = &mut *lock(&self.arriving);
            let sizes = arriving.entry(name.into()).or_default();
            if sizes.len() >= MAX_UPLOADS_AT_ONCE {
                let message = format!("a tenant may send {MAX_UPLOADS_AT_ONCE} uploads at once");
                return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, message));
            }
            sizes.push(bytes);
        }
        let reservation = Reservation {
            shared: Arc::clone(self),
            tenant: name.into(),
            bytes,
        };
        self.make_room(name, tenant, 0, |_| false)?;
        match self.folder.has_room(bytes) {
            true => Ok(reservation),
            false => Err(io::Error::from(io::ErrorKind::StorageFull).into()),
        }
    }

    /// Makes room for `bytes` more by removing idle uploads, or refuses if that would not be
    /// enough. It spares the uploads for which `is_wanted` is true.
    pub(crate) fn make_room(
        &self,
        name: &str,
        tenant: &Tenant,
        bytes: u64,
        is_wanted: impl Fn(&str) -> bool,
    ) -> ApiResult<()> {
        let arriving: u64 = lock(&self.arriving).get(name).into_iter().flatten().sum();
        self.fit_incremental(name, tenant, arriving + bytes)?;
        let excess = |db: &Connection| {
            Ok((storage::stored_bytes(db, name)? + arriving + bytes)
                .saturating_sub(tenant.max_stored))
        };
        if self.database.read(excess)? == 0 {
            return Ok(());
        }
        self.database.write(|db| {
            let mut idle = storage::idle_uploads(db, name, ago(NEW_UPLOAD))?;
            idle.retain(|(sha256, _)| !is_wanted(sha256));
            if idle.iter().map(|upload| upload.1).sum::<u64>() < excess(db)? {
                let stored = Stored::of(db, name)?;
                return Err(stored.refusal("that would take you", tenant, arriving + bytes));
            }
            for (sha256, _) in idle {
                if excess(db)? > 0 {
                    self.remove_upload(db, name, &sha256)?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn keep_upload(
        &self,
        token: &Token,
        file: NamedTempFile,
        sha256: &str,
        bytes: u64,
    ) -> ApiResult<()> {
        let (name, _) = self.tenant_of(token)?;
        let folder = self.folder.uploads(name);
        if !folder.exists() {
            fs::create_dir_all(&folder)?;
            sync(folder.parent().unwrap_or(&folder))?;
        }
        file.as_file().sync_all()?;
        self.database.write(|db| {
            // An existing copy stays, or a running job would see its input change.
            let path = folder.join(sha256);
            if !path.exists() {
                file.persist(path).map_err(|failure| failure.error)?;
                sync(&folder)?;
                audit::record(db, Some(name), Some(&token.id), "upload", sha256)?;
            }
            storage::add_upload(db, name, sha256, bytes)
        })
    }

    /// If the transaction then fails, the upload counts as missing all the same.
    fn remove_upload(&self, db: &Connection, tenant: &str, sha256: &str) -> ApiResult<()> {
        remove(&self.folder.uploads(tenant).join(sha256))?;
        storage::remove_upload(db, tenant, sha256)
    }

    /// Removes some uploads that no job needs or has used since `time`, and returns their size.
    pub(crate) fn remove_idle_uploads(&self, tenant: &str, time: i64) -> ApiResult<u64> {
        self.database.write(|db| {
            let idle = storage::idle_uploads(db, tenant, time)?;
            let remove = |(sha256, bytes): (String, u64)| {
                self.remove_upload(db, tenant, &sha256).map(|()| bytes)
            };
            idle.into_iter().map(remove).sum()
        })
    }

    /// Removes the results of the jobs that `choose` returns, and returns how many there were.
    pub(crate) fn remove_results(
        &self,
        choose: impl FnOnce(&Connection) -> ApiResult<Vec<String>>,
    ) -> ApiResult<usize> {
        let mut moved = Vec::new();
        let removed = self.database.write(|db| {
            let ids = choose(db)?;
            for id in &ids {
                let (from, to) = (self.folder.job(id).0, self.folder.temporary().join(id));
                // A rename is quick, so others do not wait, but on a full disk it can fail.
                fs::rename(&from, &to).or_else(|_| remove(&from))?;
                moved.push(to);
                storage::remove_result(db, id)?;
            }
            Ok(ids.len())
        });
        moved.iter().try_for_each(|path| remove(path))?;
        removed
    }

    pub(crate) fn remove_old_files(&self) {
        let period = (self.config.keep_results / 4)
            .clamp(Duration::from_millis(200), Duration::from_secs(60));
        loop {
            if let Err(error) = self.remove_once() {
                self.log_failure("remove old files", &error);
            }
            thread::sleep(period);
        }
    }

    fn remove_once(&self) -> ApiResult<()> {
        let time = ago(self.config.keep_results);
        while self.remove_results(|db| storage::old_results(db, time))? > 0 {
            thread::sleep(Duration::from_millis(10));
        }
        for tenant in self.database.read(storage::tenants)? {
            expire_incremental(&self.folder.incremental(&tenant), self.config.keep_results);
            self.forget_incremental_size(&tenant);
            self.remove_idle_uploads(&tenant, time)?;
        }
        self.database
            .write(|db| audit::forget_before(db, ago(self.config.keep_history)))
    }
}
