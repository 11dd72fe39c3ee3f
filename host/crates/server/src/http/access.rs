//! Who is calling, and whether they have had their share of requests.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use hyper::body::{Frame, SizeHint};
use mrhost_core::threads::lock;
use tokio::sync::Semaphore;

use super::connections::Connection;
use super::{App, session};
use crate::Shared;
use crate::config::Tenant;
use crate::database::tokens::{self, Token};
use crate::error::{ApiError, ApiResult};
use crate::protocol::TOKEN_HEADER;

pub(super) const COOKIE: &str = "mrhost-session";
/// A tenant may use this many seconds' worth of its rate at once.
const BURST_SECONDS: f64 = 2.0;
/// This many of a tenant's costly or writing requests run at once. The rest wait without a thread.
const WRITERS: usize = 2;
/// One event wakes all of a job's watchers. They take turns, because each read takes a thread and
/// opens the database.
const WATCHERS: usize = 1;
/// This many of a tenant's downloads read their next piece at once.
const DOWNLOADS: usize = 4;

/// The semaphores that one tenant's requests wait for.
#[derive(Clone)]
pub(super) struct Turns {
    writers: Arc<Semaphore>,
    pub watchers: Arc<Semaphore>,
    pub downloads: Arc<Semaphore>,
    pub previews: Arc<Semaphore>,
}

#[derive(Clone)]
pub(super) struct Caller {
    pub token: Token,
    pub secret: String,
    /// This is set only if `secret` came from a cookie.
    pub link_key: Option<String>,
    pub turns: Turns,
}

impl Caller {
    pub(super) fn has_cookie(&self) -> bool {
        self.link_key.is_some()
    }

    pub(super) fn need_operator(&self) -> ApiResult<()> {
        match self.token.is_operator {
            true => Ok(()),
            false => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "that needs an operator's token",
            )),
        }
    }
}

pub(super) fn authenticate(shared: &Shared, secret: &str, has_cookie: bool) -> ApiResult<Token> {
    let token = shared
        .database
        .read(|db| tokens::find(db, secret, has_cookie))?;
    let has_tenant = |token: &Token| {
        token
            .tenant
            .as_ref()
            .is_some_and(|name| shared.config.tenants.contains_key(name))
    };
    token
        .filter(|token| token.is_operator || has_tenant(token))
        .ok_or_else(|| {
            ApiError::new(
                StatusCode::UNAUTHORIZED,
                "the token is unknown, has expired or has been revoked",
            )
            .with_help("ask the server's operator for a new one")
        })
}

#[derive(Default)]
pub(super) struct Traffic {
    /// The key is the tenant's name. Operators without a tenant share the empty name.
    pub tenants: Mutex<HashMap<String, TenantTraffic>>,
    pub unauthorized: AtomicU64,
}

pub(super) struct TenantTraffic {
    pub open: usize,
    /// This many of the open requests are streams of events.
    pub watching: usize,
    pub requests: u64,
    pub throttled: u64,
    /// The tenant had used this much of its burst at this time.
    spent: (f64, Instant),
    last_request: Instant,
    /// These say when the audit log last got a refusal, by its action.
    pub last_refusals: HashMap<&'static str, Instant>,
    turns: Turns,
}

impl Traffic {
    /// Returns whether clients have stopped making requests, other than to watch events.
    pub(super) fn is_quiet(&self) -> bool {
        let is_quiet = |traffic: &TenantTraffic| {
            traffic.open <= traffic.watching
                && traffic.last_request.elapsed() > Duration::from_millis(300)
        };
        lock(&self.tenants).values().all(is_quiet)
    }

    fn enter(&self, name: &str, limits: &Tenant, is_watching: bool) -> ApiResult<Turns> {
        let tenants = &mut *lock(&self.tenants);
        let own = tenants.entry(name.into()).or_insert_with(|| TenantTraffic {
            open: 0,
            watching: 0,
            requests: 0,
            throttled: 0,
            spent: (0.0, Instant::now()),
            last_request: Instant::now(),
            last_refusals: HashMap::new(),
            turns: Turns {
                writers: Arc::new(Semaphore::new(WRITERS)),
                watchers: Arc::new(Semaphore::new(WATCHERS)),
                downloads: Arc::new(Semaphore::new(DOWNLOADS)),
                previews: Arc::new(Semaphore::new(1)),
            },
        });
        let rate = f64::from(limits.max_rate);
        let spent = (own.spent.0 - own.spent.1.elapsed().as_secs_f64() * rate).max(0.0) + 1.0;
        own.requests += 1;
        let refusal = if own.open >= limits.max_connections {
            format!(
                "you have {} requests open, which is your max-connections",
                own.open
            )
        } else if spent > rate * BURST_SECONDS {
            format!("you are past your max-rate of {rate} requests a second")
        } else {
            own.spent = (spent, Instant::now());
            own.open += 1;
            own.watching += usize::from(is_watching);
            return Ok(own.turns.clone());
        };
        own.throttled += 1;
        Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, refusal))
    }
}

