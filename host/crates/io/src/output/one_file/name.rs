//! What the extension of `--output` says, if no flag names a format.

use std::path::Path;

use mrhost_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::format::{self, csv, jsonl};
use crate::output::OutputOptions;

/// What is done to the parts of an output as they become one file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wrapping {
    /// The parts are JSON Lines, and the file is one array.
    pub(super) is_array: bool,
    /// The parts are not compressed, so that the file can be one stream of this codec.
    pub(super) codec: Option<Codec>,
}

impl OutputOptions {
    /// Takes the format from the output's extension, unless a flag has named one. The output is then
    /// one file, unless it has partitions or its path ends in a slash.
    pub fn follow_extension(&mut self) -> Result<()> {
        let is_open = self.format.is_none() && self.db.is_none();
        let Some(path) = self.folder.clone().filter(|_| is_open) else {
            return Ok(());
        };
        let Some(named) = format::for_path(&path) else {
            return Ok(());
        };
        let is_array = *named == jsonl::DOCUMENT_FORMAT;
        let format = if is_array { &jsonl::FORMAT } else { named };
        let (shown, codec) = (path.display(), Codec::for_path(&path));
        let refuse = |why: &str, help: &str| {
            let error = Error::usage(format!("--output {shown} {why}"));
            Err(error.about("output").with_help(help))
        };
        if codec.is_some_and(|codec| !is_written_as(codec, &path)) {
            let help = "end it in .gz, .zst, .bz2 or .xz";
            return refuse("names a compression that mrhost does not write", help);
        } else if codec.is_some() && !format.is_streamed {
            let help = "leave out the last extension: --compress chooses the codec inside the file";
            return refuse("names a format that is not compressed as a whole", help);
        }
        self.format = Some(format);
        if csv::is_tab_separated(&path) {
            self.separator.get_or_insert_with(|| b"\t".into());
        }
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder || !self.partition_by.is_empty() {
            self.codec = self.codec.or(codec);
            return Ok(());
        }
        if let Some(given) = self.codec.take_if(|_| format.is_streamed)
            && Some(given) != codec
        {
            let help = format!(
                "end the name in {}, and leave the flag out",
                given.extension()
            );
            return refuse("does not name the codec of --compress", &help);
        }
        self.one_file = Some(Wrapping { is_array, codec });
        Ok(())
    }

    /// Returns the flags that make a server write the parts as these options would.
    pub fn format_flags(&self) -> Vec<(&'static str, String)> {
        let codec = Codec::ALL
            .into_iter()
            .find(|(_, codec)| Some(*codec) == self.codec);
        let separator = self.separator.as_deref();
        let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        let flags = [
            (
                "output-format",
                self.format.map(|format| format.name.into()),
            ),
            ("output-separator", separator.map(escaped)),
            (
                "compress",
                codec
                    .map(|(name, _)| name)
                    .or(self.is_codec_given.then_some("none"))
                    .map(String::from),
            ),
        ];
        let given = flags.into_iter();
        given
            .filter_map(|(flag, value)| Some((flag, value?)))
            .collect()
    }
}

/// Returns whether `path` ends as a file does that mrhost compresses with `codec`.
fn is_written_as(codec: Codec, path: &Path) -> bool {
    let ends_in = |name: &str| {
        path.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    };
    let mut written = Codec::ALL.into_iter().filter(|(_, known)| *known == codec);
    written.any(|(name, _)| ends_in(name) || ends_in(&codec.extension()[1..]))
}
