//! Gives side files virtual inode numbers and times, so that a guest learns nothing of this run.

use wasmtime::component::{Linker, Resource};
use wasmtime::{Caller, Extern, StoreContextMut};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as preview1, WasiSnapshotPreview1};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    Descriptor, DescriptorStat, DescriptorType, ErrorCode, Host, HostDescriptor, MetadataHashValue,
    PathFlags,
};
use wasmtime_wasi::runtime::in_tokio;
use wiggle::GuestMemory;

use super::clock::FIXED_TIME_NANOS;
use super::state::State;

/// Numbers files in the order in which an instance meets them.
#[derive(Default)]
pub(crate) struct Inodes(std::collections::HashMap<u64, u64>);

impl Inodes {
    fn of(&mut self, real: u64) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(real).or_insert(next)
    }
}

type Store<'a> = StoreContextMut<'a, State>;
type At = (Resource<Descriptor>, PathFlags, String);
type Answer<T> = wasmtime::Result<(Result<T, ErrorCode>,)>;

fn answer<T>(state: &mut State, real: FsResult<T>, hide: fn(&mut State, T) -> T) -> Answer<T> {
    Ok((match real {
        Ok(found) => Ok(hide(state, found)),
        Err(error) => Err(state.filesystem().convert_error_code(error)?),
    },))
}

fn hide_stat(_: &mut State, real: DescriptorStat) -> DescriptorStat {
    let time = Some(Datetime {
        seconds: FIXED_TIME_NANOS / 1_000_000_000,
        nanoseconds: 0,
    });
    DescriptorStat {
        type_: real.type_,
        link_count: 1,
        size: if real.type_ == DescriptorType::Directory {
            0
        } else {
            real.size
        },
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

fn hide_hash(state: &mut State, real: MetadataHashValue) -> MetadataHashValue {
    MetadataHashValue {
        lower: state.inodes.of(real.lower),
        upper: 0,
    }
}

pub(crate) fn shadow_preview2(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    // wasmtime-wasi defines this version. A guest's import of an earlier one resolves to it.
    let mut types = linker.instance("wasi:filesystem/types@0.2.12")?;
    types.func_wrap(
        "[method]descriptor.stat",
        |mut store: Store<'_>, (file,)| {
            let real = store.data_mut().filesystem().stat(file);
            answer(store.data_mut(), real, hide_stat)
        },
    )?;
    types.func_wrap(
        "[method]descriptor.stat-at",
        |mut store: Store<'_>, (at, flags, path): At| {
            let real = store.data_mut().filesystem().stat_at(at, flags, path);
            answer(store.data_mut(), real, hide_stat)
        },
    )?;
    types.func_wrap(
        "[method]descriptor.metadata-hash",
        |mut store: Store<'_>, (file,)| {
            let real = store.data_mut().filesystem().metadata_hash(file);
            answer(store.data_mut(), real, hide_hash)
        },
    )?;
    types.func_wrap(
        "[method]descriptor.metadata-hash-at",
        |mut store: Store<'_>, (at, flags, path): At| {
            let real = store
                .data_mut()
                .filesystem()
                .metadata_hash_at(at, flags, path);
            answer(store.data_mut(), real, hide_hash)
        },
    )
}

const DIRECTORY: u8 = 3;
const DIRENT_BYTES: usize = 24;

/// Makes the real call, and if that succeeds lets `hide` change what it wrote to the guest.
pub(crate) fn call_preview1(
    mut caller: Caller<'_, State>,
    real: impl FnOnce(&mut State, &mut GuestMemory<'_>) -> wasmtime::Result<i32>,
    hide: impl FnOnce(&mut Inodes, &mut [u8]) -> Option<()>,
) -> wasmtime::Result<i32> {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else {
        wasmtime::bail!("it exports no memory");
    };
    let (memory, state) = memory.data_and_store_mut(&mut caller);
    state
        .wasi
        .set_hostcall_fuel(state.budget.limits.max_transfer());
    let errno = real(state, &mut GuestMemory::Unshared(memory))?;
    if errno == 0 && hide(&mut state.inodes, memory).is_none() {
        wasmtime::bail!("it gave buffers that overlap or are out of bounds");
    }
    Ok(errno)
}

fn hide_filestat(inodes: &mut Inodes, memory: &mut [u8], at: i32) -> Option<()> {
    let bytes: &mut [u8; 64] = memory.get_mut(at as u32 as usize..)?.first_chunk_mut()?;
    let [device, inode, kind, _, size, ..]: [u64; 8] = bytemuck::pod_read_unaligned(bytes);
    // The standard streams have no inode.
    if inode != 0 {
        let (size, time) = (
            if kind as u8 == DIRECTORY { 0 } else { size },
            FIXED_TIME_NANOS,
        );
        *bytes = bytemuck::cast([device, inodes.of(inode), kind, 1, size, time, time, time]);
    }
    Some(())
}

fn hide_entries(inodes: &mut Inodes, mut entries: &mut [u8]) {
    while let Some((header, rest)) = entries.split_at_mut_checked(DIRENT_BYTES.min(entries.len()))
        && header.len() > 8
    {
        let Ok([_, inode, name]) = bytemuck::try_pod_read_unaligned::<[u64; 3]>(header) else {
            // The buffer ends inside this entry, which the guest will ask for again.
            return header[8..].fill(0);
        };
        header[8..16].copy_from_slice(&inodes.of(inode).to_le_bytes());
        entries = rest.get_mut(name as u32 as usize..).unwrap_or_default();
    }
}

pub(crate) fn shadow_preview1(linker: &mut wasmtime::Linker<State>) -> wasmtime::Result<()> {
    const MODULE: &str = "wasi_snapshot_preview1";
    linker.func_wrap(
        MODULE,
        "fd_filestat_get",
        |caller: Caller<'_, State>, fd, out| {
            call_preview1(
                caller,
                |state, memory| {
                    in_tokio(preview1::fd_filestat_get(&mut state.wasi, memory, fd, out))
                },
                |inodes, memory| hide_filestat(inodes, memory, out),
            )
        },
    )?;
    linker.func_wrap(
        MODULE,
        "path_filestat_get",
        |caller: Caller<'_, State>, fd, flags, path, length, out| {
            call_preview1(
                caller,
                |state, memory| {
                    in_tokio(preview1::path_filestat_get(
                        &mut state.wasi,
                        memory,
                        fd,
                        flags,
                        path,
                        length,
                        out,
                    ))
                },
                |inodes, memory| hide_filestat(inodes, memory, out),
            )
        },
    )?;
    linker.func_wrap(
        MODULE,
        "fd_readdir",
        |caller: Caller<'_, State>, fd, out: i32, length, cookie, used: i32| {
            call_preview1(
                caller,
                |state, memory| {
                    in_tokio(preview1::fd_readdir(
                        &mut state.wasi,
                        memory,
                        fd,
                        out,
                        length,
                        cookie,
                        used,
                    ))
                },
                |inodes, memory| {
                    let (out, used) = (out as u32 as usize, used as u32 as usize);
                    let length = u32::from_le_bytes(*memory.get(used..)?.first_chunk()?) as usize;
                    // A count inside the entries would shift them, and leave real inodes showing.
                    (used + 4 <= out || out + length <= used).then_some(())?;
                    hide_entries(inodes, memory.get_mut(out..out + length)?);
                    Some(())
                },
            )
        },
    )?;
    Ok(())
}
