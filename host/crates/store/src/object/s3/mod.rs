//! Amazon's S3 and the servers like it, set up by the `AWS_` variables and the profile.

mod profile;
mod profile_context;
mod role;

use std::sync::{Arc, OnceLock};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use object_store::ClientConfigKey;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use self::profile::Profile;
use super::bucket::Connect;
use super::cloud::{self, Cloud, Facts, Variable, variable};

pub(crate) const FACTS: Facts = Facts {
    // Hadoop's `s3a` and `s3n` mean the same as `s3`.
    schemes: &["s3", "s3a", "s3n"],
    form: "s3://BUCKET/KEY",
    prefix: "AWS_",
    secrets: &[
        SESSION_TOKEN,
        "AWS_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        ACCESS_KEY,
        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
        "AWS_SSE_CUSTOMER_KEY_BASE64",
    ],
    is_machine_specific: |name| {
        let words = ["_FILE", "_CONTAINER_", "_ROLE_", "_METADATA_", "_PROFILE"];
        name != role::METADATA_DISABLED && words.iter().any(|word| name.contains(word))
    },
    check_server: "check that the server is up, and AWS_ENDPOINT_URL and AWS_REGION",
    omits_exact_key: false,
};

const ACCESS_KEY: &str = "AWS_ACCESS_KEY_ID";
const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";

#[derive(Default)]
pub(crate) struct S3 {
    /// The profile is read when the job first uses S3.
    profile: OnceLock<Profile>,
}

impl Cloud for S3 {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn configure(&self, bucket: &str, cancel: &Cancel) -> Result<Connect> {
        let profile = match self.profile.get() {
            Some(profile) => profile,
            None => {
                let loaded = Profile::load(cancel)?;
                self.profile.get_or_init(|| loaded)
            }
        };
        let builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(FACTS.retry()?)
            .with_config(Key::Client(ClientConfigKey::Timeout), FACTS.timeout());
        let mut builder = profile.configure(builder);
        let endpoint = [Key::S3Endpoint, Key::Endpoint]
            .iter()
            .find_map(|key| builder.get_config_value(key));
        let source = "AWS_ENDPOINT_URL, or the profile's endpoint_url,";
        let endpoint = endpoint
            .map(|endpoint| cloud::parse_endpoint(&endpoint, source))
            .transpose()?;
        if let Some(endpoint) = &endpoint {
            builder = builder.with_allow_http(endpoint.scheme() == "http");
        }
        if !profile.has_credentials() {
            builder = role::restrict(builder, endpoint.as_ref());
        }
        Ok(Box::new(move |connector, region| {
            let builder = builder.clone().with_http_connector(connector);
            let builder = region
                .into_iter()
                .fold(builder, AmazonS3Builder::with_region);
            Ok(Arc::new(builder.build()?))
        }))
    }

    fn derived_variables(&self) -> Vec<Variable> {
        let mut variables =
            Vec::from_iter(self.profile.get().into_iter().flat_map(Profile::variables));
        let is_set = |wanted| {
            variable(wanted).is_some() || variables.iter().any(|(name, _)| *name == wanted)
        };
        if is_set(ACCESS_KEY) && !is_set(SESSION_TOKEN) {
            // An executor's own token would not belong to these keys.
            variables.push((SESSION_TOKEN, None));
        }
        variables
    }

    fn help_for(&self, code: &str) -> Option<&'static str> {
        Some(match code {
            "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "ExpiredToken" => {
                "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile"
            }
            "AccessDenied" => "check that AWS_ACCESS_KEY_ID names a user who may do this",
            "InvalidPart" => "if this server needs equal parts, give --s3-part-size",
            "NoSuchBucket" => "check the bucket's name, or create it",
            "AuthorizationHeaderMalformed" | "PermanentRedirect" => {
                "set AWS_REGION to the bucket's region"
            }
            _ => return None,
        })
    }
}
