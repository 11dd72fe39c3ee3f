//! The client's settings, from `HADOOP_CONF_DIR` or from the job that started this task.

use std::env;
use std::path::{Path, PathBuf};

use hdfs_native::Credentials;
use mrhost_core::error::{Error, OrCannot, Result};

use super::site_file::{self, Properties};

/// This variable carries the settings to executors, whose own may be missing or different.
pub(super) const FORWARDED: &str = "MRHOST_HDFS_SETTINGS";
pub(super) const TOKEN_FILE: &str = "HADOOP_TOKEN_FILE_LOCATION";
pub(super) const USER: &str = "HADOOP_USER_NAME";
pub(super) const ALLOW_HTTP: &str = "MRHOST_HDFS_ALLOW_HTTP";

const RPC_ADDRESS: &str = "dfs.namenode.rpc-address";
const DEFAULT_RPC_PORT: u16 = 8020;
/// Hadoop has the same limit.
const MAX_SUBSTITUTIONS: usize = 20;
/// Only properties with these prefixes are kept, because the files may also hold passwords.
const NEEDED: [&str; 16] = [
    "dfs.block",
    "dfs.client.",
    "dfs.data.transfer.",
    "dfs.encrypt.",
    "dfs.ha.namenodes.",
    "dfs.http.policy",
    "dfs.namenode.http",
    "dfs.namenode.kerberos.principal",
    RPC_ADDRESS,
    "dfs.replication",
    "fs.defaultFS",
    "fs.permissions.",
    "hadoop.rpc.",
    "hadoop.security.authentication",
    "hadoop.security.token.service.",
    "ipc.client.",
];

pub(super) struct Settings {
    pub properties: Properties,
    /// These come from the token file, if there is one.
    pub credentials: Credentials,
}

/// The NameNodes that one name in a URL stands for.
pub(super) struct NameService {
    /// This is a logical name, or `HOST:PORT`.
    pub name: String,
    /// Each NameNode has a `HOST:PORT` here.
    pub rpc_addresses: Vec<String>,
    /// Each NameNode has an `http://HOST:PORT` or `https://HOST:PORT` here.
    pub web_addresses: Vec<String>,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(Into::into)
}

impl Settings {
    pub(super) fn load() -> Result<Self> {
        let properties = match env::var(FORWARDED) {
            Ok(json) => serde_json::from_str(&json).or_cannot("read", Path::new(FORWARDED))?,
            Err(_) => needed(&read_site_files()?),
        };
        // The library would treat a bad token file as absent, and blame the user's ticket.
        let read = |path: PathBuf| {
            let read = Credentials::read_token_file(&path).or_cannot("read the tokens in", &path);
            read.map_err(|error| error.with_help(format!("correct or unset {TOKEN_FILE}")))
        };
        let credentials = variable(TOKEN_FILE).map(read).transpose()?;
        Ok(Self {
            properties,
            credentials: credentials.unwrap_or_default(),
        })
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub(super) fn uses_kerberos(&self) -> bool {
        (self.get("hadoop.security.authentication")).is_some_and(|method| method != "simple")
    }

    /// Returns whether WebHDFS must use HTTPS. Under Kerberos its requests carry a token, and the
    /// cluster may encrypt its blocks even if the client's files do not say so.
    pub(super) fn needs_https(&self) -> bool {
        let says = |name: &str, word: &str| {
            (self.get(name)).is_some_and(|value| value.to_ascii_lowercase().contains(word))
        };
        let is_protected = self.uses_kerberos()
            || says("dfs.encrypt.data.transfer", "true")
            || says("dfs.data.transfer.protection", "privacy");
        is_protected && !env::var(ALLOW_HTTP).is_ok_and(|value| value == "true")
    }

    /// Returns the user that the job acts as without Kerberos.
    pub(super) fn user(&self) -> String {
        let given = env::var(USER).ok().filter(|user| !user.is_empty());
        given.unwrap_or_else(|| whoami::username().unwrap_or_else(|_| "unknown".into()))
    }

    fn default_authority(&self) -> Option<&str> {
        let rest = self.get("fs.defaultFS")?.strip_prefix("hdfs://")?;
        rest.split('/')
            .next()
            .filter(|authority| !authority.is_empty())
    }

    /// `authority` is what stands between `hdfs://` and the path.
    pub(super) fn name_service(&self, authority: &str) -> Result<NameService> {
        let name = match authority {
            "" => self.default_authority().ok_or_else(|| {
                Error::usage("hdfs:/// needs an fs.defaultFS that starts with hdfs://").with_help(
                    "set HADOOP_CONF_DIR to the folder with core-site.xml, or write hdfs://HOST:PORT/PATH",
                )
            })?,
            named => named,
        };
        if let Some(ids) = self.get(&format!("dfs.ha.namenodes.{name}")) {
            let address = |id: &str| {
                let key = format!("{RPC_ADDRESS}.{name}.{}", id.trim());
                self.get(&key).map(str::to_owned).ok_or_else(|| {
                    Error::usage(format!("the name service {name} has no {key}"))
                        .with_help("add it to hdfs-site.xml in HADOOP_CONF_DIR")
                })
            };
            let addresses = ids.split(',').map(address).collect::<Result<_>>()?;
            return Ok(self.with_web_addresses(name.into(), addresses));
        }
        let address = with_port(self.get(&format!("{RPC_ADDRESS}.{name}")).unwrap_or(name));
        Ok(self.with_web_addresses(address.clone(), vec![address]))
    }

    fn with_web_addresses(&self, name: String, rpc_addresses: Vec<String>) -> NameService {
        let web_addresses = rpc_addresses
            .iter()
            .map(|address| self.web_address(address));
        NameService {
            name,
            web_addresses: web_addresses.collect(),
            rpc_addresses,
        }
    }

    fn web_address(&self, rpc_address: &str) -> String {
        let (scheme, default) = match self.get("dfs.http.policy") {
            Some(policy) if policy.to_uppercase().contains("HTTPS") => ("https", "0.0.0.0:9871"),
            _ => ("http", "0.0.0.0:9870"),
        };
        let key = format!("dfs.namenode.{scheme}-address");
        let own = self.properties.iter().find_map(|(name, value)| {
            let suffix = name.strip_prefix(RPC_ADDRESS)?;
            (value == rpc_address).then(|| self.get(&format!("{key}{suffix}")))?
        });
        let is_default = self.default_authority().map(with_port).as_deref() == Some(rpc_address);
        let (host, port) = host_and_port(own.or(self.get(&key)).unwrap_or(default));
        match host != "0.0.0.0" && (own.is_some() || is_default) {
            true => format!("{scheme}://{host}:{port}"),
            false => format!("{scheme}://{}:{port}", host_and_port(rpc_address).0),
        }
    }
}

fn host_and_port(address: &str) -> (&str, &str) {
    let both = address.rsplit_once(':').filter(|_| !address.ends_with(']'));
    both.unwrap_or((address, ""))
}

fn with_port(address: &str) -> String {
    match host_and_port(address) {
        (host, "") => format!("{host}:{DEFAULT_RPC_PORT}"),
        _ => address.into(),
    }
}

fn read_site_files() -> Result<Properties> {
    let mut properties = Properties::new();
    let folder = match (variable("HADOOP_CONF_DIR"), variable("HADOOP_HOME")) {
        (Some(folder), _) if !folder.is_dir() => {
            let message = format!(
                "HADOOP_CONF_DIR is {}, which is no folder",
                folder.display()
            );
            return Err(Error::usage(message).with_help("name the folder with core-site.xml"));
        }
        (Some(folder), _) => folder,
        (None, Some(home)) => home.join("etc/hadoop"),
        (None, None) => return Ok(properties),
    };
    let files = ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name));
    for file in files.iter().filter(|file| file.exists()) {
        site_file::read(file, &mut properties)?;
    }
    Ok(properties)
}

