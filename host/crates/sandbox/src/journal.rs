//! What one instance says beside its records: its log, counters and status.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use mrhost_core::counters::{Counters, HOST_GROUP};
use mrhost_core::escape;
use mrhost_core::event::Event;

use super::budget::Budget;
use super::fault::Violation;
use super::{InstanceSpec, Role};

/// A longer line is broken after this many bytes.
const MAX_LINE: usize = 2000;
/// A write takes the host's time however short it is, and counts as this many bytes.
const LEAST_WRITE_COST: usize = 64;
const TAIL_LINES: usize = 40;
const MAX_COUNTER_NAME: usize = 128;
const MAX_STATUS: usize = 200;

/// What an instance reports, which counts only if its task succeeds.
#[derive(Debug, Default)]
pub struct GuestReport {
    pub counters: Counters,
    pub status: Option<String>,
    /// The instance has used this much of `--max-output`.
    pub output_bytes: u64,
}

impl GuestReport {
    pub fn merge(&mut self, later: Self) {
        self.counters.merge(&later.counters);
        self.output_bytes += later.output_bytes;
        self.status = later.status.or(self.status.take());
    }
}

pub(crate) struct Journal {
    budget: Arc<Budget>,
    role: Role,
    task: usize,
    muted: bool,
    /// Streaming programs set counters and their status by printing `reporter:` lines.
    pub reads_reporter_lines: bool,
    line: Vec<u8>,
    tail: VecDeque<Vec<u8>>,
    guest_report: GuestReport,
    /// The instance has used this much of `--max-output`, which is refunded unless it ends well.
    charged: u64,
}

/// What a failed or replayed instance wrote is discarded, so it does not count.
impl Drop for Journal {
    fn drop(&mut self) {
        self.refund();
    }
}

impl Journal {
    pub(crate) fn new(budget: Arc<Budget>, spec: &InstanceSpec) -> Self {
        Self {
            budget,
            role: spec.role,
            task: spec.index,
            muted: spec.replay,
            reads_reporter_lines: false,
            line: Vec::new(),
            tail: VecDeque::new(),
            guest_report: GuestReport::default(),
            charged: 0,
        }
    }

    pub(crate) fn charge_output(&mut self, bytes: usize) -> Result<(), Violation> {
        self.charged += bytes as u64;
        self.budget.charge_output(bytes)
    }

    pub(crate) fn refund(&mut self) {
        self.budget.refund_output(mem::take(&mut self.charged));
    }

    pub(crate) fn adopt(&mut self, other: GuestReport) -> Result<(), Violation> {
        self.charge_output(other.output_bytes as usize)?;
        (other.counters.iter())
            .try_for_each(|(group, name, amount)| self.increment(group, name, amount))?;
        self.guest_report.status = other.status.or(self.guest_report.status.take());
        Ok(())
    }

    pub(crate) fn print(&mut self, mut bytes: &[u8]) -> Result<(), Violation> {
        self.charge_output(bytes.len().max(LEAST_WRITE_COST))?;
        while !bytes.is_empty() {
            let fitting = &bytes[..bytes.len().min(MAX_LINE - self.line.len())];
            let newline = memchr::memchr(b'\n', fitting);
            self.line
                .extend_from_slice(&fitting[..newline.unwrap_or(fitting.len())]);
            bytes = &bytes[newline.map_or(fitting.len(), |at| at + 1)..];
            if newline.is_some() || self.line.len() == MAX_LINE {
                self.end_line()?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Violation> {
        let mut line = mem::take(&mut self.line);
        line.pop_if(|last| *last == b'\r');
        if !(self.reads_reporter_lines && self.obey_reporter(&line)?) {
            if !self.muted {
                self.budget
                    .log(|| format!("{} {}: {}", self.role, self.task, escape::line(&line)));
            }
            self.tail.push_back(line);
            let oldest = (self.tail.len() > TAIL_LINES).then(|| self.tail.pop_front());
            line = oldest.flatten().unwrap_or_default();
        }
        line.clear();
        self.line = line;
        Ok(())
    }

    /// Acts on a well-formed `reporter:` line and returns true. Others are logged, as in Hadoop.
    fn obey_reporter(&mut self, line: &[u8]) -> Result<bool, Violation> {
        if let Some(status) = line.strip_prefix(b"reporter:status:") {
            self.set_status(status.trim_ascii());
            return Ok(true);
        }
        let Some(counter) = line.strip_prefix(b"reporter:counter:") else {
            return Ok(false);
        };
        let counter = String::from_utf8_lossy(counter.trim_ascii());
        let [group, name, amount] = counter.split(',').collect::<Vec<_>>()[..] else {
            return Ok(false);
        };
        amount.parse().map_or(Ok(false), |amount| {
            self.increment(group, name, amount).map(|()| true)
        })
    }

    pub(crate) fn increment(
        &mut self,
        group: &str,
        name: &str,
        amount: i64,
    ) -> Result<(), Violation> {
        let refuse = |how: &str| {
            let [group, name] = [group, name].map(|text| escape::excerpt(text.as_bytes(), 40));
            Err(Violation::contract(format!(
                "the counter {group}/{name} {how}"
            )))
        };
        match self.guest_report.counters.get(group, name) {
            Some(total) if total.checked_add(amount).is_none() => return refuse("overflowed"),
            Some(_) => {}
            None if group == HOST_GROUP => return refuse("is in the host's own group"),
            None if group.len().max(name.len()) > MAX_COUNTER_NAME => {
                return refuse(&format!("has a name longer than {MAX_COUNTER_NAME} bytes"));
            }
            None => self.budget.admit_counter(group, name)?,
        }
        self.guest_report.counters.add(group, name, amount);
        Ok(())
    }

    pub(crate) fn set_status(&mut self, message: &[u8]) {
        let status = self
            .guest_report
            .status
            .insert(escape::excerpt(message, MAX_STATUS));
        if !self.muted {
            (self.budget.observer)(Event::Status { message: status });
        }
    }

    fn end_last_line(&mut self) -> Result<(), Violation> {
        if self.line.is_empty() {
            Ok(())
        } else {
            self.end_line()
        }
    }

    /// Returns the last lines that the guest printed, escaped.
    pub(crate) fn tail(&mut self) -> Vec<String> {
        // An error here is dropped, since the guest has already failed for a more important reason.
        let _ = self.end_last_line();
        self.tail
            .iter()
            .map(|line| escape::excerpt(line, 400))
            .collect()
    }

    pub(crate) fn close(&mut self) -> Result<GuestReport, Violation> {
        self.end_last_line()?;
        self.guest_report.output_bytes = mem::take(&mut self.charged);
        Ok(mem::take(&mut self.guest_report))
    }
}
