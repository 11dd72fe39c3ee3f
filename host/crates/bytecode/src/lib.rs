//! Compiles a Python job's functions from CPython 3.14's bytecode to a core WebAssembly module.
//!
//! The module shares the interpreter's memory, and calls the runtime that
//! `guest-sdk/python/component/native/compiled` holds. Wherever an instruction has no translation,
//! or an exception leaves the job's method, it fails, and the interpreter runs that record.
//!
//! The listing comes from a guest, so any text must give a valid module or an error.

pub mod abi;
mod bytecode;
mod calls;
mod function;
mod handlers;
mod instructions;
mod module;
mod operators;
#[cfg(test)]
mod tests;

/// A listing is at most this long.
pub const MAX_LISTING: usize = 64 << 10;

/// A change to any of these makes earlier output useless, so a cache's key must cover them.
pub const SOURCES: [&str; 8] = [
    include_str!("abi.rs"),
    include_str!("bytecode.rs"),
    include_str!("calls.rs"),
    include_str!("function.rs"),
    include_str!("handlers.rs"),
    include_str!("instructions.rs"),
    include_str!("module.rs"),
    include_str!("operators.rs"),
];

/// Each line of the listing describes a function, and its place is that function's number.
///
/// A line has the counts of its parameters, of all its variables and of its stack's slots, then 1
/// for a generator or else 0, and then its `co_code` in hexadecimal. Each entry of its exception
/// table follows as `start,end,target,depth,lasti`.
pub fn compile(listing: &str) -> Result<Vec<u8>, String> {
    if listing.len() > MAX_LISTING {
        return Err("its listing of functions is too long".into());
    }
    let codes = (listing.lines().zip(1..)).map(|(line, number)| {
        bytecode::Code::parse(line).ok_or_else(|| format!("its function {number} is malformed"))
    });
    Ok(module::encode(&codes.collect::<Result<Vec<_>, _>>()?))
}
