//! Tar and zip archives, read as folders. A member's path is the archive's, then its own name.

mod index;
mod member;
mod tar;
mod zip;
mod zip_name;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use self::index::Index;
use self::member::Storage;
pub use self::member::{ArchiveCursor, Member};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};

use crate::codec::Codec;
use crate::input::decompress::{self, decompress};
use crate::input::signature::{self, Signature};
use crate::input::split::FileSplit;
use crate::input::window::{Reading, Stored};

const COMPRESSED_TAR: [&str; 6] = ["tgz", "tbz", "tbz2", "txz", "tlz", "tzst"];

fn has_extension(path: &Path, names: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    names
        .iter()
        .any(|name| extension.eq_ignore_ascii_case(name))
}

/// Judges a file by its name alone, in any letter case.
pub fn is_archive(path: &Path) -> bool {
    has_extension(path, &["zip", "tar"])
        || has_extension(path, &COMPRESSED_TAR)
        || (Codec::for_path(path).is_some() && has_extension(&path.with_extension(""), &["tar"]))
}

/// Returns whether archivers add this name. Others, like `__MACOSX` and `._a`, are hidden anyway.
pub fn is_litter(name: &OsStr) -> bool {
    let name = name.as_bytes();
    matches!(
        name,
        b"pax_global_header" | b"PaxHeader" | b"Thumbs.db" | b"desktop.ini"
    ) || name.starts_with(b"PaxHeaders")
}

pub struct Archive<'a> {
    whole: &'a FileSplit,
    reading: &'a Reading,
    index: Index,
}

impl<'a> Archive<'a> {
    /// Reads the list of members, for which a compressed tar is decompressed once.
    pub fn open(whole: &'a FileSplit, reading: &'a Reading) -> Result<Self> {
        let (path, length) = (&whole.path, whole.file_length);
        let (file, mut index) = (Stored::open(whole, 0)?, Index::default());
        let signature = Signature::of(&signature::head(whole)?);
        // Browsers decompress a `.tar.gz` and keep its name, and `tar czf` takes any name.
        let codec = match signature {
            Some(Signature::Compressed(_, codec)) => Some(codec),
            Some(_) => None,
            None => Codec::for_path(path),
        };
        let is_zip = signature.map_or(has_extension(path, &["zip"]), |signature| {
            signature == Signature::Zip
        });
        let listed = match codec {
            _ if length == 0 => Ok(()),
            _ if is_zip => zip::list(&file, length, reading.encoding, &mut index),
            Some(codec) => {
                let decoder = Box::new(decompress(whole, file, codec, reading)?);
                tar::list(tar::Stream::Compressed(decoder, codec), &mut index)
            }
            None => match signature {
                None | Some(Signature::Tar) => {
                    tar::list(tar::Stream::Plain(file, length), &mut index)
                }
                Some(other) => return Err(other.refusal(path, "an archive")),
            },
        };
        listed.map_err(|error| read_error(path, error))?;
        Ok(Self {
            whole,
            reading,
            index,
        })
    }

    /// Returns the paths of the members within the archive, sorted by their bytes.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.index
            .names()
            .map(|name| Path::new(OsStr::from_bytes(name)))
    }

    /// Returns the members with these names, in reading order. Several may share a name.
    pub fn members(&self, names: &[&Path], cancel: &Cancel) -> Result<Vec<Member>> {
        let member = |name: &Path, found| match found {
            Ok((length, storage)) => Ok(Member {
                name: name.into(),
                length,
                storage,
                max_expanded: 0,
            }),
            Err(what) => {
                let message = format!("{} is {what}", self.whole.path.join(name).display());
                Err(Error::data(message)
                    .with_help("leave it out with --exclude, or unpack the archive"))
            }
        };
        let mut members = Vec::with_capacity(names.len());
        for name in names {
            cancel.check()?;
            for found in self.index.resolve_all(name.as_os_str().as_bytes()) {
                members.push(member(name, found)?);
            }
        }
        // Any other order would decompress the archive again for each member.
        members.sort_by_key(|member| match member.storage {
            Storage::InStream { offset, .. } => offset,
            _ => 0,
        });
        self.limit_expansion(&mut members)?;
        Ok(members)
    }

    /// Members that are compressed files may be read by different processes. So each gets a fixed
    /// share of what the plain members leave of the limit: by its size, or an even share if more.
    fn limit_expansion(&self, members: &mut [Member]) -> Result<()> {
        let limit = decompress::max_expanded(self.whole.file_length, self.reading);
        let is_compressed = |member: &Member| Codec::for_path(member.name.as_ref()).is_some();
        let (mut plain, mut compressed, mut count) = (0u128, 0u128, 0);
        for member in members.iter() {
            if is_compressed(member) {
                compressed += u128::from(member.length);
                count += 1;
            } else {
                plain += u128::from(member.length);
            }
        }
        if plain + compressed > limit.into() {
            return Err(decompress::expands_too_much(&self.whole.path, self.reading));
        }
        let left = u128::from(limit) - plain;
        for member in members {
            let length = u128::from(member.length);
            member.max_expanded = match is_compressed(member) {
                true => (left * length / compressed.max(1)).max(left / count),
                // A plain member may have compressed blocks, as an Avro file does.
                false => length + left * length / (plain + compressed).max(1),
            } as u64;
        }
        Ok(())
    }
}

/// `path` names an archive or a member.
fn read_error(path: &Path, error: io::Error) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(ours) => return ours,
        Err(error) => error,
    };
    let failure = |cause: &dyn std::fmt::Display| {
        Error::data(format!("cannot read {}: {cause}", path.display()))
    };
    let damaged = "the archive is cut short or damaged, or is not one";
    match error.kind() {
        io::ErrorKind::Unsupported | io::ErrorKind::OutOfMemory => {
            failure(&error).with_help("unpack it first")
        }
        io::ErrorKind::UnexpectedEof => failure(&"it is cut short").with_help(damaged),
        _ => failure(&error).with_help(damaged),
    }
}
