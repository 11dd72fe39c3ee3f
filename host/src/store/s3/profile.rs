//! The profile in `~/.aws` that `AWS_PROFILE` names, or the default one. Variables override it.

use std::env;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use reqsign_aws_core::{Credential, DefaultCredentialProvider, SharedConfig};
use reqsign_core::{Context, ProvideCredential};

use super::profile_context::context;
use super::request::{Request, generic};
use crate::support::cancel::Cancel;
use crate::support::error::{Error, Result};
use crate::support::event::{Observer, warn};
use crate::support::threads::lock;

const CREDENTIAL_KEYS: [&str; 5] = [
    "aws_access_key_id",
    "credential_process",
    "role_arn",
    "sso_session",
    "sso_start_url",
];
const OTHER_KEYS: [&str; 4] = ["region", "endpoint_url", "output", "services"];
/// Temporary credentials are renewed this long before they end.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

/// What the profile adds to the variables.
pub(super) struct Profile {
    region: Option<String>,
    endpoint: Option<String>,
    credentials: Option<Arc<Credentials>>,
}

impl Profile {
    pub(super) fn load(cancel: &Cancel, observer: &Observer) -> Result<Self> {
        let loading = Request::start(cancel, async {
            SharedConfig::new().load(&context()).await.map_err(generic)
        });
        let found = loading
            .wait()
            .map_err(|error| unusable("the files in ~/.aws", &error, cancel))?;
        let has_any = |keys: &[&str]| keys.iter().any(|key| found.get(key).is_some());
        let is_any_set = |names: &[&str]| names.iter().any(|name| env::var_os(name).is_some());
        let (name, is_named) = (
            format!("the AWS profile {}", found.name()),
            is_any_set(&["AWS_PROFILE"]),
        );
        let wants_credentials = !is_any_set(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
            && !env::var("AWS_SKIP_SIGNATURE").is_ok_and(|it| it.eq_ignore_ascii_case("true"))
            && (is_named || !is_any_set(&["AWS_WEB_IDENTITY_TOKEN_FILE"]));
        // The machine's role must not stand in for a misspelt name.
        if wants_credentials && is_named && !has_any(&CREDENTIAL_KEYS) && !has_any(&OTHER_KEYS) {
            return Err(Error::usage(format!(
                "{name} is not in ~/.aws/config or ~/.aws/credentials"
            ))
            .with_help("check AWS_PROFILE; aws configure list-profiles shows the names"));
        }
        let unless_set = |key: &str, names: &[&str]| {
            found
                .get(key)
                .filter(|_| !is_any_set(names))
                .map(String::from)
        };
        let endpoints = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_ENDPOINT_URL_S3"];
        if unless_set("services", &endpoints).is_some() {
            warn(
                observer,
                &format!(
                    "the services section of {name} is not read; set endpoint_url for another S3 server"
                ),
            );
        }
        let credentials = (wants_credentials && has_any(&CREDENTIAL_KEYS)).then(Credentials::new);
        if let Some(credentials) = credentials.clone() {
            let first = Request::start(cancel, async move { credentials.get_credential().await });
            first
                .wait()
                .map_err(|error| unusable(&name, &error, cancel))?;
        }
        Ok(Self {
            region: unless_set("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]),
            endpoint: unless_set("endpoint_url", &endpoints),
            credentials,
        })
    }

    pub(super) fn configure(&self, mut builder: AmazonS3Builder) -> AmazonS3Builder {
        if let Some(region) = &self.region {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(credentials) = self.credentials.clone() {
            builder = builder.with_credentials(credentials);
        }
        builder
    }

    /// The variables that would say the same.
    pub(super) fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        let settings = [
            ("AWS_REGION", &self.region),
            ("AWS_ENDPOINT_URL", &self.endpoint),
        ];
        let given = settings.into_iter().filter(|(_, value)| value.is_some());
        let mut variables: Vec<_> = given.map(|(name, value)| (name, value.clone())).collect();
        if let Some(keys) = self
            .credentials
            .as_ref()
            .and_then(|it| lock(&it.latest).clone())
        {
            variables.extend([
                ("AWS_ACCESS_KEY_ID", Some(keys.access_key_id)),
                ("AWS_SECRET_ACCESS_KEY", Some(keys.secret_access_key)),
                ("AWS_SESSION_TOKEN", keys.session_token),
            ]);
        }
        variables
    }
}

fn unusable(what: &str, error: &object_store::Error, cancel: &Cancel) -> Error {
    let cause = std::error::Error::source(error).unwrap_or(error);
    cancel.check().err().unwrap_or_else(|| {
        Error::usage(format!("cannot use {what}"))
            .with_detail("cause", format!("{cause:#}"))
            .with_help("aws sts get-caller-identity tries the same profile; AWS_ACCESS_KEY_ID overrides it")
    })
}

/// The profile's keys, or those that its command, role or single sign-on gives.
#[derive(Debug)]
struct Credentials {
    provider: DefaultCredentialProvider,
    context: Context,
    latest: Mutex<Option<Credential>>,
}

impl Credentials {
    fn new() -> Arc<Self> {
        // A profile that fails must not fall back to the machine's role.
        let provider = DefaultCredentialProvider::builder()
            .no_env()
            .no_web_identity()
            .no_ecs()
            .no_imds();
        Arc::new(Self {
            provider: provider.build(),
            context: context(),
            latest: Mutex::default(),
        })
    }

    async fn current(&self) -> anyhow::Result<Credential> {
        let is_fresh = |keys: &Credential| {
            (keys.expires_in)
                .is_none_or(|end| SystemTime::now() + RENEWAL_MARGIN < end.as_system_time())
        };
        if let Some(keys) = lock(&self.latest).clone().filter(is_fresh) {
            return Ok(keys);
        }
        let keys = self.provider.provide_credential(&self.context).await?;
        let keys = keys.context("it gave no credentials")?;
        Ok(lock(&self.latest).insert(keys).clone())
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = self.current().await.map_err(generic)?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id,
            secret_key: keys.secret_access_key,
            token: keys.session_token,
        }))
    }
}
