//! A guest's own record reader, and the `split-input` interface through which it reads its file.

use std::mem;

use mrhost_batch::Batch;
use mrhost_core::error::Result;
use mrhost_core::threads::lock;
use wasmtime::component::{ComponentExportIndex, ComponentType, InstancePre, Lift, Linker, Lower};
use wasmtime::{AsContext, StoreContextMut};

use super::fault::Violation;
use super::instance::{Done, function};
use super::state::State;
use super::wire::{self, Pairs};
use super::{Discard, Fault, Guest, GuestReport, Instance, InstanceSpec, Role, context};

const MAX_READ_BYTES: u32 = 1 << 20;
/// A seek empties the host's buffer, and counts as reading this much.
const SEEK_COST: u64 = 16 << 10;

/// The decompressed bytes of one file.
pub trait InputStream: Send {
    /// Reads up to `max` bytes. The result is empty only at the end.
    fn read(&mut self, max: usize) -> Result<Vec<u8>>;

    fn seek(&mut self, offset: u64) -> Result<()>;

    /// Returns the offset of the next byte.
    fn offset(&self) -> u64;

    /// Returns how many of the split's stored bytes have been read.
    fn progress(&self) -> u64;
}

/// What a reader is told of its split.
#[derive(Clone, Copy, ComponentType, Lower)]
#[component(record)]
pub struct SplitRange {
    pub start: u64,
    pub length: u64,
    /// The file's length is given only if the stream can seek.
    #[component(name = "file-length")]
    pub file_length: Option<u64>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct Records {
    batch: Pairs<wire::Given>,
    offsets: Vec<u64>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct ReadFailure {
    offset: u64,
    message: String,
}

type Open<'a> = (wire::Task<'a>, SplitRange);
type Next = (Result<Option<Records>, ReadFailure>,);

/// Checks the reader's functions, and gives `open` and `next`.
pub(crate) fn functions(pre: &InstancePre<State>) -> wasmtime::Result<[ComponentExportIndex; 2]> {
    Ok([
        function::<Open, Done>(pre, Role::Reader, "open")?,
        function::<(), Next>(pre, Role::Reader, "next")?,
    ])
}

/// A reader's file, and what its reading has cost.
pub(crate) struct SplitInput {
    stream: Box<dyn InputStream>,
    can_seek: bool,
    /// This many more bytes count as input. Any beyond them are read again, or are another split's.
    unread: u64,
    /// Reading earns this credit in bytes, and records spend it. Records past it count as output.
    credit: u64,
}

pub(crate) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut interface = linker.instance("mrhost:job/split-input@1.0.0")?;
    interface.func_wrap(
        "read",
        |mut store: StoreContextMut<'_, State>, (max,): (u32,)| {
            let state = store.data_mut();
            let bytes = input(state)?
                .stream
                .read(max.min(MAX_READ_BYTES) as usize)?;
            let fresh = charge_reading(state, bytes.len() as u64)?;
            if fresh > 0 {
                input(state)?.credit += fresh;
                state.budget.credit_input(fresh as usize);
                state.watch.progress();
            }
            Ok((bytes,))
        },
    )?;
    interface.func_wrap(
        "seek",
        |mut store: StoreContextMut<'_, State>, (offset,): (u64,)| {
            let state = store.data_mut();
            if !input(state)?.can_seek {
                return Err(
                    Violation::contract("it tried to seek in a compressed file".into()).into(),
                );
            }
            charge_reading(state, SEEK_COST)?;
            Ok(input(state)?.stream.seek(offset)?)
        },
    )
}

fn input(state: &mut State) -> Result<&mut SplitInput, Violation> {
    let role = state.role;
    (state.split_input.as_mut())
        .ok_or_else(|| Violation::contract(format!("a {role} cannot read a split's file")))
}

