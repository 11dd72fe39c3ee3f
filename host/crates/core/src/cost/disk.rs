//! Counts bytes and files before they are written, so that no limit on them is overshot.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Meter;
use crate::error::{Error, Result};
use crate::flag::show_size;
use crate::threads::lock;

/// A file system gives a file this many bytes at a time.
const BLOCK: u64 = 4096;

/// What one process has on disk.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DiskUse {
    /// Each file's bytes are rounded up to whole blocks.
    bytes: u64,
    files: u64,
    /// These bytes may have come from guests, and `--max-output` limits them to `allowance`.
    derived: u64,
    allowance: Option<u64>,
    pub peak: u64,
}

/// What some work has left on disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct DiskShare {
    bytes: u64,
    derived: u64,
    files: u64,
}

#[derive(Debug, Default)]
pub(super) struct Accounts {
    own: DiskUse,
    /// This is what the job's other process last reported.
    other: DiskUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    /// A file with a name holds the job's records.
    File,
    /// The job's records are in files that have no name, or in a database.
    Unnamed,
    /// The bytes are a copy of something that the user gave.
    Copy,
}

/// Room on the disk, which is given back on drop.
#[derive(Debug)]
pub struct DiskCharge {
    meter: Arc<Meter>,
    purpose: Purpose,
    bytes: u64,
    is_kept: bool,
}

impl Meter {
    pub fn charge_file(self: &Arc<Self>) -> Result<DiskCharge> {
        let Accounts { own, other } = &mut *lock(&self.disk);
        self.check_files((own.files + 1).saturating_add(other.files))?;
        own.files += 1;
        Ok(self.charge_for(Purpose::File))
    }

    /// Starts a charge that counts no file, for spills, folders and a database's rows.
    pub fn charge_unnamed(self: &Arc<Self>) -> DiskCharge {
        self.charge_for(Purpose::Unnamed)
    }

    pub fn charge_copy(self: &Arc<Self>) -> DiskCharge {
        self.charge_for(Purpose::Copy)
    }

    fn charge_for(self: &Arc<Self>, purpose: Purpose) -> DiskCharge {
        DiskCharge {
            meter: Arc::clone(self),
            purpose,
            bytes: 0,
            is_kept: false,
        }
    }

    pub fn check_files(&self, count: u64) -> Result<()> {
        match self.limits.files {
            Some(allowed) if count > allowed => {
                let message = format!("the job would make more than {allowed} files");
                Err(Error::limit(message).with_help("--max-files sets this limit"))
            }
            _ => Ok(()),
        }
    }

    /// Raises the bound that holds without `--max-disk`. There is no bound until the first call.
    pub fn allow_disk(&self, bytes: u64) {
        let allowance = &mut lock(&self.disk).own.allowance;
        *allowance = Some(allowance.unwrap_or(0).saturating_add(bytes));
    }

    /// Raises the bound as [`Self::allow_disk`] does, but only if there is one already.
    pub fn allow_more_disk(&self, bytes: u64) {
        let Accounts { own, other } = &mut *lock(&self.disk);
        if own.allowance.or(other.allowance).is_some() {
            own.allowance = Some(own.allowance.unwrap_or(0).saturating_add(bytes));
        }
    }

    pub fn disk_use(&self) -> DiskUse {
        lock(&self.disk).own
    }

    pub fn disk_since(&self, before: DiskUse) -> DiskShare {
        let now = self.disk_use();
        DiskShare {
            bytes: now.bytes.saturating_sub(before.bytes),
            derived: now.derived.saturating_sub(before.derived),
            files: now.files.saturating_sub(before.files),
        }
    }

    /// Gives back `share`, whose files are gone except those with the lengths in `staying`.
    pub fn release_disk(&self, share: DiskShare, staying: &[u64]) {
        let own = &mut lock(&self.disk).own;
        let kept: u64 = staying
            .iter()
            .map(|size| size.next_multiple_of(BLOCK))
            .sum();
        own.bytes -= share.bytes.saturating_sub(kept);
        own.derived -= share.derived.saturating_sub(kept);
        own.files -= share.files.saturating_sub(staying.len() as u64);
    }

