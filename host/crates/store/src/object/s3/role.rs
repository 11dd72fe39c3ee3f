//! Decides whether a job without keys may ask the instance's metadata service for its role.

use std::env;

use mrhost_core::error::Error;
use object_store::aws::AmazonS3Builder;

use crate::object::cloud;

pub(super) const METADATA_DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
const SET_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; \
    AWS_SKIP_SIGNATURE=true reads a public bucket";
/// The library prefers each of these to the instance's role, if all its variables are set.
const OTHER_SOURCES: [&[&str]; 5] = [
    &["AWS_ACCESS_KEY_ID"],
    &["AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &[
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    ],
];

/// Keeps a client that has no credentials from a profile from using the machine's role by mistake.
pub(super) fn restrict(builder: AmazonS3Builder, endpoint: Option<&url::Url>) -> AmazonS3Builder {
    let is_set = |name: &&str| env::var(name).is_ok();
    if OTHER_SOURCES.iter().any(|names| names.iter().all(is_set)) {
        return builder;
    }
    let refusal = |why: &str, help: &str| {
        Error::usage(format!("there are no credentials for S3, and {why}")).with_help(help)
    };
    let incomplete = OTHER_SOURCES.iter().find(|names| is_set(&names[0]));
    let disabled = env::var(METADATA_DISABLED).unwrap_or_default();
    let refusal = match (incomplete, &*disabled.trim().to_ascii_lowercase()) {
        (Some([given, missing]), _) => refusal(&format!("{given} needs {missing}"), SET_KEYS),
        (_, "false") => return builder,
        (_, "") if endpoint.is_none_or(is_amazons) => return builder,
        (_, "") => refusal(
            "the machine's role is not used for a server other than Amazon's",
            &format!("{SET_KEYS}; {METADATA_DISABLED}=false allows the role"),
        ),
        _ => refusal(
            &format!("{METADATA_DISABLED} forbids the machine's role"),
            SET_KEYS,
        ),
    };
    builder.with_credentials(cloud::refusal(refusal))
}

/// Anyone can have a host under `amazonaws.com`, but none with S3's own label.
fn is_amazons(endpoint: &url::Url) -> bool {
    let host = endpoint.host_str().unwrap_or_default();
    let domains = [".amazonaws.com", ".amazonaws.com.cn"];
    let service = domains.iter().find_map(|domain| host.strip_suffix(domain));
    let mut labels = service.unwrap_or_default().split('.');
    labels.any(|label| matches!(label, "s3" | "s3-fips" | "s3-accelerate"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_s3s_own_hosts_are_amazons() {
        for (host, expected) in [
            ("s3.eu-west-1.amazonaws.com", true),
            ("bucket.vpce-1a2b.s3.us-east-1.vpce.amazonaws.com", true),
            ("s3.cn-north-1.amazonaws.com.cn", true),
            ("ec2-192-0-2-1.compute-1.amazonaws.com", false),
            ("s3.amazonaws.com.example.org", false),
            ("s3.notamazonaws.com", false),
            ("127.0.0.1:9000", false),
        ] {
            let endpoint = format!("https://{host}").parse().unwrap();
            assert_eq!(is_amazons(&endpoint), expected, "{host}");
        }
    }
}
