//! Archives, compressed files and Parquet footers, sound or forged.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStrExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_io::archive::{Archive, ArchiveCursor};
use mrhost_io::codec::Codec;
use mrhost_io::format::parquet::durations::Durations;
use mrhost_io::format::parquet::thrift::{self, Wanted};
use mrhost_io::input::FileSplit;
use mrhost_io::input::window::Reading;
use mrhost_store::Stores;

use super::{compress, pick};

/// A member's type or method, its name and its content.
type Member<'a> = (u8, &'a [u8], &'a [u8]);
type Contents = BTreeMap<Vec<u8>, Vec<u8>>;

/// Settings, the members of an archive, bytes to overwrite in it, and the bytes of any other file.
pub type Case<'a> = ([u8; 3], Vec<Member<'a>>, Vec<(u16, u8)>, &'a [u8]);

pub fn check(([kind, option, step], members, damage, bytes): Case<'_>) {
    // Brotli's window, and two of lz4's largest blocks.
    crate::allocator::set_limit(17 << 20);
    match kind % 5 {
        0 => check_codec(option, step, bytes),
        1 if option >= 128 => drop(Durations::of(BASE64_STANDARD.encode(bytes).as_bytes())),
        1 => check_footer(bytes),
        2 => check_archive("in.zip", &members, &damage, step),
        3 => check_archive("in.tar", &members, &damage, step),
        _ => check_archive("in.tar.lz4", &members, &damage, step),
    }
}

/// The size of the buffer does not change what is read.
fn check_codec(option: u8, step: u8, bytes: &[u8]) {
    let framings: [(Codec, &[u8]); 12] = [
        (Codec::Gzip, b"\x1f\x8b\x08"),
        (Codec::Bzip2, b"BZh1"),
        (Codec::Zstd, b"\x28\xb5\x2f\xfd"),
        (Codec::Deflate, b"\x78\x9c"),
        (Codec::Xz, b""),
        (Codec::Snappy, b""),
        (Codec::Snappy, b"\xff\x06\0\0sNaPpY"),
        (Codec::Snappy, b"\x82SNAPPY\0"),
        (Codec::Lz4, b""),
        (Codec::Lz4, b"\x04\x22\x4d\x18"),
        (Codec::Lz4, b"\x02\x21\x4c\x18"),
        (Codec::Brotli, b""),
    ];
    let (codec, magic) = pick(&framings, option);
    // After a sound member, the bytes are where padding or another member may stand.
    let file = match option >= 128 && codec != Codec::Brotli {
        true => [&compress(codec, b"first"), bytes].concat(),
        false => [magic, bytes].concat(),
    };
    let read = |capacity| {
        let decoder = codec.buffered_decoder(BufReader::with_capacity(capacity, &file[..]));
        let mut plain = Vec::new();
        decoder.ok()?.take(1 << 18).read_to_end(&mut plain).ok()?;
        Some(plain)
    };
    // A library may notice damage in one of its code paths only.
    if let (Some(first), Some(second)) = (read(usize::from(step) + 1), read(4096)) {
        assert_eq!(first, second);
    }
}

/// What is kept of a footer is kept again, unchanged.
fn check_footer(bytes: &[u8]) {
    const INNER: &[(i16, Wanted)] = &[
        (1, Wanted::Integer),
        (2, Wanted::Binary),
        (3, Wanted::Whole),
    ];
    const MIDDLE: &[(i16, Wanted)] = &[(1, Wanted::List(INNER)), (2, Wanted::Struct(INNER))];
    const OUTER: &[(i16, Wanted)] = &[(1, Wanted::Integer), (2, Wanted::List(MIDDLE))];
    let copy = |bytes: &[u8]| {
        let mut encoded = Vec::new();
        thrift::encode(
            &thrift::decode(bytes, OUTER, &mut |_, _| Ok(true)).ok()?,
            &mut encoded,
        );
        Some(encoded)
    };
    if let Some(first) = copy(bytes) {
        assert_eq!(copy(&first).as_ref(), Some(&first));
    }
}

