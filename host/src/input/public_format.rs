//! Joins the library's [`InputFormat`], which takes paths, to [`FileFormat`], which takes versions.

use std::path::Path;
use std::sync::Arc;

use super::delimiter::Delimiter;
use super::format::{FileFormat, InputFormat, RecordReader};
use super::options::InputOptions;
use super::split::FileSplit;
use super::text::Text;
use crate::store::Stores;
use crate::support::error::Result;

/// Hadoop's `TextInputFormat` with the default settings, for a format of your own to build on.
pub fn text_format() -> Arc<dyn InputFormat> {
    let text = Text {
        delimiter: Delimiter::Newline,
        reading: InputOptions::default().reading(),
    };
    Arc::new(PublicText(text))
}

struct PublicText(Text);

impl InputFormat for PublicText {
    fn is_splittable(&self, path: &Path) -> Result<bool> {
        let file = Stores::default().locate(path)?.current()?;
        self.0.is_splittable(&FileSplit::whole(file))
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        self.0.open(split)
    }
}

/// A program's own format, as a job uses it.
pub(crate) fn custom_format(format: Arc<dyn InputFormat>) -> Arc<dyn FileFormat> {
    Arc::new(Custom(format))
}

struct Custom(Arc<dyn InputFormat>);

impl FileFormat for Custom {
    fn is_splittable(&self, whole: &FileSplit) -> Result<bool> {
        self.0.is_splittable(&whole.path)
    }

    fn splits(&self, whole: &FileSplit, split_size: u64) -> Result<Vec<FileSplit>> {
        let mut splits = self.0.splits(&whole.path, whole.file_length, split_size)?;
        splits
            .iter_mut()
            .for_each(|split| split.listed = whole.listed.clone());
        Ok(splits)
    }

    fn open(&self, split: &FileSplit) -> Result<Box<dyn RecordReader>> {
        self.0.open(split)
    }
}
