//! Signing in and out, and what the pages need to know to offer a form.
//!
//! A browser sends a cookie to every port of its host, so the cookie alone gives nothing. The pages
//! keep a random `csrf` that only their own origin can read, and send it in a header. A link or an
//! `EventSource` can have no header, so its URL holds the *link key*, which is good for little else.
//!
//! The link key is the hash of `csrf`, and the cookie ends in the hash of the link key. So each can be
//! checked against the cookie, and none can be found from one that is more exposed.

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use mrhost_engine::Setting;
use mrhost_engine::submission::check_submitter;
use serde_json::{Value, json};

use super::App;
use super::access::{COOKIE, Caller};
use crate::database::{audit, tokens};
use crate::error::{ApiError, ApiResult};
use crate::protocol::{Page, random_hex};

/// Returns whether the request is for a job's events, or for a download.
fn takes_link_key(request: &Request) -> bool {
    let path = request.uri().path();
    let path = (path.strip_prefix("/v1/jobs/")).or(path.strip_prefix("/v1/datasets/"));
    let (_, below) = path
        .and_then(|path| path.split_once('/'))
        .unwrap_or_default();
    request.method() == Method::GET
        && (matches!(below, "events" | "report" | "archive") || below.starts_with("files/"))
}

/// Refuses a request that has only its `cookie`. Otherwise it returns the link key.
pub(super) fn check_keys(cookie: &str, request: &Request) -> ApiResult<String> {
    let of_header = || {
        let csrf = request.headers().get("x-csrf-token")?;
        csrf.to_str().ok().map(tokens::hash)
    };
    let of_link = || {
        let query = request.uri().query().filter(|_| takes_link_key(request));
        let mut query = query?.split('&');
        query.find_map(|pair| pair.strip_prefix("link_key=").map(String::from))
    };
    let given = of_header().or_else(of_link);
    (given.filter(|key| cookie.ends_with(&tokens::hash(key)))).ok_or_else(|| {
        ApiError::new(StatusCode::FORBIDDEN, "a cookie alone gives nothing")
            .with_help("sign in, and send the csrf of that answer as X-CSRF-Token")
    })
}

fn describe(app: &App, caller: &Caller, csrf: Option<&str>) -> Json<Value> {
    let tenant = app.shared.tenant_of(&caller.token).ok();
    Json(json!({
        "tenant": tenant.map(|tenant| tenant.0),
        "operator": caller.token.is_operator,
        "csrf": csrf,
        "link_key": csrf.map(tokens::hash).or_else(|| caller.link_key.clone()),
        "limits": tenant.map(|tenant| tenant.1.ceilings.0.clone()).unwrap_or_default(),
        "max_upload_bytes": tenant.map_or(0, |tenant| tenant.1.max_upload),
        "python_packages": app.shared.config.python.then_some(&app.shared.config.python_packages),
    }))
}

fn cookie(app: &App, session: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let secure = if app.is_https() { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={session}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}");
    [(header::SET_COOKIE, cookie)]
}

pub(super) async fn show(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Json<Value> {
    describe(&app, &caller, None)
}

pub(super) async fn begin(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> ApiResult<impl IntoResponse> {
    // Otherwise a session could renew itself for ever.
    if caller.has_cookie() {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "signing in needs a token",
        ));
    }
    let csrf = random_hex(24);
    let suffix = tokens::hash(&tokens::hash(&csrf));
    let session = app.in_turn(&caller, move |shared, token| {
        shared.database.write(|db| {
            audit::record(db, token.tenant.as_deref(), Some(&token.id), "sign-in", "")?;
            tokens::begin_session(db, token, &suffix)
        })
    });
    let session = session.await?;
    Ok((
        cookie(&app, &session, tokens::SESSION_LIFE.as_secs()),
        describe(&app, &caller, Some(&csrf)),
    ))
}

pub(super) async fn end(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> ApiResult<impl IntoResponse> {
    let secret = caller.secret.clone();
    (app.in_turn(&caller, move |shared, _| {
        shared.database.write(|db| tokens::end_session(db, &secret))
    }))
    .await?;
    Ok((StatusCode::NO_CONTENT, cookie(&app, "", 0)))
}

pub(super) async fn flags() -> Json<Page<Value>> {
    let all = mrhost_engine::flags().iter();
    let allowed =
        all.filter(|flag| check_submitter(&Setting::new(flag.name, String::new())).is_ok());
    let describe = |flag: &mrhost_engine::FlagInfo| {
        json!({
            "name": flag.name, "section": flag.section, "value": flag.value, "help": flag.help,
            "repeats": flag.rules.repeats,
        })
    };
    Json(Page {
        items: allowed.map(describe).collect(),
        next: None,
    })
}
