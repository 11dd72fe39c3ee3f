//! What a process that ran tasks for a job passes to the process that commits them.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::attempt::{TaskId, TaskOutput};
use super::committer::Committer;
use super::lock;
use super::spool::Spool;
use super::staging::FileTicket;
use crate::format::batch::Batch;
use crate::support::error::{Error, OrCannot, Result};
use crate::support::flag::show_size;

/// What is not in a file travels whole, through the memory of several processes.
const MAX_RETURNED_BYTES: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Handover(Vec<TaskTicket>);

/// A [`TaskOutput`], with its spools in Base64.
#[derive(Serialize, Deserialize)]
struct TaskTicket {
    task: TaskId,
    files: Vec<FileTicket>,
    spooled_part: Option<String>,
    part_is_deferred: bool,
    skipped: String,
}

impl Committer {
    /// All that the tasks of a [delegate](Self::delegate) have committed.
    pub(crate) fn hand_over(&self) -> Result<Handover> {
        let held = self.held.as_ref().expect("only a delegate hands over");
        let outputs = std::mem::take(&mut *lock(held));
        let spools = (outputs.iter()).flat_map(|it| it.spooled_part.iter().chain([&it.skipped]));
        if spools.map(Spool::len).sum::<u64>() > MAX_RETURNED_BYTES {
            return Err(Error::limit(format!(
                "a task on Spark has more than {} for standard output, --db or _skipped",
                show_size(MAX_RETURNED_BYTES)
            ))
            .with_help("write files with --output, or make the tasks smaller with --reducers"));
        }
        let ticket = |output: TaskOutput| {
            Ok(TaskTicket {
                task: output.task,
                spooled_part: output.spooled_part.as_ref().map(encode).transpose()?,
                part_is_deferred: output.part_is_deferred,
                skipped: encode(&output.skipped)?,
                files: (output.files.into_iter().map(|file| file.into_ticket())).collect(),
            })
        };
        let tickets: Result<_> = outputs.into_iter().map(ticket).collect();
        tickets.map(Handover)
    }

    /// Takes charge of another process's files. Dropping the result discards them.
    pub(crate) fn take_over(&self, handover: Handover) -> Result<Vec<TaskOutput>> {
        let output = |ticket: TaskTicket| {
            // A straggler of an earlier step may have files, where this step has no folder.
            let files = ticket.files.into_iter();
            let files = files.filter_map(|file| Some(self.staging.as_ref()?.redeem(file)));
            Ok(TaskOutput {
                task: ticket.task,
                files: files.collect::<Result<_>>()?,
                spooled_part: (ticket.spooled_part.map(|text| self.decode(&text))).transpose()?,
                part_is_deferred: ticket.part_is_deferred,
                skipped: self.decode(&ticket.skipped)?,
            })
        };
        handover.0.into_iter().map(output).collect()
    }

    /// Learns the types of the main output from records that were written, here or elsewhere.
    pub(crate) fn note_types(&self, batch: &Batch) {
        self.types.get_or_init(|| batch.slice(0..0));
    }

    fn decode(&self, text: &str) -> Result<Spool> {
        let mut spool = Spool::new(&self.spools);
        let bytes = BASE64_STANDARD.decode(text).map_err(std::io::Error::other);
        (bytes.and_then(|bytes| spool.write_all(&bytes))).or_cannot("write", spool.place())?;
        spool.close();
        Ok(spool)
    }
}

fn encode(spool: &Spool) -> Result<String> {
    let mut bytes = Vec::new();
    (spool.reader()?.read_to_end(&mut bytes)).or_cannot("read", spool.place())?;
    Ok(BASE64_STANDARD.encode(bytes))
}
