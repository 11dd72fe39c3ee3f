//! What the kernel says that processes have used.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// What this process, and the children that it has waited for, have used.
#[derive(Debug, Default)]
pub(super) struct Totals {
    pub cpu: Duration,
    pub read: u64,
    pub written: u64,
}

impl Totals {
    pub(super) fn now() -> Self {
        let io = fs::read_to_string("/proc/self/io").unwrap_or_default();
        Self {
            cpu: cpu(),
            read: labelled(&io, "rchar:").unwrap_or(0),
            written: labelled(&io, "wchar:").unwrap_or(0),
        }
    }
}

fn labelled(text: &str, label: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    line.split_whitespace().next()?.parse().ok()
}

#[expect(unsafe_code, reason = "no safe wrapper has this system call")]
fn usage(who: libc::c_int) -> libc::rusage {
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

pub(super) fn cpu() -> Duration {
    let usages = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(usage);
    let times = usages
        .iter()
        .flat_map(|usage| [usage.ru_utime, usage.ru_stime]);
    times
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .sum()
}

/// Returns the peak resident bytes of the largest single process.
pub(super) fn peak_memory() -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let peak = |who| usage(who).ru_maxrss as u64 * unit;
    // Linux's `ru_maxrss` also counts the program that started this one.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let own = labelled(&status, "VmHWM:")
        .map_or_else(|| peak(libc::RUSAGE_SELF), |kibibytes| kibibytes * 1024);
    own.max(peak(libc::RUSAGE_CHILDREN))
}

/// The resident memory of a process, in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Memory {
    pub private: u64,
    /// These bytes are in mapped files, which the job's processes mostly share.
    pub mapped: u64,
}

pub(super) fn memory(process: &str) -> Option<Memory> {
    let text = fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let page = rustix::param::page_size() as u64;
    let mut fields = text
        .split(' ')
        .skip(1)
        .map(|field| field.parse::<u64>().ok());
    let (resident, mapped) = (fields.next()?? * page, fields.next()?? * page);
    let private = resident.saturating_sub(mapped);
    Some(Memory { private, mapped })
}

pub fn private_memory() -> u64 {
    memory("self").unwrap_or_default().private
}

/// Returns the CPU time of `pid`, with that of the children that it has waited for.
pub(super) fn cpu_of(pid: u32) -> Option<Duration> {
    let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process chooses its own name, which is in brackets before the numbers.
    let numbers = str::from_utf8(text.rsplit(|byte| *byte == b')').next()?).ok()?;
    let times = numbers.split_whitespace().skip(11).take(4);
    let ticks = times
        .map(|field| field.parse::<u64>().ok())
        .sum::<Option<u64>>()?;
    Some(Duration::from_millis(
        ticks * 1000 / rustix::param::clock_ticks_per_second(),
    ))
}

/// Counts the bytes of the files in `folder`, and of nameless ones that `pid` has open there.
pub(super) fn disk_of(pid: u32, folder: &Path) -> u64 {
    let files = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| fs::metadata(entry.path()).ok())
    };
    let descriptors = format!("/proc/{pid}/fd");
    let is_written = |entry: &fs::DirEntry| {
        entry
            .metadata()
            .is_ok_and(|metadata| metadata.mode() & 0o200 != 0)
    };
    let open = fs::read_dir(descriptors)
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_written);
    let unnamed = open.filter_map(|entry| fs::metadata(entry.path()).ok());
    let device = fs::metadata(folder).map(|metadata| metadata.dev()).ok();
    let unnamed =
        unnamed.filter(|metadata| metadata.nlink() == 0 && Some(metadata.dev()) == device);
    files(folder)
        .chain(unnamed)
        .map(|metadata| (metadata.blocks() * 512).max(4096))
        .sum()
}
