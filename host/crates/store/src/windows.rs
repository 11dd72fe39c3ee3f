//! Reads a file on a server in ranges, ahead of each run of consecutive reads.
//!
//! A text file is read in one run. Parquet has a run for each column, and they take turns.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use bytes::Bytes;
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::threads::lock;

use super::ReadAt;

/// A run's windows double from the first size to the last, so a short run wastes little.
const FIRST_WINDOW: u64 = 256 << 10;
const LAST_WINDOW: u64 = 4 << 20;
const MAX_WINDOWS_AHEAD: u64 = 4;
const MAX_HELD_BYTES: u64 = 32 << 20;
/// A split's last record runs a little past its end.
const OVERRUN: u64 = 16 << 10;

/// One version of a file, whose ranges can be asked for.
pub(crate) trait RemoteFile: Send + Sync {
    /// Dropping a request aborts it.
    type Request: Send;

    fn length(&self) -> u64;

    fn cancel(&self) -> &Cancel;

    /// Starts to fetch the range, and does not wait.
    fn request(&self, range: Range<u64>) -> Self::Request;

    /// Waits for all `size` bytes of the range.
    fn receive(&self, request: &Self::Request, size: u64) -> Result<Bytes>;
}

pub(crate) struct WindowReader<F: RemoteFile> {
    file: F,
    horizon: u64,
    /// The least recently used window comes first.
    windows: Mutex<Vec<Window<F>>>,
}

struct Window<F: RemoteFile> {
    range: Range<u64>,
    request: F::Request,
    bytes: Option<Bytes>,
}

impl<F: RemoteFile> Window<F> {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl<F: RemoteFile> WindowReader<F> {
    pub(crate) fn new(file: F, horizon: u64) -> Self {
        Self {
            horizon: horizon.saturating_add(OVERRUN).min(file.length()),
            file,
            windows: Mutex::default(),
        }
    }

    fn fetch(&self, start: u64, size: u64) -> Window<F> {
        let limit = if start < self.horizon {
            self.horizon
        } else {
            self.file.length()
        };
        let range = start..limit.min(start + size.min(LAST_WINDOW));
        Window {
            request: self.file.request(range.clone()),
            range,
            bytes: None,
        }
    }

    fn read_ahead(&self, of: &Window<F>, windows: &mut Vec<Window<F>>) {
        let (mut start, size) = (of.range.end, 2 * of.size());
        for _ in 0..(size >> 20).clamp(1, MAX_WINDOWS_AHEAD) {
            start = match windows.iter().find(|window| window.range.contains(&start)) {
                Some(known) => known.range.end,
                None if start >= self.horizon => return,
                None => {
                    windows.push(self.fetch(start, size));
                    windows[windows.len() - 1].range.end
                }
            };
        }
    }

    /// Returns the bytes from `offset` to the end of the window that holds it.
    fn bytes_at(&self, offset: u64, wanted: u64) -> Result<Bytes> {
        let mut windows = lock(&self.windows);
        let mut window = match windows
            .iter()
            .position(|window| window.range.contains(&offset))
        {
            Some(index) => windows.remove(index),
            None => self.fetch(offset, wanted.max(FIRST_WINDOW)),
        };
        let bytes = match &window.bytes {
            Some(bytes) => bytes.clone(),
            None => {
                let start = window.range.start;
                if let Some(passed) = windows.iter().position(|window| window.range.end == start) {
                    windows.remove(passed);
                    self.read_ahead(&window, &mut windows);
                }
                let received = self.file.receive(&window.request, window.size())?;
                window.bytes.insert(received).clone()
            }
        };
        let rest = bytes.slice((offset - window.range.start) as usize..);
        windows.push(window);
        while windows.iter().map(Window::size).sum::<u64>() > MAX_HELD_BYTES {
            windows.remove(0);
        }
        Ok(rest)
    }
}

impl<F: RemoteFile> ReadAt for WindowReader<F> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.file.cancel().check()?;
        if offset >= self.file.length() || buffer.is_empty() {
            return Ok(0);
        }
        let bytes = self.bytes_at(offset, buffer.len() as u64)?;
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        self.file.cancel().meter().add_transfer(count, 0);
        Ok(count)
    }
}

/// Reads a file from its start to its end.
pub(crate) struct Sequential<F: RemoteFile> {
    reader: WindowReader<F>,
    offset: u64,
}

impl<F: RemoteFile> Sequential<F> {
    pub(crate) fn new(file: F) -> Self {
        let reader = WindowReader::new(file, u64::MAX);
        Self { reader, offset: 0 }
    }
}

impl<F: RemoteFile> Read for Sequential<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.reader.read_at(buffer, self.offset)).map_err(io::Error::other)?;
        self.offset += count as u64;
        Ok(count)
    }
}
