//! Tokens, and the browser sessions that stand for them. Only their hashes are stored.

use std::time::Duration;

use mrhost_core::hash::{Sha256, hex};
use rusqlite::{Connection, Row, params};
use serde_json::{Value, json};

use super::{execute, rows};
use crate::error::ApiResult;
use crate::protocol::{now, random_hex, show_time};

pub(crate) const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const SESSIONS_PER_TOKEN: i64 = 100;

#[derive(Clone)]
pub(crate) struct Token {
    pub id: String,
    pub tenant: Option<String>,
    pub is_operator: bool,
}

/// A secret has 192 random bits, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> String {
    hex(&Sha256::of(secret))
}

fn token(row: &Row<'_>) -> rusqlite::Result<Token> {
    Ok(Token {
        id: row.get(0)?,
        tenant: row.get(1)?,
        is_operator: row.get(2)?,
    })
}

/// Makes a token, and returns its id and its secret, which contains the id.
pub(crate) fn create(
    db: &Connection,
    tenant: Option<&str>,
    is_operator: bool,
    life: Option<Duration>,
) -> ApiResult<(String, String)> {
    let id = random_hex(4);
    let secret = format!("mrh_{id}_{}", random_hex(24));
    let expires = life.map(|life| now() + life.as_millis() as i64);
    let values = params![id, hash(&secret), tenant, is_operator, now(), expires];
    execute(
        db,
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, NULL)",
        values,
    )?;
    Ok((id, secret))
}

/// Finds a token that is still valid, by its own secret or by a session's.
pub(crate) fn find(db: &Connection, secret: &str, is_session: bool) -> ApiResult<Option<Token>> {
    let by = match is_session {
        true => "id = (SELECT token FROM sessions WHERE hash = ?1 AND expires > ?2)",
        false => "hash = ?1",
    };
    let sql = format!(
        "SELECT id, tenant, is_operator FROM tokens
         WHERE {by} AND revoked IS NULL AND (expires IS NULL OR expires > ?2)"
    );
    Ok(rows(db, &sql, params![hash(secret), now()], token)?.pop())
}

pub(crate) fn list(db: &Connection) -> ApiResult<Vec<Value>> {
    let sql =
        "SELECT id, tenant, is_operator, created, expires, revoked FROM tokens ORDER BY created";
    rows(db, sql, [], |row| {
        let time = |column| {
            row.get::<_, Option<i64>>(column)
                .map(|time| time.map(show_time))
        };
        let token = token(row)?;
        Ok(json!({
            "id": token.id, "tenant": token.tenant, "operator": token.is_operator,
            "created": time(3)?, "expires": time(4)?, "revoked": time(5)?,
        }))
    })
}

/// Revokes the token that has this id or this secret.
pub(crate) fn revoke(db: &Connection, named: &str) -> ApiResult<Option<Token>> {
    let sql = "UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ? OR hash = ?
               RETURNING id, tenant, is_operator";
    Ok(rows(db, sql, params![now(), named, hash(named)], token)?.pop())
}

/// Returns the new session's secret, which ends in `suffix`.
pub(crate) fn begin_session(db: &Connection, token: &Token, suffix: &str) -> ApiResult<String> {
    let secret = random_hex(24) + suffix;
    let expires = now() + SESSION_LIFE.as_millis() as i64;
    execute(
        db,
        "INSERT INTO sessions VALUES (?, ?, ?)",
        params![hash(&secret), token.id, expires],
    )?;
    let oldest = "DELETE FROM sessions WHERE hash IN
                  (SELECT hash FROM sessions WHERE token = ? ORDER BY expires DESC LIMIT -1 OFFSET ?)";
    execute(db, oldest, params![token.id, SESSIONS_PER_TOKEN])?;
    Ok(secret)
}

pub(crate) fn end_session(db: &Connection, secret: &str) -> ApiResult<()> {
    execute(db, "DELETE FROM sessions WHERE hash = ?", [hash(secret)]).map(drop)
}
