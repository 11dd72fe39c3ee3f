//! The body of a download: a range of a file, or a zip archive of many.
//!
//! It is read a piece at a time, so a slow client holds no thread and little memory. A fault midway
//! breaks the connection, so that no client takes a part for the whole.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use futures_util::stream;
use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use mrhost_store::{Location, ReadAt, StoredFile};
use rawzip::ZipArchiveWriter;
use rawzip::time::UtcDateTime;
use tokio::sync::mpsc;

use super::App;
use super::access::Caller;
use crate::error::{ApiError, ApiResult};
use crate::place::ListedFile;

const PIECE_BYTES: u64 = 256 << 10;

/// What is left to send of one version of a file.
pub(super) struct FileRange {
    file: StoredFile,
    reader: Box<dyn ReadAt>,
    rest: Range<u64>,
}

impl FileRange {
    pub(super) fn open(file: StoredFile, range: Range<u64>) -> Result<Self> {
        Ok(Self {
            reader: file.open(range.end)?,
            file,
            rest: range,
        })
    }

    fn read_piece(mut self) -> Result<(Vec<u8>, Self)> {
        let Range { start, end } = self.rest;
        let mut piece = vec![0; (end - start).min(PIECE_BYTES) as usize];
        let count = self.reader.read_at(&mut piece, start)?;
        if count == 0 {
            return Err(self.file.version.changed(self.file.path(), Some(start)));
        }
        piece.truncate(count);
        self.rest.start += count as u64;
        Ok((piece, self))
    }
}

pub(super) fn of_file(app: App, caller: Caller, range: FileRange) -> Body {
    body(app, caller, |download| async move {
        download.copy(range, download.unsent.clone()).await
    })
}

/// The archive has all the files in one `folder`. It does not compress them, since that CPU time
/// would be under no tenant's limit.
pub(super) fn of_archive(
    app: App,
    caller: Caller,
    place: Location,
    folder: String,
    files: Vec<ListedFile>,
) -> Body {
    body(app, caller, |download| async move {
        let mut zip = ZipArchiveWriter::new(download.unsent.clone());
        for ListedFile { name, path, .. } in files {
            let location = place.with_path(path);
            let opened = download.in_turn(move || {
                let file = location.current()?;
                FileRange::open(file.clone(), 0..file.version.length)
            });
            let range = opened.await?;
            let seconds = (range.file.version.modified / 1_000_000_000) as i64;
            // On Windows, these would lead out of the folder.
            let name = format!("{folder}/{name}")
                .replace('\\', "%5C")
                .replace(':', "%3A");
            let header = zip.new_file(name.as_str()).unix_permissions(0o100_644);
            let started = header
                .last_modified(UtcDateTime::from_unix(seconds))
                .start();
            let (mut entry, config) = started.map_err(io::Error::other)?;
            let mut data = config.wrap(&mut entry);
            download.copy(range, &mut data).await?;
            let (_, descriptor) = data.finish().map_err(io::Error::other)?;
            entry.finish(descriptor).map_err(io::Error::other)?;
        }
        zip.finish().map_err(io::Error::other)?;
        download.send().await
    })
}

/// Runs `write` as a task, whose pieces are the body.
fn body<F>(app: App, caller: Caller, write: impl FnOnce(Download) -> F) -> Body
where
    F: Future<Output = ApiResult<()>> + Send + 'static,
{
    let (sender, pieces) = mpsc::channel(1);
    let shared = Arc::clone(&app.shared);
    let task = tokio::spawn(write(Download {
        app,
        caller,
        unsent: Unsent::default(),
        sender,
    }));
    let start = (pieces, task, shared);
    Body::from_stream(stream::try_unfold(
        start,
        |(mut pieces, task, shared)| async move {
            if let Some(piece) = pieces.recv().await {
                return Ok(Some((piece, (pieces, task, shared))));
            }
            task.await?.map(|()| None).map_err(|error| {
                shared.log_failure("finish a download", &error);
                io::Error::other("the download broke off")
            })
        },
    ))
}

struct Download {
    app: App,
    caller: Caller,
    unsent: Unsent,
    sender: mpsc::Sender<Vec<u8>>,
}

impl Download {
    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> ApiResult<T> {
        let (caller, turns) = (&self.caller, &self.caller.turns.downloads);
        self.app.in_line(turns, caller, |_, _| Ok(work()?)).await
    }

    /// What is written to `writer` must arrive in `unsent`.
    async fn copy(&self, mut range: FileRange, mut writer: impl Write) -> ApiResult<()> {
        while !range.rest.is_empty() {
            let piece;
            (piece, range) = self.in_turn(move || range.read_piece()).await?;
            writer.write_all(&piece)?;
            self.send().await?;
        }
        Ok(())
    }

    /// Waits until the client takes what has been written.
    async fn send(&self) -> ApiResult<()> {
        let piece = std::mem::take(&mut *lock(&self.unsent.0));
        let sent = self.sender.send(piece).await;
        sent.map_err(|_| ApiError::invalid("the client has left"))
    }
}

#[derive(Clone, Default)]
struct Unsent(Arc<Mutex<Vec<u8>>>);

impl Write for Unsent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
