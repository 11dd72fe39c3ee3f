//! A forged SequenceFile gives records or an error, within the allocator's limit.
//!
//! Random bytes would seldom hold a header, a sync mark or compressed data, so the file is put
//! together from pieces of each kind.

use mrhost_io::codec::Codec;
use mrhost_io::format::sequence::Reader;
use mrhost_io::format::sequence::{Compression, Header, SYNC_ESCAPE, Writable, vint};
use mrhost_io::input::FileSplit;
use mrhost_io::input::window::Reading;

use super::{compress, drain, pick};

/// Settings, and the pieces: a kind and two strings each.
pub type Case<'a> = ([u8; 6], Vec<(u8, &'a [u8], &'a [u8])>);

const SYNC: [u8; 16] = *b"0123456789abcdef";

pub fn check(([key, value, compression, codec, cut, buffer], pieces): Case<'_>) {
    use Codec::{Bzip2, Deflate, Gzip, Lz4, Snappy, Zstd};
    use Writable::{Bytes, Double, Float, Int, Long, Null, Other, Text};
    let classes = [Null, Text, Bytes, Int, Long, Float, Double, Other];
    let codec = pick(
        &[Deflate, Gzip, Snappy, Lz4, Snappy, Lz4, Zstd, Bzip2],
        codec,
    );
    let compressions = [
        Compression::None,
        Compression::Record(codec),
        Compression::Block(codec),
    ];
    let header = Header {
        key: pick(&classes, key),
        value: pick(&classes, value),
        compression: pick(&compressions, compression),
        sync: SYNC,
    };
    let mut file = header.encode();
    if compression >= 240 {
        file.truncate(cut.into());
    }
    for (kind, first, second) in pieces.into_iter().take(16) {
        add_piece(kind, first, second, codec, &mut file);
    }

    let reading = Reading {
        max_record_size: 256,
        buffer_size: usize::from(buffer) + 1,
        max_expansion: 1,
        ..Reading::default()
    };
    let length = file.len() as u64;
    let cut = length * u64::from(cut) / 256;
    for (start, end) in [(0, length), (0, cut), (cut, length)] {
        let split = FileSplit::new("in", start, end - start, length);
        let reader = Reader::open(&split, reading, |offset| Ok(&file[offset as usize..]));
        // An error is a right answer. A panic, a hang or a large allocation is not.
        let _ = reader.and_then(|mut it| drain(&mut it, reading.max_record_size, &mut Vec::new()));
    }
}

fn add_piece(kind: u8, first: &[u8], second: &[u8], codec: Codec, file: &mut Vec<u8>) {
    let mut record = |key: &[u8], value: &[u8]| {
        file.extend(((key.len() + value.len()) as u32).to_be_bytes());
        file.extend((key.len() as u32).to_be_bytes());
        file.extend([key, value].concat());
    };
    match kind % 6 {
        0 => record(first, second),
        1 => record(first, &compress(codec, second)),
        2 => file.extend([&SYNC_ESCAPE[..], &SYNC, first].concat()),
        3 => {
            // Half of a block: the lengths of its keys or values, then their bytes.
            for bytes in [first, second] {
                let compressed = compress(codec, bytes);
                vint::write(compressed.len(), file);
                file.extend(compressed);
            }
        }
        4 => {
            vint::write(first.len(), file);
            file.extend(first);
        }
        _ => file.extend([first, second].concat()),
    }
}
