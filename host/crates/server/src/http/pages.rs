//! The files that the binary holds for browsers.

use axum::extract::Path;
use axum::http::header;
use axum::response::{Html, IntoResponse};

use crate::error::{ApiError, ApiResult};

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../pages/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "audit.js",
    "base.css",
    "datasets.js",
    "dom.js",
    "download.js",
    "format.js",
    "forms.css",
    "icon.svg",
    "job-cancel.js",
    "job-details.js",
    "job-events.js",
    "job-failure.js",
    "job-log.js",
    "job-progress.js",
    "job-result.js",
    "job-steps.js",
    "job-tasks.js",
    "job.css",
    "job.js",
    "jobs.js",
    "leaving.js",
    "main.js",
    "paged.js",
    "patch.js",
    "preview.js",
    "queue.js",
    "sign-in.js",
    "submit-draft.js",
    "submit-fields.js",
    "submit-flags.js",
    "submit-remarks.js",
    "submit-send.js",
    "submit.js",
    "tables.css",
    "tabs.js",
    "timers.js",
    "upload.js",
    "usage.js",
    "waiting.js",
    "widgets.css",
    "widgets.js",
];

pub(super) async fn index() -> Html<&'static str> {
    Html(include_str!("../pages/index.html"))
}

pub(super) async fn file(Path(name): Path<String>) -> ApiResult<impl IntoResponse> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| ApiError::not_found("there is no such page"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *text))
}

pub(super) async fn openapi() -> impl IntoResponse {
    let kind = (header::CONTENT_TYPE, "application/json");
    ([kind], include_str!("openapi.json"))
}
