//! Reads a PostgreSQL URL as libpq does, and connects. No message quotes any part of the URL.

use std::env;
use std::time::Duration;

use postgres::config::{Host, SslMode};
use postgres::{Client, Config};

use super::tls::{Mode, Tls};
use crate::support::error::{Error, ErrorKind, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Settings {
    config: Config,
    tls: Tls,
}

impl Settings {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let malformed = || {
            Error::usage("the URL of --db is malformed, or has an unknown parameter").with_help(
                "write postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=MODE, with @ and ? in a \
                 password as %40 and %3F, or give the password in PGPASSWORD",
            )
        };
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        // Otherwise a piece of a password could be taken for a host, and be looked up.
        if address.matches('@').count() > 1 || query.contains('@') {
            return Err(malformed());
        }
        // The client library knows only some of the parameters of TLS.
        let (mut tls, mut others) = (Tls::from_environment(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let literal_plus = parameter.replace('+', "%2B");
            let mut pair = url::form_urlencoded::parse(literal_plus.as_bytes());
            if !pair.any(|(name, value)| tls.set(&name, &value)) {
                others.push(parameter);
            }
        }
        let config = format!("{address}?{}", others.join("&")).parse();
        let mut config: Config = config.map_err(|_| malformed())?;
        tls.mode()?;
        if let (None, Some(password)) = (config.get_password(), env::var_os("PGPASSWORD")) {
            config.password(password.as_encoded_bytes());
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("mrhost");
        }
        Ok(Self { config, tls })
    }

    pub(super) fn connect(&self) -> Result<Client> {
        let is_local = self.config.get_hostaddrs().is_empty()
            && (self.config.get_hosts().iter()).all(|host| matches!(host, Host::Unix(_)));
        let mode = if is_local {
            Mode::Disable
        } else {
            self.tls.mode()?
        };
        let connect = |ssl_mode| -> Result<_> {
            let mut config = self.config.clone();
            Ok(match config.ssl_mode(ssl_mode).get_ssl_mode() {
                SslMode::Disable => config.connect(postgres::NoTls),
                _ => config.connect(self.tls.connector()?),
            })
        };
        let (first, fallback) = match mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        };
        let error = match connect(first)? {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        if let Some(fallback) = fallback
            && is_refusal_of_transport(&error)
            && let Ok(client) = connect(fallback)?
        {
            return Ok(client);
        }
        let message = "cannot connect to the PostgreSQL server of --db";
        Err(Error::new(ErrorKind::Io, message).with_detail("cause", describe(&error)))
    }
}

/// Whether the handshake failed, or the server's rules may want the other of TLS and plain text.
fn is_refusal_of_transport(error: &postgres::Error) -> bool {
    let source = std::error::Error::source(error);
    let io_error = source.and_then(|source| source.downcast_ref::<std::io::Error>());
    error.code() == Some(&postgres::error::SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || io_error.is_some_and(|error| error.kind() == std::io::ErrorKind::InvalidData)
}

/// The server's own words if it sent any, and else the chain of causes.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes = Vec::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        if let Some(refusal) = cause.downcast_ref::<postgres::error::DbError>() {
            let lines = [Some(refusal.message()), refusal.detail(), refusal.where_()];
            let line = |line: &str| crate::support::escape::excerpt(line.as_bytes(), 500);
            let lines: Vec<_> = lines.into_iter().flatten().map(line).collect();
            return lines.join("\n");
        }
        causes.push(cause.to_string());
    }
    causes.join(": ")
}
