//! A job's result and report.

use std::io;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;

use super::App;
use super::access::Caller;
use super::contents::{self, Below, Find};
use super::paging::Paging;
use crate::Shared;
use crate::database::tokens::Token;
use crate::error::{ApiError, ApiResult};
use crate::place::ListedFile;
use crate::preview::{Hint, Preview};
use crate::protocol::{FileEntry, JobDetail, Page};

#[derive(Serialize)]
pub(super) struct Files {
    #[serde(flatten)]
    page: Page<FileEntry>,
    total_files: usize,
    total_bytes: u64,
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Files>> {
    app.in_turn(&caller, move |shared, token| {
        let files = match shared.result(token, &id)? {
            // A dataset may have lost the output, or the job may have discarded its records.
            Some(place) if place.find()?.is_some() => place.files()?,
            _ => Vec::new(),
        };
        let entry = |file: ListedFile| FileEntry {
            name: file.name,
            bytes: Some(file.bytes),
        };
        Ok(Json(Files {
            total_files: files.len(),
            total_bytes: files.iter().map(|file| file.bytes).sum(),
            page: paging.of_sorted(files.into_iter().map(entry), |file| file.name.clone())?,
        }))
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

fn at(id: String, path: String) -> impl Find {
    move |shared: &Shared, token: &Token| {
        let none = || ApiError::not_found(format!("job {id} has no result"));
        shared.result(token, &id)?.ok_or_else(none)?.below(&path)
    }
}

pub(super) async fn download(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path((id, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    contents::file(app, caller, headers, at(id, name)).await
}

pub(super) async fn archive(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(Below { path }): Query<Below>,
) -> ApiResult<Response> {
    contents::archive(app, caller, at(id, path)).await
}

pub(super) async fn preview(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(Below { path }): Query<Below>,
) -> ApiResult<Json<Preview>> {
    contents::preview(app, caller, move |shared, token| {
        let mut job = shared.job_detail(token, &id)?;
        let formats = job.flags.remove("output-format");
        let printed_format = formats.and_then(|mut all| all.pop());
        let hint = Hint {
            printed_format: printed_format.filter(|_| job.summary.printed),
        };
        Ok((at(id, path)(shared, token)?, hint))
    })
    .await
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
    let file = tokio::fs::File::open(path.await?).await?;
    let length = file.metadata().await?.len();
    let response = contents::attachment(&name, kind).header(header::CONTENT_LENGTH, length);
    let body = Body::from_stream(ReaderStream::with_capacity(file, 128 << 10));
    Ok(response.body(body).map_err(io::Error::other)?)
}

/// Returns whether `path` is a file, and no part of the path is a link.
fn is_plain_file(path: &std::path::Path) -> bool {
    path.canonicalize()
        .is_ok_and(|real| real == path && real.is_file())
}
