//! The names in an archive. No name ever reaches a file system.

use std::collections::BTreeMap;
use std::io;

use super::member::Storage;

pub(super) const MAX_NAME_BYTES: usize = 4096;
const MAX_MEMBERS: usize = 5_000_000;
const MAX_LINKS_IN_A_ROW: usize = 8;

#[derive(Clone)]
pub(super) enum Content {
    /// The member is a file of this length.
    File(u64, Storage),
    /// The member is a symbolic link to this target.
    Link(Vec<u8>),
    /// The text says what the member is, such as "encrypted". It is a fault only if it is read.
    Unreadable(String),
}

/// An archive's members, by name. A name is relative and has no `.` or `..`.
#[derive(Default)]
pub(super) struct Index {
    /// Members that share a name are in the archive's order.
    members: BTreeMap<Vec<u8>, Vec<Content>>,
    count: usize,
}

pub(super) fn damaged(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Returns the name without `.` and `..`, and whether a `..` led out of the archive.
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
    pub(super) fn add(&mut self, name: &[u8], content: Content) -> io::Result<()> {
        let target = match &content {
            Content::Link(target) => target.len(),
            _ => 0,
        };
        let cause = if name.len().max(target) > MAX_NAME_BYTES {
            format!("a member's name is longer than {MAX_NAME_BYTES} bytes")
        } else if self.count == MAX_MEMBERS {
            format!("it has over {MAX_MEMBERS} members")
        } else {
            // `zip` gives the name `-` to its standard input, and some tools give no name.
            let name = Some(normalize(name).0).filter(|name| !name.is_empty());
            let namesakes = self.members.entry(name.unwrap_or_else(|| b"-".into()));
            namesakes
                .or_insert_with(|| Vec::with_capacity(1))
                .push(content);
            self.count += 1;
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }

    /// Gives `name` what the member `target` holds at this point of the archive.
    pub(super) fn add_hard_link(&mut self, name: &[u8], target: &[u8]) -> io::Result<()> {
        let target = normalize(target).0;
        match self.last(&target).cloned() {
            // GNU tar stores a file that it is given twice as a link to itself.
            Some(_) if normalize(name).0 == target => Ok(()),
            Some(content) => self.add(name, content),
            None => self.add(name, Content::Unreadable(BROKEN_LINK.into())),
        }
    }

    /// A link leads to the member that unpacking would leave.
    fn last(&self, name: &[u8]) -> Option<&Content> {
        self.members.get(name)?.last()
    }

    /// Returns the names, sorted by their bytes.
    pub(super) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.members.keys().map(Vec::as_slice)
    }

    /// Resolves each member called `name` to the length and storage of the file that it is or links
    /// to. The error says what the member is instead.
    pub(super) fn resolve_all(
        &self,
        name: &[u8],
    ) -> impl Iterator<Item = Result<(u64, Storage), &str>> {
        let namesakes = self.members.get(name).into_iter().flatten();
        namesakes.map(move |content| self.resolve(name, content))
    }

    fn resolve<'a>(&'a self, name: &[u8], content: &'a Content) -> Result<(u64, Storage), &'a str> {
        let (mut name, mut content) = (name.to_vec(), Some(content));
        for _ in 0..=MAX_LINKS_IN_A_ROW {
            let target = match content {
                Some(Content::File(length, storage)) => return Ok((*length, *storage)),
                Some(Content::Unreadable(what)) => return Err(what),
                Some(Content::Link(target)) if !target.starts_with(b"/") => target,
                _ => break,
            };
            match normalize(&[&name, &b"/../"[..], target].concat()) {
                (inside, false) => (content, name) = (self.last(&inside), inside),
                _ => break,
            }
        }
        Err(BROKEN_LINK)
    }
}

const BROKEN_LINK: &str = "a link to something that is not a file in the archive";
