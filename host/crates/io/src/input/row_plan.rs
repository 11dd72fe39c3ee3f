//! What must be learned from all the files of an input before any of its rows is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::{DataType, StructField, language};
use mrhost_core::error::Result;
use mrhost_core::threads;
use serde::{Deserialize, Serialize};

use super::row::{self, Folders, InputSchema, RowSpec};
use super::{ArchiveCursor, FileFormat, FileSplit, GLOB_MARKS, InputOptions, InputSplit};
use crate::format::parquet::{self, Parquet};
use crate::format::{Descriptor, avro};

/// The plan is made once, where the files are listed, so that every task reads them alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RowPlan {
    /// If this is set, it takes the place of `--input-format`.
    format: Option<&'static Descriptor>,
    /// This is what `--input-schema auto` found, in the schema language.
    schema: Option<String>,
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
        format: &dyn FileFormat,
        options: &InputOptions,
        cursor: &Arc<ArchiveCursor>,
    ) -> Result<Self> {
        options.check_spellings()?;
        let files = splits.iter().flat_map(InputSplit::files);
        let files: Vec<_> = files.filter(|file| file.start == 0).collect();
        let paths: Vec<&Path> = files.iter().map(|file| &*file.path).collect();
        let folders = Folders::new(
            inputs.iter().map(|(path, is_file)| base(path, *is_file)),
            &paths,
        );
        let (files, mut avro_readers) = (Files { files, cursor }, Vec::new());
        let is_auto = matches!(options.schema, Some(InputSchema::Auto));
        let columns = match options.format {
            own if *own == avro::FORMAT && options.schema.is_some() => {
                let schemas = files.avro_schemas(options)?;
                avro_readers =
                    avro::readers(&Vec::from_iter(schemas.iter().map(|schema| &*schema.1)));
                let mut columns = Columns::default();
                for (path, text) in schemas.iter().filter(|_| is_auto) {
                    columns.add(path, avro::columns(path, text, &avro_readers)?)?;
                }
                columns
            }
            _ if !is_auto => Columns::default(),
            // INT96 does not say whether it has a zone, so it takes one if other files need that.
            own if *own == parquet::FORMAT => {
                files.columns(|whole| format.columns(whole)).or_else(|_| {
                    let format = Parquet::new(None, Arc::default(), options.reading());
                    files.columns(|whole| {
                        format.columns_with(whole, &DataType::TimestampTz).map(Some)
                    })
                })?
            }
            _ => files.columns(|whole| format.columns(whole))?,
        };
        Ok(Self {
            format: Some(options.format),
            schema: columns.schema(&files.files, &folders)?,
            folders,
            avro_readers,
        })
    }

    pub fn format(&self, options: &InputOptions) -> &'static Descriptor {
        self.format.unwrap_or(options.format)
    }

    /// Returns the columns that the mapper gets, if it gets typed rows.
    pub fn schema(&self, options: &InputOptions) -> Option<Vec<StructField>> {
        match &options.schema {
            Some(InputSchema::Given(members)) => Some(members.clone()),
            _ => (self.schema.as_ref()).and_then(|schema| language::parse(schema).ok()),
        }
    }

    /// Builds the reader of the input's files.
    pub fn reader(&self, options: &InputOptions) -> Result<Arc<dyn FileFormat>> {
        let new = self.format(options).reader.expect("it is an input format");
        new(options, Arc::new(self.spec(options)))
    }

    fn spec(&self, options: &InputOptions) -> RowSpec {
        let mut spec = RowSpec::new(
            self.schema(options),
            options.spellings.clone(),
            self.folders.clone(),
        );
        spec.is_inferred = self.schema.is_some();
        spec.avro_readers = self.avro_readers.clone();
        spec
    }
}

