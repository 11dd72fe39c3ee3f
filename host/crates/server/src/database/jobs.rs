//! Jobs, from their acceptance to their end.

use mrhost_core::cost::Usage;
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;
use mrhost_core::start::Start;
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params, params_from_iter};
use serde::{Deserialize, Serialize};

use super::{audit, count, execute, rows, sought, storage};
use crate::admission::{Admitted, Output};
use crate::error::ApiResult;
use crate::protocol::{Failure, JobDetail, JobSummary, State, Submission, is_hex, now, show_time};
use crate::queue::Ticket;

/// A shorter part of an id would be in many by chance.
const LEAST_ID_DIGITS: usize = 4;
const SUMMARY: &str = "SELECT id, tenant, name, state, submitted, started, ended, attempts, output,
    printed, removed, stored_bytes, cpu_seconds, error FROM jobs";

/// How a job ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub failure: Option<Failure>,
    pub counters: Counters,
    pub seconds: Option<f64>,
    pub start: Option<Start>,
    pub compiled_share: Option<f64>,
    pub usage: Usage,
}

impl Outcome {
    pub(crate) fn failed(error: &Error) -> Self {
        Self {
            failure: Some(error.into()),
            ..Self::default()
        }
    }

    pub(crate) fn state(&self) -> State {
        match &self.failure {
            None => State::Succeeded,
            Some(it) if it.kind == ErrorKind::Interrupted.name() => State::Cancelled,
            Some(_) => State::Failed,
        }
    }
}

pub(crate) struct Filter<'a> {
    pub tenant: Option<&'a str>,
    pub state: Option<State>,
    /// This is a part of the job's name, or of its id.
    pub name: Option<&'a str>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// This is the id of the last job on the previous page.
    pub after: Option<&'a str>,
}

fn summary(row: &Row<'_>) -> rusqlite::Result<JobSummary> {
    let time = |column| {
        row.get::<_, Option<i64>>(column)
            .map(|time| time.map(show_time))
    };
    let state: String = row.get(3)?;
    Ok(JobSummary {
        id: row.get(0)?,
        tenant: row.get(1)?,
        name: row.get(2)?,
        state: (State::ALL.into_iter().find(|known| known.name() == state))
            .unwrap_or(State::Failed),
        submitted: show_time(row.get(4)?),
        started: time(5)?,
        ended: time(6)?,
        attempts: row.get(7)?,
        output: row.get(8)?,
        printed: row.get(9)?,
        removed: row.get(10)?,
        stored_bytes: count(row, 11)?,
        cpu_seconds: row.get(12)?,
        error: row.get(13)?,
        waiting: None,
    })
}

pub(crate) fn find(db: &Connection, id: &str) -> ApiResult<Option<JobSummary>> {
    Ok(rows(db, &format!("{SUMMARY} WHERE id = ?"), [id], summary)?.pop())
}

pub(crate) fn detail(db: &Connection, summary: JobSummary) -> ApiResult<JobDetail> {
    let sql =
        "SELECT flags, outcome, error_kind FROM jobs LEFT JOIN details ON job = id WHERE id = ?";
    let texts = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?));
    let (flags, outcome, kind): (Option<String>, Option<String>, Option<String>) =
        rows(db, sql, [&summary.id], texts)?
            .pop()
            .unwrap_or_default();
    let outcome: Option<Outcome> = outcome
        .map(|text| serde_json::from_str(&text))
        .transpose()?;
    let outcome = outcome.unwrap_or_default();
    let remembered = kind
        .zip(summary.error.clone())
        .map(|(kind, message)| Failure {
            kind,
            message,
            details: Vec::new(),
            help: None,
        });
    Ok(JobDetail {
        summary,
        flags: serde_json::from_str(flags.as_deref().unwrap_or("{}"))?,
        failure: outcome.failure.or(remembered),
        counters: outcome.counters,
        seconds: outcome.seconds,
        start: outcome.start,
        compiled_share: outcome.compiled_share,
    })
}

/// Lists the jobs that match `filter`, newest first.
pub(crate) fn list(
    db: &Connection,
    filter: &Filter<'_>,
    most: usize,
) -> ApiResult<Vec<JobSummary>> {
    let text = |text: &str| Value::Text(text.into());
    let sought = filter.name.map(sought);
    // This condition comes first, so that its value is the first parameter.
    let by_name = match &sought {
        Some(part) if part.len() >= LEAST_ID_DIGITS && is_hex(part, part.len()) => {
            "(instr(folded_name, ?1) OR number IN (SELECT number FROM jobs WHERE instr(id, ?1)))"
        }
        _ => "instr(folded_name, ?1)",
    };
    let conditions = [
        (by_name, sought.as_deref().map(text)),
        ("tenant = ?", filter.tenant.map(text)),
        ("state = ?", filter.state.map(|state| text(state.name()))),
        ("submitted >= ?", filter.since.map(Value::Integer)),
        ("submitted < ?", filter.until.map(Value::Integer)),
        (
            "number < (SELECT number FROM jobs WHERE id = ?)",
            filter.after.map(text),
        ),
    ];
    let given = conditions
        .into_iter()
        .filter_map(|(sql, value)| Some((format!(" AND {sql}"), value?)));
    let (sql, mut values): (String, Vec<_>) = given.unzip();
    values.push(Value::Integer(most as i64));
    let sql = format!("{SUMMARY} WHERE true{sql} ORDER BY number DESC LIMIT ?");
    rows(db, &sql, params_from_iter(values), summary)
}

