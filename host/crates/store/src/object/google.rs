//! Google Cloud Storage, set up by the `GOOGLE_` variables and by `gcloud`'s file of credentials.

use std::fs;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use object_store::ClientConfigKey;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::bucket::Connect;
use super::cloud::{self, Cloud, Facts, Variable, variable};

pub(crate) const FACTS: Facts = Facts {
    schemes: &["gs"],
    form: "gs://BUCKET/KEY",
    prefix: "GOOGLE_",
    secrets: &[SERVICE_ACCOUNT_KEY, "GOOGLE_BEARER_TOKEN"],
    // Other programs keep their own keys under this prefix, so only those of storage are shared.
    is_machine_specific: |name| match name.to_ascii_lowercase().parse() {
        Ok(key) => matches!(key, Key::ServiceAccount | Key::ApplicationCredentials),
        Err(_) => name != "GOOGLE_MAX_ATTEMPTS",
    },
    check_server: "check that the server is up, and GOOGLE_BASE_URL",
    omits_exact_key: false,
};

const SERVICE_ACCOUNT_KEY: &str = "GOOGLE_SERVICE_ACCOUNT_KEY";
/// `gcloud auth application-default login` writes this file, in the home folder.
const LOGIN_FILE: &str = ".config/gcloud/application_default_credentials.json";
const SET_CREDENTIALS: &str = "run gcloud auth application-default login, or set \
    GOOGLE_APPLICATION_CREDENTIALS; GCE_METADATA_HOST=metadata.google.internal uses the machine's \
    service account; GOOGLE_SKIP_SIGNATURE=true reads a public bucket";
const SOURCES: [Key; 4] = [
    Key::BearerToken,
    Key::ServiceAccountKey,
    Key::ServiceAccount,
    Key::ApplicationCredentials,
];

#[derive(Default)]
pub(crate) struct Google {
    /// This is the content of the file with a service account's key, once the job has used that.
    key: OnceLock<Option<String>>,
}

impl Cloud for Google {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn configure(&self, bucket: &str, _: &Cancel) -> Result<Connect> {
        let mut builder = GoogleCloudStorageBuilder::from_env()
            .with_bucket_name(bucket)
            .with_retry(FACTS.retry()?)
            .with_config(Key::Client(ClientConfigKey::Timeout), FACTS.timeout());
        if let Some(endpoint) = builder.get_config_value(&Key::BaseUrl) {
            let is_plain = cloud::parse_endpoint(&endpoint, "GOOGLE_BASE_URL")?.scheme() == "http";
            builder = (builder.with_base_url(endpoint.trim_end_matches('/'))).with_config(
                Key::Client(ClientConfigKey::AllowHttp),
                is_plain.to_string(),
            );
        }
        self.key.get_or_init(|| key_in_file(&builder));
        let has_credentials = SOURCES
            .iter()
            .any(|key| builder.get_config_value(key).is_some())
            || variable("HOME").is_some_and(|home| Path::new(&home).join(LOGIN_FILE).exists())
            || variable("GCE_METADATA_HOST").is_some();
        if !has_credentials {
            let none = Error::usage("there are no credentials for Google Cloud Storage");
            builder = builder.with_credentials(cloud::refusal(none.with_help(SET_CREDENTIALS)));
        }
        Ok(Box::new(move |connector, _| {
            Ok(Arc::new(
                builder.clone().with_http_connector(connector).build()?,
            ))
        }))
    }

    /// Another machine lacks the file with a service account's key, so it gets the content.
    fn derived_variables(&self) -> Vec<Variable> {
        let Some(Some(key)) = self.key.get() else {
            return Vec::new();
        };
        // The library refuses a key beside the name of a file.
        let files = [
            "GOOGLE_SERVICE_ACCOUNT",
            "GOOGLE_SERVICE_ACCOUNT_PATH",
            "SERVICE_ACCOUNT",
        ];
        let unset = files.into_iter().map(|name| (name, None));
        unset
            .chain([(SERVICE_ACCOUNT_KEY, Some(key.clone()))])
            .collect()
    }

    fn help_for(&self, code: &str) -> Option<&'static str> {
        Some(match code {
            "AuthenticationRequired" | "InvalidSecurity" => {
                "check GOOGLE_APPLICATION_CREDENTIALS, or log in again with gcloud auth application-default login"
            }
            "AccessDenied" => "give the account a role on the bucket, such as Storage Object User",
            "NoSuchBucket" => "check the bucket's name, or create it",
            _ => return None,
        })
    }
}

/// Returns the service account's key, if the library will take it from a file.
fn key_in_file(builder: &GoogleCloudStorageBuilder) -> Option<String> {
    let mut sources = SOURCES.iter();
    let (source, path) = sources.find_map(|key| Some((key, builder.get_config_value(key)?)))?;
    matches!(source, Key::ServiceAccount | Key::ApplicationCredentials).then_some(())?;
    let account: serde_json::Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    account.get("private_key").map(|_| account.to_string())
}
