//! A job's result and report. They are always attachments, so a browser shows none as a page.

use std::io::{self, SeekFrom};
use std::path::PathBuf;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use axum::{Extension, Json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;

use super::App;
use super::access::Caller;
use super::paging::Paging;
use crate::error::{ApiError, ApiResult};
use crate::protocol::{self, FileEntry, JobDetail, JobSummary, Page};

const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

fn has_result(job: &JobSummary) -> bool {
    job.state == protocol::State::Succeeded && !job.removed && job.output.starts_with("job://")
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<FileEntry>>> {
    app.in_turn(&caller, move |shared, token| {
        let files = match has_result(&shared.database.read(|db| token.job(db, &id))?) {
            true => shared.folder.job(&id).result()?,
            false => Vec::new(),
        };
        let entry = |(name, bytes)| FileEntry {
            name,
            bytes: Some(bytes),
        };
        paging
            .of_sorted(files.into_iter().map(entry), |file| file.name.clone())
            .map(Json)
    })
    .await
}

pub(super) async fn remove(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> ApiResult<Json<JobDetail>> {
    app.in_turn(&caller, move |shared, token| {
        shared.remove(token, &id)?;
        shared.job_detail(token, &id).map(Json)
    })
    .await
}

pub(super) async fn download(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path((id, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    let path = app.blocking(move |shared| {
        let job = shared.database.read(|db| caller.token.job(db, &id))?;
        let is_inside = name.split('/').all(|part| !["", ".", ".."].contains(&part));
        let path = shared.folder.job(&id).files().join(&name);
        let found = (has_result(&job) && is_inside)
            .then_some(path)
            .filter(|path| is_plain_file(path));
        found.ok_or_else(|| ApiError::not_found(format!("job {id} has no file {name}")))
    });
    let path = path.await?;
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    attachment(path, &name, "application/octet-stream", &headers).await
}

#[derive(Deserialize)]
pub(super) struct Format {
    format: Option<String>,
}

pub(super) async fn report(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(Format { format }): Query<Format>,
) -> ApiResult<Response> {
    let (extension, kind) = match format.as_deref() {
        None | Some("json") => ("json", "application/json"),
        Some("html") => ("html", "text/html; charset=utf-8"),
        Some(_) => return Err(ApiError::invalid("format must be json or html")),
    };
    let name = format!("report-{id}.{extension}");
    let path = app.blocking(move |shared| {
        let job = shared.database.read(|db| caller.token.job(db, &id))?;
        let found = Some(shared.folder.job(&id).report(extension))
            .filter(|path| job.state.has_ended() && is_plain_file(path));
        found.ok_or_else(|| ApiError::not_found(format!("job {id} has no report")))
    });
    attachment(path.await?, &name, kind, &HeaderMap::new()).await
}

/// Returns whether `path` is a file, and no part of the path is a link.
fn is_plain_file(path: &std::path::Path) -> bool {
    path.canonicalize()
        .is_ok_and(|real| real == path && real.is_file())
}

/// Returns the range's first byte, and the one after its last. Any other kind of range gives
/// `None`, which means the whole file.
fn range(headers: &HeaderMap, length: u64) -> Option<(u64, u64)> {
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
    Some((first.parse().ok()?, last.saturating_add(1).min(length))).filter(|_| length > 0)
}

async fn attachment(
    path: PathBuf,
    name: &str,
    kind: &str,
    headers: &HeaderMap,
) -> ApiResult<Response> {
    let mut file = tokio::fs::File::open(path).await?;
    let length = file.metadata().await?.len();
    let name = utf8_percent_encode(name, IN_FILE_NAME);
    let mut response = Response::builder()
        .header(header::CONTENT_TYPE, kind)
        .header(
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        )
        .header(header::ACCEPT_RANGES, "bytes");
    let (start, end) = match range(headers, length) {
        None => (0, length),
        Some((start, end)) if start >= end => {
            let message = format!("the range is outside the file's {length} bytes");
            return Err(ApiError::new(StatusCode::RANGE_NOT_SATISFIABLE, message));
        }
        Some((start, end)) => {
            response = (response.status(StatusCode::PARTIAL_CONTENT)).header(
                header::CONTENT_RANGE,
                format!("bytes {start}-{}/{length}", end - 1),
            );
            (start, end)
        }
    };
    file.seek(SeekFrom::Start(start)).await?;
    let body = Body::from_stream(ReaderStream::with_capacity(
        file.take(end - start),
        128 << 10,
    ));
    Ok(response
        .header(header::CONTENT_LENGTH, end - start)
        .body(body)
        .map_err(io::Error::other)?)
}
