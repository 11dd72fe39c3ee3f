//! Each tenant's folder for `--incremental`, which takes what is left of its quota.

use mrhost_core::threads::lock;
use mrhost_engine::shrink_incremental;

use super::Shared;
use super::config::Tenant;
use super::database::storage;
use super::error::ApiResult;

impl Shared {
    /// Shrinks the tenant's folder to leave room for `bytes` more, and returns its allowed size.
    pub(crate) fn fit_incremental(
        &self,
        name: &str,
        tenant: &Tenant,
        bytes: u64,
    ) -> ApiResult<u64> {
        let stored = self.database.read(|db| storage::stored_bytes(db, name))?;
        let room = (tenant.max_stored).saturating_sub(stored.saturating_add(bytes));
        let known = lock(&self.incremental_bytes).get(name).copied();
        if known.is_none_or(|bytes| bytes > room) {
            let size = shrink_incremental(&self.folder.incremental(name), room);
            lock(&self.incremental_bytes).insert(name.into(), size);
        }
        Ok(room)
    }

    pub(crate) fn incremental_size(&self, name: &str) -> u64 {
        let known = lock(&self.incremental_bytes).get(name).copied();
        known.unwrap_or_else(|| shrink_incremental(&self.folder.incremental(name), u64::MAX))
    }

    /// Forgets the folder's size, because it may have changed.
    pub(crate) fn forget_incremental_size(&self, name: &str) {
        lock(&self.incremental_bytes).remove(name);
    }
}
