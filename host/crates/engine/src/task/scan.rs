//! Finds the digest of the records that a map task would get, for `--incremental`.
//!
//! Hashing records, and not bytes, covers all that a format makes of a file: its header, its
//! folders, its codec and the flags. A file whose version is unchanged is not read again.

use mrhost_batch::typed_file;
use mrhost_core::error::{Position, Result};
use mrhost_sandbox::TaskFact;
use serde::{Deserialize, Serialize};

use super::map_task::MapTask;
use super::reader::{Findings, TaskReader};
use crate::incremental::{Digest, Incremental, TaskFacts};
use crate::plan::LoadedStep;
use crate::runner::remote::spec::MapTaskSpec;

#[derive(Serialize, Deserialize)]
pub(super) struct Scan {
    pub digest: String,
    pub bytes_read: u64,
    /// This many bytes count as input for the limits on output.
    pub input_bytes: u64,
    pub findings: Findings,
}

fn position_bytes(position: Position) -> [u8; 8] {
    let number = position.number();
    number.to_le_bytes()
}

impl Scan {
    pub(super) fn read(loaded: &LoadedStep, reader: &mut dyn TaskReader) -> Result<Self> {
        let task = reader.task();
        let mut digest =
            TaskFacts::begin_records(loaded, task.source, task.input.keys_are_positions);
        let may_skip = loaded.step.options.job.skip_bad_records > 0;
        let (mut frame, mut input_bytes) = (Vec::new(), 0);
        while reader.next_file()? {
            digest.add(b"file");
            while reader.next_batch(&mut |error| match error.place().filter(|_| may_skip) {
                Some((_, position)) => {
                    digest.add(b"unreadable");
                    digest.add(&position_bytes(*position));
                    digest.add(error.skippable_record().unwrap_or_default());
                    Ok(())
                }
                None => Err(error),
            })? {
                typed_file::encode_frame(reader.batch(), &mut frame);
                // `_skipped` shows positions, which a guest does not see.
                let rows = (0..reader.batch().len).filter(|_| may_skip);
                frame.extend(rows.flat_map(|row| position_bytes(reader.position(row))));
                digest.add(&frame);
                input_bytes += reader.input_bytes() as u64;
            }
        }
        Ok(Self {
            digest: digest.finish(),
            bytes_read: reader.bytes_read(),
            input_bytes: input_bytes.max(reader.bytes_read()),
            findings: reader.take_findings(),
        })
    }

    /// Returns an earlier run's scan of the same version of the same files.
    pub(super) fn kept(task: &MapTask<'_>, kept: &Incremental) -> Option<Self> {
        kept.open(&name(task, kept)?).map(|(_, scan)| scan)
    }

    pub(super) fn keep(&self, task: &MapTask<'_>, kept: &Incremental) {
        let mut files = task.split.files().iter();
        let is_settled = files.all(|split| {
            (split.file()).is_ok_and(|file| file.version.stamp(kept.started).is_some())
        });
        // The name has the paths, but not the task's numbers, the time or the seed.
        let reads_numbers = task.input.guest_format.as_ref().is_some_and(|reader| {
            let facts = [
                TaskFact::Index,
                TaskFact::Count,
                TaskFact::Time,
                TaskFact::Seed,
            ];
            facts
                .into_iter()
                .any(|fact| reader.spec.dependencies.has(fact))
        });
        if let Some(name) = name(task, kept).filter(|_| is_settled && !reads_numbers) {
            kept.keep_note(&name, self);
        }
    }
}

/// Names a scan by all that a runner would send another machine for it to read the same records.
fn name(task: &MapTask<'_>, kept: &Incremental) -> Option<String> {
    if task.is_arriving() || task.input.source.custom_format.is_some() {
        return None;
    }
    let spec = MapTaskSpec {
        index: 0,
        split_index: 0,
        ..MapTaskSpec::of(task).ok()?
    };
    let facts = (
        spec,
        &kept.sources[task.source],
        task.input.row_plan_digest(),
        task.input.keys_are_positions,
    );
    Some(Digest::of(&facts).finish() + "-scan")
}
