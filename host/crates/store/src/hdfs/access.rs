//! Reads and sets who may use a file or folder.

use std::collections::BTreeMap;
use std::ffi::OsString;

use hdfs_native::acl::{AclEntry, AclEntryScope};
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, HdfsError};
use mrhost_core::error::Result;
use mrhost_core::retry::retry;

use super::address::{self, Address};
use super::error;
use crate::access::{Child, Inode, cannot_keep_group, group_matters};

const ACTION: &str = "keep the permissions of";
pub(super) const PRIVATE: u32 = 0o700;
/// The mask includes the sticky bit. Higher bits are the NameNode's own flags.
const MODE_BITS: u32 = 0o1777;

struct Access {
    owner: String,
    group: String,
    mode: u32,
    /// These are the access entries and default entries that the mode does not show.
    acl: Vec<AclEntry>,
}

impl Access {
    fn of(address: &Address) -> Result<Self> {
        let read = |client: Client, path: String| async move {
            let status = client.get_file_info(&path).await?;
            let acl = match client.get_acl_status(&path).await {
                // The cluster has turned ACLs off.
                Err(error) if error::exception(&error) == Some("AclException") => Vec::new(),
                found => found?.entries,
            };
            Ok(Self {
                owner: status.owner,
                group: status.group,
                mode: u32::from(status.permission) & MODE_BITS,
                acl,
            })
        };
        retry(|| address.call(ACTION, read))
    }

    /// Sets the mode and the ACL, if they differ from `now`.
    fn set_permissions(&self, address: &Address, now: &Self) -> Result<()> {
        if (self.mode, &self.acl) == (now.mode, &now.acl) {
            return Ok(());
        }
        retry(|| {
            let (mode, acl, has_acl) = (self.mode, self.acl.clone(), !now.acl.is_empty());
            address.call(ACTION, |client, path| async move {
                if has_acl {
                    client.remove_acl(&path).await?;
                }
                if !acl.is_empty() {
                    client.modify_acl_entries(&path, acl).await?;
                }
                // This also sets the ACL's mask.
                client.set_permission(&path, mode).await
            })
        })
    }
}

/// Sets the owner or the group, and returns whether this user was allowed to.
fn set_owner(address: &Address, owner: Option<&str>, group: Option<&str>) -> Result<bool> {
    retry(|| {
        let (owner, group) = (owner.map(String::from), group.map(String::from));
        address.call(ACTION, |client, path| async move {
            match (client.set_owner(&path, owner.as_deref(), group.as_deref())).await {
                Err(HdfsError::PermissionDenied(_)) => Ok(false),
                changed => changed.map(|()| true),
            }
        })
    })
}

/// Makes the private folder `staging`, whose new files inherit the same access as in `old`.
pub(super) fn make_staging_folder(old: &Address, staging: &Address) -> Result<()> {
    let mut wanted = Access::of(old)?;
    staging.make_folder(PRIVATE, "create")?;
    if Access::of(staging)?.group != wanted.group && !set_owner(staging, None, Some(&wanted.group))?
    {
        // A new folder inherits its parent's group, even if this user is not a member.
        let inside = old.join(".mrhost-tmp");
        staging.remove("create")?;
        inside.make_folder(PRIVATE, "create")?;
        staging.move_here(&inside, false)?;
    }
    wanted.mode = PRIVATE;
    (wanted.acl).retain(|entry| entry.scope == AclEntryScope::Default);
    wanted.set_permissions(staging, &Access::of(staging)?)
}

impl Inode for Address {
    fn children(&self) -> Result<BTreeMap<OsString, Child<Self>>> {
        let child = |status: &FileStatus| {
            let name = address::name(status);
            let child = Child {
                inode: self.join(name),
                is_folder: status.isdir,
                mode: status.permission.into(),
            };
            (name.into(), child)
        };
        Ok(retry(|| self.list())?.iter().map(child).collect())
    }

    fn take_access_of(&self, old: &Self) -> Result<()> {
        let (wanted, now) = (Access::of(old)?, Access::of(self)?);
        if wanted.group != now.group
            && !set_owner(self, None, Some(&wanted.group))?
            && group_matters(wanted.mode, !wanted.acl.is_empty())
        {
            return Err(cannot_keep_group(&old.shown, &wanted.group));
        }
        wanted.set_permissions(self, &now)?;
        if wanted.owner != now.owner {
            set_owner(self, Some(&wanted.owner), None)?;
        }
        Ok(())
    }
}
