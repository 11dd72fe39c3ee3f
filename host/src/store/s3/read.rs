//! Reads an object in ranges, ahead of each run of consecutive reads.
//!
//! Text is one such run. Parquet is one for each column, taken in turns.

use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, OnceLock};

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::Address;
use super::client::Request;
use crate::support::error::{Error, Result};
use crate::support::threads::lock;

/// A run's windows double from the first size to the last, so a short run wastes little.
const FIRST_WINDOW: u64 = 256 << 10;
const LAST_WINDOW: u64 = 4 << 20;
const MAX_WINDOWS_AHEAD: u64 = 4;
const MAX_HELD_BYTES: u64 = 32 << 20;
/// A split's last record runs a little past its end.
const OVERRUN: u64 = 16 << 10;

pub(super) struct Object {
    address: Address,
    length: u64,
    horizon: u64,
    /// Of the first answer, which all the others must share.
    e_tag: OnceLock<Option<String>>,
    /// The one that was used longest ago comes first.
    windows: Mutex<Vec<Window>>,
}

struct Window {
    range: Range<u64>,
    request: Request<(Bytes, ObjectMeta)>,
    bytes: Option<Bytes>,
}

impl Window {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl Object {
    pub(super) fn new(address: Address, length: u64, horizon: u64) -> Self {
        Self {
            address,
            length,
            horizon: horizon.saturating_add(OVERRUN).min(length),
            e_tag: OnceLock::new(),
            windows: Mutex::default(),
        }
    }

    fn fetch(&self, start: u64, size: u64) -> Window {
        let limit = if start < self.horizon {
            self.horizon
        } else {
            self.length
        };
        let range = start..limit.min(start + size.min(LAST_WINDOW));
        let options = GetOptions::new().with_range(Some(range.clone()));
        let request = self.address.start(|store, key| async move {
            let answer = store.get_opts(&key, options).await?;
            let whole = answer.meta.clone();
            Ok((answer.bytes().await?, whole))
        });
        Window {
            range,
            request,
            bytes: None,
        }
    }

    fn read_ahead(&self, of: &Window, windows: &mut Vec<Window>) {
        let (mut start, size) = (of.range.end, 2 * of.size());
        for _ in 0..(size >> 20).clamp(1, MAX_WINDOWS_AHEAD) {
            start = match windows.iter().find(|it| it.range.contains(&start)) {
                Some(known) => known.range.end,
                None if start >= self.horizon => return,
                None => {
                    windows.push(self.fetch(start, size));
                    windows[windows.len() - 1].range.end
                }
            };
        }
    }

    fn receive(&self, window: &Window) -> Result<Bytes> {
        let (bytes, whole) = (window.request.wait()).map_err(self.address.failed("read"))?;
        let is_same = *self.e_tag.get_or_init(|| whole.e_tag.clone()) == whole.e_tag;
        if !is_same || whole.size != self.length || bytes.len() as u64 != window.size() {
            let (path, listed) = (self.address.path(), self.length);
            return Err(Error::data(format!(
                "{} changed during the job: it had {listed} bytes when it was listed",
                path.display()
            ))
            .with_help("run the job on objects that nothing is changing"));
        }
        Ok(bytes)
    }

    /// The bytes at hand from `offset` on.
    fn bytes_at(&self, offset: u64, wanted: u64) -> Result<Bytes> {
        let mut windows = lock(&self.windows);
        let mut window = match windows.iter().position(|it| it.range.contains(&offset)) {
            Some(index) => windows.remove(index),
            None => self.fetch(offset, wanted.max(FIRST_WINDOW)),
        };
        let bytes = match &window.bytes {
            Some(bytes) => bytes.clone(),
            None => {
                let start = window.range.start;
                if let Some(passed) = windows.iter().position(|it| it.range.end == start) {
                    windows.remove(passed);
                    self.read_ahead(&window, &mut windows);
                }
                window.bytes.insert(self.receive(&window)?).clone()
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

impl FileExt for Object {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.length || buffer.is_empty() {
            return Ok(0);
        }
        let bytes = self.bytes_at(offset, buffer.len() as u64);
        io::Read::read(&mut &bytes.map_err(io::Error::other)?[..], buffer)
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
