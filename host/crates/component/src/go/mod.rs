//! Makes a component of a library that Go has built for WASI preview 1.

mod module;
mod runtime;

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER;

use crate::{CoreModule, World, wrap};
use module::Module;

const GUEST: &str = "package mrhost:guest; world guest { include mrhost:job/typed-job@1.0.0; }";

/// The SDK's variable `adapterMemory` starts with these bytes, and has two pages after them. The
/// adapter cannot get its memory in the usual ways: Go takes every page for its own, and calls the
/// adapter before it can allocate.
const MARK: &[u8; 16] = b"mrhost:adapter:1";
const PAGE: i32 = 64 << 10;
/// With this in its `allocation_state`, the adapter takes its stack as given.
const STACK_ALLOCATED: i32 = 2;

/// `library` must hold the Go SDK, and `contract` is the text of job.wit. Gives `None` if the
/// library lacks the SDK.
pub fn wrap_go(contract: &str, library: &[u8]) -> Result<Option<Vec<u8>>> {
    let world = World::parse(contract, GUEST)?;
    let mut guest = Module::parse(library)?;
    let Some(pages) = reserved_pages(&guest) else {
        return Ok(None);
    };
    guest.call_imports_through_table();
    runtime::confine(&mut guest)?;
    let initialize = guest.exported("_initialize")?;
    let guest = guest.finish(|code| {
        code.call(initialize);
    });

    let adapter = Module::parse(ADAPTER)?;
    let mut sections = adapter.custom_sections.iter();
    let wasi = sections.find(|(name, _)| name.starts_with("component-type"));
    let wasi = wasi.context("the adapter has no world")?.1;
    wrap(&world, &guest, Some(&placed(adapter, pages)?), wasi).map(Some)
}

/// Returns the address of the adapter's two pages, aligned to 16 bytes.
fn reserved_pages(guest: &Module<'_>) -> Option<i32> {
    let mark = guest.data.iter().find_map(|(address, bytes)| {
        memchr::memmem::find(bytes, MARK).map(|offset| address + offset as i32)
    });
    Some((mark? + MARK.len() as i32 + 15) & !15)
}

/// The first page is the adapter's stack, and the second is its one allocation.
fn placed(mut adapter: Module<'_>, pages: i32) -> Result<CoreModule> {
    let allocator = (adapter.imports.iter()).position(|(_, name)| *name == "cabi_realloc");
    let allocator = allocator.context("the adapter does not allocate")?;
    adapter.define(allocator as u32, |code| {
        code.i32_const(pages + PAGE);
    });
    adapter.call_imports_through_table();
    let stack = adapter.global_named("__stack_pointer")?;
    let state = adapter.global_named("allocation_state")?;
    Ok(adapter.finish(|code| {
        code.i32_const(pages + PAGE).global_set(stack);
        code.i32_const(STACK_ALLOCATED).global_set(state);
    }))
}
