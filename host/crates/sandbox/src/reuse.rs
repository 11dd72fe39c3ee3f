//! Lets one instance of a role that keeps no state serve task after task.
//!
//! Such a guest cannot tell, because the host's side of the instance starts afresh for each task.

use std::mem;
use std::sync::{Arc, Mutex};

use mrhost_core::threads::lock;

use super::fault::Violation;
use super::guest::Program;
use super::journal::Journal;
use super::state::State;
use super::{
    Dependencies, Discard, FactSet, Fault, Guest, GuestReport, Instance, InstanceSpec, Outlet,
    Role, TaskFact,
};

/// An instance that has taken this share of its free memory since setup may be filling a cache.
const MOST_GROWTH: u64 = 4;

/// The place where a thread keeps an instance between its tasks. Clones share the place.
#[derive(Clone, Default)]
pub struct Spare(Arc<Mutex<Place>>);

#[derive(Default)]
struct Place {
    instance: Option<Instance>,
    /// Each task must depend on no fact that only an earlier one has read.
    keeps_facts_apart: bool,
    /// An instance ran short of memory that earlier tasks may have held, so no other is kept.
    is_closed: bool,
}

impl Spare {
    pub fn new(keeps_facts_apart: bool) -> Self {
        Self(Arc::new(Mutex::new(Place {
            keeps_facts_apart,
            ..Place::default()
        })))
    }

    /// Once this turns true, a task that has just failed may succeed on a fresh instance.
    pub fn is_closed(&self) -> bool {
        lock(&self.0).is_closed
    }
}

impl std::fmt::Debug for Spare {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Spare")
    }
}

/// What an instance that may be used again has beside its store.
pub(crate) struct Reuse {
    program: Arc<Program>,
    /// This is `None` while the instance waits in its place.
    spare: Option<Spare>,
    /// The current task learns here what the instance has read.
    task: Dependencies,
    after_setup: Option<AfterSetup>,
    has_served: bool,
    /// A call has trapped, or has been refused memory.
    is_spoilt: bool,
}

/// The state that every task of the instance starts from.
#[derive(Clone, Copy)]
struct AfterSetup {
    facts: FactSet,
    clock: u64,
    memory: u64,
}

impl Reuse {
    pub(crate) fn note_call(&mut self, state: &State, has_trapped: bool) {
        self.task.add_all(state.dependencies.get());
        let is_short = state.memory.denial.is_some();
        self.is_spoilt |= has_trapped || is_short;
        if let Some(spare) = self.spare.as_ref().filter(|_| is_short && self.has_served) {
            lock(&spare.0).is_closed = true;
        }
    }
}

impl Guest {
    /// Takes the instance in `spare` if it suits `spec`, or else makes one that will go there.
    pub(crate) fn start_reusable(
        &self,
        spare: &Spare,
        export: Role,
        spec: &InstanceSpec,
        outlet: Box<dyn Outlet>,
    ) -> Result<Instance, Fault> {
        let waiting = lock(&spare.0).instance.take();
        let mut instance = match waiting.filter(|instance| instance.suits(self, spec)) {
            Some(instance) => instance.renewed(spec, outlet),
            None => {
                let own = InstanceSpec {
                    dependencies: Dependencies::default(),
                    ..spec.clone()
                };
                self.instantiate(export, &own, outlet)?
            }
        };
        let after_setup = (instance.reuse.take()).and_then(|reuse| reuse.after_setup);
        instance.reuse = Some(Reuse {
            program: Arc::clone(&self.program),
            spare: Some(spare.clone()),
            task: spec.dependencies.clone(),
            after_setup,
            has_served: after_setup.is_some(),
            is_spoilt: false,
        });
        instance.set_up(spec.task(self))?;
        if let Some(reuse) = &mut instance.reuse {
            let state = instance.store.data();
            reuse.after_setup.get_or_insert_with(|| AfterSetup {
                facts: state.dependencies.get(),
                clock: state.clock.elapsed(),
                memory: state.memory.used(),
            });
        }
        Ok(instance)
    }
}

impl Instance {
    fn after_setup(&self) -> Option<AfterSetup> {
        self.reuse.as_ref()?.after_setup
    }

