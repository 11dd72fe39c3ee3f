//! Which uploads and results each tenant has, and which of them its jobs still need.

use rusqlite::{Connection, params};

use super::{count, execute, rows};
use crate::error::ApiResult;
use crate::protocol::now;

pub(crate) fn stored_bytes(db: &Connection, tenant: &str) -> ApiResult<u64> {
    let sql = "SELECT bytes FROM stored WHERE tenant = ?";
    Ok(rows(db, sql, [tenant], |row| count(row, 0))?
        .pop()
        .unwrap_or(0))
}

pub(crate) fn upload_bytes(db: &Connection, tenant: &str, sha256: &str) -> ApiResult<Option<u64>> {
    let sql = "SELECT bytes FROM uploads WHERE tenant = ? AND sha256 = ?";
    Ok(rows(db, sql, [tenant, sha256], |row| count(row, 0))?.pop())
}

pub(crate) fn add_upload(db: &Connection, tenant: &str, sha256: &str, bytes: u64) -> ApiResult<()> {
    let sql =
        "INSERT INTO uploads VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET used = excluded.used";
    execute(db, sql, params![tenant, sha256, bytes as i64, now()]).map(drop)
}

/// Returns the size of the tenant's uploads, and of those among them that no job needs.
pub(crate) fn upload_totals(db: &Connection, tenant: &str) -> ApiResult<(u64, u64)> {
    let sql = "SELECT coalesce(sum(max(bytes, 4096)), 0), coalesce(sum(max(bytes, 4096)) FILTER
               (WHERE sha256 NOT IN (SELECT needed FROM needs WHERE tenant = ?1)), 0)
               FROM uploads WHERE tenant = ?1";
    Ok(rows(db, sql, [tenant], |row| {
        Ok((count(row, 0)?, count(row, 1)?))
    })?[0])
}

/// Has the upload count as unused since `time`.
pub(crate) fn age_upload(db: &Connection, tenant: &str, sha256: &str, time: i64) -> ApiResult<()> {
    let sql = "UPDATE uploads SET used = min(used, ?) WHERE tenant = ? AND sha256 = ?";
    execute(db, sql, params![time, tenant, sha256]).map(drop)
}

/// Keeps an upload or a result until `job` ends.
pub(crate) fn need(db: &Connection, job: &str, tenant: &str, needed: &str) -> ApiResult<()> {
    execute(
        db,
        "INSERT OR IGNORE INTO needs VALUES (?, ?, ?)",
        [job, tenant, needed],
    )
    .map(drop)
}

/// Releases what `job` needed. Its uploads then last as long as its result, so it can be run again.
pub(super) fn release(db: &Connection, job: &str) -> ApiResult<()> {
    let sql = "UPDATE uploads SET used = ?
               WHERE (tenant, sha256) IN (SELECT tenant, needed FROM needs WHERE job = ?)";
    execute(db, sql, params![now(), job])?;
    execute(db, "DELETE FROM needs WHERE job = ?", [job]).map(drop)
}

pub(crate) fn is_needed(db: &Connection, tenant: &str, needed: &str) -> ApiResult<bool> {
    let sql = "SELECT 1 FROM needs WHERE tenant = ? AND needed = ? LIMIT 1";
    Ok(!rows(db, sql, [tenant, needed], |_| Ok(()))?.is_empty())
}

/// Returns the hashes and sizes of some uploads that no job needs or has used since `time`. The
/// oldest comes first.
pub(crate) fn idle_uploads(
    db: &Connection,
    tenant: &str,
    time: i64,
) -> ApiResult<Vec<(String, u64)>> {
    let sql = "SELECT sha256, max(bytes, 4096) FROM uploads WHERE tenant = ?1 AND used < ?2
               AND sha256 NOT IN (SELECT needed FROM needs WHERE tenant = ?1) ORDER BY used LIMIT 10000";
    rows(db, sql, params![tenant, time], |row| {
        Ok((row.get(0)?, count(row, 1)?))
    })
}

pub(crate) fn remove_upload(db: &Connection, tenant: &str, sha256: &str) -> ApiResult<()> {
    execute(
        db,
        "DELETE FROM uploads WHERE tenant = ? AND sha256 = ?",
        [tenant, sha256],
    )
    .map(drop)
}

/// Lists the tenants, including those that the configuration no longer has.
pub(crate) fn tenants(db: &Connection) -> ApiResult<Vec<String>> {
    rows(db, "SELECT tenant FROM stored", [], |row| row.get(0))
}

/// Returns some jobs that ended before `time`, and whose results no job needs.
pub(crate) fn old_results(db: &Connection, time: i64) -> ApiResult<Vec<String>> {
    let sql = "SELECT id FROM jobs WHERE removed = 0 AND ended < ?
               AND id NOT IN (SELECT needed FROM needs) LIMIT 200";
    rows(db, sql, [time], |row| row.get(0))
}

pub(crate) fn remove_result(db: &Connection, job: &str) -> ApiResult<()> {
    execute(
        db,
        "UPDATE jobs SET removed = 1, stored_bytes = 0 WHERE id = ?",
        [job],
    )?;
    execute(db, "DELETE FROM details WHERE job = ?", [job]).map(drop)
}
