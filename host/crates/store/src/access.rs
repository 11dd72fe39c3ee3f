//! Gives a new output the same permissions as the output that it replaces.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use mrhost_core::error::{Error, Result};

const OTHERS_READ: u32 = 0o004;

/// A file or folder in a store that has owners, modes and ACLs.
pub(crate) trait Inode: Sized {
    fn children(&self) -> Result<BTreeMap<OsString, Child<Self>>>;

    /// Takes the mode, group and ACL of `old`, and its owner if this user may give files away.
    fn take_access_of(&self, old: &Self) -> Result<()>;
}

pub(crate) struct Child<T> {
    pub inode: T,
    pub is_folder: bool,
    pub mode: u32,
}

/// Gives the folder `new`, and each folder in it, the access of its namesake in `old`.
///
/// A file keeps the access that it inherited when it was made, unless others could not read the
/// file that it replaces. A file with a new name is compared with an old part file beside it.
pub(crate) fn keep<T: Inode>(old: &T, new: &T) -> Result<()> {
    let earlier = old.children()?;
    let is_hidden = |name: &OsString| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]);
    let mut visible = earlier.iter().filter(|(name, _)| !is_hidden(name));
    let part = visible.find_map(|(_, child)| (!child.is_folder).then_some(child));
    for (name, child) in new.children()? {
        let replaced = earlier.get(&name).or(part);
        match replaced.filter(|replaced| replaced.is_folder == child.is_folder) {
            Some(folder) if folder.is_folder => keep(&folder.inode, &child.inode)?,
            Some(file) if file.mode & OTHERS_READ == 0 => {
                child.inode.take_access_of(&file.inode)?;
            }
            _ => {}
        }
    }
    new.take_access_of(old)
}

/// Returns whether a change of group would change who may do what.
pub(crate) fn group_matters(mode: u32, has_acl: bool) -> bool {
    has_acl || (mode >> 3) & 0o7 != mode & 0o7
}

pub(crate) fn cannot_keep_group(old: &Path, group: &str) -> Error {
    let old = old.display();
    Error::usage(format!(
        "cannot replace {old} and keep its group {group}, of which this user is no member"
    ))
    .with_help("run as a member of that group, give it one of yours with chgrp, or remove it")
}
