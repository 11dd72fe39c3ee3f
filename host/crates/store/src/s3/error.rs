//! Explains a failed request. A server's answer can repeat the credentials, so little is shown.

use std::path::Path;

use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;

use super::client::Client;

const CHECK_KEYS: &str =
    "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile";

/// The error is never marked as transient, because the request has been retried already.
pub(super) fn explain(
    action: &str,
    path: &Path,
    error: &object_store::Error,
    client: &Client,
) -> Error {
    let first: &dyn std::error::Error = error;
    let deepest = std::iter::successors(Some(first), |error| error.source()).last();
    if let Some(cancelled) = deepest.and_then(|error| error.downcast_ref::<Error>()) {
        return cancelled.clone();
    }
    let text = client.redact(deepest.unwrap_or(first).to_string());
    let (cause, help) = match element(&text, "Code") {
        Some(code) => {
            let message = element(&text, "Message").unwrap_or_default();
            (format!("{message} ({code})"), help_for(code))
        }
        None if matches!(error, object_store::Error::InvalidPath { .. }) => (
            client.redact(error.to_string()),
            Some("rename that object, or name a prefix that leaves it out"),
        ),
        None if error.to_string().contains("/latest/api/token") => (
            "there are no credentials, and this machine has no role".into(),
            Some("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
        ),
        None => (
            text.lines().next().unwrap_or_default().into(),
            Some("check that the server is up, and AWS_ENDPOINT_URL and AWS_REGION"),
        ),
    };
    let cause = escape::excerpt(cause.trim().as_bytes(), 300);
    let message = format!("cannot {action} {}: {cause}", path.display());
    (help.into_iter()).fold(Error::new(ErrorKind::Io, message), Error::with_help)
}

pub(super) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}

fn help_for(code: &str) -> Option<&'static str> {
    match code {
        "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "ExpiredToken" => {
            Some(CHECK_KEYS)
        }
        "AccessDenied" => Some("check that AWS_ACCESS_KEY_ID names a user who may do this"),
        "InvalidPart" => Some("if this server needs equal parts, give --s3-part-size"),
        "NoSuchBucket" => Some("check the bucket's name, or create it"),
        "AuthorizationHeaderMalformed" | "PermanentRedirect" => {
            Some("set AWS_REGION to the bucket's region")
        }
        _ => None,
    }
}