fn check_archive(name: &str, members: &[Member<'_>], damage: &[(u16, u8)], step: u8) {
    let members = &members[..members.len().min(6)];
    let is_zip = name == "in.zip";
    let (mut file, headers) = if is_zip {
        (zip(members), Vec::new())
    } else {
        tar(members)
    };
    for &(place, byte) in damage {
        let place = usize::from(place) % file.len();
        file[place] = byte;
    }
    // Otherwise no damage to a header would get past its checksum.
    for header in headers {
        let header = &mut file[header..header + 512];
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    if name == "in.tar.lz4" {
        file = compress(Codec::Lz4, &file);
    }
    let read = read_archive(name, &file, usize::from(step) + 1);
    let is_plain = |(kind, name, _): &Member<'_>| {
        *kind == 0 && (1..100).contains(&name.len()) && name.iter().all(u8::is_ascii_alphanumeric)
    };
    if damage.is_empty() && members.iter().all(is_plain) {
        let expected = members
            .iter()
            .map(|(_, name, content)| (name.to_vec(), content.to_vec()));
        assert_eq!(read.unwrap(), expected.collect());
    }
}

/// Reads each member in steps, from its end backwards and then forwards.
fn read_archive(name: &str, file: &[u8], step: usize) -> Result<Contents> {
    let path = std::env::temp_dir().join(name);
    fs::write(&path, file).unwrap();
    let stored = Stores::default().locate(&path)?.current()?;
    let whole = FileSplit::whole(stored.clone());
    let reading = Reading {
        max_expansion: 1,
        ..Reading::default()
    };
    let archive = Archive::open(&whole, &reading)?;
    let names: Vec<_> = archive.names().collect();
    assert!(
        names
            .iter()
            .all(|it| it.is_relative() && it.iter().all(|part| part != ".."))
    );
    let cursor = ArchiveCursor::new(std::env::temp_dir(), &Default::default());
    let mut contents = Contents::new();
    for member in archive.members(&names, &Cancel::default())? {
        let (name, length) = (member.name.as_bytes().to_vec(), member.length as usize);
        let reader = FileSplit::of_member(stored.clone(), member)
            .with_cursor(&cursor)
            .open()?;
        let mut last = [0];
        reader.read_at(&mut last, length.saturating_sub(1) as u64)?;
        let (mut content, mut buffer) = (Vec::new(), vec![0; step]);
        while let count @ 1.. = reader.read_at(&mut buffer, content.len() as u64)? {
            content.extend_from_slice(&buffer[..count]);
        }
        assert_eq!(
            (content.len(), content.last().unwrap_or(&0)),
            (length, &last[0])
        );
        contents.insert(name, content);
    }
    Ok(contents)
}

/// Without checksums, and with the offsets of the headers that need them.
fn tar(members: &[Member<'_>]) -> (Vec<u8>, Vec<usize>) {
    let (mut file, mut headers) = (Vec::new(), Vec::new());
    for &(kind, name, content) in members {
        let mut header = [0; 512];
        let mut put = |at: usize, bytes: &[u8]| {
            let bytes = &bytes[..bytes.len().min(100)];
            header[at..at + bytes.len()].copy_from_slice(bytes);
        };
        let is_link = matches!(kind, b'1' | b'2');
        let (link, content) = if is_link {
            (content, &[][..])
        } else {
            (&[][..], content)
        };
        put(0, name);
        put(124, format!("{:011o}", content.len()).as_bytes());
        put(156, &[kind]);
        put(157, link);
        put(257, b"ustar\0");
        headers.push(file.len());
        file.extend(header.iter().chain(content));
        file.resize(file.len().next_multiple_of(512), 0);
    }
    file.resize(file.len() + 1024, 0);
    (file, headers)
}

/// Each member's content is taken as its stored bytes, whatever its method.
fn zip(members: &[Member<'_>]) -> Vec<u8> {
    let short = |number: usize| (number as u16).to_le_bytes();
    let long = |number: usize| (number as u32).to_le_bytes();
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    for &(method, name, content) in members {
        let (crc, size) = (crc32fast::hash(content).to_le_bytes(), long(content.len()));
        let (method, name_length) = ([0, 0, 0, 0, method, 0, 0, 0, 0, 0], short(name.len()));
        let shared = [&method[..], &crc, &size, &size, &name_length, &[0; 2]].concat();
        let offset = long(file.len());
        directory.extend([b"PK\x01\x02\0\x03", &shared[..], &[0; 10], &offset, name].concat());
        file.extend([b"PK\x03\x04", &shared[..], name, content].concat());
    }
    let end = [
        &b"PK\x05\x06"[..],
        &[0; 8],
        &long(directory.len()),
        &long(file.len()),
        &[0; 2],
    ];
    [&file[..], &directory, &end.concat()].concat()
}
