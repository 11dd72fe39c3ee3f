//! `/v1/jobs/ID/events`, as server-sent events.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::sync::watch;

use super::App;
use super::access::{Caller, authenticate};
use crate::database::jobs;
use crate::error::{ApiError, ApiResult};
use crate::events;
use crate::protocol::{JobEvent, Waiting};

/// A quiet stream checks this often that its token is still valid.
const CHECK: Duration = Duration::from_secs(2);
/// A comment is sent this often, so each side can tell that the other is still there.
const HEARTBEAT: Duration = Duration::from_secs(14);
/// A job that logs fast costs each watcher one read in this time, and not one for each line.
const LEAST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
pub(super) struct Following {
    follow: Option<bool>,
}

struct Watcher {
    app: App,
    caller: Caller,
    id: String,
    offset: u64,
    follows: bool,
    changes: Option<watch::Receiver<()>>,
    has_ended: bool,
    /// The client was last told this of the job's place in the queue.
    waiting: Option<Waiting>,
}

pub(super) async fn stream(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(following): Query<Following>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    let last = headers
        .get("last-event-id")
        .map(|value| value.to_str().ok()?.parse::<u32>().ok());
    let last = last
        .map(|number| number.ok_or_else(|| ApiError::invalid("Last-Event-ID is no event's id")));
    let mut watcher = Watcher {
        changes: app
            .shared
            .active_job(&id)
            .map(|job| job.changed.subscribe()),
        offset: last.transpose()?.unwrap_or(0).into(),
        follows: following.follow.unwrap_or(true),
        has_ended: false,
        waiting: None,
        app,
        caller,
        id,
    };
    let first = format!("retry: 1000\n\n{}", watcher.read().await?);
    let rest = futures_util::stream::unfold(watcher, |mut watcher| async {
        Some((watcher.next().await?, watcher))
    });
    let texts = futures_util::StreamExt::chain(futures_util::stream::iter([first]), rest);
    let body = Body::from_stream(futures_util::StreamExt::map(texts, Ok::<_, Infallible>));
    // The second header keeps nginx from holding events back.
    let headers = [
        (header::CONTENT_TYPE.as_str(), "text/event-stream"),
        ("x-accel-buffering", "no"),
    ];
    Ok((headers, body).into_response())
}

impl Watcher {
    /// Returns the next text to send, or `None` at the end or once the token has stopped working.
    async fn next(&mut self) -> Option<String> {
        let began = Instant::now();
        while !self.has_ended {
            let text = self.read().await.ok()?;
            if !text.is_empty() {
                return Some(text);
            }
            if !self.follows {
                break;
            }
            if began.elapsed() > HEARTBEAT {
                return Some(":\n\n".into());
            }
            tokio::time::sleep(LEAST_PAUSE).await;
            match &mut self.changes {
                Some(changes) => drop(tokio::time::timeout(CHECK, changes.changed()).await),
                None => {
                    self.changes = self
                        .app
                        .shared
                        .active_job(&self.id)
                        .map(|job| job.changed.subscribe())
                }
            }
        }
        None
    }

    async fn read(&mut self) -> ApiResult<String> {
        let (caller, id, mut offset) = (self.caller.clone(), self.id.clone(), self.offset);
        let _turn = self.caller.turns.watchers.acquire().await;
        let read = self.app.blocking(move |shared| {
            let token = authenticate(shared, &caller.secret, caller.has_cookie())?;
            // The state is read first, so that no event of a job that has ended is missed.
            let job = shared.database.read(|db| token.job(db, &id))?;
            let text = events::read(&shared.folder.job(&id).events(), &mut offset)?;
            if !(text.is_empty() && job.state.has_ended()) {
                return Ok((text, offset, false, shared.waiting(&job)));
            }
            let job = Box::new(shared.database.read(|db| jobs::detail(db, job))?);
            let end = serde_json::to_string(&JobEvent::End { job })?;
            Ok((format!("data: {end}\n\n"), offset, true, None))
        });
        let (mut text, waiting);
        (text, self.offset, self.has_ended, waiting) = read.await?;
        if let Some(new) = waiting.clone().filter(|_| waiting != self.waiting) {
            text += &format!(
                "data: {}\n\n",
                serde_json::to_string(&JobEvent::Waiting(new))?
            );
        }
        self.waiting = waiting;
        Ok(text)
    }
}
