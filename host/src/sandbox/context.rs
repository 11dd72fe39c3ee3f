//! The `context` interface: what a component can ask of the host.

use std::mem;

use wasmtime::component::Linker;
use wasmtime::{AsContext, StoreContextMut};

use super::Role;
use super::fault::Violation;
use super::state::State;
use super::validate::{Defect, MAX_FIELDS, validate};
use super::wire::{self, Offered, Pairs};
use crate::format::batch::Batch;
use crate::support::threads::lock;

type Store<'a> = StoreContextMut<'a, State>;

/// Records cost the host something even when their fields are empty.
const BYTES_PER_RECORD: usize = 8;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut context = linker.instance("mrhost:job/context@1.0.0")?;
    context.func_wrap("write", |store: Store, (pairs,): (Pairs<Offered>,)| {
        write(store, None, &pairs)
    })?;
    context.func_wrap(
        "write-named",
        |store: Store, (name, pairs): (String, Pairs<Offered>)| write(store, Some(&name), &pairs),
    )?;
    context.func_wrap("more-items", |mut store: Store, (): ()| {
        let state = store.data_mut();
        let mut items = Batch::default();
        if !state.outlet.more_items(&mut items)? {
            return Ok((None,));
        }
        state.watch.progress();
        Ok((Some(wire::give(items)),))
    })?;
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
        Ok((store.data().input_path.clone(),))
    })?;
    context.func_wrap("input-name", |store: Store, (): ()| {
        Ok((store.data().input_name.clone(),))
    })?;
    context.func_wrap("trace", |mut store: Store, (index,): (u32,)| {
        store.data_mut().traced = Some(index as usize);
        Ok(())
    })
}

fn write(mut store: Store, name: Option<&str>, pairs: &Pairs<Offered>) -> wasmtime::Result<()> {
    if pairs.widest() > MAX_FIELDS {
        let cause = format!(
            "it wrote a batch with {} fields in a tuple, and {MAX_FIELDS} are allowed",
            pairs.widest()
        );
        return Err(Violation::contract(cause).into());
    }
    let mut batch = mem::take(&mut store.data_mut().scratch);
    pairs.copy_to(&mut batch, &store.as_context());
    let state = store.data_mut();
    let max_record_size = state.budget.limits.max_record_size;
    validate(&batch, max_record_size as usize).map_err(|defect| match defect {
        Defect::Malformed(how) => Violation::contract(format!("it wrote a malformed batch: {how}")),
        Defect::RecordTooLarge => Violation::record_too_large(max_record_size),
    })?;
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

fn check_role(role: Role, name: Option<&str>) -> Result<(), Violation> {
    match (role, name) {
        (Role::Mapper | Role::Reducer, _) | (Role::Combiner, None) => Ok(()),
        (Role::Combiner, Some(_)) => Err("a combiner cannot write to a named output".into()),
        (Role::Partitioner | Role::Driver, _) => Err(format!("a {role} cannot write records")),
    }
    .map_err(Violation::contract)
}

/// What a batch counts for against `--max-output`.
pub(super) fn cost(batch: &Batch) -> usize {
    batch.byte_len() + batch.len * BYTES_PER_RECORD.max(batch.columns().count())
}
