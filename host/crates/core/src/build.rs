//! Tells this build from any other, which may correct a result that an earlier one has kept.

use std::fs::File;
use std::io::{self, Read};
use std::sync::LazyLock;

use super::machine::own_program;
use super::scratch::random_number;

/// The start of a program has the linker's hash of it, if the linker makes one.
const HEADER_BYTES: u64 = 4 << 10;

pub fn own_build() -> &'static [u8] {
    // A build that cannot be told from others reuses nothing.
    static BUILD: LazyLock<Vec<u8>> =
        LazyLock::new(|| read().unwrap_or_else(|_| random_number().to_le_bytes().into()));
    &BUILD
}

fn read() -> io::Result<Vec<u8>> {
    let program = File::open(own_program())?;
    let metadata = program.metadata()?;
    let mut build = format!("{} {:?}", metadata.len(), metadata.modified()?).into_bytes();
    program.take(HEADER_BYTES).read_to_end(&mut build)?;
    Ok(build)
}
