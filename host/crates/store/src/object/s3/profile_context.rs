//! The files, commands, HTTP and hashes that the profile library asks its caller for.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context as _;
use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, Result,
};
use ring::{digest, hmac};

/// A sign-on service that stays silent would otherwise hold the job for ever.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn context() -> Context {
    Context::new()
        .with_env(OsEnv)
        .with_file_read(System)
        .with_command_execute(System)
        .with_http_send(System)
        .with_crypto(System)
}

#[derive(Debug)]
struct System;

fn failed(error: anyhow::Error) -> Error {
    Error::unexpected(format!("{error:#}"))
}

impl FileRead for System {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let read = tokio::task::block_in_place(|| std::fs::read(path));
        read.with_context(|| format!("cannot read {path}"))
            .map_err(failed)
    }
}

impl CommandExecute for System {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> Result<CommandOutput> {
        // The job may be reading standard input, so the command must not.
        let run = || {
            Command::new(program)
                .args(args)
                .stdin(Stdio::null())
                .output()
        };
        let output = tokio::task::block_in_place(run);
        let output = output
            .with_context(|| format!("cannot run {program}"))
            .map_err(failed)?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl HttpSend for System {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let exchange = async {
            let client = reqwest::Client::builder().timeout(TIMEOUT).build()?;
            let response = client.execute(request.try_into()?).await?;
            let mut head = http::Response::builder().status(response.status());
            head.headers_mut()
                .into_iter()
                .for_each(|headers| headers.clone_from(response.headers()));
            anyhow::Ok(head.body(response.bytes().await?)?)
        };
        exchange.await.map_err(failed)
    }
}

fn array<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    Ok(std::array::from_fn(|index| hash.as_ref()[index]))
}

impl CryptoProvider for System {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        array(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key),
            input,
        ))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