/// A request, which counts against its tenant until the last byte of the response is out.
struct OpenRequest {
    traffic: Arc<Traffic>,
    tenant: String,
    is_watching: bool,
    connection: Option<Arc<Connection>>,
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        if let Some(own) = lock(&self.traffic.tenants).get_mut(&self.tenant) {
            own.open -= 1;
            own.watching -= usize::from(self.is_watching);
            own.last_request = Instant::now();
        }
        self.connection
            .iter()
            .for_each(|connection| connection.set_idle(true));
    }
}

struct CountedBody {
    body: Body,
    _request: OpenRequest,
}

impl HttpBody for CountedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Returns what `Authorization` holds, if it is of this scheme.
fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let given = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (given_scheme, secret) = given.split_once(' ')?;
    (given_scheme.eq_ignore_ascii_case(scheme)).then_some(secret.trim())
}

/// Returns the request's secret, and whether it came from a cookie.
fn credentials(headers: &HeaderMap) -> Option<(&str, bool)> {
    // A proxy's Basic authentication takes `Authorization`, so a token has a second header.
    let own = headers.get(TOKEN_HEADER).and_then(|it| it.to_str().ok());
    if let Some(token) = own.or_else(|| authorization(headers, "bearer")) {
        return Some((token, false));
    }
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let mut cookies = lines
        .flat_map(|line| line.split(';'))
        .filter_map(|cookie| cookie.trim().split_once('='));
    cookies
        .find(|(name, _)| *name == COOKIE)
        .map(|(_, session)| (session, true))
}

pub(super) async fn check(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> ApiResult<Response> {
    // A browser takes any 401 for a refusal of the proxy's login, and would ask for that again.
    let has_login = authorization(request.headers(), "basic").is_some();
    let unauthorized = |error: ApiError| {
        app.traffic.unauthorized.fetch_add(1, Relaxed);
        match has_login {
            true => error.without_challenge(),
            false => error,
        }
    };
    let (secret, has_cookie) = credentials(request.headers())
        .ok_or_else(|| {
            ApiError::new(StatusCode::UNAUTHORIZED, "the request has no token")
                .with_help("set MRHOST_TOKEN, or send Authorization: Bearer TOKEN")
        })
        .map_err(unauthorized)?;
    let (secret, checked) = (secret.to_owned(), secret.to_owned());
    let token = app
        .blocking(move |shared| authenticate(shared, &checked, has_cookie))
        .await;
    let token = token.map_err(unauthorized)?;
    let link_key = has_cookie.then(|| session::check_keys(&secret, &request));
    let link_key = link_key.transpose()?;
    let (tenant, usual) = (token.tenant.clone().unwrap_or_default(), Tenant::default());
    let limits = app.shared.config.tenants.get(&tenant).unwrap_or(&usual);
    let is_watching = request.uri().path().ends_with("/events");
    let turns = app.traffic.enter(&tenant, limits, is_watching)?;
    let open = OpenRequest {
        traffic: Arc::clone(&app.traffic),
        tenant,
        is_watching,
        connection: request.extensions().get().cloned(),
    };
    open.connection
        .iter()
        .for_each(|connection| connection.set_idle(false));
    request.extensions_mut().insert(Caller {
        token,
        secret,
        link_key,
        turns,
    });
    let response = next.run(request).await;
    Ok(response.map(|body| {
        Body::new(CountedBody {
            body,
            _request: open,
        })
    }))
}

impl App {
    /// Runs `work` as [`Self::blocking`] does, once it is the tenant's turn. This is for work that
    /// is costly, or that needs the database's one writer.
    pub(super) async fn in_turn<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&Arc<Shared>, &Token) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        self.in_line(&caller.turns.writers, caller, work).await
    }

    /// Works like [`Self::in_turn`], with any of the tenant's [`Turns`].
    pub(super) async fn in_line<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        caller: &Caller,
        work: impl FnOnce(&Arc<Shared>, &Token) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        // The work holds the turn, since it goes on even if the client leaves.
        let (turn, token) = (
            Arc::clone(turns).acquire_owned().await,
            caller.token.clone(),
        );
        self.blocking(move |shared| {
            let _turn = turn;
            work(shared, &token)
        })
        .await
    }
}
