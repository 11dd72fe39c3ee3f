//! Who did what, and what each tenant has used.

use mrhost_core::cost;
use mrhost_core::escape;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{count, execute, rows, sought};
use crate::error::ApiResult;
use crate::protocol::{State, now, show_time};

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

#[derive(Deserialize)]
pub(crate) struct Filter {
    tenant: Option<String>,
    action: Option<String>,
    /// This is a tenant, a token's id, an action, or a part of the subject, such as a job's id.
    search: Option<String>,
}

/// Lists the audit log's entries, newest first.
pub(crate) fn list(
    db: &Connection,
    filter: &Filter,
    before: i64,
    most: usize,
) -> ApiResult<Vec<Value>> {
    let of_tenant = (filter.tenant.as_ref()).map_or("?1 IS NULL", |_| "audit.tenant = ?1");
    // A token's row outlasts its use, so it can always say whose the token was.
    let sql = format!(
        "SELECT audit.*, tokens.tenant, is_operator FROM audit LEFT JOIN tokens ON tokens.id = token
         WHERE {of_tenant} AND audit.id < ?2 AND (?4 IS NULL OR action = ?4)
         AND (?5 IS NULL OR ?5 IN (lower(audit.tenant), token, action) OR instr(lower(subject), ?5))
         ORDER BY audit.id DESC LIMIT ?3"
    );
    let search = filter.search.as_deref().map(sought);
    let values = params![filter.tenant, before, most as i64, filter.action, search];
    rows(db, &sql, values, |row| {
        let text = |column| row.get::<_, Option<String>>(column);
        let actor = match (text(6)?, row.get::<_, Option<bool>>(7)?) {
            (Some(tenant), Some(true)) => format!("{tenant}, an operator"),
            (Some(tenant), _) => tenant,
            (None, Some(_)) => "an operator".into(),
            (None, None) if row.get::<_, String>(4)?.ends_with("-token") => "mrhost token".into(),
            (None, None) => "the server".into(),
        };
        Ok(json!({
            "id": count(row, 0)?, "time": show_time(row.get(1)?),
            "tenant": text(2)?, "token": text(3)?, "action": text(4)?, "subject": text(5)?,
            "actor": actor,
        }))
    })
}

/// Returns whether the last request to cancel the job came with a token that is not its tenant's.
pub(crate) fn is_cancelled_by_other(db: &Connection, tenant: &str, job: &str) -> ApiResult<bool> {
    let sql = "SELECT tokens.tenant IS NOT ?1 FROM audit JOIN tokens ON tokens.id = token
               WHERE audit.tenant = ?1 AND action = 'cancel' AND subject = ?2
               ORDER BY audit.id DESC LIMIT 1";
    Ok(rows(db, sql, [tenant, job], |row| row.get(0))?.pop() == Some(true))
}

/// Counts an attempt, after which its job is in `state`.
pub(crate) fn add_usage(
    db: &Connection,
    tenant: &str,
    usage: &cost::Usage,
    state: State,
) -> ApiResult<()> {
    let sql = "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        jobs = jobs + excluded.jobs, failed = failed + excluded.failed,
        cpu_seconds = cpu_seconds + excluded.cpu_seconds, bytes_read = bytes_read + excluded.bytes_read,
        bytes_written = bytes_written + excluded.bytes_written";
    let (read, written) = (usage.bytes_read as i64, usage.bytes_written as i64);
    let values = params![
        tenant,
        now() / DAY,
        state.has_ended(),
        state == State::Failed,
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
