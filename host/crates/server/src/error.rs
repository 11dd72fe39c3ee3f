//! The one form in which the server refuses or fails.

use std::fmt::Display;
use std::io;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;

use crate::protocol::{ErrorBody, Refusal};

pub(crate) type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError(Box<Inner>);

#[derive(Debug)]
struct Inner {
    status: StatusCode,
    refusal: Refusal,
    /// Only the operator's log shows the cause, since it may name the host's paths.
    cause: Option<String>,
}

/// Marks a response as one of ours, and carries its cause to the log.
#[derive(Clone)]
pub(crate) struct Cause(pub Option<String>);

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        let code = match status.as_u16() {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not-found",
            408 => "timeout",
            409 => "conflict",
            413 => "too-large",
            429 => "rate",
            503 => "unavailable",
            507 => "disk-full",
            500.. => "internal",
            _ => "invalid",
        };
        let refusal = Refusal {
            code: code.into(),
            message: escape::excerpt(message.to_string().as_bytes(), 2000),
            help: None,
            missing: Vec::new(),
            flag: None,
        };
        Self(Box::new(Inner {
            status,
            refusal,
            cause: None,
        }))
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// Another tenant's job gets this same answer.
    pub(crate) fn no_job(id: &str) -> Self {
        Self::not_found(format!("there is no job {id}")).with_help("mrhost jobs list shows yours")
    }

    pub(crate) fn no_python(path: impl Display) -> Self {
        Self::invalid(format!(
            "{path} is Python source, which this server does not take"
        ))
        .with_help("give it a .wasm module, or ask its operator to turn Python on")
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    /// Unlike a rate limit, a quota does not clear with time alone.
    pub(crate) fn quota(message: impl Display) -> Self {
        let mut this = Self::new(StatusCode::TOO_MANY_REQUESTS, message);
        this.0.refusal.code = "quota".into();
        this
    }

    pub(crate) fn missing_uploads(hashes: Vec<String>) -> Self {
        let mut this = Self::conflict("the server lacks some of the job's files");
        (this.0.refusal.code, this.0.refusal.missing) = ("missing-uploads".into(), hashes);
        this.with_help("put each to /v1/uploads/SHA256, and repeat the request")
    }

    pub(crate) fn internal(cause: impl Display, is_disk_full: bool) -> Self {
        let mut this = match is_disk_full {
            true => Self::new(
                StatusCode::INSUFFICIENT_STORAGE,
                "the server's disk is full",
            ),
            false => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server has failed"),
        };
        this.0.cause = Some(cause.to_string());
        this.with_help("its operator finds the cause in its log")
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.refusal.help = Some(help.into());
        self
    }

    /// Turns a 401 into a 403, which challenges nobody. The code still says what is wrong.
    pub(crate) fn without_challenge(mut self) -> Self {
        if self.0.status == StatusCode::UNAUTHORIZED {
            self.0.status = StatusCode::FORBIDDEN;
        }
        self
    }

    /// Names the flag at fault, without its dashes.
    pub(crate) fn about(mut self, flag: &str) -> Self {
        let known = mrhost_engine::flags().iter().find(|it| it.name == flag);
        self.0.refusal.flag = known.map(|flag| flag.name.into());
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.refusal.message
    }

    pub(crate) fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }

    /// Returns whether the request itself was wrong, and did not merely come before its uploads.
    pub(crate) fn is_refusal(&self) -> bool {
        self.0.status.is_client_error() && self.0.refusal.missing.is_empty()
    }

    /// Converts the error into a job's failure, which its tenant sees.
    pub(crate) fn for_tenant(self) -> Error {
        self.0.refusal.into()
    }

    pub(crate) fn for_operator(self) -> Error {
        match self.0.cause {
            Some(cause) => Error::new(ErrorKind::Io, cause),
            None => self.for_tenant(),
        }
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Io => Self::internal(error, false),
            _ => (error.help().into_iter()).fold(Self::invalid(error.message()), Self::with_help),
        }
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        let kind = error.kind();
        Self::internal(
            error,
            matches!(
                kind,
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
        )
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error, false)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Inner {
            status,
            refusal,
            cause,
        } = *self.0;
        let mut response = (status, Json(ErrorBody { error: refusal })).into_response();
        let extra = match status.as_u16() {
            401 => Some((header::WWW_AUTHENTICATE, "Bearer")),
            429 | 503 => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        (response.headers_mut())
            .extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.extensions_mut().insert(Cause(cause));
        response
    }
}
