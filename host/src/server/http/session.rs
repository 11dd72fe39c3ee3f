//! Signing in and out, and what the pages need to know to offer a form.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::App;
use super::access::{COOKIE, Caller};
use crate::job::submission::check_submitter;
use crate::job::{self, Setting};
use crate::protocol::Page;
use crate::server::database::{audit, tokens};
use crate::server::error::{ApiError, ApiResult};

fn describe(app: &App, caller: &Caller, session: Option<&str>) -> Json<Value> {
    let tenant = app.shared.tenant_of(&caller.token).ok();
    Json(json!({
        "tenant": tenant.map(|it| it.0),
        "operator": caller.token.is_operator,
        "csrf": session.map(Caller::csrf),
        "limits": tenant.map(|it| it.1.ceilings.0.clone()).unwrap_or_default(),
        "max_upload_bytes": tenant.map_or(0, |it| it.1.max_upload),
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
    describe(&app, &caller, caller.has_cookie.then_some(&caller.secret))
}

pub(super) async fn begin(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> ApiResult<impl IntoResponse> {
    // Or a session could make itself last for ever.
    if caller.has_cookie {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "signing in needs a token",
        ));
    }
    let session = app.in_turn(&caller, |shared, token| {
        shared.database.write(|db| {
            audit::record(db, token.tenant.as_deref(), Some(&token.id), "sign-in", "")?;
            tokens::begin_session(db, token)
        })
    });
    let session = session.await?;
    Ok((
        cookie(&app, &session, tokens::SESSION_LIFE.as_secs()),
        describe(&app, &caller, Some(&session)),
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
    let all = job::flags().iter();
    let allowed = all.filter(|it| check_submitter(&Setting::new(it.name, String::new())).is_ok());
    let describe = |it: &job::FlagInfo| {
        json!({
            "name": it.name, "section": it.section, "value": it.value, "help": it.help,
            "repeats": it.rules.repeats,
        })
    };
    Json(Page {
        items: allowed.map(describe).collect(),
        next: None,
    })
}
