//! The routes. `openapi.json` documents them, and the tests hold them to it.

mod access;
mod connections;
mod contents;
mod datasets;
mod download;
mod events;
mod jobs;
mod operator;
mod pages;
mod paging;
mod refusals;
mod results;
mod session;
mod uploads;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

pub(crate) use connections::{serve, tls_acceptor};

use super::Shared;
use super::error::{ApiError, ApiResult, Cause};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

#[derive(Clone)]
struct App {
    shared: Arc<Shared>,
    traffic: Arc<access::Traffic>,
}

impl App {
    /// Runs work that may wait for the database or the disk, on a thread that can block.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Shared>) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        let shared = Arc::clone(&self.shared);
        let done = tokio::task::spawn_blocking(move || work(&shared)).await;
        done.map_err(|error| ApiError::internal(error, false))?
    }

    fn is_https(&self) -> bool {
        self.shared.config.tls.is_some() || self.shared.config.behind_tls_proxy
    }
}

fn router(app: &App) -> Router {
    Router::new()
        .route("/metrics", get(operator::metrics))
        .route(
            "/v1/session",
            get(session::show).post(session::begin).delete(session::end),
        )
        .route("/v1/flags", get(session::flags))
        .route("/v1/uploads/{sha256}", get(uploads::show).put(uploads::put))
        .route("/v1/jobs", get(jobs::list).post(jobs::submit))
        .route("/v1/jobs/{id}", get(jobs::show))
        .route("/v1/jobs/{id}/cancel", post(jobs::cancel))
        .route("/v1/jobs/{id}/rerun", post(jobs::rerun))
        .route("/v1/jobs/{id}/events", get(events::stream))
        .route("/v1/jobs/{id}/report", get(results::report))
        .route(
            "/v1/jobs/{id}/files",
            get(results::list).delete(results::remove),
        )
        .route("/v1/jobs/{id}/files/{*name}", get(results::download))
        .route("/v1/jobs/{id}/archive", get(results::archive))
        .route("/v1/jobs/{id}/preview", get(results::preview))
        .route("/v1/jobs/{id}/submission", get(jobs::submission))
        .route("/v1/datasets", get(datasets::list))
        .route("/v1/datasets/{name}/files", get(datasets::files))
        .route("/v1/datasets/{name}/files/{*path}", get(datasets::download))
        .route("/v1/datasets/{name}/archive", get(datasets::archive))
        .route("/v1/datasets/{name}/preview", get(datasets::preview))
        .route("/v1/usage", get(operator::usage))
        .route("/v1/usage/free", post(operator::free))
        .route("/v1/queue", get(operator::queue))
        .route("/v1/audit", get(operator::audit))
        .route_layer(from_fn_with_state(app.clone(), access::check))
        .route("/healthz", get(operator::health))
        .route("/v1/openapi.json", get(pages::openapi))
        .route("/", get(pages::index))
        .route("/pages/{name}", get(pages::file))
        .layer(from_fn_with_state(app.clone(), finish))
        .with_state(app.clone())
}

/// Gives every error the same form, and every response the headers that keep a browser safe.
async fn finish(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let status = response.status();
    match response.extensions().get::<Cause>() {
        Some(Cause(Some(cause))) => (app.shared.log)(&format!("error: a request failed: {cause}")),
        None if status.is_client_error() || status.is_server_error() => {
            let said = axum::body::to_bytes(response.into_body(), 4096)
                .await
                .unwrap_or_default();
            let message = match status {
                StatusCode::NOT_FOUND => "there is no such route; see /v1/openapi.json".into(),
                StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method".into(),
                _ => String::from_utf8_lossy(&said),
            };
            response = ApiError::new(status, message).into_response();
        }
        _ => {}
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (response.headers_mut())
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
