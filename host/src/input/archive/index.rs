//! The names in an archive, as unpacking it would leave them. No name ever reaches a file system.

use std::collections::BTreeMap;
use std::io;

use super::member::Storage;

pub(super) const MAX_NAME_BYTES: usize = 4096;
const MAX_MEMBERS: usize = 5_000_000;
const MAX_LINKS_IN_A_ROW: usize = 8;

#[derive(Clone)]
pub(super) enum Content {
    /// With its length.
    File(u64, Storage),
    /// A symbolic link, with its target.
    Link(Vec<u8>),
    /// What it is, such as "encrypted". This is a fault only if the job would read it.
    Unreadable(String),
}

/// By name, which is relative and has no `.` or `..`.
#[derive(Default)]
pub(super) struct Index(BTreeMap<Vec<u8>, Content>);

pub(super) fn damaged(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// The name without `.` and `..`, and whether a `..` led out of the archive.
fn normalize(name: &[u8]) -> (Vec<u8>, bool) {
    let (mut parts, mut has_left) = (Vec::new(), false);
    for part in name.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => has_left |= parts.pop().is_none(),
            _ => parts.push(part),
        }
    }
    (parts.join(&b'/'), has_left)
}

impl Index {
    /// A later member replaces an earlier one of the same name, as after `tar --update`.
    pub(super) fn add(&mut self, name: &[u8], content: Content) -> io::Result<()> {
        let target = match &content {
            Content::Link(target) => target.len(),
            _ => 0,
        };
        let cause = if name.len().max(target) > MAX_NAME_BYTES {
            format!("a member's name is longer than {MAX_NAME_BYTES} bytes")
        } else if self.0.len() == MAX_MEMBERS {
            format!("it has over {MAX_MEMBERS} members")
        } else {
            // `zip` gives the name `-` to its standard input, and some tools none.
            let name = Some(normalize(name).0).filter(|name| !name.is_empty());
            self.0.insert(name.unwrap_or_else(|| b"-".into()), content);
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }

    /// What the member `target` holds at this point of the archive.
    pub(super) fn hard_link(&self, target: &[u8]) -> Content {
        let found = self.0.get(&normalize(target).0).cloned();
        found.unwrap_or_else(|| Content::Unreadable(BROKEN_LINK.into()))
    }

    /// Sorted by their bytes.
    pub(super) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys().map(Vec::as_slice)
    }

    /// The length and storage of the file that `name` is or links to, or else what it is.
    pub(super) fn resolve(&self, name: &[u8]) -> Result<(u64, Storage), &str> {
        let mut name = name.to_vec();
        for _ in 0..=MAX_LINKS_IN_A_ROW {
            let target = match self.0.get(&name) {
                Some(Content::File(length, storage)) => return Ok((*length, *storage)),
                Some(Content::Unreadable(what)) => return Err(what),
                Some(Content::Link(target)) if !target.starts_with(b"/") => target,
                _ => break,
            };
            match normalize(&[&name, &b"/../"[..], target].concat()) {
                (inside, false) => name = inside,
                _ => break,
            }
        }
        Err(BROKEN_LINK)
    }
}

const BROKEN_LINK: &str = "a link to something that is not a file in the archive";
