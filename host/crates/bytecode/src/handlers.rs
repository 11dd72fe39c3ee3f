//! Translates `try`, `raise` and `with`.
//!
//! A failed call leads to the handler that covers it. The handler first asks the runtime whether
//! that failure was an exception which Python raises too, and fails itself if it was not.

use std::collections::{BTreeMap, BTreeSet};

use super::abi::{self, Runtime};
use super::bytecode::{Code, Handler, Operation};
use super::function::{SPARE, Slot, Translator};

/// Returns the handlers that can lead to one of the job's own, by their first offsets. The others
/// only tidy up a frame that is about to end.
pub(crate) fn useful(code: &Code) -> BTreeMap<u32, Handler> {
    let catching = (code.instructions.iter()).filter(|it| it.operation == Operation::PushExcInfo);
    let catching = BTreeSet::from_iter(catching.map(|it| it.offset));
    let mut useful = BTreeMap::new();
    // Going backwards meets a handler's code before what it covers. Any other order is kept.
    for handler in code.handlers.iter().rev() {
        if catching.contains(&handler.target)
            || handler.target < handler.end
            || covering(&useful, handler.target).is_some()
        {
            useful.insert(handler.start, *handler);
        }
    }
    useful
}

pub(crate) fn covering(handlers: &BTreeMap<u32, Handler>, offset: u32) -> Option<Handler> {
    let (_, last) = handlers.range(..=offset).next_back()?;
    (offset < last.end).then_some(*last)
}

impl Translator<'_> {
    /// Python keeps the earlier exception in the new slot. This keeps the one that is handled.
    pub(crate) fn begin_handling(&mut self) -> Option<()> {
        let error = self.pop()?;
        self.reserve(Slot::Handled)?;
        self.get(&[error]).push()
    }

    pub(crate) fn match_error(&mut self) -> Option<()> {
        let (classes, error) = (self.pop()?, self.peek(1)?);
        self.get(&[error, classes]).call_and_push(Runtime::Matches)
    }

    /// `count` is that of the operands: none, an exception, or an exception and its cause.
    pub(crate) fn raise(&mut self, count: u32) -> Option<()> {
        let cause = if count == 2 { self.pop() } else { None };
        let handled = self.stack.iter().rev().position(|it| *it == Slot::Handled);
        let error = match count {
            0 => handled.and_then(|above| self.peek(above as u32 + 1)),
            _ => Some(self.pop()?),
        };
        if let Some(error) = error {
            self.get(&[error]);
            match cause {
                Some(cause) => self.sink().local_get(cause),
                None => self.sink().i64_const(abi::NONE),
            };
            self.call_into(Runtime::Raise, SPARE);
        }
        self.fail();
        Some(())
    }

    /// Only `contextlib.suppress` is compiled, whose two methods do nothing unless an error comes.
    pub(crate) fn load_guard(&mut self) -> Option<()> {
        let manager = self.pop()?;
        let classes = self.reserve(Slot::Guard)?;
        self.get(&[manager]).call_into(Runtime::Suppressed, classes);
        self.push_null()
    }

    pub(crate) fn ask_guard(&mut self) -> Option<()> {
        let operands = [self.peek(1)?, self.peek(5)?];
        self.get(&operands).call_and_push(Runtime::Matches)
    }
}
