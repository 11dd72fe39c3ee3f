//! Keeps Go's runtime from asking the host for what the job itself has not asked for.
//!
//! A task that reads the wall clock or draws a random number is redone by `--incremental` and
//! `--resume`. Left alone, the runtime would do one at each collection and the other as it starts.

use anyhow::Result;
use wasm_encoder::{BlockType, InstructionSink, MemArg, ValType};

use super::module::Module;

const MONOTONIC_CLOCK: i32 = 1;
const TIME: MemArg = MemArg {
    offset: 0,
    align: 3,
    memory_index: 0,
};

/// The imports must have bodies already.
pub(super) fn confine(guest: &mut Module<'_>) -> Result<()> {
    // The host traps if its allocator calls it back, and Go's may read a clock.
    let mut callers = vec![guest.exported("cabi_realloc")?];
    // This reads the wall clock for statistics. If it is renamed, jobs only lose their reuse.
    callers.extend(guest.function_named("runtime.gcMarkTermination"));
    stop_clocks_in(guest, &callers);
    if !uses_math_rand(guest) {
        fix_seed(guest);
    }
    Ok(())
}

/// The runtime and the package syscall each have an import of their own.
fn imports_named(guest: &Module<'_>, name: &str) -> Vec<u32> {
    let imports = (0..).zip(&guest.imports);
    Vec::from_iter(imports.filter_map(|(index, import)| (import.1 == name).then_some(index)))
}

/// While one of the `callers` runs, each clock gives the monotonic clock's latest reading.
fn stop_clocks_in(guest: &mut Module<'_>, callers: &[u32]) {
    let depth = guest.add_global(ValType::I32);
    let latest = guest.add_global(ValType::I64);
    let add = |code: &mut InstructionSink<'_>, amount| {
        code.global_get(depth).i32_const(amount);
        code.i32_add().global_set(depth);
    };
    for caller in callers {
        guest.surround(*caller, |code, call| {
            add(code, 1);
            call(code);
            add(code, -1);
        });
    }
    let (clock, time) = (0, 2);
    for import in imports_named(guest, "clock_time_get") {
        guest.surround(import, |code, call| {
            code.global_get(depth).if_(BlockType::Empty);
            code.local_get(time).global_get(latest).i64_store(TIME);
            code.i32_const(0).return_().end();
            call(code);
            code.local_get(clock).i32_const(MONOTONIC_CLOCK).i32_eq();
            code.if_(BlockType::Empty);
            code.local_get(time).i64_load(TIME).global_set(latest).end();
        });
    }
}

/// The functions of math/rand draw on the runtime's seed, so they need a real one. Go's linker has
/// dropped those that the job cannot reach.
fn uses_math_rand(guest: &Module<'_>) -> bool {
    let mut names = guest.function_names.iter().map(|(name, _)| name);
    names.any(|name| name.starts_with("math_rand") && !name.ends_with(".init"))
}

/// Answers the first request for random bytes, which is the runtime's, with a constant. The order
/// of maps is then the same in every run.
fn fix_seed(guest: &mut Module<'_>) {
    let is_seeded = guest.add_global(ValType::I32);
    let (buffer, length) = (0, 1);
    for import in imports_named(guest, "random_get") {
        guest.surround(import, |code, call| {
            code.global_get(is_seeded).i32_eqz().if_(BlockType::Empty);
            code.i32_const(1).global_set(is_seeded);
            // Go takes a seed of zeros for a failure.
            code.local_get(buffer).i32_const(1).local_get(length);
            code.memory_fill(0).i32_const(0).return_().end();
            call(code);
        });
    }
}
