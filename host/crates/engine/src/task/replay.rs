//! Finds the records that a mapper fails on.
//!
//! A task first runs as if all were well. If a record fails, a replay whose output is dropped finds
//! every bad record, and a last pass leaves them out. So nothing needs undoing, and the passes do
//! not grow in number with the bad records.

use std::ops::Range;
use std::sync::Arc;

use mrhost_core::error::{ErrorKind, Result};
use mrhost_sandbox::{Instance, Outlet};

use super::collector::SchemaCheck;
use super::mapper::{BadRecord, MapError, Mapping};
use super::skips::Skips;
use crate::plan::GuestRole;

impl Mapping<'_> {
    /// Returns the numbers of the records to skip, or fails on the first that `skips` cannot take.
    pub(super) fn find_bad_records(
        mut self,
        failed: BadRecord,
        skips: &mut Skips<'_>,
    ) -> Result<Vec<u64>> {
        let may_skip = self.context.loaded.step.options.job.skip_bad_records > 0;
        if failed.record.is_some() && !may_skip {
            skips.take(|| failed.error.clone())?;
        }
        if may_skip
            && self.spec.spare.is_some()
            && !self.maps_batches()
            && let Some(bad) = self.skim(skips)?
        {
            return Ok(bad);
        }
        // If the guest does not say which record failed, the second try gives it one record a call.
        for singly in [None, Some(if may_skip { 0 } else { failed.first })] {
            skips.give_back();
            self.rewind();
            match self.replay(singly, skips) {
                Ok(bad) if bad.is_empty() => break,
                Ok(bad) => return Ok(bad),
                Err(MapError::Fatal(error)) => return Err(error),
                Err(MapError::Record(_)) => {}
            }
        }
        Err(failed.error)
    }

    /// Has a mapper with no state go on past each bad record. Returns `None` if it fails all the
    /// same, or passes over nothing, so that a slower replay must look.
    fn skim(&mut self, skips: &mut Skips<'_>) -> Result<Option<Vec<u64>>> {
        let guest_role = self
            .guest_role()
            .expect("only a component fails on a record");
        skips.give_back();
        self.rewind();
        self.spec.skims = true;
        let started = self.start(guest_role, self.replay_outlet());
        self.spec.skims = false;
        let (mut instance, mut bad) = (started?, Vec::new());
        while self.reader.next_file()? {
            instance.set_input_path(self.reader.path().display().to_string());
            while self.reader.next_batch(&mut |_| Ok(()))? {
                self.credit_input();
                let length = self.reader.batch().len;
                match self.map(&mut instance, 0..length) {
                    Ok(()) => {}
                    Err(MapError::Fatal(error)) => return Err(error),
                    Err(MapError::Record(_)) => {
                        instance.release();
                        return Ok(None);
                    }
                }
                let failed = instance.take_passed_over(length);
                let failed = failed.map_err(|fault| self.explain(fault, "on"))?;
                if let Some(index) = failed.iter().find(|_| !skips.take_all(1)) {
                    instance.release();
                    return self.refuse(guest_role, *index, skips).map(|()| None);
                }
                bad.extend(
                    failed
                        .iter()
                        .map(|index| self.reader.first() + *index as u64),
                );
            }
        }
        instance.release();
        Ok((!bad.is_empty()).then_some(bad))
    }

    /// Fails with the error of the batch's record `index`, which is one too many to skip.
    fn refuse(
        &mut self,
        guest_role: &GuestRole,
        index: usize,
        skips: &mut Skips<'_>,
    ) -> Result<()> {
        let mut instance = self.start(guest_role, self.replay_outlet())?;
        match self.map(&mut instance, index..index + 1) {
            Ok(()) => Ok(()),
            Err(failed) => skips.take(|| failed.into()),
        }
    }

    /// From record number `singly` on, each call gets one record.
    fn replay(&mut self, singly: Option<u64>, skips: &mut Skips<'_>) -> Result<Vec<u64>, MapError> {
        let guest_role = self
            .guest_role()
            .expect("only a component fails on a record");
        let mut bad = Vec::new();
        let mut instance = self.start(guest_role, self.replay_outlet())?;
        while self.reader.next_file()? {
            instance.set_input_path(self.reader.path().display().to_string());
            while self.reader.next_batch(&mut |_| Ok(()))? {
                self.credit_input();
                if self.maps_batches() {
                    instance = self.bisect(guest_role, instance, skips, &mut bad)?;
                    continue;
                }
                let is_single = singly.is_some_and(|first| self.reader.first() >= first);
                let mut start = 0;
                while start < self.reader.batch().len {
                    let end = if is_single {
                        start + 1
                    } else {
                        self.reader.batch().len
                    };
                    start = match self.map(&mut instance, start..end) {
                        Err(MapError::Record(BadRecord {
                            record: Some(number),
                            error,
                            ..
                        })) => {
                            // Earlier records may have used the memory up, so this one may be good.
                            if error.kind() == ErrorKind::Limit {
                                return Err(MapError::Fatal(error));
                            }
                            skips.take(|| error)?;
                            bad.push(number);
                            instance.release();
                            instance = self.start(guest_role, self.replay_outlet())?;
                            (number - self.reader.first()) as usize + 1
                        }
                        outcome => outcome.map(|()| end)?,
                    };
                }
            }
        }
        instance.release();
        Ok(bad)
    }

    /// Maps the current batch, and halves any part that fails until it is one record. Adds such
    /// records to `bad`, and returns an instance that can go on.
    fn bisect(
        &mut self,
        guest_role: &GuestRole,
        mut instance: Instance,
        skips: &mut Skips<'_>,
        bad: &mut Vec<u64>,
    ) -> Result<Instance, MapError> {
        let mut parts = Vec::from([Range {
            start: 0,
            end: self.reader.batch().len,
        }]);
        while let Some(rows) = parts.pop() {
            let failed = match self.map(&mut instance, rows.clone()) {
                Err(MapError::Record(failed)) => failed,
                other => {
                    other?;
                    continue;
                }
            };
            if failed.error.kind() == ErrorKind::Limit {
                return Err(MapError::Fatal(failed.error));
            } else if let Some(number) = failed.record {
                skips.take(|| failed.error)?;
                bad.push(number);
            } else {
                let middle = rows.start.midpoint(rows.end);
                parts.extend([middle..rows.end, rows.start..middle]);
            }
            instance.release();
            instance = self.start(guest_role, self.replay_outlet())?;
        }
        Ok(instance)
    }

    fn replay_outlet(&self) -> Box<dyn Outlet> {
        Box::new(SchemaCheck {
            committer: Arc::clone(&self.context.committer),
            is_shuffled: self.context.loaded.step.options.job.reducers() > 0,
        })
    }
}
