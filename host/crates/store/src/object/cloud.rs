//! What sets one cloud's object store apart from another's: its variables and its credentials.

use std::env;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::flag;
use object_store::{BackoffConfig, CredentialProvider, RetryConfig};

use super::bucket::Connect;
use super::request::generic;

const DEFAULT_ATTEMPTS: u64 = 10;
/// The library's own 30 s is too short for many parts on their way over one slow link.
const DEFAULT_TIMEOUT: &str = "2m";

/// A variable's name, and its value unless it is to be unset.
pub(crate) type Variable = (&'static str, Option<String>);

pub(crate) trait Cloud: Send + Sync {
    fn facts(&self) -> &'static Facts;

    /// Returns whether `name`, which follows the scheme in a URL, can name a bucket.
    fn is_bucket(&self, name: &str) -> bool {
        is_plain_name(name)
    }

    /// Reads the settings for a bucket. It sends no request to the store.
    fn configure(&self, bucket: &str, cancel: &Cancel) -> Result<Connect>;

    /// Returns the settings that did not come from variables of their own, as such variables.
    fn derived_variables(&self) -> Vec<Variable>;

    /// Returns a remedy for the code in a server's refusal.
    fn help_for(&self, code: &str) -> Option<&'static str>;
}

pub(crate) struct Facts {
    /// The first scheme is the usual one.
    pub schemes: &'static [&'static str],
    /// This shows how to write an address.
    pub form: &'static str,
    /// The names of the cloud's variables start with this.
    pub prefix: &'static str,
    pub secrets: &'static [&'static str],
    /// Returns whether a variable names a file, an address or a role of the submitting machine.
    pub is_machine_specific: fn(&str) -> bool,
    /// This is the remedy if the server does not answer.
    pub check_server: &'static str,
    /// The library leaves out of a listing the object whose whole key is the prefix.
    pub omits_exact_key: bool,
}

impl Facts {
    pub(super) fn retry(&self) -> Result<RetryConfig> {
        let name = format!("{}MAX_ATTEMPTS", self.prefix);
        let attempts = env::var(&name).map_or(Ok(DEFAULT_ATTEMPTS), |text| {
            let count = flag::count(&text, 1..=100);
            count.map_err(|why| Error::usage(format!("invalid {name} '{text}': {why}")))
        })?;
        Ok(RetryConfig {
            max_retries: attempts as usize - 1,
            retry_timeout: Duration::from_secs(300),
            backoff: BackoffConfig {
                base: 3.0,
                ..BackoffConfig::default()
            },
        })
    }

    pub(super) fn timeout(&self) -> String {
        env::var(format!("{}TIMEOUT", self.prefix)).unwrap_or(DEFAULT_TIMEOUT.into())
    }
}

pub(super) fn is_plain_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed)
}

/// Returns a variable's value, unless it is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Checks the endpoint that `source` gives, because the library would panic on one that is no URL.
pub(super) fn parse_endpoint(endpoint: &str, source: &str) -> Result<url::Url> {
    let url = url::Url::parse(endpoint).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && url.password().is_none()
            && endpoint.bytes().all(|byte| byte.is_ascii_graphic())
    });
    url.ok_or_else(|| {
        Error::usage(format!(
            "{source} must be http://HOST:PORT or https://HOST, with no password"
        ))
    })
}

/// Returns a provider that fails only requests that must be signed, so that a public bucket can
/// still be read. It keeps the library from asking the machine's metadata service.
pub(super) fn refusal<T: Debug + Send + Sync + 'static>(
    error: Error,
) -> Arc<dyn CredentialProvider<Credential = T>> {
    Arc::new(Refusal(error, PhantomData))
}

#[derive(Debug)]
struct Refusal<T>(Error, PhantomData<T>);

#[async_trait]
impl<T: Debug + Send + Sync + 'static> CredentialProvider for Refusal<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        Err(generic(self.0.clone()))
    }
}
