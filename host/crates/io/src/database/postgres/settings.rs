//! Turns libpq's parameters into the servers to try. What mrhost cannot honour is refused.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use mrhost_core::error::Result;
use mrhost_core::scratch::random_number;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use super::parameters::{Parameters, in_home, invalid};
use super::password_file::PasswordFile;
use super::tls::{Mode, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const PORT: &str = "5432";

/// These parameters ask for a check or a protocol that mrhost lacks, except at the listed values.
const UNSUPPORTED: [(&str, &[&str]); 8] = [
    ("gssencmode", &["disable", "prefer"]),
    ("replication", &["0", "false", "no", "off"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("sslcertmode", &["allow"]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
    ("sslpassword", &[]),
];

pub(crate) struct Settings {
    /// The servers are tried in this order. There is at least one.
    pub(super) servers: Vec<Server>,
    pub(super) tls: Tls,
    /// Each server gets this long, up to the end of authentication.
    pub(super) connect_timeout: Duration,
    /// This query returns false on a server that `target_session_attrs` rules out.
    pub(super) suitability: Option<&'static str>,
    /// This says why the password file was not used.
    pub(super) password_note: Option<String>,
}

pub(super) struct Server {
    pub(super) config: Config,
    /// This is `Disable` on a Unix socket, whatever `sslmode` says.
    pub(super) mode: Mode,
}

impl Settings {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let parameters = Parameters::gather(url)?;
        refuse_unsupported(&parameters)?;
        let tls = Tls::new(&parameters)?;
        let passfile = parameters.get("passfile").map(PathBuf::from);
        let passwords = match passfile.or_else(|| in_home(".pgpass")) {
            Some(file) if parameters.get("password").is_none() => PasswordFile::read(&file),
            _ => PasswordFile::default(),
        };
        let mut servers = servers(&parameters, tls.mode, &passwords)?;
        let orders = [("disable", false), ("random", true)];
        if parameters.choice("load_balance_hosts", &orders)? == Some(true) {
            servers.sort_by_cached_key(|_| random_number());
        }
        let writable = "SELECT NOT current_setting('transaction_read_only')::bool";
        let kinds = [
            ("any", None),
            ("read-write", Some(writable)),
            ("primary", Some("SELECT NOT pg_is_in_recovery()")),
        ];
        Ok(Self {
            servers,
            tls,
            connect_timeout: match parameters.number::<i32>("connect_timeout")? {
                None => CONNECT_TIMEOUT,
                Some(..=0) => Duration::MAX,
                Some(seconds) => Duration::from_secs(seconds as u64),
            },
            suitability: parameters.choice("target_session_attrs", &kinds)?.flatten(),
            password_note: passwords.ignored,
        })
    }
}

fn refuse_unsupported(parameters: &Parameters) -> Result<()> {
    for (name, harmless) in UNSUPPORTED {
        if (parameters.get(name)).is_some_and(|value| !harmless.contains(&value)) {
            return Err(invalid(name, "this setting is not supported"));
        }
    }
    let encoding = parameters.get("client_encoding").unwrap_or("utf8");
    match &*encoding.to_lowercase().replace(['-', '_'], "") {
        "utf8" | "unicode" | "auto" => Ok(()),
        _ => Err(invalid("client_encoding", "expected UTF8")),
    }
}

fn servers(parameters: &Parameters, mode: Mode, passwords: &PasswordFile) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| parameters.list(name));
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err(invalid("hostaddr", "expected one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(invalid("port", "expected one port, or one for each host"));
    }
    let user = match parameters.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| invalid("user", "expected a name"))?,
    };
    let dbname = parameters.get("dbname").unwrap_or(&user);
    let mut shared = session_config(parameters)?;
    shared.user(&user).dbname(dbname);

    let server = |index: usize| {
        let port_index = if ports.len() == 1 { 0 } else { index };
        let [host, address, port] = [
            hosts.get(index),
            addresses.get(index),
            ports.get(port_index),
        ]
        .map(|item| item.copied().filter(|item| !item.is_empty()));
        let host = host.or(address).unwrap_or_else(|| socket_folder());
        if host.starts_with('@') {
            return Err(invalid("host", "abstract sockets are not supported"));
        }
        let port = port.unwrap_or(PORT);
        let number = port.trim().parse().ok().filter(|number| *number > 0);
        let number = number.ok_or_else(|| invalid("port", "expected a number from 1 to 65535"))?;
        let mut config = shared.clone();
        // With an address, the host is only a name for TLS, which a folder cannot be.
        let name = address.filter(|_| host.starts_with('/')).unwrap_or(host);
        config.host(name).port(number);
        if let Some(address) = address {
            let address = address.parse();
            config.hostaddr(address.map_err(|_| invalid("hostaddr", "expected an IP address"))?);
        }
        let listed_as = if host == socket_folder() {
            "localhost"
        } else {
            host
        };
        let password = parameters.get("password").map(Vec::from);
        if let Some(password) =
            password.or_else(|| passwords.find([listed_as, port, dbname, &user]))
        {
            config.password(password);
        }
        let is_socket = name.starts_with('/');
        let mode = if is_socket { Mode::Disable } else { mode };
        Ok(Server { config, mode })
    };
    (0..count).map(server).collect()
}

/// Returns where libpq looks if it has no host. Linux distributions build it with the first path.
fn socket_folder() -> &'static str {
    let packaged = "/var/run/postgresql";
    if Path::new(packaged).is_dir() {
        packaged
    } else {
        "/tmp"
    }
}

/// Returns the settings that are the same for every server.
fn session_config(parameters: &Parameters) -> Result<Config> {
    let mut config = Config::new();
    let names = ["application_name", "fallback_application_name"];
    let name = names.into_iter().find_map(|name| parameters.get(name));
    config.application_name(name.unwrap_or("mrhost"));

    let mut options = parameters.get("options").unwrap_or_default().to_owned();
    // These decide how the server reads text as a date or a time.
    for (variable, setting) in [("PGDATESTYLE", "datestyle"), ("PGTZ", "timezone")] {
        let value = env::var(variable).unwrap_or_default();
        if !value.is_empty() && !value.eq_ignore_ascii_case("default") {
            let value = value.replace('\\', "\\\\").replace(' ', "\\ ");
            options += &format!(" -c {setting}={value}");
        }
    }
    if !options.is_empty() {
        config.options(options);
    }

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let negotiations = [
        ("postgres", SslNegotiation::Postgres),
        ("direct", SslNegotiation::Direct),
    ];
    if let Some(negotiation) = parameters.choice("sslnegotiation", &negotiations)? {
        config.ssl_negotiation(negotiation);
    }

    config.keepalives(parameters.number::<i32>("keepalives")? != Some(0));
    // Zero or less means the system's default.
    let positive = |name| -> Result<Option<u32>> {
        let number = parameters.number::<i32>(name)?;
        Ok(number.filter(|number| *number > 0).map(i32::unsigned_abs))
    };
    if let Some(seconds) = positive("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(millis) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(millis.into()));
    }
    Ok(config)
}
