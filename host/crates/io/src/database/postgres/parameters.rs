//! Gathers libpq's connection parameters as libpq does: from the URL, then from a service file,
//! then from the environment. No message quotes the URL, any part of which may be a password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs, io};

use mrhost_core::error::{Error, Result};
use mrhost_core::flag;
use percent_encoding::percent_decode_str;

/// These are the parameters that libpq knows, each with its environment variable if it has one.
const KNOWN: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    // PGCLIENTENCODING describes the user's terminal. A job's text is always UTF-8.
    ("client_encoding", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssdelegation", "PGGSSDELEGATION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("gsslib", "PGGSSLIB"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("krbsrvname", "PGKRBSRVNAME"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("replication", ""),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcompression", "PGSSLCOMPRESSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslpassword", ""),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// Parameters by name. An empty value means the built-in default, and overrides later sources.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    pub(super) fn gather(url: &str) -> Result<Self> {
        let mut this = Self::of_url(url).ok_or_else(|| {
            Error::usage("the URL of --db is malformed, or has an unknown parameter").with_help(
                "write postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=MODE, with @, / and ? in \
                 a password as %40, %2F and %3F, or give the password in PGPASSWORD",
            )
        })?;
        let service = this.0.get("service").cloned();
        let service = service.or_else(|| env::var("PGSERVICE").ok());
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            this.add_service(&service)?;
        }
        for &(name, variable) in KNOWN.iter().filter(|(_, variable)| !variable.is_empty()) {
            match env::var(variable) {
                Ok(value) => this.set_default(name, &value),
                Err(env::VarError::NotPresent) => {}
                Err(_) => return Err(Error::usage(format!("{variable} is not UTF-8"))),
            }
        }
        if env::var("PGREQUIRESSL").is_ok_and(|value| value.starts_with('1')) {
            this.set_default("sslmode", "require");
        }
        Ok(this)
    }

    fn of_url(url: &str) -> Option<Self> {
        let mut this = Self::default();
        let (_, rest) = url.split_once("://")?;
        let (credentials, rest) = (rest.split_once('@'))
            .filter(|(credentials, _)| !credentials.contains('/'))
            .unwrap_or(("", rest));
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        // libpq would take a piece of such a password for a host, and look it up.
        if credentials.contains('?') || address.contains('@') {
            return None;
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (servers, dbname) = address.split_once('/').unwrap_or((address, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) =
            (servers.split(',').map(host_and_port)).collect::<Option<_>>()?;
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", dbname),
        ] {
            if !value.is_empty() {
                this.0.insert(name, decode(value)?);
            }
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=')?;
            let (name, value) = (decode(name)?, decode(value)?);
            let (name, value) = match (&*name, &*value) {
                ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
                ("requiressl", "0") => ("sslmode", "prefer"),
                ("keepalives_retries", count) => ("keepalives_count", count),
                pair => pair,
            };
            this.0.insert(known(name)?, value.to_owned());
        }
        Some(this)
    }

    fn add_service(&mut self, service: &str) -> Result<()> {
        let own = env::var_os("PGSERVICEFILE").map(PathBuf::from);
        let own = own.or_else(|| in_home(".pg_service.conf"));
        let system = env::var_os("PGSYSCONFDIR").map(|dir| Path::new(&dir).join("pg_service.conf"));
        for file in own.into_iter().chain(system) {
            let text = match fs::read_to_string(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                text => text.map_err(|error| Error::io("read", &file, &error))?,
            };
            let heading = format!("[{service}]");
            let mut lines = (text.lines().map(str::trim).zip(1..))
                .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
            if !lines.any(|(line, _)| line.starts_with(&heading)) {
                continue;
            }
            for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
                let pair = line.split_once('=').filter(|(name, _)| *name != "service");
                let pair = pair.and_then(|(name, value)| Some((known(name)?, value)));
                let (name, value) = pair.ok_or_else(|| {
                    let file = file.display();
                    Error::usage(format!("{file}, line {number}: expected PARAMETER=VALUE"))
                })?;
                self.set_default(name, value);
            }
            return Ok(());
        }
        Err(
            Error::usage("no service file defines the service of --db or PGSERVICE").with_help(
                "mrhost reads PGSERVICEFILE or ~/.pg_service.conf, then pg_service.conf in \
                 PGSYSCONFDIR",
            ),
        )
    }

    fn set_default(&mut self, name: &'static str, value: &str) {
        self.0.entry(name).or_insert_with(|| value.to_owned());
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        (self.get(name)).map_or(Vec::new(), |list| list.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.trim().parse();
        let number = self.get(name).map(parse).transpose();
        number.map_err(|_| invalid(name, "expected a number"))
    }

    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let choice = self.get(name).map(|text| flag::one_of(text, choices));
        choice
            .transpose()
            .map_err(|expected| invalid(name, &expected))
    }
}

/// Makes an error that names the parameter and its variable, but not the value.
pub(super) fn invalid(name: &str, problem: &str) -> Error {
    let variable = KNOWN.iter().find(|(other, _)| *other == name);
    Error::usage(match variable {
        Some((_, "")) | None => format!("for {name} in --db, {problem}"),
        Some((_, variable)) => format!("for {name} in --db or {variable}, {problem}"),
    })
}

pub(super) fn in_home(path: &str) -> Option<PathBuf> {
    env::home_dir().map(|home| home.join(path))
}

fn known(name: &str) -> Option<&'static str> {
    let mut names = KNOWN.iter().map(|(name, _)| *name);
    names.find(|other| *other == name)
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Some(server.split_once(':').unwrap_or((server, "")));
    };
    match bracketed.split_once(']')? {
        ("", _) => None,
        (host, "") => Some((host, "")),
        (host, rest) => Some((host, rest.strip_prefix(':')?)),
    }
}

fn decode(text: &str) -> Option<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok()?;
    (!decoded.contains('\0')).then(|| decoded.into_owned())
}
