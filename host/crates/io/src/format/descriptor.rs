//! All that the rest of the host knows about one format.

use std::fmt;
use std::sync::Arc;

use mrhost_core::error::Result;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FORMATS, INTERNAL_FORMATS, NULL};
use crate::input::row::RowSpec;
use crate::input::row::inference::Sample;
use crate::input::{FileFormat, FileSplit, InputOptions};
use crate::output::format::{Format, Writing};
use crate::output::one_file::join::{self, Join};
use crate::source::table;

/// Every format of rows takes these flags.
const ROW_FLAGS: &[&str] = &["input-schema", "columns", "date-format", "timestamp-format"];

type NewReader = fn(&InputOptions, Arc<RowSpec>) -> Result<Arc<dyn FileFormat>>;
type NewWriter = fn(Writing) -> Result<Format>;
/// Infers the columns of a whole file from about so many bytes at its start.
type Sampler = fn(&InputOptions, &FileSplit, u64) -> Result<Sample>;
type IsOwnHead = fn(&[u8]) -> bool;

/// A format's entry in the table. It is compared and serialized by its name.
pub struct Descriptor {
    /// `--input-format` and `--output-format` take this name.
    pub name: &'static str,
    /// The extensions are in lower case, and have no dot.
    pub extensions: &'static [&'static str],
    /// The format takes these of the flags that only some formats take.
    pub(crate) flags: &'static [&'static str],
    pub records: Records,
    /// The reader goes through a file in order and needs no length, so it can read a pipe.
    pub(crate) is_streamed: bool,
    /// The files are text, so a record's offset is on some line.
    pub(crate) is_text: bool,
    /// The writer's files can be joined end to end.
    pub(crate) is_concatenable: bool,
    /// This gives a phrase such as "an Avro file", and recognizes such a file by its first bytes.
    pub(crate) signature: Option<(&'static str, IsOwnHead)>,
    pub(crate) reader: Option<NewReader>,
    /// A format of rows has this if its files do not state their types.
    pub(crate) sampler: Option<Sampler>,
    pub(crate) writer: Option<NewWriter>,
    /// This makes one file of several that the writer has made.
    pub(crate) join: Join,
}

/// What a format's records are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    /// The file gives both the key and the value.
    Pairs,
    /// The value is a string, and the key its position.
    Lines,
    /// The value is a row, but the file does not state its columns.
    JsonRows,
    /// The value is a row of the columns that the file states.
    Rows,
}

impl Descriptor {
    /// A descriptor takes the fields that it does not set from this one.
    pub(crate) const BASE: Self = Self {
        name: "",
        extensions: &[],
        flags: &[],
        records: Records::Pairs,
        is_streamed: false,
        is_text: false,
        is_concatenable: false,
        signature: None,
        reader: None,
        sampler: None,
        writer: None,
        join: |parts, _, out| join::end_to_end(parts, out),
    };

    pub fn has_rows(&self) -> bool {
        matches!(self.records, Records::JsonRows | Records::Rows)
    }

    /// Returns whether the key is only the record's position, which Streaming leaves out.
    pub fn keys_are_positions(&self) -> bool {
        self.records != Records::Pairs
    }

    pub(crate) fn is_output(&self) -> bool {
        self.writer.is_some() || *self == NULL
    }

    pub(crate) fn takes(&self, flag: &str) -> bool {
        self.flags.contains(&flag) || (self.has_rows() && ROW_FLAGS.contains(&flag))
    }
}

impl PartialEq for Descriptor {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Descriptor {}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Serialize for Descriptor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for &'static Descriptor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        // No flag can name the format of tables, since it needs a log.
        let named = FORMATS.iter().chain(INTERNAL_FORMATS).copied();
        let mut all = named.chain([&table::FORMAT]);
        (all.find(|format| format.name == name))
            .ok_or_else(|| D::Error::custom(format!("there is no format {name}")))
    }
}
