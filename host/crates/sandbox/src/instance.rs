//! One live instance of a component, in one role, from `setup` to `cleanup`.

use mrhost_batch::{Batch, Column, Groups};
use mrhost_core::threads::lock;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    self, Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower,
};
use wasmtime::error::Context;

use super::fault::Violation;
use super::guest::Program;
use super::reuse::Reuse;
use super::state::State;
use super::wire::{self, Failure, Lent, Pairs, lower};
use super::{Discard, Fault, Guest, GuestReport, InstanceSpec, Outlet, Role, reader};

type Settings = Vec<(String, String)>;
pub(crate) type Done = (Result<(), String>,);
type Processed = (Result<(), Failure>,);
type Partitioned = (Result<Vec<u32>, Failure>,);
type Defaulted = (Result<Settings, String>,);

/// The functions of one exported interface, whose types have been checked.
pub(crate) struct Exports {
    pub role: Role,
    setup: Option<ComponentExportIndex>,
    work: ComponentExportIndex,
    cleanup: Option<ComponentExportIndex>,
}

impl Exports {
    pub(crate) fn exist(component: &Component, role: Role) -> bool {
        interface(component, role).is_some()
    }

    pub(crate) fn find(pre: &InstancePre<State>, role: Role) -> wasmtime::Result<Self> {
        if role == Role::Reader {
            let [open, work] = reader::functions(pre)?;
            return Ok(Self {
                role,
                setup: Some(open),
                work,
                cleanup: None,
            });
        }
        let work = work_function(pre, role)?;
        let setup =
            (role != Role::Driver).then(|| function::<(wire::Task,), Done>(pre, role, "setup"));
        let cleanup = (role != Role::Driver && role != Role::Partitioner)
            .then(|| function::<(), Done>(pre, role, "cleanup"));
        Ok(Self {
            role,
            setup: setup.transpose()?,
            work,
            cleanup: cleanup.transpose()?,
        })
    }
}

fn interface(component: &Component, role: Role) -> Option<ComponentExportIndex> {
    let prefix = match role {
        Role::Driver | Role::Reader => "",
        _ => "typed-",
    };
    component.get_export_index(None, format!("mrhost:job/{prefix}{role}@1.0.0"))
}

/// Refuses a module that exports a role only in the first contract's form, which would be ignored.
pub(crate) fn check_contract(component: &Component) -> wasmtime::Result<()> {
    let is_untyped = |role: &Role| {
        let export = component.get_export_index(None, format!("mrhost:job/{role}@1.0.0"));
        export.is_some() && interface(component, *role).is_none()
    };
    match Role::ALL.into_iter().find(is_untyped) {
        Some(role) => wasmtime::bail!(
            "its {role} is of mrhost's first contract; build it again with this version's SDK"
        ),
        None => Ok(()),
    }
}

fn work_function(pre: &InstancePre<State>, role: Role) -> wasmtime::Result<ComponentExportIndex> {
    match role {
        Role::Mapper => function::<(Pairs<Lent>,), Processed>(pre, role, "map"),
        Role::Reducer => function::<(wire::Groups,), Processed>(pre, role, "reduce"),
        Role::Combiner => function::<(wire::Groups,), Processed>(pre, role, "combine"),
        Role::Partitioner => function::<(Lent, u32, u32), Partitioned>(pre, role, "partition"),
        Role::Driver => function::<(Settings,), Defaulted>(pre, role, "defaults"),
        Role::Reader => unreachable!("a reader has functions of its own"),
    }
}

pub(crate) fn function<Params, Results>(
    pre: &InstancePre<State>,
    role: Role,
    name: &str,
) -> wasmtime::Result<ComponentExportIndex>
where
    Params: ComponentNamedList + Lower,
    Results: ComponentNamedList + Lift,
{
    let component = pre.component();
    let Some((ComponentItem::ComponentFunc(function), index)) =
        component.get_export(interface(component, role).as_ref(), name)
    else {
        wasmtime::bail!("its {role} has no function `{name}`");
    };
    let checked = function.typecheck::<Params, Results>(&pre.instance_type());
    checked.with_context(|| format!("its {role}'s `{name}` does not match mrhost:job@1.0.0"))?;
    Ok(index)
}

pub struct Instance {
    pub(crate) store: Store<State>,
    instance: component::Instance,
    /// This is the function to call first, if the interface has one.
    pub(crate) setup: Option<ComponentExportIndex>,
    pub(crate) work: ComponentExportIndex,
    cleanup: Option<ComponentExportIndex>,
    /// The guest was told of this input path in its first setup.
    pub(crate) first_path: Option<String>,
    pub(crate) reuse: Option<Reuse>,
}

impl Guest {
    /// Gives an instance of the interface `export`, which must exist, and runs its `setup`.
    pub fn start(
        &self,
        export: Role,
        spec: &InstanceSpec,
        outlet: Box<dyn Outlet>,
    ) -> Result<Instance, Fault> {
        if let Some(spare) = &spec.spare {
            return self.start_reusable(spare, export, spec, outlet);
        }
        let mut instance = self.instantiate(export, spec, outlet)?;
        instance.set_up(spec.task(self)).map(|()| instance)
    }

