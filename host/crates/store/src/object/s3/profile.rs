//! The profile in `~/.aws` that `AWS_PROFILE` names, or the default one. Variables override it.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use async_trait::async_trait;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::threads::lock;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use reqsign_aws_core::{Credential, DefaultCredentialProvider, Profile as Section, SharedConfig};
use reqsign_core::{Context, ProvideCredential};

use super::profile_context::context;
use crate::object::request::{Request, generic};

/// A profile with any of these keys names an identity, whether or not mrhost can use it.
const CREDENTIAL_KEYS: [&str; 13] = [
    "aws_access_key_id",
    "aws_secret_access_key",
    "aws_session_token",
    "credential_process",
    "credential_source",
    "login_session",
    "role_arn",
    "source_profile",
    "sso_account_id",
    "sso_role_name",
    "sso_session",
    "sso_start_url",
    "web_identity_token_file",
];
const OTHER_KEYS: [&str; 4] = ["region", "endpoint_url", "output", "services"];
/// Each pair is the variable that names a file, and the file's default path.
const CONFIG_FILE: (&str, &str) = ("AWS_CONFIG_FILE", "~/.aws/config");
const CREDENTIALS_FILE: (&str, &str) = ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
/// Temporary credentials are renewed this long before they end.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

/// What the profile adds to the variables.
pub(super) struct Profile {
    region: Option<String>,
    endpoint: Option<String>,
    /// The library knows this setting only by a name of its own.
    metadata_endpoint: Option<String>,
    credentials: Option<Arc<Credentials>>,
}

impl Profile {
    pub(super) fn load(cancel: &Cancel) -> Result<Self> {
        let found = read(SharedConfig::new(), cancel)?;
        let is_any_set = |names: &[&str]| names.iter().any(|name| env::var_os(name).is_some());
        let (name, is_named) = (
            format!("the AWS profile {}", found.name()),
            is_any_set(&["AWS_PROFILE"]),
        );
        let wants_credentials = !is_any_set(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
            && !env::var("AWS_SKIP_SIGNATURE")
                .is_ok_and(|value| value.eq_ignore_ascii_case("true"))
            && (is_named || !is_any_set(&["AWS_WEB_IDENTITY_TOKEN_FILE"]));
        let has_identity = has_any(&found, &CREDENTIAL_KEYS);
        // The machine's role must not stand in for a profile whose name is misspelt.
        if wants_credentials && is_named && !has_identity && !has_any(&found, &OTHER_KEYS) {
            return Err(Error::usage(format!(
                "{name} is not in ~/.aws/config or ~/.aws/credentials"
            ))
            .with_help("check AWS_PROFILE; aws configure list-profiles shows the names"));
        }
        if wants_credentials {
            check_selection(found.name(), has_identity, cancel)?;
        }
        let unless_set = |key: &str, names: &[&str]| {
            found
                .get(key)
                .filter(|_| !is_any_set(names))
                .map(String::from)
        };
        let endpoints = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_ENDPOINT_URL_S3"];
        let services = unless_set("services", &endpoints);
        let endpoint = services.map(|name| service_endpoint(&name, cancel));
        let endpoint = endpoint.transpose()?.flatten();
        let credentials = (wants_credentials && has_identity).then(Credentials::new);
        if let Some(credentials) = credentials.clone() {
            let first = Request::start(cancel, async move { credentials.get_credential().await });
            first
                .wait()
                .map_err(|error| unusable(&name, &error, cancel))?;
        }
        Ok(Self {
            region: unless_set("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]),
            endpoint: endpoint.or_else(|| unless_set("endpoint_url", &endpoints)),
            metadata_endpoint: env::var("AWS_EC2_METADATA_SERVICE_ENDPOINT")
                .ok()
                .or_else(|| {
                    unless_set("ec2_metadata_service_endpoint", &["AWS_METADATA_ENDPOINT"])
                }),
            credentials,
        })
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    pub(super) fn configure(&self, mut builder: AmazonS3Builder) -> AmazonS3Builder {
        if let Some(region) = &self.region {
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(endpoint) = &self.metadata_endpoint {
            builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
        }
        if let Some(credentials) = self.credentials.clone() {
            builder = builder.with_credentials(credentials);
        }
        builder
    }

    /// Returns the variables that would give the same settings as the profile.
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
            .and_then(|credentials| lock(&credentials.latest).clone())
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

fn read(config: SharedConfig, cancel: &Cancel) -> Result<Section> {
    let loading = async move { config.load(&context()).await.map_err(generic) };
    let loaded = Request::start(cancel, loading).wait();
    loaded.map_err(|error| unusable("the files in ~/.aws", &error, cancel))
}

/// The library reads keys in lower case only, but Amazon's tools accept capitals too.
fn has_any(section: &Section, keys: &[&str]) -> bool {
    let has = |key: &str| section.get(key).is_some();
    keys.iter().any(|key| has(key) || has(&key.to_uppercase()))
}

fn path_of((variable, default): (&str, &str)) -> PathBuf {
    let path = env::var(variable).unwrap_or_else(|_| default.into());
    context().expand_home_dir(&path).unwrap_or(path).into()
}

/// Reads any section of the config file. The file is passed as the credentials file, because only
/// there does the library take a heading literally.
fn config_section(heading: &str, cancel: &Cancel) -> Result<Section> {
    let config = SharedConfig::new().with_profile(heading);
    let path = path_of(CONFIG_FILE);
    read(config.with_credentials_file(path.to_string_lossy()), cancel)
}

/// Returns the `endpoint_url` under `s3` in the section `[services NAME]`.
fn service_endpoint(name: &str, cancel: &Cancel) -> Result<Option<String>> {
    let services = config_section(&format!("services {name}"), cancel)?;
    let lines = services.get("s3").unwrap_or_default().lines();
    let mut settings = lines.filter_map(|line| line.split_once('='));
    Ok(settings.find_map(|(key, url)| (key.trim() == "endpoint_url").then(|| url.trim().into())))
}

/// Fails if Amazon's tools would find an identity that the library has missed.
fn check_selection(name: &str, has_identity: bool, cancel: &Cancel) -> Result<()> {
    if env::var_os("AWS_PROFILE").is_none()
        && env::var("AWS_DEFAULT_PROFILE").is_ok_and(|other| other != name)
    {
        return Err(Error::usage("AWS_DEFAULT_PROFILE is not read")
            .with_help("name the profile in AWS_PROFILE"));
    }
    if has_identity {
        return Ok(());
    }
    let files = [CONFIG_FILE, CREDENTIALS_FILE].map(path_of);
    for path in files.iter().filter(|path| path.is_file()) {
        File::open(path).or_cannot("read", path)?;
    }
    if name == "default"
        && has_any(
            &config_section("profile default", cancel)?,
            &CREDENTIAL_KEYS,
        )
    {
        return Err(
            Error::usage("the AWS profile default is headed [profile default]")
                .with_help("write [default] in its place, in ~/.aws/config"),
        );
    }
    Ok(())
}

fn unusable(what: &str, error: &object_store::Error, cancel: &Cancel) -> Error {
    let cause = std::error::Error::source(error).unwrap_or(error);
    cancel.check().err().unwrap_or_else(|| {
        Error::usage(format!("cannot use {what}"))
            .with_detail("cause", format!("{cause:#}"))
            .with_help("if the profile works for aws, as after aws login, take its keys with: eval \"$(aws configure export-credentials --format env)\"")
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
