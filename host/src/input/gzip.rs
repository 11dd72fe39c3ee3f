//! Decompression, chosen by a file's extension.

use std::io::{self, Read};
use std::path::Path;

pub(super) struct Codec;

impl Codec {
    pub(super) fn for_path(path: &Path) -> Option<Self> {
        (path.extension()? == "gz").then_some(Self)
    }

    pub(super) fn decoder(self, stored: Box<dyn Read + Send>) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(flate2::read::MultiGzDecoder::new(stored)))
    }
}
