//! The compiled methods of a Python job: a core module that its component imports.
//!
//! The module is made from a listing that the job's driver gives. It is compiled like any guest,
//! and reaches only the memory and the functions that the component hands it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_core::escape;
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::threads::lock;
use wasmtime::component::{Component, Linker};
use wasmtime::{Module, StoreContextMut};

use super::Sandbox;
use super::fault::Violation;
use super::guest::{Compiled, cannot_load, deserialize};
use super::state::State;

const IMPORT: &str = "compiled-code";
/// A listing's first line starts with this word, and the rest of that line is for the guest alone.
const VERSION: &str = "1 ";

pub(crate) struct Methods {
    pub listing: String,
    /// This file holds the native code.
    pub code: File,
    module: Module,
}

pub(crate) fn are_imported(component: &Component) -> bool {
    let ty = component.component_type();
    ty.get_import(component.engine(), IMPORT).is_some()
}

impl Methods {
    /// A listing of another version is left out, so that the job is interpreted. So is one that
    /// the compiler could take for WebAssembly.
    pub(crate) fn compile(sandbox: &Sandbox, path: &Path, listing: &str) -> Result<Arc<Self>> {
        let is_usable = listing.starts_with(VERSION) && !listing.contains('\0');
        let listing = if is_usable { listing } else { "" };
        let (_, functions) = listing.split_once('\n').unwrap_or_default();
        let mut hash = Sha256::default();
        (mrhost_bytecode::SOURCES.iter().chain([&functions])).for_each(|text| hash.update(text));
        let (compiled, code) =
            sandbox.compiled(path, functions.as_bytes(), &hex(&hash.finish()))?;
        Ok(Self::new(listing.into(), code, compiled))
    }

    /// Takes the code that a parent process has compiled.
    pub(crate) fn load(
        sandbox: &Sandbox,
        path: &Path,
        listing: String,
        code: File,
    ) -> Result<Arc<Self>> {
        let compiled = deserialize(&sandbox.runtime.engine, &code, false);
        let compiled = compiled.map_err(|error| cannot_load(path, &error))?;
        Ok(Self::new(listing, code, compiled))
    }

    fn new(listing: String, code: File, compiled: Compiled) -> Arc<Self> {
        let Compiled::Module(module) = compiled else {
            unreachable!("a listing gives a core module")
        };
        Arc::new(Self {
            listing,
            code,
            module,
        })
    }

    pub(crate) fn add_to_linker(
        self: &Arc<Self>,
        linker: &mut Linker<State>,
    ) -> wasmtime::Result<()> {
        type Store<'a> = StoreContextMut<'a, State>;
        linker.root().module(IMPORT, &self.module)?;
        let mut interface = linker.instance("mrhost:python/compiler@1.0.0")?;
        let methods = Arc::clone(self);
        interface.func_wrap("listing", move |store: Store<'_>, (): ()| {
            let is_wanted = store.data().coverage.is_some();
            Ok((is_wanted.then(|| methods.listing.clone()),))
        })?;
        let count = |store: Store<'_>, compiled: u32, interpreted: u32, cause: &str| {
            if let Some(coverage) = &store.data().coverage {
                lock(coverage).add(compiled.into(), interpreted.into(), cause);
            }
            Ok(())
        };
        interface.func_wrap("compiled", move |store: Store<'_>, (records,)| {
            count(store, records, 0, "")
        })?;
        interface.func_wrap(
            "interpreted",
            move |store: Store<'_>, (records, cause): (u32, String)| {
                count(store, 0, records, &cause)
            },
        )?;
        interface.func_wrap("differs", |_, (how,): (String,)| -> wasmtime::Result<()> {
            let how = escape::excerpt(how.as_bytes(), 600);
            let cause = format!("its compiled code and the interpreter disagree: {how}");
            let help = "this is a fault of mrhost's, not of the job; --interpret avoids it";
            Err(Violation::of_the_host(cause, help).into())
        })
    }
}
