//! A reader of lines, by Hadoop's rule for splits. `-D read=…` makes it misbehave.

use std::cell::RefCell;

use crate::bindings::exports::mrhost::job::reader::{Guest, ReadFailure, Records, Split};
use crate::bindings::mrhost::job::columns::Pairs;
use crate::bindings::mrhost::job::types::Task;
use crate::bindings::mrhost::job::{context, split_input};
use crate::{Probe, column};

#[derive(Default)]
struct Lines {
    mode: String,
    offset: u64,
    end: u64,
}

thread_local! {
    static LINES: RefCell<Lines> = RefCell::default();
}

impl Lines {
    fn line(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        while let [byte] = split_input::read(1)[..] {
            self.offset += 1;
            if byte == b'\n' {
                return Some(line);
            }
            line.push(byte);
        }
        (!line.is_empty()).then_some(line)
    }

    fn next(&mut self) -> Result<Option<Records>, ReadFailure> {
        let offset = self.offset;
        let line = match &*self.mode {
            "endless" => Some(vec![b'x'; 1000]),
            "reread" => loop {
                split_input::seek(0);
                split_input::read(u32::MAX);
            },
            _ if offset > self.end => None,
            _ => self.line(),
        };
        let Some(line) = line else { return Ok(None) };
        match &line[..] {
            b"!fail" => {
                return Err(ReadFailure {
                    offset,
                    message: "refused on purpose".into(),
                });
            }
            b"!trap" => panic!("exploded on purpose"),
            _ => context::increment("reader", "lines", 1),
        }
        let mut text = column(&["1", "", "0", "0", "0", "0", "1", "", "", ""]);
        (text.ends, text.data) = ((line.len() as u32).to_le_bytes().into(), line);
        let batch = Pairs {
            length: 1,
            keys: Vec::new(),
            values: vec![text],
        };
        let mut records = Records {
            batch,
            offsets: vec![offset],
        };
        match &*self.mode {
            "no-offsets" => records.offsets.clear(),
            "malformed" => records.batch.length = 2,
            "empty" => {
                (records.batch.length, records.batch.values, records.offsets) = Default::default()
            }
            "write" => crate::context::write(&records.batch),
            _ => {}
        }
        Ok(Some(records))
    }
}

impl Guest for Probe {
    fn open(task: Task, split: Split) -> Result<(), String> {
        let mode = task.config.into_iter().find(|(name, _)| name == "read");
        let mode = mode.map(|(_, mode)| mode).unwrap_or_default();
        let mut lines = Lines {
            mode,
            offset: split.start,
            end: split.start + split.length,
        };
        if split.start > 0 {
            lines.line();
        }
        LINES.set(lines);
        Ok(())
    }

    fn next() -> Result<Option<Records>, ReadFailure> {
        LINES.with_borrow_mut(Lines::next)
    }
}
