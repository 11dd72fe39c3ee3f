//! What takes the room in a tenant's quota, and how to free it.

use mrhost_core::threads::lock;
use mrhost_engine::shrink_incremental;
use serde::Serialize;

use super::Shared;
use super::config::Tenant;
use super::database::tokens::Token;
use super::database::{Connection, audit, storage};
use super::error::{ApiError, ApiResult};

/// The parts of what a tenant stores.
#[derive(Serialize)]
pub(crate) struct Stored {
    /// This is the sum of the results and the uploads. Kept map output gives way to both.
    pub stored_bytes: u64,
    result_bytes: u64,
    upload_bytes: u64,
    /// No queued or running job needs this much of the uploads.
    idle_upload_bytes: u64,
}

impl Stored {
    pub(crate) fn of(db: &Connection, tenant: &str) -> ApiResult<Self> {
        let stored_bytes = storage::stored_bytes(db, tenant)?;
        let (upload_bytes, idle_upload_bytes) = storage::upload_totals(db, tenant)?;
        Ok(Self {
            stored_bytes,
            result_bytes: stored_bytes.saturating_sub(upload_bytes),
            upload_bytes,
            idle_upload_bytes,
        })
    }

    /// Makes the refusal of something that needs `bytes` of room. `subject` goes before "past".
    pub(crate) fn refusal(&self, subject: &str, tenant: &Tenant, bytes: u64) -> ApiError {
        let lacking = (self.stored_bytes + bytes).saturating_sub(tenant.max_stored);
        let [most, lacking, results, uploads, idle] = [
            tenant.max_stored,
            lacking,
            self.result_bytes,
            self.upload_bytes,
            self.idle_upload_bytes,
        ]
        .map(rough_size);
        let need = match bytes {
            0 => String::new(),
            _ => format!("it needs {}, ", rough_size(bytes)),
        };
        let message = format!(
            "{subject} past your max-stored of {most} by {lacking}: {need}results take {results}, and uploads {uploads}"
        );
        let of_results = "a job's Remove, or mrhost jobs remove ID, frees its result";
        ApiError::quota(message).with_help(match self.idle_upload_bytes {
            0 => of_results.into(),
            _ => format!(
                "the Usage page, or mrhost usage --free, frees {idle} of uploads; {of_results}"
            ),
        })
    }
}

/// Shows a size to about three digits, in the units that settings take.
pub(crate) fn rough_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4) as usize;
    let scaled = bytes as f64 / (1u64 << (10 * power)) as f64;
    let rounded = match scaled < 100.0 {
        true => (scaled * 10.0).round() / 10.0,
        false => scaled.round(),
    };
    let unit = if bytes == 0 {
        ""
    } else {
        [" bytes", "K", "M", "G", "T"][power]
    };
    format!("{rounded}{unit}")
}

impl Shared {
    /// Removes the tenant's kept map output, and the uploads that no queued or running job needs.
    pub(crate) fn free(&self, token: &Token, tenant: &str) -> ApiResult<()> {
        let mut freed = self.incremental_size(tenant);
        let left = shrink_incremental(&self.folder.incremental(tenant), 0);
        lock(&self.incremental_bytes).insert(tenant.into(), left);
        freed = freed.saturating_sub(left);
        while let bytes @ 1.. = self.remove_idle_uploads(tenant, i64::MAX)? {
            freed += bytes;
        }
        if freed == 0 {
            return Ok(());
        }
        let subject = format!("{} of uploads and kept map output", rough_size(freed));
        (self.database)
            .write(|db| audit::record(db, Some(tenant), Some(&token.id), "free", &subject))
    }
}