    pub(crate) fn instantiate(
        &self,
        export: Role,
        spec: &InstanceSpec,
        outlet: Box<dyn Outlet>,
    ) -> Result<Instance, Fault> {
        let Program::Job(pre, exports) = &*self.program else {
            unreachable!("a command has no interfaces")
        };
        let exports = exports
            .iter()
            .find(|exports| exports.role == export)
            .expect("roles are checked in planning");
        let mut store = self.sandbox.store(spec, outlet, |_, _, _| {})?;
        store.data_mut().job_name.clone_from(&self.job);
        let instance = pre
            .instantiate(&mut store)
            .map_err(|error| Fault::trapped(store.data(), &error))?;
        Ok(Instance {
            store,
            instance,
            setup: exports.setup,
            work: exports.work,
            cleanup: exports.cleanup,
            first_path: spec.input_path.clone(),
            reuse: None,
        })
    }

    /// Returns the defaults that the guest's driver asks for.
    pub fn defaults(&self, spec: &InstanceSpec) -> Result<Settings, Fault> {
        let mut driver = self.start(Role::Driver, spec, Box::new(Discard))?;
        let (result,): Defaulted = driver.call(driver.work, (spec.config.as_slice(),))?;
        let settings = result.map_err(|message| Fault::reported(driver.store.data(), &message))?;
        driver.finish().map(|_| settings)
    }
}

impl Instance {
    pub(crate) fn set_up(&mut self, task: wire::Task<'_>) -> Result<(), Fault> {
        let Some(setup) = self.setup else {
            return Ok(());
        };
        let (result,): Done = self.call(setup, (task,))?;
        result.map_err(|message| Fault::reported(self.store.data(), &message))
    }

    pub fn set_input_path(&mut self, path: String) {
        self.store.data_mut().input_path = Some(path);
    }

    pub fn map(&mut self, batch: &Batch) -> Result<(), Fault> {
        let result: Result<Processed, _> = self.call(self.work, (Pairs::<Lent>::of(batch),));
        self.settle(result, batch.len)
    }

    pub fn reduce(&mut self, groups: &Groups) -> Result<(), Fault> {
        let result: Result<Processed, _> = self.call(self.work, (wire::Groups::of(groups),));
        self.settle(result, groups.len())
    }

    /// Returns one number below `partitions` for each of the `length` keys.
    pub fn partition(
        &mut self,
        keys: &[Column],
        length: usize,
        partitions: u32,
    ) -> Result<Vec<u32>, Fault> {
        let keys: Lent = lower(keys, &[]);
        let result: Result<Partitioned, _> =
            self.call(self.work, (keys, length as u32, partitions));
        let numbers = self.settle(result, length)?;
        let (index, cause) = match numbers.iter().position(|number| *number >= partitions) {
            _ if numbers.len() != length => (
                None,
                format!("it gave {} partitions for {length} keys", numbers.len()),
            ),
            Some(index) => (
                Some(index),
                format!(
                    "it chose partition {}, and there are {partitions}",
                    numbers[index]
                ),
            ),
            None => return Ok(numbers),
        };
        Err(Fault::violation(self.store.data(), &Violation::contract(cause)).blaming(index))
    }

    /// Ends the task. An instance that may be used again has no `cleanup` to run.
    pub fn finish(mut self) -> Result<GuestReport, Fault> {
        if let Some(cleanup) = self.cleanup.filter(|_| self.reuse.is_none()) {
            let (result,): Done = self.call(cleanup, ())?;
            result.map_err(|message| Fault::reported(self.store.data(), &message))?;
        }
        let guest_report = self.close_journal()?;
        self.release();
        Ok(guest_report)
    }

    pub(crate) fn close_journal(&self) -> Result<GuestReport, Fault> {
        let state = self.store.data();
        let guest_report = lock(&state.journal).close();
        guest_report.map_err(|violation| Fault::violation(state, &violation))
    }

    /// Checks which record a guest blames. A guest that failed without a trap still runs `cleanup`.
    fn settle<T>(
        &mut self,
        result: Result<(Result<T, Failure>,), Fault>,
        length: usize,
    ) -> Result<T, Fault> {
        let Failure { index, message } = match result {
            Ok((Ok(value),)) => return Ok(value),
            Ok((Err(failure),)) => failure,
            Err(fault) => {
                let is_from_write = matches!(&fault, Fault::Guest(it) if it.is_from_write);
                let traced =
                    (self.store.data().traced).filter(|index| *index < length && !is_from_write);
                return Err(fault.blaming(traced.or((length == 1).then_some(0))));
            }
        };
        if let Some(cleanup) = self.cleanup.take().filter(|_| self.reuse.is_none()) {
            // The record's error is the one to report, whatever cleanup makes of it.
            self.store.data_mut().outlet = Box::new(Discard);
            let denial = self.store.data_mut().memory.denial.take();
            let _ = self.call::<(), Done>(cleanup, ());
            self.store.data_mut().memory.denial = denial;
        }
        let state = self.store.data();
        if index as usize >= length {
            let message = mrhost_core::escape::excerpt(message.as_bytes(), 200);
            let cause = format!("it blamed record {index} of a batch of {length} for: {message}");
            return Err(Fault::violation(state, &Violation::contract(cause)));
        }
        Err(Fault::reported(state, &message).blaming(Some(index as usize)))
    }

    pub(crate) fn call<Params, Results>(
        &mut self,
        function: ComponentExportIndex,
        params: Params,
    ) -> Result<Results, Fault>
    where
        Params: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        let state = self.store.data_mut();
        state.watch.progress();
        (state.traced, state.memory.denial) = (None, None);
        let function = self
            .instance
            .get_typed_func::<Params, Results>(&mut self.store, function);
        let result = function.and_then(|function| function.call(&mut self.store, params));
        if let Some(reuse) = &mut self.reuse {
            reuse.note_call(self.store.data(), result.is_err());
        }
        result.map_err(|error| Fault::trapped(self.store.data(), &error))
    }
}
