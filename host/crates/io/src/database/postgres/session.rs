//! A connection to PostgreSQL, on which every wait ends when the job is cancelled.

use std::error::Error as StdError;
use std::pin::pin;
use std::time::Duration;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::escape;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::{DbError, Severity, SqlState};
use tokio_postgres::{Client, NoTls};

use super::settings::{Server, Settings};
use super::tls::Mode;

const POLL: Duration = Duration::from_millis(20);
/// A cancelled job spends at most this long on asking the server to stop a statement.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(300);
/// The outcome of an unanswered `COMMIT` is sought for this long, and for less once cancelled.
const INQUIRY_TIMEOUT: Duration = Duration::from_secs(60);
const CANCELLED_INQUIRY_TIMEOUT: Duration = Duration::from_millis(1200);

type Answer<T> = Result<T, tokio_postgres::Error>;

pub(super) struct Session<'a> {
    pub(super) client: Client,
    settings: &'a Settings,
    server: &'a Server,
    waiter: Waiter<'a>,
    /// This is the message of the error for a statement that fails.
    failure: String,
}

impl<'a> Session<'a> {
    /// Connects to the first server that answers and suits. As in libpq, one that refuses the
    /// login ends the search.
    pub(super) fn open(
        settings: &'a Settings,
        cancel: &'a Cancel,
        failure: String,
    ) -> Result<Self> {
        let waiter = Waiter::new(cancel)?;
        let mut error = Error::new(
            ErrorKind::Io,
            "cannot connect to the PostgreSQL server of --db",
        );
        for server in &settings.servers {
            let attempt = async {
                timeout(
                    settings.connect_timeout,
                    connect_if_suitable(settings, server),
                )
                .await
            };
            let Ok(outcome) = waiter.wait(attempt)? else {
                error = error.with_detail("cause", "no answer within connect_timeout");
                continue;
            };
            match outcome? {
                Ok(Some(client)) => {
                    return Ok(Self {
                        client,
                        settings,
                        server,
                        waiter,
                        failure,
                    });
                }
                Ok(None) => error = error.with_detail("cause", "the server is read-only"),
                Err(cause) => {
                    error = error.with_detail("cause", describe(&cause));
                    if !is_unavailable(&cause) {
                        break;
                    }
                }
            }
        }
        Err(match &settings.password_note {
            Some(note) => error.with_detail("note", note),
            None => error,
        })
    }

    /// Waits for the server's answer to `request`.
    pub(super) fn run<T>(&self, request: impl Future<Output = Answer<T>>) -> Result<T> {
        let answer = self.waiter.wait(request);
        let answer = answer.inspect_err(|_| self.cancel_statement())?;
        answer.map_err(|error| self.failed(&error))
    }

    /// Stops the statement, since a server that waits for a lock does not notice its client leave.
    pub(super) fn cancel_statement(&self) {
        let token = self.client.cancel_token();
        let request = async {
            match self.settings.tls.connector() {
                Ok(tls) => token.cancel_query(tls).await,
                Err(_) => token.cancel_query(NoTls).await,
            }
        };
        let runtime = self.waiter.runtime();
        let _ = runtime.block_on(async { timeout(CANCEL_TIMEOUT, request).await });
    }

    /// Succeeds if the transaction committed, even if the job was cancelled meanwhile.
    pub(super) fn commit(&self) -> Result<()> {
        let identify = "SELECT txid_current(), pg_backend_pid(), \
                        extract(epoch FROM pg_postmaster_start_time())::text";
        let row = self.run(self.client.query_one(identify, &[]))?;
        let transaction = Transaction::of(&row).map_err(|error| self.failed(&error))?;
        self.waiter.cancel.check()?;
        let error = match self.waiter.wait(self.client.batch_execute("COMMIT")) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) if is_rollback(&error) => return Err(self.failed(&error)),
            Ok(Err(error)) => self.failed(&error),
            Err(reason) => reason,
        };
        match self.outcome_of(&transaction) {
            Some(true) => Ok(()),
            Some(false) => Err(error),
            None => Err(error
                .with_detail(
                    "note",
                    "the server did not answer COMMIT: the table has all the rows or none",
                )
                .with_help(format!(
                    "before you run the job again, ask it SELECT txid_status({})",
                    transaction.id
                ))),
        }
    }

    /// Asks on a new connection whether `transaction` committed.
    fn outcome_of(&self, transaction: &Transaction) -> Option<bool> {
        let mut inquiry = pin!(async {
            loop {
                if let Ok(Ok(client)) = connect(self.settings, self.server).await {
                    return transaction.end(&client).await.ok().flatten();
                }
                sleep(10 * POLL).await;
            }
        });
        let patient = async { timeout(INQUIRY_TIMEOUT, &mut inquiry).await };
        let outcome = self.waiter.wait(patient).unwrap_or_else(|_| {
            let shortened = async { timeout(CANCELLED_INQUIRY_TIMEOUT, &mut inquiry).await };
            self.waiter.runtime().block_on(shortened)
        });
        outcome.ok().flatten()
    }

    pub(super) fn failed(&self, error: &tokio_postgres::Error) -> Error {
        Error::new(ErrorKind::Io, &self.failure).with_detail("cause", describe(error))
    }
}

