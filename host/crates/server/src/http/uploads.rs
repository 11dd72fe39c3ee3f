//! `/v1/uploads/SHA256`. Each tenant has its own, so a hash tells nothing of another's files.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::{Extension, Json};
use futures_util::StreamExt;
use mrhost_core::hash::{Sha256, hex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::App;
use super::access::Caller;
use crate::database::storage;
use crate::error::{ApiError, ApiResult};
use crate::protocol::is_hex;

const REFUSED: &str = "refuse-upload";
const SILENCE: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct Intended {
    bytes: Option<u64>,
}

pub(super) async fn show(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(sha256): Path<String>,
    Query(intended): Query<Intended>,
) -> ApiResult<Json<Value>> {
    let found = app.in_turn(&caller, move |shared, token| {
        let (tenant, _) = shared.tenant_of(token)?;
        if let Some(bytes) = shared
            .database
            .read(|db| storage::upload_bytes(db, tenant, &sha256))?
        {
            return Ok(Some(Json(json!({ "sha256": sha256, "bytes": bytes }))));
        }
        intended
            .bytes
            .map(|bytes| shared.reserve(token, bytes))
            .transpose()?;
        Ok(None)
    });
    let found = app.audited(&caller, REFUSED, found.await).await?;
    found.ok_or_else(|| ApiError::not_found("you have no such upload"))
}

pub(super) async fn put(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(sha256): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<Value>> {
    let received = receive(&app, &caller, sha256, headers, body).await;
    app.audited(&caller, REFUSED, received).await
}

async fn receive(
    app: &App,
    caller: &Caller,
    sha256: String,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<Value>> {
    if !is_hex(&sha256, 64) {
        return Err(ApiError::invalid(
            "an upload is named by its SHA-256, in lower-case hexadecimal",
        ));
    }
    // With a Transfer-Encoding, the length would not bound the body.
    let length = headers
        .get(header::CONTENT_LENGTH)
        .filter(|_| !headers.contains_key(header::TRANSFER_ENCODING));
    let bytes: u64 = length
        .and_then(|value| value.to_str().ok()?.parse().ok())
        .ok_or_else(|| {
            ApiError::new(
                StatusCode::LENGTH_REQUIRED,
                "an upload needs a Content-Length",
            )
        })?;
    let begin = app.in_turn(caller, move |shared, token| {
        Ok((
            shared.reserve(token, bytes)?,
            tempfile::NamedTempFile::new_in(shared.folder.temporary())?,
        ))
    });
    let (reservation, file) = begin.await?;
    let mut writer = BufWriter::with_capacity(256 << 10, tokio::fs::File::from(file.reopen()?));
    let (mut pieces, mut hasher) = (body.into_data_stream(), Sha256::default());
    let stalled = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the upload has stalled");
    while let Some(piece) = tokio::time::timeout(SILENCE, pieces.next())
        .await
        .map_err(stalled)?
    {
        let piece = piece.map_err(|_| ApiError::invalid("the upload broke off"))?;
        hasher.update(&piece);
        writer.write_all(&piece).await?;
    }
    writer.flush().await?;
    if hex(&hasher.finish()) != sha256 {
        return Err(ApiError::invalid("the bytes do not have that hash")
            .with_help("the file may have changed while it was sent"));
    }
    app.in_turn(caller, move |shared, token| {
        shared.keep_upload(token, file, &sha256, bytes)?;
        drop(reservation);
        Ok(Json(json!({ "sha256": sha256, "bytes": bytes })))
    })
    .await
}
