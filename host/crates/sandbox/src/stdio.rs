//! A guest's standard streams, as plain calls into the host.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use mrhost_core::threads::lock;
use tokio::io::{AsyncRead, AsyncWrite};
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::journal::Journal;

const WRITE_PERMIT: usize = 64 << 10;

type Write = dyn Fn(&[u8]) -> wasmtime::Result<()> + Send + Sync;
type Read = dyn Fn(usize) -> wasmtime::Result<Option<Bytes>> + Send + Sync;

/// Passes on what the guest prints. An error stops the guest.
#[derive(Clone)]
pub(crate) struct Output(pub Arc<Write>);

/// Gives the guest up to the requested number of bytes, or `None` at the end. An error stops it.
#[derive(Clone)]
pub(crate) struct Input(pub Arc<Read>);

impl Output {
    pub(crate) fn to_journal(journal: &Arc<Mutex<Journal>>) -> Self {
        let journal = Arc::clone(journal);
        Self(Arc::new(move |bytes| Ok(lock(&journal).print(bytes)?)))
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl IsTerminal for Input {
    fn is_terminal(&self) -> bool {
        false
    }
}

// The asynchronous streams serve WASI 0.3, which no guest is linked to.
impl StdoutStream for Output {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl StdinStream for Input {
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

#[wasmtime_wasi::async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0(&bytes).map_err(StreamError::Trap)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_PERMIT)
    }
}

impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0(size)
            .map_err(StreamError::Trap)?
            .ok_or(StreamError::Closed)
    }
}
