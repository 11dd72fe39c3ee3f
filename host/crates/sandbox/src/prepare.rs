//! Runs a step of a Python build. Packages' own code runs in these, so they too are sandboxed.

use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_core::event::Event;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower};
use wasmtime::error::Context;

use super::bundle::{Files, IMAGE};
use super::guest::Program;
use super::state::State;
use super::{Discard, Fault, Guest, InstanceSpec, Limits, Sandbox};

type Made = (Result<Vec<(String, Vec<u8>)>, String>,);

/// A step may use `MEMORY` bytes, and return `OUTPUT` bytes.
const MEMORY: u64 = 2 << 30;
const OUTPUT: u64 = 512 << 20;

impl Sandbox {
    /// Makes the sandbox in which builds run. Other jobs reuse what they make, so this job's limits
    /// on compiling carry over, but not its seed. What they print is dropped, unless they fail.
    pub fn for_builds(&self) -> Result<Arc<Self>> {
        let own = &self.budget.limits;
        let limits = Limits {
            guest_memory: MEMORY,
            task_timeout: own.compile_timeout,
            max_record_size: OUTPUT,
            max_module_size: own.max_module_size,
            compile_timeout: own.compile_timeout,
            compile_memory: own.compile_memory,
            is_jailed: own.is_jailed,
            uses_workers: own.uses_workers,
            ..Limits::default()
        };
        let observer = Arc::clone(&self.budget.observer);
        let quiet = move |event: Event<'_>| {
            if matches!(event, Event::Warning { .. }) {
                observer(event);
            }
        };
        let cancel = self.budget.cancel.clone();
        Self::new(limits, 1, self.compiler.clone(), cancel, Arc::new(quiet))
    }
}

impl Guest {
    /// Runs a step of `mrhost_prepare.py`, and returns the files that it makes. With `snapshot`,
    /// they include the memory that it leaves, as the image for later instances.
    pub fn prepare(&self, step: &str, argument: &str, snapshot: bool) -> Result<Files, Fault> {
        let (Program::Job(pre, _) | Program::Command(super::command::Program::Preview2(pre, _))) =
            &*self.program
        else {
            unreachable!("a Python build makes a component")
        };
        let spec = InstanceSpec::of_driver(Vec::new(), None);
        let mut store = self.sandbox.store(&spec, Box::new(Discard), |_, _, _| {})?;
        let mut run = || {
            let instance = pre.instantiate(&mut store)?;
            let (mut made,): Made = call(&mut store, instance, "run", (step, argument))?;
            if let (Ok(files), true) = (&mut made, snapshot) {
                let (image,): (Vec<u8>,) = call(&mut store, instance, "snapshot", ())?;
                files.push((IMAGE.into(), image));
            }
            Ok(made)
        };
        let made = run().map_err(|error| Fault::trapped(store.data(), &error))?;
        let files = made.map_err(|message| Fault::reported(store.data(), &message))?;
        Ok(files.into_iter().collect())
    }
}

fn call<Params: ComponentNamedList + Lower, Results: ComponentNamedList + Lift>(
    store: &mut Store<State>,
    instance: Instance,
    name: &str,
    params: Params,
) -> wasmtime::Result<Results> {
    let interface = instance.get_export_index(&mut *store, None, "mrhost:python/prepare@1.0.0");
    let function = instance.get_export_index(&mut *store, interface.as_ref(), name);
    let function = function.context("it is not a Python component")?;
    let function = instance.get_typed_func::<Params, Results>(&mut *store, function)?;
    function.call(store, params)
}
