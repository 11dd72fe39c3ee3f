//! The formats of files, each with its reader and its writer.
//!
//! A new format is a folder with a [`Descriptor`], and a line in [`FORMATS`].

pub mod arrow;
pub(crate) mod auto;
pub mod avro;
pub mod csv;
mod descriptor;
pub mod jsonl;
pub mod parquet;
pub mod sequence;
pub(crate) mod spreadsheet;
pub mod text;
pub(crate) mod typed;
pub(crate) mod whole_file;

use std::path::Path;

pub use descriptor::{Descriptor, Records};
use mrhost_core::flag::{self, Parsed};

use crate::codec::Codec;

/// Users can name these formats.
pub static FORMATS: &[&Descriptor] = &[
    &auto::FORMAT,
    &text::FORMAT,
    &text::key_value::FORMAT,
    &text::n_line::FORMAT,
    &text::fixed_length::FORMAT,
    &whole_file::FORMAT,
    &sequence::FORMAT,
    &csv::FORMAT,
    &jsonl::FORMAT,
    &jsonl::DOCUMENT_FORMAT,
    &parquet::FORMAT,
    &avro::FORMAT,
    &arrow::FORMAT,
    &crate::output::update::delta::FORMAT,
    &NULL,
    &crate::database::FORMAT,
];

/// Only mrhost itself and its test kit choose these formats, so no message offers them.
static INTERNAL_FORMATS: &[&Descriptor] = &[&typed::FORMAT];

/// This output format discards its records.
pub(crate) static NULL: Descriptor = Descriptor {
    name: "null",
    flags: &["output-separator"],
    is_concatenable: true,
    ..Descriptor::BASE
};

/// Returns the format called `name`, among those that `is_allowed`.
pub(crate) fn named(
    name: &str,
    is_allowed: impl Fn(&Descriptor) -> bool,
) -> Parsed<&'static Descriptor> {
    if let Some(format) = INTERNAL_FORMATS.iter().find(|format| format.name == name) {
        return Ok(format);
    }
    let allowed = FORMATS.iter().filter(|format| is_allowed(format));
    let choices = Vec::from_iter(allowed.map(|format| (format.name, *format)));
    flag::one_of(name, &choices)
}

/// Lists the names of the formats that `is_wanted`, with `separator` between them.
pub(crate) fn names(is_wanted: impl Fn(&Descriptor) -> bool, separator: &str) -> String {
    let wanted = FORMATS.iter().filter(|format| is_wanted(format));
    Vec::from_iter(wanted.map(|format| format.name)).join(separator)
}

/// Returns the format that a file's extension names. A codec's extension may follow it.
pub fn for_path(path: &Path) -> Option<&'static Descriptor> {
    let name = match Codec::for_path(path) {
        Some(_) => Path::new(path.file_stem()?),
        None => path,
    };
    let extension = name.extension()?.to_str()?.to_ascii_lowercase();
    let mut formats = FORMATS.iter().copied();
    formats.find(|format| format.extensions.contains(&&*extension))
}

/// Returns the format whose signature `head`, the start of a file, has.
pub fn for_head(head: &[u8]) -> Option<&'static Descriptor> {
    let mut formats = FORMATS.iter().copied();
    formats.find(|format| format.signature.is_some_and(|(_, is_own)| is_own(head)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{input, output};

    #[test]
    fn the_flags_and_the_table_agree() {
        let help = |flag: &str| {
            let inputs = input::FLAGS.iter().map(|flag| (flag.name, flag.help));
            let outputs = output::FLAGS.iter().map(|flag| (flag.name, flag.help));
            let found = inputs.chain(outputs).find(|(name, _)| *name == flag);
            found.unwrap_or_else(|| panic!("there is no --{flag}")).1
        };
        for format in FORMATS {
            format.flags.iter().for_each(|flag| _ = help(flag));
            let is_in = |flag| help(flag).split([' ', ',']).any(|word| word == format.name);
            assert_eq!(is_in("input-format"), format.reader.is_some(), "{format:?}");
            assert_eq!(is_in("output-format"), format.is_output(), "{format:?}");
        }
    }

    #[test]
    fn an_extension_names_a_format_under_any_codec() {
        let name = |path: &str| for_path(path.as_ref()).map(|format| format.name);
        assert_eq!(name("a/b.CSV.gz"), Some("csv"));
        assert_eq!(name("part-0.snappy.parquet"), Some("parquet"));
        assert_eq!((name("a.csv/b"), name("csv.gz")), (None, None));
    }
}