/// Returns the folder below which partition folders count, for an input that the user gave. Those
/// that end the path itself count too, as in `sales/land=de` or `sales/land=de/*.csv`.
fn base(input: &Path, is_file: bool) -> PathBuf {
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

struct Files<'a> {
    files: Vec<&'a FileSplit>,
    cursor: &'a Arc<ArchiveCursor>,
}

impl Files<'_> {
    /// Gives `take` what `read` finds in each file, in their order.
    fn for_each<T: Send>(
        &self,
        read: impl Fn(&FileSplit) -> Result<Option<T>> + Sync,
        mut take: impl FnMut(&Path, T) -> Result<()>,
    ) -> Result<()> {
        // The members of an archive are read in order, in one pass over it.
        let read =
            |file: &&FileSplit| read(&file.range(0, file.file_length).with_cursor(self.cursor));
        let at_once = match self.files.first() {
            Some(file) if self.files.iter().all(|file| file.member().is_none()) => {
                file.file()?.location.store.parallel_requests()
            }
            _ => 1,
        };
        threads::for_each_in_order(&self.files, at_once, read, |file, found| {
            found.map_or(Ok(()), |found| take(&file.path, found))
        })
    }

    fn columns(
        &self,
        read: impl Fn(&FileSplit) -> Result<Option<Vec<StructField>>> + Sync,
    ) -> Result<Columns> {
        let mut columns = Columns::default();
        self.for_each(read, |path, own| columns.add(path, own))?;
        Ok(columns)
    }

    /// Returns each schema once, in the order they are met, with the first file that has it.
    fn avro_schemas(&self, options: &InputOptions) -> Result<Vec<(PathBuf, String)>> {
        let (reading, mut places) = (options.reading(), HashMap::new());
        let read = |whole: &FileSplit| avro::schema_text(whole, &reading);
        self.for_each(read, |path, text| {
            let place = places.len();
            places
                .entry(text)
                .or_insert_with(|| (place, path.to_owned()));
            Ok(())
        })?;
        let mut schemas = Vec::from_iter(places);
        schemas.sort_unstable_by_key(|(_, (place, _))| *place);
        Ok(schemas
            .into_iter()
            .map(|(text, (_, path))| (path, text))
            .collect())
    }
}

/// The columns of the files so far, in the order in which they were met.
#[derive(Default)]
struct Columns(Option<Vec<StructField>>);

impl Columns {
    fn add(&mut self, path: &Path, own: Vec<StructField>) -> Result<()> {
        let refuse = |fault| row::no_schema(path, fault);
        let members = match &self.0 {
            Some(all) if *all == own => return Ok(()),
            Some(all) => {
                row::join_members(all, &own).map_err(|misfit| refuse(format!("column {misfit}")))?
            }
            None => own,
        };
        language::check(&members).map_err(refuse)?;
        self.0 = Some(members);
        Ok(())
    }

    /// Returns these columns and then those of the folders, in the schema language.
    fn schema(self, files: &[&FileSplit], folders: &Folders) -> Result<Option<String>> {
        let Some(mut members) = self.0 else {
            return Ok(None);
        };
        for member in folders.members(files.len()) {
            if members.iter().all(|known| known.name != member.name) {
                members.push(member);
            }
        }
        members
            .iter_mut()
            .for_each(|member| settle(&mut member.kind));
        let text = language::show(&members);
        // The parse can fail, since the language has no struct without fields.
        let unusable = |why| row::no_schema(&files[0].path, format!("it found {text}, and {why}"));
        language::parse(&text).map_err(unusable)?;
        Ok(Some(text))
    }
}

/// Gives the type text to a column that holds only nulls.
fn settle(kind: &mut DataType) {
    match kind {
        _ if *kind.required() == DataType::Unknown => *kind = DataType::Text.optional(),
        DataType::Optional(inner) | DataType::List(inner) | DataType::Map(_, inner) => {
            settle(inner)
        }
        DataType::Struct(members) => members
            .iter_mut()
            .for_each(|member| settle(&mut member.kind)),
        _ => {}
    }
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
