//! What must be learned from all the files of an input before any of its rows is read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::{StructField, language};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;
use serde::{Deserialize, Serialize};

use super::columns::{EmptyTable, Files};
use super::row::inference::Inference;
use super::row::{self, Folders, InputSchema, RowSpec};
use super::{ArchiveCursor, FileFormat, GLOB_MARKS, InputOptions, InputSplit};
use crate::filter::{self, FolderFilter};
use crate::format::{Descriptor, Records, auto};

/// The plan is made once, where the files are listed, so that every task reads them alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RowPlan {
    /// If this is set, it takes the place of `--input-format`.
    format: Option<&'static Descriptor>,
    /// These are the mapper's columns in the schema language, unless `--input-schema` says just that.
    schema: Option<String>,
    /// Only `--where` reads these columns, if there are any. Without this, nothing is filtered.
    hidden: Option<String>,
    inference: Option<Inference>,
    /// If CSV has no header, these name all its columns in order, and any that folders give.
    positions: Vec<String>,
    folders: Folders,
    /// The aliases and defaults of these schemas hold for all the Avro files.
    avro_readers: Vec<String>,
}

impl RowPlan {
    /// Makes a plan that knows nothing of the files. Its reader can cut them, but not read rows.
    pub(crate) fn of_format(format: Option<&'static Descriptor>) -> Self {
        Self {
            format,
            ..Self::default()
        }
    }

    /// `inputs` are the paths and globs that the user gave, each with whether it names one file.
    pub(crate) fn new(
        inputs: &[(PathBuf, bool)],
        splits: &[InputSplit],
        empty_tables: &[EmptyTable],
        passed_over: &[PathBuf],
        format: &dyn FileFormat,
        options: &InputOptions,
        cursor: &Arc<ArchiveCursor>,
    ) -> Result<Self> {
        options.check_spellings()?;
        let files = splits.iter().flat_map(InputSplit::files);
        let files: Vec<_> = files.filter(|file| file.start == 0).collect();
        let paths: Vec<&Path> = files.iter().map(|file| &*file.path).collect();
        let mut folders = Folders::new(
            inputs.iter().map(|(path, is_file)| base(path, *is_file)),
            &paths,
        );
        passed_over
            .iter()
            .for_each(|folder| folders.note_types(folder));
        let own = Files::new(&files, empty_tables, format, options, cursor)?;
        let found = own.schema(&folders)?;
        let text = found.members.as_deref().map(language::show);
        if let (Some(text), Some(first)) = (&text, paths.first()) {
            // The parse can fail, since the language has limits, and no struct without fields.
            let unusable = |why| {
                let text = escape::excerpt(text.as_bytes(), 400);
                row::no_schema(first, format!("it found {text}, and {why}"))
            };
            language::parse(text).map_err(unusable)?;
        }
        let may_be_json =
            options.format.records == Records::JsonRows || *options.format == auto::FORMAT;
        let mut this = Self {
            format: Some(options.format),
            hidden: None,
            // JSON without a sound object has no columns. Its reader then says what is wrong.
            schema: text.or((may_be_json && options.infers_schema()).then(|| "value:text?".into())),
            inference: found.inference,
            positions: if options.csv_no_header {
                found.names
            } else {
                Vec::new()
            },
            folders,
            avro_readers: own
                .avro_readers
                .iter()
                .filter(|_| options.schema.is_some())
                .cloned()
                .collect(),
        };
        if let Some(filter) = &options.filter {
            let shown = this.schema(options).unwrap_or_default();
            let hidden =
                filter.hidden_columns(&shown, |names| own.describe(names, &this.folders))?;
            let is_in_file = |column: &&StructField| {
                (this.folders.members(0)).all(|folder| folder.name != column.name)
            };
            let unplaced = hidden
                .iter()
                .find(|column| is_in_file(column) || shown.is_empty());
            if let Some(column) =
                unplaced.filter(|_| options.csv_no_header && this.positions.is_empty())
            {
                return Err(filter::plan::needs_position(&column.name));
            }
            if let (Some(file), Some(by_name), [_, ..]) =
                (files.first(), FolderFilter::of(options), passed_over)
            {
                let spec = this
                    .spec(options)
                    .with_members([&*shown, &*hidden].concat());
                let reader = |spec| this.own_reader(options, spec);
                filter::plan::check_folders(&by_name, &file.with_cursor(cursor), &spec, reader)?;
            }
            this.hidden = Some(language::show(&hidden));
        }
        Ok(this)
    }