/// What identifies a transaction to another connection.
struct Transaction {
    id: i64,
    backend: i32,
    /// A restarted or promoted server may have given the same id to another transaction.
    server_start: String,
}

impl Transaction {
    fn of(row: &tokio_postgres::Row) -> Answer<Self> {
        Ok(Self {
            id: row.try_get(0)?,
            backend: row.try_get(1)?,
            server_start: row.try_get(2)?,
        })
    }

    /// Ends the transaction if it is open, so it cannot commit later. Says whether it committed.
    async fn end(&self, client: &Client) -> Answer<Option<bool>> {
        let ask = "SELECT txid_status($1) \
                   WHERE extract(epoch FROM pg_postmaster_start_time())::text = $2";
        let terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
                         WHERE pid = $1 AND backend_xid::text::int8 = $2::int8 % 4294967296";
        loop {
            let Some(row) = client
                .query_opt(ask, &[&self.id, &self.server_start])
                .await?
            else {
                return Ok(None);
            };
            match row.try_get::<_, &str>(0)? {
                "in progress" => {
                    client
                        .execute(terminate, &[&self.backend, &self.id])
                        .await?
                }
                status => return Ok(Some(status == "committed")),
            };
            sleep(POLL).await;
        }
    }
}

/// Runs futures on this thread until they finish or the job is cancelled.
struct Waiter<'a> {
    /// This is `None` only while the waiter is being dropped.
    runtime: Option<Runtime>,
    cancel: &'a Cancel,
}

impl<'a> Waiter<'a> {
    fn new(cancel: &'a Cancel) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot connect to --db: {error}"))
        })?;
        Ok(Self {
            runtime: Some(runtime),
            cancel,
        })
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is there until the drop")
    }

    fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let mut future = pin!(future);
        self.runtime().block_on(async {
            loop {
                self.cancel.check()?;
                if let Ok(value) = timeout(POLL, &mut future).await {
                    return Ok(value);
                }
            }
        })
    }
}

impl Drop for Waiter<'_> {
    /// An ordinary drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn connect_if_suitable(
    settings: &Settings,
    server: &Server,
) -> Result<Answer<Option<Client>>> {
    let client = connect(settings, server).await?;
    let keep_if_suitable = async {
        let (client, mut suits) = (client?, true);
        if let Some(query) = settings.suitability {
            suits = client.query_one(query, &[]).await?.try_get(0)?;
        }
        Ok(suits.then_some(client))
    };
    Ok(keep_if_suitable.await)
}

/// The outer error is a fault in the TLS settings.
async fn connect(settings: &Settings, server: &Server) -> Result<Answer<Client>> {
    let attempt = async |ssl_mode| -> Result<Answer<Client>> {
        let mut config = server.config.clone();
        config.ssl_mode(ssl_mode);
        Ok(match ssl_mode {
            SslMode::Disable => config.connect(NoTls).await.map(spawn_connection),
            _ => (config.connect(settings.tls.connector()?).await).map(spawn_connection),
        })
    };
    let (first, fallback) = match server.mode {
        Mode::Disable => (SslMode::Disable, None),
        Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
        Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
        Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
    };
    let outcome = attempt(first).await?;
    if let (Err(error), Some(fallback)) = (&outcome, fallback)
        && is_refusal_of_transport(error)
        && let Ok(client) = attempt(fallback).await?
    {
        return Ok(Ok(client));
    }
    Ok(outcome)
}

fn spawn_connection(
    (client, connection): (Client, impl Future<Output = Answer<()>> + Send + 'static),
) -> Client {
    tokio::spawn(connection);
    client
}

fn io_error(error: &tokio_postgres::Error) -> Option<&std::io::Error> {
    error.source()?.downcast_ref()
}

/// Whether the handshake failed, or the server's rules may want the other of TLS and plain text.
fn is_refusal_of_transport(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || io_error(error).is_some_and(|error| error.kind() == std::io::ErrorKind::InvalidData)
}

/// Whether the server is out of reach, starting or stopping.
fn is_unavailable(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::CANNOT_CONNECT_NOW)
        || io_error(error).is_some_and(|error| error.kind() != std::io::ErrorKind::InvalidData)
}

/// Whether the server refused a `COMMIT`. A fatal error may also follow one that succeeded.
fn is_rollback(error: &tokio_postgres::Error) -> bool {
    error.as_db_error().and_then(DbError::parsed_severity) == Some(Severity::Error)
}

/// Returns the server's own words if it sent any, and else the chain of causes.
fn describe(error: &(dyn StdError + 'static)) -> String {
    let mut causes = Vec::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        if let Some(refusal) = cause.downcast_ref::<DbError>() {
            let lines = [Some(refusal.message()), refusal.detail(), refusal.where_()];
            let line = |line: &str| escape::excerpt(line.as_bytes(), 500);
            let lines: Vec<_> = lines.into_iter().flatten().map(line).collect();
            return lines.join("\n");
        }
        causes.push(cause.to_string());
    }
    causes.join(": ")
}
