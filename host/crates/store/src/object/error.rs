//! Explains a failed request. A server's answer can repeat the credentials, so little is shown.

use std::path::Path;

use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::escape;

use super::client::Client;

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
            // Azure adds lines with the request's id and time.
            let message = message.lines().next().unwrap_or_default();
            (format!("{message} ({code})"), client.cloud.help_for(code))
        }
        None if matches!(error, object_store::Error::InvalidPath { .. }) => (
            client.redact(error.to_string()),
            Some("rename that object, or name a prefix that leaves it out"),
        ),
        // The library's errors do not say which request failed, except in their text.
        None if error.to_string().contains("/latest/api/token") => (
            "there are no credentials, and this machine has no role".into(),
            Some("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
        ),
        None => (
            text.lines().next().unwrap_or_default().into(),
            Some(client.facts().check_server),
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
