//! Standard output, which carries the parts of committed tasks in task order.

use std::collections::BTreeMap;
use std::io::{self, Write};

use mrhost_core::error::{Error, ErrorKind, Result};

use super::spool::Spool;

pub struct OrderedOutput {
    out: Box<dyn Write + Send>,
    /// The parts before this index have been printed.
    next: usize,
    waiting: BTreeMap<usize, Spool>,
    /// The first failure is kept, because nothing may follow a part that is only half printed.
    failure: Option<Error>,
}

impl OrderedOutput {
    pub fn new(out: Box<dyn Write + Send>) -> Self {
        Self {
            out,
            next: 0,
            waiting: BTreeMap::new(),
            failure: None,
        }
    }

    /// Takes a part, and prints those whose turn has come.
    pub fn add(&mut self, index: usize, part: Spool) -> Result<()> {
        self.waiting.insert(index, part);
        while let Some(part) = self.waiting.remove(&self.next) {
            self.next += 1;
            self.print(&part);
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Prints the parts that waited for a task which the job turned out not to need.
    pub fn finish(&mut self) -> Result<()> {
        while let Some((_, part)) = self.waiting.pop_first() {
            self.print(&part);
        }
        self.failure
            .clone()
            .map_or_else(|| self.out.flush().map_err(failed), Err)
    }

    fn print(&mut self, part: &Spool) {
        if self.failure.is_none() {
            let copied = part.copy(|bytes| self.out.write_all(bytes).map_err(failed));
            self.failure = copied.err();
        }
    }
}

fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => {
            Error::new(ErrorKind::OutputClosed, "standard output was closed")
        }
        _ => Error::io("write to", "standard output".as_ref(), &error),
    }
}
