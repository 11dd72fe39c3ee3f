//! The `context` interface: what a component can ask of the host.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use mrhost_batch::Batch;
use mrhost_batch::validate::{Defect, MAX_FIELDS, check_record_size};
use mrhost_core::error::Result;
use mrhost_core::escape;
use mrhost_core::threads::lock;
use wasmtime::component::{Linker, LinkerInstance};
use wasmtime::{AsContext, StoreContext, StoreContextMut};

use super::fault::Violation;
use super::state::State;
use super::wire::{self, Pairs, Written};
use super::{Role, TaskFact};

type Store<'a> = StoreContextMut<'a, State>;

/// Records cost the host something even when their fields are empty.
const BYTES_PER_RECORD: usize = 8;

pub(crate) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    add_record_functions(&mut linker.instance("mrhost:job/typed-context@1.0.0")?)?;
    let mut context = linker.instance("mrhost:job/context@1.0.0")?;
    // A toolchain that imports a whole interface may have got these from an earlier job.wit.
    for name in ["write", "write-named", "more-items"] {
        context.func_new(name, move |_, _, _, _| {
            wasmtime::bail!("it called context.{name}, of mrhost's first contract; build it again")
        })?;
    }
    context.func_wrap(
        "increment",
        |store: Store, (group, name, amount): (String, String, i64)| {
            Ok(lock(&store.data().journal).increment(&group, &name, amount)?)
        },
    )?;
    context.func_wrap("status", |store: Store, (message,): (String,)| {
        lock(&store.data().journal).set_status(message.as_bytes());
        Ok(())
    })?;
    context.func_wrap("input-path", |store: Store, (): ()| {
        store.data().dependencies.add(TaskFact::Path);
        Ok((store.data().input_path.clone(),))
    })?;
    context.func_wrap("task-index", |store: Store, (): ()| {
        store.data().dependencies.add(TaskFact::Index);
        Ok((store.data().task.0,))
    })?;
    context.func_wrap("task-count", |store: Store, (): ()| {
        store.data().dependencies.add(TaskFact::Count);
        Ok((store.data().task.1,))
    })?;
    context.func_wrap("job-name", |store: Store, (): ()| {
        Ok((store.data().job_name.clone(),))
    })?;
    context.func_wrap("round", |store: Store, (): ()| {
        Ok((store.data().budget.round(),))
    })?;
    context.func_wrap("share-randomness", |store: Store, (is_shared,): (bool,)| {
        store.data().sharing.store(is_shared, Relaxed);
        Ok(())
    })?;
    context.func_wrap("input-name", |store: Store, (): ()| {
        Ok((store.data().input_name.clone(),))
    })?;
    context.func_wrap("is-skimming", |store: Store, (): ()| {
        Ok((store.data().passed_over.is_some(),))
    })?;
    context.func_wrap("pass-over", |mut store: Store, (indices,): (Vec<u32>,)| {
        let Some(passed_over) = &mut store.data_mut().passed_over else {
            let cause = "it passed over records, which only a mapper that skims may do";
            return Err(Violation::contract(cause.into()).into());
        };
        *passed_over = indices;
        Ok(())
    })?;
    context.func_wrap("trace", |mut store: Store, (index,): (u32,)| {
        let state = store.data_mut();
        state.traced = Some(index as usize);
        if let Some(progress) = &state.progress {
            progress.reach(index as usize, &state.budget.observer);
        }
        Ok(())
    })
}

fn add_record_functions(interface: &mut LinkerInstance<'_, State>) -> wasmtime::Result<()> {
    type Offered = Pairs<wire::Offered>;
    interface.func_wrap("write", |store: Store, (pairs,): (Offered,)| {
        write(store, None, &pairs)
    })?;
    interface.func_wrap(
        "write-named",
        |store: Store, (name, pairs): (String, Offered)| write(store, Some(&name), &pairs),
    )?;
    interface.func_wrap("more-items", |mut store: Store, (): ()| {
        let state = store.data_mut();
        let mut items = Batch::default();
        if !state.outlet.more_items(&mut items)? {
            return Ok((None,));
        }
        state.watch.progress();
        Ok((Some(Pairs::<wire::Given>::of(&items)),))
    })
}

fn write(mut store: Store, name: Option<&str>, pairs: &impl Written) -> wasmtime::Result<()> {
    let mut batch = mem::take(&mut store.data_mut().scratch);
    copy_checked(pairs, &mut batch, &store.as_context())?;
    let state = store.data_mut();
    if batch.len > 0 {
        check_role(state.role, name)?;
        lock(&state.journal).charge_output(cost(&batch))?;
        match name {
            None => state.outlet.write(&batch)?,
            Some(name) => state.outlet.write_named(name, &batch)?,
        }
        state.watch.progress();
    }
    // Buffers are kept for the next call, unless an odd batch made them large.
    if batch.byte_len() + 4 * batch.len * batch.columns().count() < 256 << 10 {
        state.scratch = batch;
    }
    Ok(())
}

/// Copies a guest's batch out of its memory, if it is well formed and within the limits.
pub(crate) fn copy_checked(
    pairs: &impl Written,
    batch: &mut Batch,
    store: &StoreContext<'_, State>,
) -> Result<(), Violation> {
    let max_record_size = store.data().budget.limits.max_record_size;
    let copied = pairs.copy_to(batch, store);
    let checked = copied.and_then(|()| check_record_size(batch, max_record_size as usize));
    checked.map_err(|defect| match defect {
        Defect::Malformed(how) => Violation::contract(format!(
            "it wrote a malformed batch: {}",
            escape::excerpt(how.as_bytes(), 400)
        )),
        Defect::TooWide(fields) => Violation::contract(format!(
            "it wrote a batch with {fields} fields in a tuple, and {MAX_FIELDS} are allowed"
        )),
        Defect::RecordTooLarge => Violation::record_too_large(max_record_size),
    })
}

fn check_role(role: Role, name: Option<&str>) -> Result<(), Violation> {
    match (role, name) {
        (Role::Mapper | Role::Reducer, _) | (Role::Combiner, None) => Ok(()),
        (Role::Combiner, Some(_)) => Err("a combiner cannot write to a named output".into()),
        (Role::Partitioner | Role::Driver | Role::Reader, _) => {
            Err(format!("a {role} cannot write records"))
        }
    }
    .map_err(Violation::contract)
}

/// Returns how many bytes a batch counts against `--max-output`.
pub(crate) fn cost(batch: &Batch) -> usize {
    batch.byte_len() + batch.len * BYTES_PER_RECORD.max(batch.columns().count())
}
