//! Reads and sets who may use a file or folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use mrhost_core::error::{OrCannot, Result};
use mrhost_core::retry::retry;
use rustix::fs::{XattrFlags, lgetxattr, lremovexattr, lsetxattr};
use rustix::io::Errno;

use crate::access::{Child, Inode, cannot_keep_group, group_matters};

const ACCESS_ACL: &str = "system.posix_acl_access";
const DEFAULT_ACL: &str = "system.posix_acl_default";
/// Linux shows ACLs in these extended attributes.
const ACLS: &[&str] = match cfg!(target_os = "linux") {
    true => &[ACCESS_ACL, DEFAULT_ACL],
    false => &[],
};
/// Linux sets this limit.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
const SET_GROUP_ID: u32 = 0o2000;

struct Access {
    owner: u32,
    group: u32,
    mode: u32,
    acls: BTreeMap<&'static str, Vec<u8>>,
}

impl Access {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        let (mut acls, mut buffer) = (BTreeMap::new(), vec![0; MAX_ATTRIBUTE_BYTES]);
        for &name in ACLS {
            match lgetxattr(path, name, &mut buffer[..]) {
                Err(Errno::NODATA | Errno::NOTSUP) => {}
                length => drop(acls.insert(name, buffer[..length?].to_vec())),
            }
        }
        Ok(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            // New content must not run with the rights of the old file's owner.
            mode: metadata.mode() & if metadata.is_dir() { 0o7777 } else { 0o777 },
            acls,
        })
    }

    /// Sets only what differs from `now`, since some file systems refuse any such call.
    fn set_permissions(&self, path: &Path, now: &Self) -> io::Result<()> {
        if self.acls != now.acls {
            for &name in now.acls.keys() {
                lremovexattr(path, name)?;
            }
            for (&name, acl) in &self.acls {
                lsetxattr(path, name, acl, XattrFlags::empty())?;
            }
        }
        if (self.mode, &self.acls) != (now.mode, &now.acls) {
            fs::set_permissions(path, Permissions::from_mode(self.mode))?;
        }
        Ok(())
    }
}

/// Gives `new` the group of `old`. `choose` picks the rest, from the access of `old` and `new`.
fn adopt(old: &Path, new: &Path, choose: impl Fn(Access, &Access) -> Access) -> Result<()> {
    const ACTION: &str = "keep the permissions of";
    retry(|| {
        let earlier = Access::of(old).or_cannot(ACTION, old)?;
        let now = Access::of(new).or_cannot(ACTION, old)?;
        if earlier.group != now.group {
            match lchown(new, None, Some(earlier.group)) {
                Err(error) if is_forbidden(&error) => {
                    if group_matters(earlier.mode, !earlier.acls.is_empty()) {
                        return Err(cannot_keep_group(old, &earlier.group.to_string()));
                    }
                }
                changed => changed.or_cannot(ACTION, old)?,
            }
        }
        let wanted = choose(earlier, &now);
        wanted.set_permissions(new, &now).or_cannot(ACTION, old)?;
        match (wanted.owner != now.owner).then(|| lchown(new, Some(wanted.owner), None)) {
            Some(Err(error)) if !is_forbidden(&error) => Err(error).or_cannot(ACTION, old),
            _ => Ok(()),
        }
    })
}

/// `InvalidInput` counts too, because it is the error for an id that this user namespace lacks.
fn is_forbidden(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidInput, PermissionDenied};
    matches!(error.kind(), PermissionDenied | InvalidInput)
}

/// Makes new files in the private folder `staging` inherit the same access as in `old`.
pub(super) fn inherit_from(old: &Path, staging: &Path) -> Result<()> {
    adopt(old, staging, |mut earlier, now| {
        earlier.acls.remove(ACCESS_ACL);
        Access {
            owner: now.owner,
            mode: now.mode & 0o777 | earlier.mode & SET_GROUP_ID,
            ..earlier
        }
    })
}

impl Inode for PathBuf {
    fn children(&self) -> Result<BTreeMap<OsString, Child<Self>>> {
        let child = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let child = Child {
                inode: entry.path(),
                is_folder: metadata.is_dir(),
                mode: metadata.mode(),
            };
            Ok((entry.file_name(), child))
        };
        let list = || -> io::Result<_> { fs::read_dir(self)?.map(child).collect() };
        retry(|| list().or_cannot("read", self))
    }

    fn take_access_of(&self, old: &Self) -> Result<()> {
        adopt(old, self, |earlier, _| earlier)
    }
}