/// Charges what is read again to `--max-output`, and returns how many of the `bytes` are new.
fn charge_reading(state: &mut State, bytes: u64) -> Result<u64, Violation> {
    let unread = &mut input(state)?.unread;
    let fresh = bytes.min(*unread);
    *unread -= fresh;
    lock(&state.journal).charge_output((bytes - fresh) as usize)?;
    Ok(fresh)
}

/// A failure, and the offset in the file that the reader had reached.
pub type ReadFault = (Fault, u64);

/// One live instance of a guest's reader, on one file.
pub struct GuestReader(Instance);

impl Guest {
    pub fn open_reader(
        &self,
        spec: &InstanceSpec,
        split: SplitRange,
        stream: Box<dyn InputStream>,
    ) -> Result<GuestReader, ReadFault> {
        let made = self.instantiate(Role::Reader, spec, Box::new(Discard));
        let instance = made.map_err(|fault| (fault, split.start))?;
        let open = instance.setup;
        let mut reader = GuestReader(instance);
        let state = reader.0.store.data_mut();
        // The last record may run past the split's end.
        let with_overrun = split
            .length
            .saturating_add(state.budget.limits.max_record_size);
        state.split_input = Some(SplitInput {
            stream,
            can_seek: split.file_length.is_some(),
            unread: split
                .file_length
                .map_or(u64::MAX, |all| all.min(with_overrun)),
            credit: 0,
        });
        let open = open.expect("a reader has the function");
        let opened: Result<Done, _> = reader.0.call(open, (spec.task(self), split));
        let reported = |message: String| Fault::reported(reader.0.store.data(), &message);
        let opened = opened.and_then(|(result,)| result.map_err(reported));
        opened
            .map_err(|fault| reader.at_offset(fault))
            .map(|()| reader)
    }
}

impl GuestReader {
    /// Fills `batch`, and `offsets` with each record's offset. It returns false at the end.
    pub fn next(&mut self, batch: &mut Batch, offsets: &mut Vec<u64>) -> Result<bool, ReadFault> {
        let called: Result<Next, _> = self.0.call(self.0.work, ());
        let records = match called.map_err(|fault| self.at_offset(fault))? {
            (Ok(Some(records)),) => records,
            (Ok(None),) => return Ok(false),
            (Err(ReadFailure { offset, message }),) => {
                return Err((Fault::reported(self.0.store.data(), &message), offset));
            }
        };
        let taken = self.take(&records, batch, offsets);
        taken.map_err(|violation| {
            self.at_offset(Fault::violation(self.0.store.data(), &violation))
        })?;
        Ok(true)
    }

    fn take(
        &mut self,
        records: &Records,
        batch: &mut Batch,
        offsets: &mut Vec<u64>,
    ) -> Result<(), Violation> {
        let store = self.0.store.as_context();
        context::copy_checked(&records.batch, batch, &store)?;
        let (count, given) = (batch.len, records.offsets.len());
        if count == 0 || given != count {
            return Err(Violation::contract(format!(
                "it gave a batch of {count} records, with {given} offsets"
            )));
        }
        offsets.clone_from(&records.offsets);
        let (state, cost) = (self.0.store.data_mut(), context::cost(batch) as u64);
        let credit = &mut input(state)?.credit;
        let before = mem::replace(credit, credit.saturating_sub(cost));
        lock(&state.journal).charge_output(cost.saturating_sub(before) as usize)
    }

    pub fn progress(&self) -> u64 {
        self.stream().map_or(0, InputStream::progress)
    }

    /// Returns the reader's counters. What it has used of the limits is no longer refunded.
    pub fn close(&mut self) -> Result<GuestReport, ReadFault> {
        let state = self.0.store.data();
        let closed = lock(&state.journal).close();
        closed.map_err(|violation| self.at_offset(Fault::violation(state, &violation)))
    }

    fn stream(&self) -> Option<&dyn InputStream> {
        Some(&*self.0.store.data().split_input.as_ref()?.stream)
    }

    fn at_offset(&self, fault: Fault) -> ReadFault {
        (fault, self.stream().map_or(0, InputStream::offset))
    }
}
