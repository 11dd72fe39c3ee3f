//! Words a failed request. A server's answer can repeat the credentials, so little of it is shown.

use std::env;
use std::path::Path;

use crate::support::error::{Error, ErrorKind};
use crate::support::escape;

const SECRETS: [&str; 6] = [
    "AWS_SESSION_TOKEN",
    "AWS_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SSE_CUSTOMER_KEY_BASE64",
];
const CHECK_KEYS: &str = "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN";

/// `text`, with the name of each secret variable in place of its value.
pub(crate) fn without_secrets(text: &str) -> String {
    SECRETS.iter().fold(text.into(), |text, name| {
        // A stand-in of a few letters, which some servers accept, would match ordinary words.
        match env::var(name).ok().filter(|value| value.len() >= 8) {
            Some(value) => text.replace(&value, &format!("${name}")),
            None => text,
        }
    })
}

/// It is not a passing fault, because the request has been retried already.
pub(super) fn explain(action: &str, path: &Path, error: &object_store::Error) -> Error {
    let first: &dyn std::error::Error = error;
    let deepest = std::iter::successors(Some(first), |error| error.source()).last();
    let text = without_secrets(&deepest.unwrap_or(first).to_string());
    let (cause, help) = match element(&text, "Code") {
        Some(code) => {
            let message = element(&text, "Message").unwrap_or_default();
            (format!("{message} ({code})"), help_for(code))
        }
        None if matches!(error, object_store::Error::InvalidPath { .. }) => (
            without_secrets(&error.to_string()),
            Some("rename that object, or name a prefix that leaves it out"),
        ),
        None if error.to_string().contains("/latest/api/token") => (
            "there are no credentials, and this machine has no role".into(),
            Some("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; ~/.aws is not read"),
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

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}

fn help_for(code: &str) -> Option<&'static str> {
    match code {
        "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "ExpiredToken" => {
            Some(CHECK_KEYS)
        }
        "AccessDenied" => Some("check that AWS_ACCESS_KEY_ID names a user who may do this"),
        "NoSuchBucket" => Some("check the bucket's name, or create it"),
        "AuthorizationHeaderMalformed" | "PermanentRedirect" => {
            Some("set AWS_REGION to the bucket's region")
        }
        _ => None,
    }
}
