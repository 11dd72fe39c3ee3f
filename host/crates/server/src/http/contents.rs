//! What a result and a dataset both give: one file, an archive of all, and a preview.
//!
//! Downloads are always attachments, so a browser shows none as a page.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use axum::Json;
use axum::http::response::Builder;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use mrhost_store::{StoredFile, Version};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::App;
use super::access::Caller;
use super::download::{self, FileRange};
use crate::Shared;
use crate::database::tokens::Token;
use crate::error::{ApiError, ApiResult};
use crate::place::{Place, last_name};
use crate::preview::{self, Preview};

const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Previews take cores and memory that the queue does not count, so few run at once.
static PREVIEWS: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize)]
pub(super) struct Below {
    #[serde(default)]
    pub path: String,
}

/// Finds a place that the token may read.
pub(super) trait Find: FnOnce(&Shared, &Token) -> ApiResult<Place> + Send + 'static {}

impl<F: FnOnce(&Shared, &Token) -> ApiResult<Place> + Send + 'static> Find for F {}

pub(super) fn attachment(name: &str, kind: &str) -> Builder {
    let name = utf8_percent_encode(name, IN_FILE_NAME);
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    (Response::builder().header(header::CONTENT_TYPE, kind))
        .header(header::CONTENT_DISPOSITION, disposition)
}

pub(super) async fn file(
    app: App,
    caller: Caller,
    headers: HeaderMap,
    find: impl Find,
) -> ApiResult<Response> {
    let opened = app.in_line(&caller.turns.downloads, &caller, move |shared, token| {
        let file = find(shared, token)?.file()?;
        let (length, tag) = (file.version.length, entity_tag(&file.version));
        let response = attachment(&download_name(&file), "application/octet-stream")
            .header(header::ACCEPT_RANGES, "bytes")
            .header(header::ETAG, &tag);
        let is_same = headers.get(header::IF_RANGE).is_none_or(|it| *it == tag);
        let (response, range) = match range(&headers, length).filter(|_| is_same) {
            None => (response, 0..length),
            Some(range) if range.is_empty() => {
                let message = format!("the range is outside the file's {length} bytes");
                return Err(ApiError::new(StatusCode::RANGE_NOT_SATISFIABLE, message));
            }
            Some(range) => {
                let given = format!("bytes {}-{}/{length}", range.start, range.end - 1);
                let response = response.status(StatusCode::PARTIAL_CONTENT);
                (response.header(header::CONTENT_RANGE, given), range)
            }
        };
        let response = response.header(header::CONTENT_LENGTH, range.end - range.start);
        Ok((response, FileRange::open(file, range)?))
    });
    let (response, range) = opened.await?;
    let body = download::of_file(app, caller, range);
    Ok(response.body(body).map_err(io::Error::other)?)
}

pub(super) async fn archive(app: App, caller: Caller, find: impl Find) -> ApiResult<Response> {
    let listed = app.in_line(&caller.turns.downloads, &caller, move |shared, token| {
        let place = find(shared, token)?;
        Ok((place.files()?, place.locate(None)?))
    });
    let (files, place) = listed.await?;
    let name = last_name(&place.path);
    let response = attachment(&format!("{name}.zip"), "application/zip");
    let body = download::of_archive(app, caller, place, name, files);
    Ok(response.body(body).map_err(io::Error::other)?)
}

pub(super) async fn preview(
    app: App,
    caller: Caller,
    find: impl FnOnce(&Shared, &Token) -> ApiResult<(Place, preview::Hint)> + Send + 'static,
) -> ApiResult<Json<Preview>> {
    // The work holds both turns, since it goes on even if the client leaves.
    let own_turn = Arc::clone(&caller.turns.previews).acquire_owned().await;
    let turns = (own_turn, PREVIEWS.acquire().await);
    app.blocking(move |shared| {
        let _turns = turns;
        let (place, hint) = find(shared, &caller.token)?;
        preview::preview(shared, &place, &hint).map(Json)
    })
    .await
}

/// Every partition has files of the same names, so its values go before the file's own name.
fn download_name(file: &StoredFile) -> String {
    let folders = file.path().ancestors().skip(1).map(last_name);
    let partitions = folders.take_while(|name| name.contains('='));
    partitions.fold(last_name(file.path()), |name, it| format!("{it}_{name}"))
}

fn entity_tag(version: &Version) -> String {
    format!("\"{:x}-{:x}\"", version.modified, version.length)
}

/// Any range but `FIRST-` and `FIRST-LAST` gives `None`, which means the whole file.
fn range(headers: &HeaderMap, length: u64) -> Option<Range<u64>> {
    let (first, last) = headers
        .get(header::RANGE)?
        .to_str()
        .ok()?
        .strip_prefix("bytes=")?
        .split_once('-')?;
    let last = if last.is_empty() {
        u64::MAX
    } else {
        last.parse().ok()?
    };
    Some(first.parse().ok()?..last.saturating_add(1).min(length)).filter(|_| length > 0)
}
