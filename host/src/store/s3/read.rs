//! Reads an object in ranges, ahead of each run of consecutive reads.
//!
//! Text is one such run. Parquet is one for each column, taken in turns.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::address::Address;
use super::list;
use super::request::Request;
use crate::store::{ReadAt, Version};
use crate::support::error::Result;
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
    version: Version,
    horizon: u64,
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
    pub(super) fn new(address: Address, version: Version, horizon: u64) -> Self {
        Self {
            address,
            horizon: horizon.saturating_add(OVERRUN).min(version.length),
            version,
            windows: Mutex::default(),
        }
    }

    fn fetch(&self, start: u64, size: u64) -> Window {
        let limit = if start < self.horizon {
            self.horizon
        } else {
            self.version.length
        };
        let range = start..limit.min(start + size.min(LAST_WINDOW));
        let e_tag = str::from_utf8(&self.version.tag)
            .ok()
            .filter(|tag| !tag.is_empty());
        let options = GetOptions::new()
            .with_range(Some(range.clone()))
            .with_if_match(e_tag.map(|tag| format!("\"{tag}\"")));
        let request = self.address.start(move |store, key| {
            let options = options.clone();
            async move {
                let answer = store.get_opts(&key, options).await?;
                let whole = answer.meta.clone();
                Ok((answer.bytes().await?, whole))
            }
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
        let changed = || self.version.changed(&self.address.path(), None);
        let (bytes, whole) = window.request.wait().map_err(|error| match error {
            object_store::Error::Precondition { .. } => changed(),
            error => self.address.failed("read")(error),
        })?;
        // Not every server honours If-Match, and not every one gives an ETag.
        let (listed, found) = (&self.version, list::version(&whole));
        let is_same = listed.tag.is_empty() || found.tag.is_empty() || found.tag == listed.tag;
        if !is_same || found.length != listed.length || bytes.len() as u64 != window.size() {
            return Err(changed());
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

impl ReadAt for Object {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.address.client.cancel.check()?;
        if offset >= self.version.length || buffer.is_empty() {
            return Ok(0);
        }
        let bytes = self.bytes_at(offset, buffer.len() as u64)?;
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        self.address.client.cancel.meter().add_transfer(count, 0);
        Ok(count)
    }
}

/// Reads an object from its start to its end.
pub(super) struct Sequential {
    object: Object,
    offset: u64,
}

impl Sequential {
    pub(super) fn new(object: Object) -> Self {
        Self { object, offset: 0 }
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .object
            .read_at(buffer, self.offset)
            .map_err(io::Error::other)?;
        self.offset += count as u64;
        Ok(count)
    }
}
