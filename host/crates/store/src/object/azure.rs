//! Azure Blob Storage and Data Lake Storage, set up by the `AZURE_` variables.

use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::bucket::Connect;
use super::cloud::{self, Cloud, Facts, Variable, is_plain_name, variable};

pub(crate) const FACTS: Facts = Facts {
    schemes: &["az", "abfss", "abfs"],
    form: "az://CONTAINER/PATH or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH",
    prefix: "AZURE_",
    secrets: &[
        CONNECTION_STRING,
        "AZURE_STORAGE_ACCOUNT_KEY",
        "AZURE_STORAGE_ACCESS_KEY",
        "AZURE_STORAGE_MASTER_KEY",
        "AZURE_STORAGE_KEY",
        "AZURE_STORAGE_SAS_KEY",
        "AZURE_STORAGE_SAS_TOKEN",
        "AZURE_STORAGE_TOKEN",
        "AZURE_STORAGE_CLIENT_SECRET",
        "AZURE_CLIENT_SECRET",
        "AZURE_STORAGE_ENCRYPTION_KEY",
        "AZURE_FABRIC_SESSION_TOKEN",
        "AZURE_CLIENT_CERTIFICATE_PASSWORD",
        "AZURE_PASSWORD",
    ],
    // Other programs keep their own keys under this prefix, so only those of storage are shared.
    is_machine_specific: |name| {
        let is_known = name.to_ascii_lowercase().parse::<Key>().is_ok()
            || name.starts_with("AZURE_STORAGE_")
            || name == "AZURE_MAX_ATTEMPTS";
        !is_known
            || ["_FILE", "_MSI_", "_IDENTITY_"]
                .iter()
                .any(|word| name.contains(word))
    },
    check_server: "check that the server is up, and the account's name and AZURE_STORAGE_ENDPOINT",
    omits_exact_key: true,
};

const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";
const SET_CREDENTIALS: &str = "set AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or \
    AZURE_STORAGE_CONNECTION_STRING; AZURE_CREDENTIAL_TYPE=azure_cli uses az login, and \
    managed_identity the machine's; AZURE_SKIP_SIGNATURE=true reads a public container";
/// The library prefers each of these to the machine's identity, if all its settings are given.
const SOURCES: [&[Key]; 6] = [
    &[Key::AccessKey],
    &[Key::SasKey],
    &[Key::Token],
    &[Key::ClientId, Key::AuthorityId, Key::ClientSecret],
    &[Key::ClientId, Key::AuthorityId, Key::FederatedTokenFile],
    &[
        Key::FabricTokenServiceUrl,
        Key::FabricWorkloadHost,
        Key::FabricSessionToken,
        Key::FabricClusterIdentifier,
    ],
];

#[derive(Default)]
pub(crate) struct Azure;

impl Cloud for Azure {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn is_bucket(&self, name: &str) -> bool {
        name.splitn(2, '@').all(is_plain_name)
    }

    fn configure(&self, bucket: &str, _: &Cancel) -> Result<Connect> {
        let mut builder = MicrosoftAzureBuilder::from_env()
            .with_retry(FACTS.retry()?)
            .with_config(Key::Client(ClientConfigKey::Timeout), FACTS.timeout());
        for (name, value) in self.derived_variables() {
            if let (Ok(key), Some(value)) = (name.to_ascii_lowercase().parse(), value) {
                builder = builder.with_config(key, value);
            }
        }
        let account = builder.get_config_value(&Key::AccountName);
        let endpoint = builder.get_config_value(&Key::Endpoint);
        builder = match (bucket.split_once('@'), &account) {
            (Some((_, host)), Some(account))
                if endpoint.is_some() && host.split('.').next() != Some(account) =>
            {
                let message = format!(
                    "the address names {host}, but the endpoint that is set belongs to the account {account}"
                );
                return Err(Error::usage(message).with_help(
                    "correct the address, or unset AZURE_STORAGE_ENDPOINT or the connection string",
                ));
            }
            (Some(_), _) => builder.with_url(format!("abfss://{bucket}")),
            (None, Some(account)) if is_plain_name(account) => builder.with_container_name(bucket),
            (None, _) => {
                return Err(Error::usage(format!("no storage account is named for the container {bucket}"))
                    .with_help("set AZURE_STORAGE_ACCOUNT_NAME, or write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"));
            }
        };
        if let Some(endpoint) = endpoint {
            let url = cloud::parse_endpoint(&endpoint, "AZURE_STORAGE_ENDPOINT")?;
            builder = builder.with_allow_http(url.scheme() == "http");
        }
        let get = |key: &Key| builder.get_config_value(key);
        let is_chosen = get(&Key::CredentialType).is_some_and(|kind| kind != "auto")
            || get(&Key::UseAzureCli).is_some_and(|truth| truth == "true");
        if !is_chosen
            && !SOURCES
                .iter()
                .any(|keys| keys.iter().all(|key| get(key).is_some()))
        {
            let none =
                Error::usage("there are no credentials for Azure").with_help(SET_CREDENTIALS);
            builder = builder.with_credentials(cloud::refusal(none));
        }
        Ok(Box::new(move |connector, _| {
            Ok(Arc::new(
                builder.clone().with_http_connector(connector).build()?,
            ))
        }))
    }

    /// The library does not know the connection string, nor the names that Azure's own tools use.
    fn derived_variables(&self) -> Vec<Variable> {
        let connection = variable(CONNECTION_STRING).unwrap_or_default();
        let part = |wanted: &str| {
            let mut parts = connection
                .split(';')
                .filter_map(|part| part.trim().split_once('='));
            let found = parts.find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_owned())
        };
        let account = part("AccountName").or_else(|| variable("AZURE_STORAGE_ACCOUNT"));
        let endpoint = part("BlobEndpoint").or_else(|| {
            let suffix = part("EndpointSuffix").filter(|suffix| suffix != "core.windows.net")?;
            Some(format!("https://{}.blob.{suffix}", account.as_ref()?))
        });
        // A connection string with a signature names its account only in the endpoint.
        let account = account.or_else(|| {
            let (account, _) = endpoint
                .as_ref()?
                .strip_prefix("https://")?
                .split_once('.')?;
            Some(account.into())
        });
        let derived = [
            ("AZURE_STORAGE_ACCOUNT_NAME", account),
            (
                "AZURE_STORAGE_ACCOUNT_KEY",
                part("AccountKey").or_else(|| variable("AZURE_STORAGE_KEY")),
            ),
            ("AZURE_STORAGE_SAS_TOKEN", part("SharedAccessSignature")),
            ("AZURE_STORAGE_ENDPOINT", endpoint),
        ];
        let is_new = |(name, value): &Variable| value.is_some() && variable(name).is_none();
        derived.into_iter().filter(is_new).collect()
    }

    fn help_for(&self, code: &str) -> Option<&'static str> {
        Some(match code {
            "AuthenticationFailed" | "AuthorizationFailure" | "InvalidAuthenticationInfo" => {
                "check the account's name, its key or signature, and its firewall"
            }
            "AuthorizationPermissionMismatch" => {
                "give the signature the permission, or the identity the role Storage Blob Data Contributor"
            }
            "ContainerNotFound" => "check the container's name, or create it",
            _ => return None,
        })
    }
}
