//! Compiles a guest. A module can make that take any time and memory, so it happens in a child
//! process with limits on both.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, thread};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::flag::{show_duration, show_size};
use mrhost_core::{escape, jail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::Engine;

use super::{Sandbox, engine};

const SUBCOMMAND: &str = "--compile-standard-input";
const JAILED: &str = "--jail";
/// The child exits with this code if the module is invalid. The reason is on standard error.
const INVALID: u8 = 3;

pub(crate) fn is_component(wasm: &[u8]) -> bool {
    wasm.starts_with(b"\0asm") && wasm.get(6..8) == Some(&[1, 0])
}

/// Compiles `wasm` to native code, in an unnamed file.
pub(crate) fn compile(sandbox: &Sandbox, path: &Path, wasm: &[u8]) -> Result<File> {
    let file_with = |bytes: &[u8]| {
        let written = tempfile::tempfile().and_then(|mut file| {
            file.write_all(bytes)?;
            file.rewind().map(|()| file)
        });
        written.or_cannot("write a file in", &env::temp_dir())
    };
    let Some(program) = &sandbox.compiler else {
        let code = precompile(&sandbox.runtime.engine, wasm);
        return file_with(&code.map_err(|error| invalid(path, format!("{error:#}").as_bytes()))?);
    };
    let limits = &sandbox.budget.limits;
    let (source, code, mut messages) = (file_with(wasm)?, file_with(b"")?, file_with(b"")?);
    let mut child = (|| {
        // The child gets no RUST_BACKTRACE, as printing a backtrace without memory deadlocks.
        jail::command(program)
            .args([SUBCOMMAND, &limits.compile_memory.to_string()])
            .args(limits.is_jailed.then_some(JAILED))
            .stdin(source)
            .stdout(code.try_clone()?)
            .stderr(messages.try_clone()?)
            .spawn()
    })()
    .or_cannot("start the compiler", program)?;

    let watched = sandbox.cancel().meter().watch_child(child.id(), None);
    let deadline = Instant::now() + limits.compile_timeout;
    let ended = loop {
        let status = child.try_wait().or_cannot("wait for", program);
        // A limit or a signal ends the child too, and is then the real reason.
        match sandbox.budget.cancel.check().and(status) {
            Err(error) => break Err(error),
            Ok(Some(status)) => break Ok(status),
            Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            Ok(None) => {
                let allowed = show_duration(limits.compile_timeout);
                let message = format!("compiling {} took longer than {allowed}", path.display());
                break Err(Error::limit(message).with_help("--compile-timeout sets this limit"));
            }
        }
    };
    drop(watched);
    // Both do nothing if the child has already ended.
    let _ = child.kill();
    let _ = child.wait();
    let status = ended?;
    if status.success() {
        return Ok(code);
    }
    let mut message = Vec::new();
    let _ = messages
        .rewind()
        .and_then(|()| messages.take(4096).read_to_end(&mut message));
    Err(explain(status, &message, path, limits.compile_memory))
}

fn explain(status: ExitStatus, message: &[u8], path: &Path, memory: u64) -> Error {
    if status.code() == Some(INVALID.into()) {
        return invalid(path, message);
    }
    let cause = match escape::excerpt(message.trim_ascii(), 300) {
        cause if cause.is_empty() => status.to_string(),
        cause => cause,
    };
    let error =
        Error::limit(format!("cannot compile {}", path.display())).with_detail("cause", cause);
    if status.code() == Some(1) || status.signal() == Some(libc::SIGXFSZ) {
        return error.with_help("the temporary folder needs room for the compiled code");
    }
    error.with_help(format!(
        "the compiler had {} of memory, or less under ulimit; --compile-memory sets this limit",
        show_size(memory)
    ))
}

fn invalid(path: &Path, reason: &[u8]) -> Error {
    Error::guest(format!(
        "{} is not WebAssembly that mrhost can run",
        path.display()
    ))
    .with_detail("cause", escape::excerpt(reason.trim_ascii(), 600))
    .with_help("build it again for wasm32-wasip2, without threads, memory64, GC or exceptions")
}

fn precompile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    if !wasm.starts_with(b"\0asm") {
        // This is the listing of a Python job's functions.
        let module = mrhost_bytecode::compile(str::from_utf8(wasm)?);
        engine.precompile_module(&module.map_err(wasmtime::Error::msg)?)
    } else if is_component(wasm) {
        engine.precompile_component(wasm)
    } else {
        engine.precompile_module(wasm)
    }
}

/// Does the compiler's work if this process was started as the compiler.
pub fn serve_compiler() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    arguments.next().filter(|first| first == SUBCOMMAND)?;
    let memory: u64 = arguments.next()?.to_str()?.parse().ok()?;
    let is_jailed = arguments.next().is_some();
    let compile = || -> io::Result<ExitCode> {
        jail::begin_child()?;
        let memory = Some(memory.min(getrlimit(Resource::Data).current.unwrap_or(u64::MAX)));
        setrlimit(
            Resource::Data,
            Rlimit {
                current: memory,
                maximum: memory,
            },
        )?;
        setrlimit(
            Resource::Core,
            Rlimit {
                current: Some(0),
                maximum: Some(0),
            },
        )?;
        if is_jailed {
            jail::limit_resources(None, memory.map(|bytes| bytes / 16))?;
            jail::enter(jail::Grants::default()).map_err(io::Error::other)?;
        }
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        match precompile(&engine::unpooled().map_err(io::Error::other)?, &wasm) {
            Ok(code) => io::stdout()
                .write_all(&code)
                .and_then(|()| io::stdout().flush())?,
            Err(error) if error.is::<wasmtime::OutOfMemory>() => {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            Err(error) => {
                eprintln!("{error:#}");
                return Ok(ExitCode::from(INVALID));
            }
        }
        Ok(ExitCode::SUCCESS)
    };
    Some(compile().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::from(if error.kind() == io::ErrorKind::OutOfMemory {
            2
        } else {
            1
        })
    }))
}
