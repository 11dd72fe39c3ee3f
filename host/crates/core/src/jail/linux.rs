//! The rules for Landlock and seccomp.

use std::collections::BTreeMap;
use std::io;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus,
};
use rustix::process::{Resource, Rlimit, setrlimit};
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

use super::Grants;
use crate::error::Error;

/// These calls act only on the process itself, or on what it has open already.
const PLAIN_CALLS: &[libc::c_long] = &[
    // These work on open files. Landlock decides whether a file may be removed.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pread64,
    libc::SYS_pwrite64,
    libc::SYS_lseek,
    libc::SYS_close,
    libc::SYS_fstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_getdents64,
    libc::SYS_ftruncate,
    libc::SYS_unlinkat,
    // These use the sockets to the parent.
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_sendto,
    // These manage memory.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_madvise,
    libc::SYS_memfd_create,
    libc::SYS_membarrier,
    // These serve threads and waiting.
    libc::SYS_futex,
    libc::SYS_set_robust_list,
    libc::SYS_rseq,
    libc::SYS_sched_yield,
    libc::SYS_sched_getaffinity,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_epoll_create1,
    libc::SYS_epoll_ctl,
    libc::SYS_epoll_pwait,
    libc::SYS_eventfd2,
    libc::SYS_ppoll,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
    // These handle traps.
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    // These tell the process facts about itself.
    libc::SYS_clock_gettime,
    libc::SYS_getrandom,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_getrusage,
    libc::SYS_sysinfo,
    libc::SYS_uname,
];
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[libc::c_long] = &[libc::SYS_epoll_wait, libc::SYS_poll, libc::SYS_unlink];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[libc::c_long] = &[];

/// Only these commands of `fcntl` are allowed. Others could, say, have another process signalled.
const FCNTL_COMMANDS: [libc::c_int; 6] = [
    libc::F_GETFD,
    libc::F_SETFD,
    libc::F_DUPFD_CLOEXEC,
    libc::F_GETFL,
    libc::F_SETFL,
    libc::F_ADD_SEALS,
];
/// This `ioctl` tells wasmtime which of an instance's pages to reset.
const PAGEMAP_SCAN: libc::c_int = 0xc060_6610_u32 as libc::c_int;

pub(super) fn missing(what: &str, error: &anyhow::Error) -> Error {
    Error::usage(format!(
        "--jail needs {what}, which this system does not give"
    ))
    .with_detail("cause", format!("{error:#}"))
    .with_help("use a kernel or a container that has it, or leave --jail out")
}

#[expect(unsafe_code, reason = "the safe wrapper needs more of rustix")]
pub(super) fn drop_privileges() -> anyhow::Result<()> {
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    setrlimit(Resource::Core, none)?;
    // The header means version 3 and this process. The six zeros empty every capability set.
    let (header, sets) = ([0x2008_0522_u32, 0], [0_u32; 6]);
    // SAFETY: both pointers are to arrays with the layout that the call reads.
    match unsafe { libc::syscall(libc::SYS_capset, &header, &sets) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error().into()),
    }
}

/// Applies Landlock, which also sets `no_new_privs`. Its first version is enough, because later
/// ones cover only what seccomp refuses here anyway.
pub(super) fn restrict_files(grants: Grants) -> anyhow::Result<()> {
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V1))?
        .create()?;
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    for file in grants.readable {
        let access = if file.metadata()?.is_dir() {
            read
        } else {
            AccessFs::ReadFile.into()
        };
        rules = rules.add_rule(PathBeneath::new(file, access))?;
    }
    if let Some(folder) = grants.scratch {
        let access = read | AccessFs::WriteFile | AccessFs::MakeReg | AccessFs::RemoveFile;
        rules = rules.add_rule(PathBeneath::new(folder, access))?;
    }
    let status = rules.restrict_self()?;
    anyhow::ensure!(
        status.ruleset == RulesetStatus::FullyEnforced && status.no_new_privs,
        "the rules are not enforced"
    );
    Ok(())
}

pub(super) fn restrict_calls() -> anyhow::Result<()> {
    let bits = |number: libc::c_int| u64::from(number as u32);
    let masked = |argument, mask, value| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            Dword,
            MaskedEq(bits(mask)),
            bits(value),
        )?])
    };
    let is = |argument, value| masked(argument, -1, value);
    let namespaces = libc::CLONE_NEWNS
        | libc::CLONE_NEWCGROUP
        | libc::CLONE_NEWUTS
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUSER
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET;
    let shared = libc::CLONE_THREAD | libc::CLONE_FILES;
    let thread = masked(0, shared | namespaces, shared)?;
    let only_reads_limit = SeccompRule::new(vec![
        SeccompCondition::new(0, Dword, Eq, 0)?,
        SeccompCondition::new(2, Qword, Eq, 0)?,
    ])?;
    let commands = FCNTL_COMMANDS.into_iter().map(|command| is(1, command));
    let mut rules = BTreeMap::from([
        (libc::SYS_clone, vec![thread]),
        // Before Linux 6.2, Landlock would let O_TRUNC empty a file that may only be read.
        (libc::SYS_openat, vec![masked(2, libc::O_TRUNC, 0)?]),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, vec![masked(1, libc::O_TRUNC, 0)?]),
        (libc::SYS_fcntl, commands.collect::<Result<_, _>>()?),
        (
            libc::SYS_fallocate,
            vec![is(
                1,
                libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE,
            )?],
        ),
        (libc::SYS_ioctl, vec![is(1, PAGEMAP_SCAN)?]),
        (libc::SYS_prctl, vec![is(0, libc::PR_SET_NAME)?]),
        (libc::SYS_prlimit64, vec![only_reads_limit]),
        (
            libc::SYS_tgkill,
            vec![is(0, std::process::id() as libc::c_int)?],
        ),
    ]);
    rules.extend(
        PLAIN_CALLS
            .iter()
            .chain(OLDER_CALLS)
            .map(|call| (*call, Vec::new())),
    );
    // On this answer, libraries fall back from calls whose arguments cannot be filtered.
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, refusal, SeccompAction::Allow, architecture)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
