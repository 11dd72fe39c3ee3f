//! Requests that are sent again until the server answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use mrhost_core::cancel::{Cancel, POLL};
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::event::{self, Event, Observer};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use serde::de::DeserializeOwned;
use url::Url;

use crate::protocol::{ErrorBody, Refusal, TOKEN_HEADER};

/// A server that has answered before may be away this long, as for a restart.
const PATIENCE: Duration = Duration::from_secs(600);
/// The wait is short for a server that has never been reached, as its address may be wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// The server may be silent this long. A stream of events has a line every 15 seconds.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client {
    http: reqwest::blocking::Client,
    server: Url,
    token: String,
    /// A proxy wants this name and password. They are kept out of `server`, which messages show.
    proxy_login: Option<(String, String)>,
    was_reached: Arc<AtomicBool>,
    pub(super) cancel: Cancel,
    pub(super) observer: Observer,
}

/// Counts the time since the server last answered.
#[derive(Default)]
pub(super) struct Outage {
    since: Option<Instant>,
    has_warned: bool,
}

impl Client {
    pub fn new(
        server: &str,
        token: &str,
        cancel: &Cancel,
        observer: impl Fn(Event<'_>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let url = Url::parse(server).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut server = url.ok_or_else(|| {
            Error::usage("the server's address must start with http:// or https://")
                .with_help("such as MRHOST_SERVER=http://127.0.0.1:8700")
        })?;
        let proxy_login = take_login(&mut server);
        if !token.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::usage("MRHOST_TOKEN holds more than a token"));
        }
        #[allow(deprecated, reason = "the other provider adds minutes to every build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::blocking::Client::builder()
            .timeout(SILENCE)
            .connect_timeout(Duration::from_secs(10))
            .tcp_keepalive(Duration::from_secs(15))
            .redirect(reqwest::redirect::Policy::none());
        let observer: Observer = Arc::new(observer);
        let is_loopback = match server.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            _ => server.domain() == Some("localhost"),
        };
        if is_loopback {
            builder = builder.no_proxy();
        }
        if server.scheme() == "http" {
            // Loading the system's certificates would take longer than a small job.
            builder = builder.tls_certs_only([]);
            if !is_loopback {
                event::warn(&observer, "the token travels in the clear; use https://");
            }
        }
        let http = builder.build();
        Ok(Self {
            http: http.map_err(|error| fault("cannot set up HTTP", &error))?,
            server,
            token: token.trim().into(),
            proxy_login,
            was_reached: Arc::default(),
            cancel: cancel.clone(),
            observer,
        })
    }

    /// Runs `work` so that a signal ends the wait at once, even for a silent server.
    pub fn interruptibly<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        self.cancel.run_blocking(move || work(&this))?
    }

    /// Returns the address of the job's page.
    pub fn page_of(&self, id: &str) -> String {
        format!("{}/#/jobs/{id}", self.server.as_str().trim_end_matches('/'))
    }

    pub(super) fn url(&self, path: &[&str]) -> Url {
        let mut url = self.server.clone();
        (url.path_segments_mut().expect("an HTTP address has a path"))
            .pop_if_empty()
            .push("v1")
            .extend(path);
        url
    }

    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.proxy_login {
            Some((name, password)) => {
                (request.basic_auth(name, Some(password))).header(TOKEN_HEADER, &self.token)
            }
            None => request.bearer_auth(&self.token),
        }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, method: Method, url: Url) -> Result<T> {
        let bytes = self.bytes(|| Ok(self.request(method.clone(), url.clone())))??;
        parse(&bytes)
    }

    /// Returns the whole body of the answer, or the server's refusal.
    pub(super) fn bytes(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
    ) -> Result<Result<bytes::Bytes, Refusal>> {
        let mut outage = Outage::default();
        loop {
            match self.send(&request, &mut outage)?.map(Response::bytes) {
                Ok(Ok(bytes)) => return Ok(Ok(bytes)),
                Ok(Err(error)) => self.pause(&mut outage, self.lost(&error))?,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    /// The request must be safe to repeat.
    pub(super) fn send(
        &self,
        request: impl Fn() -> Result<RequestBuilder>,
        outage: &mut Outage,
    ) -> Result<Result<Response, Refusal>> {
        loop {
            let response = match request()?.send() {
                Ok(response) => response,
                Err(error) => {
                    self.was_reached.fetch_or(!error.is_connect(), Relaxed);
                    self.pause(outage, self.lost(&error))?;
                    continue;
                }
            };
            self.was_reached.store(true, Relaxed);
            let status = response.status();
            if status.is_success() {
                return Ok(Ok(response));
            }
            let asked = retry_after(&response);
            let body = response.bytes();
            let refusal = body
                .as_ref()
                .ok()
                .and_then(|bytes| parse::<ErrorBody>(bytes).ok());
            let passing = match refusal {
                Some(it) if ["rate", "unavailable", "timeout"].contains(&&*it.error.code) => {
                    it.error.into()
                }
                Some(it) => return Ok(Err(it.error)),
                None => {
                    let error = Error::new(ErrorKind::Io, format!("{} says {status}", self.server));
                    if status == reqwest::StatusCode::UNAUTHORIZED {
                        return Err(error.with_help(
                            "give the proxy's login in MRHOST_SERVER, as https://NAME:PASSWORD@HOST",
                        ));
                    }
                    // A proxy gives these when it limits requests, or while the server is away.
                    if body.is_ok() && !matches!(status.as_u16(), 429 | 502..=504) {
                        return Err(error.with_help("check that MRHOST_SERVER names mrhost serve"));
                    }
                    error
                }
            };
            self.pause_at_least(asked.unwrap_or_default(), outage, passing)?;
        }
    }

    pub(super) fn lost(&self, error: &dyn std::error::Error) -> Error {
        fault(&format!("cannot reach {}", self.server), error)
            .with_help("check MRHOST_SERVER, and that mrhost serve runs there")
    }

    /// Waits before another try, or gives up with `error`.
    pub(super) fn pause(&self, outage: &mut Outage, error: Error) -> Result<()> {
        self.pause_at_least(Duration::ZERO, outage, error)
    }

    fn pause_at_least(&self, asked: Duration, outage: &mut Outage, error: Error) -> Result<()> {
        if asked > PATIENCE {
            let seconds = asked.as_secs();
            return Err(error.with_help(format!("it asks to be tried again in {seconds} seconds")));
        }
        let lasted = outage.since.get_or_insert_with(Instant::now).elapsed();
        let was_reached = self.was_reached.load(Relaxed);
        if lasted
            > if was_reached {
                PATIENCE
            } else {
                FIRST_PATIENCE
            }
        {
            return Err(error);
        }
        if lasted + asked > FIRST_PATIENCE && !std::mem::replace(&mut outage.has_warned, true) {
            event::warn(
                &self.observer,
                &format!("{}; trying again", error.message()),
            );
        }
        let backoff = (lasted / 4).clamp(2 * POLL, Duration::from_secs(3));
        let until = Instant::now() + backoff.max(asked);
        while Instant::now() < until {
            self.cancel.check()?;
            thread::sleep(POLL);
        }
        Ok(())
    }
}

/// Removes the name and password from `url`, and returns them if it had a name.
fn take_login(url: &mut Url) -> Option<(String, String)> {
    let decode = |text| String::from(percent_decode_str(text).decode_utf8_lossy());
    let (name, password) = (decode(url.username()), decode(url.password().unwrap_or("")));
    let _ = (url.set_password(None), url.set_username(""));
    (!name.is_empty()).then_some((name, password))
}

/// Returns the wait that `Retry-After` asks for, which it gives as seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        SystemTime::from(date)
            .duration_since(SystemTime::now())
            .ok()
    })
}

fn fault(message: &str, error: &dyn std::error::Error) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last();
    Error::new(ErrorKind::Io, message).with_detail("cause", cause.unwrap_or(error).to_string())
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| fault("cannot read the server's answer", &error))
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind = match &*refusal.code {
            "invalid" | "unauthorized" | "forbidden" => ErrorKind::Usage,
            "not-found" | "conflict" => ErrorKind::Data,
            "quota" | "too-large" => ErrorKind::Limit,
            _ => ErrorKind::Io,
        };
        let error = Self::new(kind, refusal.message);
        refusal.help.into_iter().fold(error, Self::with_help)
    }
}
