//! What this process may use of the machine.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use rustix::process::{Resource, getrlimit};

/// Returns the `ulimit -v` in force, in bytes.
pub fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// Returns the least of physical memory, the control group's limit, `ulimit -v` and `ulimit -d`.
pub fn allowed_memory() -> u64 {
    // The limit is cached, because a jailed process can no longer read it.
    static CGROUP_LIMIT: OnceLock<Option<u64>> = OnceLock::new();
    let limits = [
        *CGROUP_LIMIT.get_or_init(cgroup_limit),
        address_space_limit(),
        getrlimit(Resource::Data).current,
    ];
    limits
        .into_iter()
        .flatten()
        .fold(physical_memory(), u64::min)
}

#[expect(
    unsafe_code,
    reason = "no safe call gives this on both Linux and macOS"
)]
fn physical_memory() -> u64 {
    // SAFETY: sysconf only reads a system constant.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    u64::try_from(pages).map_or(4 << 30, |pages| pages * rustix::param::page_size() as u64)
}

fn cgroup_limit() -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups
        .lines()
        .find_map(|line| line.strip_prefix("0::/"))
        .unwrap_or_default();
    let root = Path::new("/sys/fs/cgroup");
    let unified = Path::new(own)
        .ancestors()
        .map(|group| root.join(group).join("memory.max"));
    let legacy = root.join("memory/memory.limit_in_bytes");
    unified.chain([legacy]).filter_map(|path| read(&path)).min()
}

/// Returns a path to this binary: `/proc/self/exe` if it can, which survives an upgrade.
pub fn own_program() -> std::path::PathBuf {
    let own = Path::new("/proc/self/exe");
    match own.exists() {
        true => own.into(),
        false => std::env::current_exe().unwrap_or_else(|_| "mrhost".into()),
    }
}
