//! Who did what, and what each tenant has used.

use mrhost_core::cost;
use mrhost_core::escape;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde_json::{Value, json};

use super::{count, execute, rows};
use crate::error::ApiResult;
use crate::protocol::{now, show_time};

const DAY: i64 = 24 * 3600 * 1000;

#[derive(Default, Serialize)]
pub(crate) struct Usage {
    pub jobs: u64,
    pub failed: u64,
    pub cpu_seconds: f64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

pub(crate) fn record(
    db: &Connection,
    tenant: Option<&str>,
    token: Option<&str>,
    action: &str,
    subject: &str,
) -> ApiResult<()> {
    let subject = escape::excerpt(subject.as_bytes(), 300);
    let sql = "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)";
    execute(db, sql, params![now(), tenant, token, action, subject]).map(drop)
}

/// Lists the audit log's entries, newest first.
pub(crate) fn list(
    db: &Connection,
    tenant: Option<&str>,
    before: i64,
    most: usize,
) -> ApiResult<Vec<Value>> {
    let of_tenant = tenant.map_or("?1 IS NULL", |_| "tenant = ?1");
    let sql =
        format!("SELECT * FROM audit WHERE {of_tenant} AND id < ?2 ORDER BY id DESC LIMIT ?3");
    rows(db, &sql, params![tenant, before, most as i64], |row| {
        let text = |column| row.get::<_, Option<String>>(column);
        Ok(json!({
            "id": count(row, 0)?, "time": show_time(row.get(1)?),
            "tenant": text(2)?, "token": text(3)?, "action": text(4)?, "subject": text(5)?,
        }))
    })
}

pub(crate) fn add_usage(
    db: &Connection,
    tenant: &str,
    usage: &cost::Usage,
    has_failed: bool,
) -> ApiResult<()> {
    let sql = "INSERT INTO usage VALUES (?, ?, 1, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        jobs = jobs + 1, failed = failed + excluded.failed,
        cpu_seconds = cpu_seconds + excluded.cpu_seconds, bytes_read = bytes_read + excluded.bytes_read,
        bytes_written = bytes_written + excluded.bytes_written";
    let (read, written) = (usage.bytes_read as i64, usage.bytes_written as i64);
    let values = params![
        tenant,
        now() / DAY,
        has_failed,
        usage.cpu_seconds,
        read,
        written
    ];
    execute(db, sql, values).map(drop)
}

/// Sums the tenant's usage from the start of the day that holds the time `since`.
pub(crate) fn usage(db: &Connection, tenant: &str, since: i64) -> ApiResult<Usage> {
    let sql = "SELECT sum(jobs), sum(failed), sum(cpu_seconds), sum(bytes_read), sum(bytes_written)
               FROM usage WHERE tenant = ? AND day >= ? GROUP BY tenant";
    let mut found = rows(db, sql, params![tenant, since / DAY], |row| {
        Ok(Usage {
            jobs: count(row, 0)?,
            failed: count(row, 1)?,
            cpu_seconds: row.get(2)?,
            bytes_read: count(row, 3)?,
            bytes_written: count(row, 4)?,
        })
    })?;
    Ok(found.pop().unwrap_or_default())
}

/// Deletes old audit entries, old removed jobs and expired sessions. The sums of usage stay.
pub(crate) fn forget_before(db: &Connection, time: i64) -> ApiResult<()> {
    execute(db, "DELETE FROM audit WHERE time < ?", [time])?;
    execute(
        db,
        "DELETE FROM jobs WHERE removed = 1 AND ended < ?",
        [time],
    )?;
    execute(db, "DELETE FROM sessions WHERE expires < ?", [now()]).map(drop)
}