fn needed(all: &Properties) -> Properties {
    let old_name = all.get("fs.default.name");
    let old_name = old_name.map(|value| ("fs.defaultFS", value));
    let named = all.iter().map(|(name, value)| (name.as_str(), value));
    (old_name.into_iter().chain(named))
        .filter(|(name, _)| NEEDED.iter().any(|start| name.starts_with(start)))
        .map(|(name, value)| (name.into(), expand(value, all)))
        .collect()
}

/// Fills in each `${property}`, `${env.NAME}` and `${env.NAME:-default}` that has a value.
fn expand(value: &str, all: &Properties) -> String {
    let once = |value: &str| {
        let (before, rest) = value.split_once("${")?;
        let (name, after) = rest.split_once('}')?;
        let found = match name
            .strip_prefix("env.")
            .map(|variable| (variable, variable.split_once(":-")))
        {
            Some((_, Some((name, default)))) => env::var(name).unwrap_or(default.into()),
            Some((name, None)) => env::var(name).ok()?,
            None => all.get(name)?.clone(),
        };
        Some(format!("{before}{found}{after}"))
    };
    let stages = std::iter::successors(Some(value.to_owned()), |text| once(text));
    stages
        .take(1 + MAX_SUBSTITUTIONS)
        .last()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(pairs: &[(&str, &str)]) -> Settings {
        let all = pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect();
        Settings {
            properties: needed(&all),
            credentials: Credentials::new(),
        }
    }

    #[test]
    fn finds_each_namenode_of_a_name_service() {
        let settings = settings(&[
            ("fs.default.name", "hdfs://${service}/"),
            ("service", "ns"),
            ("dfs.ha.namenodes.ns", "a, b"),
            ("dfs.namenode.rpc-address.ns.a", "one:1"),
            ("dfs.namenode.rpc-address.ns.b", "two:2"),
            ("dfs.namenode.http-address.ns.a", "web:3"),
            ("dfs.namenode.http-address.ns.b", "0.0.0.0:4"),
        ]);
        let service = settings.name_service("").unwrap();
        assert_eq!(service.name, "ns");
        assert_eq!(service.web_addresses, ["http://web:3", "http://two:4"]);
        let other = settings.name_service("other").unwrap();
        assert_eq!(other.name, "other:8020");
        assert_eq!(other.web_addresses, ["http://other:9870"]);
    }

    #[test]
    fn keeps_no_password() {
        let settings = settings(&[
            ("fs.s3a.secret.key", "x"),
            ("dfs.replication", "${dfs.replication}"),
        ]);
        assert_eq!(
            Vec::from_iter(settings.properties.keys()),
            ["dfs.replication"]
        );
    }
}