/// Returns the id and the request's hash of the job that this idempotency key has started.
pub(crate) fn requested(
    db: &Connection,
    tenant: &str,
    key: &str,
) -> ApiResult<Option<(String, String)>> {
    let sql = "SELECT id, request_hash FROM jobs WHERE tenant = ? AND request_key = ?";
    Ok(rows(db, sql, [tenant, key], |row| Ok((row.get(0)?, row.get(1)?)))?.pop())
}

pub(crate) fn queued_count(db: &Connection, tenant: &str) -> ApiResult<usize> {
    let sql = "SELECT count(*) FROM jobs WHERE tenant = ? AND state = 'queued'";
    Ok(rows(db, sql, [tenant], |row| count(row, 0))?[0] as usize)
}

/// `request` holds the request's idempotency key, if it has one, and its hash.
pub(crate) fn add(
    db: &Connection,
    ticket: &Ticket,
    job: &Admitted,
    submission: &str,
    request: (Option<&str>, &str),
) -> ApiResult<()> {
    let output = match &job.output {
        Output::Dataset(path) => path.clone(),
        Output::Kept | Output::Printed => format!("job://{}", ticket.id),
    };
    let flags = serde_json::to_string(&job.flags)?;
    let sql = "INSERT INTO jobs (id, tenant, name, folded_name, state, submitted, output, printed,
        stored_bytes, cores, memory, request_key, request_hash)
        VALUES (?, ?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?)";
    let values = params![
        ticket.id,
        ticket.tenant,
        job.name,
        job.name.to_lowercase(),
        now(),
        output,
        matches!(job.output, Output::Printed),
        (submission.len() + flags.len()) as i64,
        ticket.cores as i64,
        ticket.memory as i64,
        request.0,
        request.1,
    ];
    execute(db, sql, values)?;
    execute(
        db,
        "INSERT INTO details VALUES (?, ?, NULL, ?)",
        [&ticket.id, &flags, submission],
    )
    .map(drop)
}

pub(crate) fn submission(db: &Connection, id: &str) -> ApiResult<Option<Submission>> {
    let sql = "SELECT submission FROM details WHERE job = ?";
    let text: Option<String> = rows(db, sql, [id], |row| row.get(0))?.pop();
    Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
}

/// Lists the jobs in `state`, oldest first.
pub(crate) fn in_state(db: &Connection, state: State) -> ApiResult<Vec<Ticket>> {
    let sql = "SELECT id, tenant, cores, memory FROM jobs WHERE state = ? ORDER BY number";
    rows(db, sql, [state.name()], |row| {
        Ok(Ticket {
            id: row.get(0)?,
            tenant: row.get(1)?,
            cores: count(row, 2)?,
            memory: count(row, 3)?,
        })
    })
}

/// Marks the job as running and returns the attempt's number, or `None` if it is no longer queued.
pub(crate) fn start(db: &Connection, id: &str) -> ApiResult<Option<u32>> {
    let sql = "UPDATE jobs SET state = 'running', started = ?, attempts = attempts + 1
               WHERE id = ? AND state = 'queued' RETURNING attempts";
    Ok(rows(db, sql, params![now(), id], |row| row.get(0))?.pop())
}

/// Queues the job again, and counts what its attempt has used. If it is marked as cancelled, this
/// changes nothing and returns false.
pub(crate) fn requeue(db: &Connection, id: &str, usage: &Usage) -> ApiResult<bool> {
    let sql = "UPDATE jobs SET state = 'queued', cpu_seconds = cpu_seconds + ?
               WHERE id = ? AND NOT is_cancelled RETURNING tenant";
    let values = params![usage.cpu_seconds, id];
    match rows(db, sql, values, |row| row.get::<_, String>(0))?.pop() {
        Some(tenant) => audit::add_usage(db, &tenant, usage, State::Queued).map(|()| true),
        None => Ok(false),
    }
}

pub(crate) fn mark_cancelled(db: &Connection, id: &str) -> ApiResult<()> {
    execute(db, "UPDATE jobs SET is_cancelled = 1 WHERE id = ?", [id]).map(drop)
}

/// This is the commit of a result that the server keeps. Only the first call for a job counts.
pub(crate) fn finish(db: &Connection, id: &str, outcome: &Outcome, bytes: u64) -> ApiResult<()> {
    let (state, failure, json) = (
        outcome.state(),
        outcome.failure.as_ref(),
        serde_json::to_string(outcome)?,
    );
    let sql = "UPDATE jobs SET state = ?, ended = ?, stored_bytes = stored_bytes + ?,
               cpu_seconds = cpu_seconds + ?, error = ?, error_kind = ?
               WHERE id = ? AND ended IS NULL RETURNING tenant";
    let values = params![
        state.name(),
        now(),
        bytes as i64 + json.len() as i64,
        outcome.usage.cpu_seconds,
        failure.map(|failure| escape::excerpt(failure.message.as_bytes(), 300)),
        failure.map(|failure| &failure.kind),
        id,
    ];
    let Some(tenant) = rows(db, sql, values, |row| row.get::<_, String>(0))?.pop() else {
        return Ok(());
    };
    execute(
        db,
        "UPDATE details SET outcome = ? WHERE job = ?",
        [&json, id],
    )?;
    storage::release(db, id)?;
    audit::add_usage(db, &tenant, &outcome.usage, state)?;
    audit::record(db, Some(&tenant), None, state.name(), id)
}
