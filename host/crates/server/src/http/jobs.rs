//! `/v1/jobs`.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use futures_util::StreamExt;
use mrhost_core::flag::show_size;
use serde::Deserialize;

use super::App;
use super::access::Caller;
use super::paging::{Paging, time};
use crate::Shared;
use crate::database::jobs;
use crate::database::tokens::Token;
use crate::error::{ApiError, ApiResult};
use crate::protocol::{self, JobDetail, JobSummary, Page, Submission};

const MAX_BODY_BYTES: usize = 2 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_KEY_BYTES: usize = 100;

#[derive(Deserialize)]
pub(super) struct Search {
    state: Option<protocol::State>,
    name: Option<String>,
    since: Option<String>,
    until: Option<String>,
    tenant: Option<String>,
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<JobSummary>>> {
    app.in_turn(&caller, move |shared, token| {
        let filter = jobs::Filter {
            tenant: search
                .tenant
                .as_deref()
                .or(token.tenant.as_deref().filter(|_| !token.is_operator)),
            state: search.state,
            name: search.name.as_deref(),
            since: time("since", search.since.as_deref())?,
            until: time("until", search.until.as_deref())?,
            after: paging.after.as_deref(),
        };
        shared.database.read(|db| {
            filter.after.map(|id| token.job(db, id)).transpose()?;
            let read = |most| match filter.tenant.is_none_or(|tenant| token.sees(tenant)) {
                true => {
                    let found = jobs::list(db, &filter, most)?.into_iter();
                    Ok(found.map(|job| shared.with_waiting(job)).collect())
                }
                false => Ok(Vec::new()),
            };
            paging.page(read, |job| job.id.clone()).map(Json)
        })
    })
    .await
}

pub(super) async fn show(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> ApiResult<Json<JobDetail>> {
    app.blocking(move |shared| shared.job_detail(&caller.token, &id).map(Json))
        .await
}

pub(super) async fn cancel(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> ApiResult<Json<JobDetail>> {
    app.in_turn(&caller, move |shared, token| {
        shared.cancel(token, &id)?;
        shared.job_detail(token, &id).map(Json)
    })
    .await
}

pub(super) async fn submission(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> ApiResult<Json<Submission>> {
    app.in_turn(&caller, move |shared, token| {
        Ok(Json(shared.submission(token, &id)?.1))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default)]
    check: bool,
}

type Accepted = ApiResult<(StatusCode, Json<JobDetail>)>;

pub(super) async fn submit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(Wanted { check }): Query<Wanted>,
    headers: HeaderMap,
    body: Body,
) -> Accepted {
    let tenant = app.shared.tenant_of(&caller.token)?.0.to_owned();
    let late = |_| {
        ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request's body took too long",
        )
    };
    let body = tokio::time::timeout(BODY_TIMEOUT, read(body))
        .await
        .map_err(late)??;
    accept(&app, &caller, &headers, move |shared, token, key| {
        let submission: Submission = serde_json::from_slice(&body)
            .map_err(|error| ApiError::invalid(format!("the body is no submission: {error}")))?;
        // The job that this key has started may have written its output since.
        let started = |key| shared.database.read(|db| jobs::requested(db, &tenant, key));
        if check && key.map(started).transpose()?.flatten().is_none() {
            shared.check_paths(token, &submission)?;
        }
        shared.submit(token, &tenant, &submission, key)
    })
    .await
}

pub(super) async fn rerun(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Accepted {
    accept(&app, &caller, &headers, move |shared, token, key| {
        shared.rerun(token, &id, key)
    })
    .await
}

async fn read(body: Body) -> ApiResult<Vec<u8>> {
    let (mut pieces, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(piece) = pieces.next().await {
        bytes.extend(piece.map_err(|_| ApiError::invalid("the request's body broke off"))?);
        if bytes.len() > MAX_BODY_BYTES {
            let message = format!(
                "a submission may be {} of JSON",
                show_size(MAX_BODY_BYTES as u64)
            );
            let refusal = ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message);
            return Err(refusal.with_help("pack many files in a tar or zip file"));
        }
    }
    Ok(bytes)
}

async fn accept(
    app: &App,
    caller: &Caller,
    headers: &HeaderMap,
    submit: impl FnOnce(&Shared, &Token, Option<&str>) -> ApiResult<(String, bool)> + Send + 'static,
) -> Accepted {
    let key = headers
        .get("idempotency-key")
        .map(|key| match key.to_str() {
            Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(key.to_owned()),
            _ => Err(ApiError::invalid(format!(
                "an Idempotency-Key is 1 to {MAX_KEY_BYTES} characters of ASCII"
            ))),
        });
    let key = key.transpose()?;
    let accepted = app.in_turn(caller, move |shared, token| {
        let (id, is_new) = submit(shared, token, key.as_deref())?;
        let status = if is_new {
            StatusCode::CREATED
        } else {
            StatusCode::OK
        };
        Ok((status, Json(shared.job_detail(token, &id)?)))
    });
    app.audited(caller, "refuse", accepted.await).await
}