    fn suits(&self, guest: &Guest, spec: &InstanceSpec) -> bool {
        let state = self.store.data();
        let has_program = |reuse: &Reuse| Arc::ptr_eq(&reuse.program, &guest.program);
        let knows_path = |setup: AfterSetup| setup.facts.has(TaskFact::Path);
        self.reuse.as_ref().is_some_and(has_program)
            && (&state.job_name, &state.input_name) == (&guest.job, &spec.input_name)
            && (!self.after_setup().is_some_and(knows_path) || self.first_path == spec.input_path)
    }

    fn renewed(mut self, spec: &InstanceSpec, outlet: Box<dyn Outlet>) -> Self {
        let setup = self.after_setup().expect("only such an instance waits");
        let state = self.store.data_mut();
        *lock(&state.journal) = Journal::new(Arc::clone(&state.budget), spec);
        state.clock.set_elapsed(setup.clock);
        state.outlet = outlet;
        state.progress.clone_from(&spec.progress);
        state.task = (spec.index as u32, spec.count as u32);
        state.input_path.clone_from(&spec.input_path);
        state.passed_over = spec.skims.then(Vec::new);
        self
    }

    /// Leaves the instance for the thread's next task, if that could not tell it from a fresh one.
    /// What it has written since it last reported does not count.
    pub fn release(mut self) {
        let (Some(setup), Some(reuse)) = (self.after_setup(), &mut self.reuse) else {
            return;
        };
        let Some(spare) = reuse.spare.take().filter(|_| !reuse.is_spoilt) else {
            return;
        };
        let (state, mut place) = (self.store.data_mut(), lock(&spare.0));
        let read = state.dependencies.take();
        state.dependencies.add_all(setup.facts);
        let is_new = |fact| read.has(fact) && !setup.facts.has(fact);
        // A guest may cache the time, which is the same in every task.
        if is_new(TaskFact::Time) {
            state.dependencies.add(TaskFact::Time);
        }
        let room = state.budget.limits.guest_memory - setup.memory;
        let may_wait = !(place.is_closed
            || read.has(TaskFact::Index)
            || read.has(TaskFact::Count)
            || is_new(TaskFact::Seed)
            || (is_new(TaskFact::Time) && place.keeps_facts_apart)
            || state.memory.used() - setup.memory > room / MOST_GROWTH);
        if may_wait {
            state.outlet = Box::new(Discard);
            lock(&state.journal).refund();
            place.instance = Some(self);
        }
    }

    /// Whether the instance has read a clock or drawn a random number since setup. What it writes
    /// may then depend on the calls before.
    pub fn has_drifted(&self) -> bool {
        let state = self.store.data();
        self.after_setup().is_none_or(|setup| {
            state.clock.elapsed() != setup.clock || state.dependencies.has(TaskFact::Index)
        })
    }

    /// Takes what the instance has counted and written so far, for another to [adopt](Self::adopt).
    pub fn hand_over(&mut self) -> Result<GuestReport, Fault> {
        let guest_report = self.close_journal()?;
        (self.store.data().budget).refund_output(guest_report.output_bytes);
        Ok(guest_report)
    }

    /// Counts another instance's work as this one's own.
    pub fn adopt(&mut self, guest_report: GuestReport) -> Result<(), Fault> {
        let state = self.store.data();
        let adopted = lock(&state.journal).adopt(guest_report);
        adopted.map_err(|violation| Fault::violation(state, &violation))
    }

    /// Returns a function that stops the instance from another thread.
    pub fn stopper(&self) -> Box<dyn FnOnce() + Send> {
        let watch = self.store.data().watch.clone();
        Box::new(move || watch.abandon())
    }

    /// Returns the records that the guest passed over in its last batch, which had `length`.
    pub fn take_passed_over(&mut self, length: usize) -> Result<Vec<usize>, Fault> {
        let state = self.store.data_mut();
        let indices = state.passed_over.as_mut().map(mem::take);
        let indices = Vec::from_iter(indices.into_iter().flatten().map(|index| index as usize));
        match indices.is_sorted_by(|a, b| a < b) && indices.last().is_none_or(|at| *at < length) {
            true => Ok(indices),
            false => {
                let cause = "it passed over records that are out of order or not in its batch";
                Err(Fault::violation(state, &Violation::contract(cause.into())))
            }
        }
    }
}