    pub fn format(&self, options: &InputOptions) -> &'static Descriptor {
        self.format.unwrap_or(options.format)
    }

    /// Returns the columns that the mapper gets, if it gets typed rows.
    pub fn schema(&self, options: &InputOptions) -> Option<Vec<StructField>> {
        match (&self.schema, &options.schema) {
            (Some(schema), _) => language::parse(schema).ok(),
            (None, Some(InputSchema::Given(members))) => Some(members.clone()),
            _ => None,
        }
    }

    /// Returns whether `--where` tests a column that no folder gives, so that statistics may help.
    pub(crate) fn filters_files(&self, options: &InputOptions) -> bool {
        let names = self.folders.members(0).map(|column| column.name);
        options.filter.is_some()
            && !FolderFilter::of(options).is_some_and(|filter| filter.tests_only(names))
    }

    /// Builds the reader of the input's files.
    pub fn reader(&self, options: &InputOptions) -> Result<Arc<dyn FileFormat>> {
        let (spec, reader) = (self.spec(options), |spec| self.own_reader(options, spec));
        let (Some(filter), Some(hidden)) = (&options.filter, &self.hidden) else {
            return reader(spec);
        };
        let hidden = match hidden.is_empty() {
            true => Vec::new(),
            false => language::parse(hidden)
                .map_err(|why| Error::usage(format!("--where cannot read {hidden}: {why}")))?,
        };
        let format = (self.format(options), options.reading());
        Ok(Arc::new(filter.reader(spec, &hidden, format, reader)?))
    }

    /// Builds the format's own reader, which tests no row.
    fn own_reader(&self, options: &InputOptions, spec: RowSpec) -> Result<Arc<dyn FileFormat>> {
        let new = self.format(options).reader.expect("it is an input format");
        new(options, Arc::new(spec))
    }

    fn spec(&self, options: &InputOptions) -> RowSpec {
        let mut spec = RowSpec::new(
            self.schema(options),
            options.spellings.clone(),
            self.folders.clone(),
        );
        let is_named = matches!(
            options.schema,
            Some(InputSchema::Given(_) | InputSchema::Open(_))
        );
        spec.is_inferred = self.schema.is_some() && !is_named;
        spec.positions = self.positions.clone();
        spec.inference = self.inference.clone();
        spec.avro_readers = self.avro_readers.clone();
        spec
    }
}

/// Returns the folder below which partition folders count, for an input that the user gave. Those
/// that end the path itself count too, as in `sales/land=de` or `sales/land=de/*.csv`.
pub(crate) fn base(input: &Path, is_file: bool) -> PathBuf {
    let text = input.to_string_lossy();
    let first_mark = text.find(GLOB_MARKS);
    let mut base = match first_mark {
        Some(at) if !is_file => {
            Path::new(&text[..text[..at].rfind('/').map_or(0, |slash| slash + 1)])
        }
        _ if is_file => input.parent().unwrap_or(input),
        _ => input,
    };
    while let (Some(name), Some(parent)) = (base.file_name(), base.parent()) {
        if !row::is_partition(name) {
            break;
        }
        base = parent;
    }
    base.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(input: &str, file: &str) -> String {
        let folders = Folders::new(
            [base(input.as_ref(), input == file)].into_iter(),
            &[file.as_ref()],
        );
        let fields = folders.json_fields(Path::new(file), false).unwrap().0;
        let fields: Vec<_> = fields.into_iter().map(|(_, text)| text).collect();
        String::from_utf8(fields.join(&b',')).unwrap()
    }

    #[test]
    fn folders_count_from_the_table_down() {
        for root in ["", "./", "/job=7/", "s3://bucket/job=7/"] {
            let file = format!("{root}t/a=1/b=x%2Fy+z/c=0.csv");
            for input in ["t", "t/", "t/a=1", "t/*/*", "t/a=1/b=*/*.csv"] {
                let found = columns(&format!("{root}{input}"), &file);
                assert_eq!(found, r#""a":1,"b":"x/y+z""#, "{root}{input}");
            }
            assert_eq!(columns(&file, &file), r#""a":1,"b":"x/y+z""#);
        }
        assert_eq!(columns("t", "t/a=01/more/f"), r#""a":"01""#);
        assert_eq!(columns("a=1", "a=1/=2/a=/f"), r#""a":"""#);
        assert_eq!(columns("/a=1/t", "/a=1/t/f"), "");
    }
}