    pub fn set_other_disk_use(&self, other: DiskUse) {
        let accounts = &mut *lock(&self.disk);
        accounts.other = other;
        accounts.own.peak =
            (accounts.own.peak).max(other.peak.min(self.limits.disk.unwrap_or(u64::MAX)));
    }

    /// Starts a worker's next round from nothing, since its parent has taken over its allowance.
    pub fn forget_disk_use(&self) {
        *lock(&self.disk) = Accounts::default();
    }

    /// Forgets the files of the other process, whose work has ended, but keeps its allowance.
    pub fn forget_other_disk_use(&self) {
        let other = std::mem::take(&mut lock(&self.disk).other);
        other
            .allowance
            .into_iter()
            .for_each(|allowance| self.allow_disk(allowance));
    }

    pub(super) fn check_disk(&self, bytes: u64) -> Result<()> {
        match self.limits.disk {
            Some(allowed) if bytes > allowed => {
                let message = format!("the job needs more than {} of disk", show_size(allowed));
                Err(Error::limit(message).with_help("--max-disk sets this limit"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn own_disk_bytes(&self) -> u64 {
        lock(&self.disk).own.bytes
    }
}

impl DiskCharge {
    /// Charges for more bytes. Call it before they are written.
    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        let Accounts { own, other } = &mut *lock(&self.meter.disk);
        let blocks =
            (self.bytes + bytes).next_multiple_of(BLOCK) - self.bytes.next_multiple_of(BLOCK);
        let total = (own.bytes + blocks).saturating_add(other.bytes);
        self.meter.check_disk(total)?;
        if self.purpose != Purpose::Copy {
            let allowances = own.allowance.into_iter().chain(other.allowance);
            let allowance = allowances.reduce(u64::saturating_add);
            if let (None, Some(allowed)) = (self.meter.limits.disk, allowance)
                && (own.derived + blocks).saturating_add(other.derived) > allowed
            {
                let allowed = allowed.div_ceil(1 << 20);
                let message = format!("what guests wrote takes more than {allowed}M of disk");
                let help = "--max-output sets this limit, unless --max-disk is given";
                return Err(Error::limit(message).with_help(help));
            }
            own.derived += blocks;
        }
        (own.bytes, own.peak) = (own.bytes + blocks, own.peak.max(total));
        self.bytes += bytes;
        Ok(())
    }

    pub fn shrink(&mut self, bytes: u64) {
        let (own, bytes) = (&mut lock(&self.meter.disk).own, bytes.min(self.bytes));
        let blocks =
            self.bytes.next_multiple_of(BLOCK) - (self.bytes - bytes).next_multiple_of(BLOCK);
        own.bytes -= blocks;
        own.derived -= if self.purpose == Purpose::Copy {
            0
        } else {
            blocks
        };
        self.bytes -= bytes;
    }

    /// Leaves the bytes charged until the job ends.
    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for DiskCharge {
    fn drop(&mut self) {
        if !self.is_kept {
            self.shrink(self.bytes);
            lock(&self.meter.disk).own.files -= u64::from(self.purpose == Purpose::File);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::CostLimits;
    use super::*;

    #[test]
    fn room_is_counted_in_blocks_and_given_back() {
        let meter = Arc::new(Meter::new(CostLimits {
            disk: Some(2 * BLOCK),
            files: Some(2),
            ..CostLimits::default()
        }));
        let [mut first, mut second] = [(); 2].map(|()| meter.charge_file().unwrap());
        assert!(meter.charge_file().is_err());
        first.grow(1).and(second.grow(BLOCK)).unwrap();
        assert!(second.grow(1).is_err() && first.grow(BLOCK - 1).is_ok());
        drop(first);
        second.grow(1).unwrap();
        second.keep();
        assert!(meter.charge_file().unwrap().grow(1).is_err());
        assert_eq!(meter.disk_use().peak, 2 * BLOCK);
    }
}
