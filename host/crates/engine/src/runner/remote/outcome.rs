//! What a worker reports. The library's public types stay free of serde, so they are copied here.

use std::collections::BTreeMap;
use std::time::Duration;

use mrhost_batch::typed_file;
use mrhost_batch::{Batch, Schema};
use mrhost_core::counters::Counters;
use mrhost_core::error::{Code, Error, ErrorKind, OrCannot, Position, Result};
use mrhost_core::event::OwnedEvent;
use mrhost_core::warnings::Warnings;
use mrhost_io::output::{Handover, WrittenTypes};
use mrhost_sandbox::{Measures, Usage};
use mrhost_shuffle::Sample;
use serde::{Deserialize, Serialize};

use crate::report::TaskReport;

/// A SHA-256.
pub(crate) type Digest = [u8; 32];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RemoteOutcome {
    /// These are the name of the stage's spec, and the task's index in that stage.
    pub stage: String,
    pub index: usize,
    /// The task ran on this machine.
    pub host: String,
    /// The worker ran this long. Its tasks' times count from its start.
    pub seconds: f64,
    pub tasks: Vec<TaskReport>,
    pub counters: Counters,
    pub warnings: Warnings,
    pub usage: Usage,
    pub measures: Measures,
    pub events: Vec<OwnedEvent>,
    /// Each run of neighbouring map tasks has its types here, under the index of its first task.
    pub shuffled_types: BTreeMap<usize, Types>,
    pub written_types: WrittenTypes,
    pub sample: Option<Sample>,
    pub output: Handover,
    /// This digest covers the bytes of the output that are in no file, and travel separately.
    pub returned: Digest,
    pub fsync_seconds: f64,
    pub cpu: Duration,
    pub failure: Option<ErrorRecord>,
}

const ERROR_KINDS: [ErrorKind; 7] = [
    ErrorKind::Io,
    ErrorKind::Usage,
    ErrorKind::Data,
    ErrorKind::Guest,
    ErrorKind::Limit,
    ErrorKind::Interrupted,
    ErrorKind::OutputClosed,
];

fn place_in<T: PartialEq>(all: &[T], wanted: &T) -> usize {
    all.iter()
        .position(|item| item == wanted)
        .unwrap_or_default()
}

/// The types of a batch's keys and values, encoded.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Types(Vec<u8>);

impl Types {
    pub(crate) fn of(schema: &Schema) -> Self {
        Self(typed_file::encode_schema(schema))
    }

    pub(crate) fn schema(&self) -> Result<Schema> {
        typed_file::decode_schema(&self.0).or_cannot("read", "a task's types".as_ref())
    }

    pub(crate) fn empty_batch(&self) -> Result<Batch> {
        Ok(self.schema()?.empty_batch())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ErrorRecord {
    kind: usize,
    code: Option<Code>,
    message: String,
    details: Vec<(String, String)>,
    help: Option<String>,
    /// This holds a path, whether the number counts rows or bytes, and the number.
    place: Option<(String, bool, u64)>,
    is_transient: bool,
}

impl ErrorRecord {
    pub(crate) fn of(error: &Error) -> Self {
        let place = error.place().map(|(path, position)| {
            let number = position.number();
            let is_row = matches!(position, Position::Row(_));
            (path.to_string_lossy().into(), is_row, number)
        });
        let details = error.details();
        Self {
            kind: place_in(&ERROR_KINDS, &error.kind()),
            code: error.code(),
            message: error.message().into(),
            details: (details.map(|(label, text)| (label.into(), text.into()))).collect(),
            help: error.help().map(String::from),
            place,
            is_transient: error.is_transient(),
        }
    }

    /// Converts an untrusted process's error, which may not claim that the user stopped the job or
    /// closed its output.
    pub(crate) fn into_untrusted_error(mut self) -> Error {
        self.details.truncate(16);
        let details = self
            .details
            .iter_mut()
            .flat_map(|(label, text)| [label, text]);
        for text in details.chain([&mut self.message]).chain(&mut self.help) {
            text.truncate(text.floor_char_boundary(64 << 10));
        }
        let is_users =
            |kind: &ErrorKind| matches!(kind, ErrorKind::Interrupted | ErrorKind::OutputClosed);
        let kind = if ERROR_KINDS.get(self.kind).is_some_and(is_users) {
            0
        } else {
            self.kind
        };
        Self { kind, ..self }.into_error()
    }

    pub(crate) fn into_error(self) -> Error {
        let kind = ERROR_KINDS.get(self.kind).copied().unwrap_or(ErrorKind::Io);
        let mut error = Error::new(kind, self.message)
            .with_code(self.code)
            .with_transience(self.is_transient);
        for (label, text) in self.details {
            error = error.with_detail(label, text);
        }
        if let Some((path, is_row, number)) = self.place {
            let position = if is_row {
                Position::Row
            } else {
                Position::Byte
            };
            error = error.at(path.as_ref(), position(number));
        }
        self.help.into_iter().fold(error, Error::with_help)
    }
}
