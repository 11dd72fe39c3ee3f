//! Holds all the memories and tables of one instance to `--guest-memory`.

use mrhost_core::flag::show_size;
use wasmtime::ResourceLimiter;

pub(crate) const MAX_MEMORIES: u32 = 4;
pub(crate) const MAX_TABLES: u32 = 16;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 20;
/// One component may have this many core instances. Python links each of its libraries as one.
pub(crate) const MAX_INSTANCES: u32 = 256;

pub(crate) struct MemoryLimiter {
    allowed: u64,
    used: u64,
    /// This says why growth was last refused. A guest sees only the refusal, and mostly traps for
    /// another reason.
    pub denial: Option<String>,
}

impl MemoryLimiter {
    pub(crate) fn new(allowed: u64) -> Self {
        Self {
            allowed,
            used: 0,
            denial: None,
        }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// Growth is never refunded: wasmtime also reports failures that it did not ask about, so a
    /// refund could be claimed for memory that is still held.
    fn grow(&mut self, bytes: usize, within_maximum: bool) -> bool {
        let wanted = self.used.saturating_add(bytes as u64);
        if wanted > self.allowed {
            self.denial = Some(format!(
                "it asked for {}M of memory, and {} is allowed",
                wanted.div_ceil(1 << 20),
                show_size(self.allowed)
            ));
        } else if !within_maximum {
            self.denial = Some("it tried to grow a memory or table past its maximum".into());
        } else {
            self.used = wanted;
            return true;
        }
        false
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        now: usize,
        wanted: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow(
            wanted.saturating_sub(now),
            max.is_none_or(|max| wanted <= max),
        ))
    }

    fn table_growing(
        &mut self,
        now: usize,
        wanted: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = wanted
            .saturating_sub(now)
            .saturating_mul(size_of::<usize>());
        Ok(self.grow(
            bytes,
            wanted <= max.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS),
        ))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.denial = Some(format!("it could not get more memory: {error:#}"));
        Ok(())
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
