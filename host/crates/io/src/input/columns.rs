//! Finds the columns of an input, from the types that its files state or from their first rows.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::{DataType, StructField, language};
use mrhost_core::error::{Error, Result};
use mrhost_core::{escape, threads};

use super::row::guess::settle;
use super::row::inference::{self, Inference, Sample};
use super::row::{self, Folders, InputSchema, find_member, loosely};
use super::{ArchiveCursor, FileFormat, FileSplit, InputOptions};
use crate::format::parquet::{self, Parquet};
use crate::format::{Descriptor, Records, auto, avro};

/// The files share this many bytes of samples, within the bounds below for each.
const SAMPLED_BYTES: u64 = 8 << 20;
const LEAST_SAMPLE: u64 = 4 << 10;
const MOST_SAMPLE: u64 = 2 << 20;

/// A Delta or Iceberg table of which no file is read still has its columns.
pub(crate) struct EmptyTable {
    pub path: PathBuf,
    pub columns: Vec<StructField>,
}

/// The files of one input, each whole.
pub(super) struct Files<'a> {
    /// Each file comes with its own format.
    files: Vec<(&'a FileSplit, &'static Descriptor)>,
    empty_tables: &'a [EmptyTable],
    reader: &'a dyn FileFormat,
    options: &'a InputOptions,
    cursor: &'a Arc<ArchiveCursor>,
    /// Each Avro schema is here once, in the order they are met, with the first file that has it.
    avro_schemas: Vec<(PathBuf, String)>,
    /// The aliases and defaults of these schemas hold for all the Avro files.
    pub avro_readers: Vec<String>,
}

/// What [`Files::own_columns`] has found.
#[derive(Default)]
pub(super) struct OwnColumns {
    /// This is `None` if no file has any.
    pub members: Option<Vec<StructField>>,
    /// This is set if some file's first rows were read.
    pub inference: Option<Inference>,
    /// These are the names of all the columns, also of those that were not wanted.
    pub names: Vec<String>,
}

impl<'a> Files<'a> {
    pub(super) fn new(
        files: &[&'a FileSplit],
        empty_tables: &'a [EmptyTable],
        reader: &'a dyn FileFormat,
        options: &'a InputOptions,
        cursor: &'a Arc<ArchiveCursor>,
    ) -> Result<Self> {
        let with_format = |file: &&'a FileSplit| match *options.format == auto::FORMAT {
            true => Ok((*file, auto::format_of(file, &options.reading())?)),
            false => Ok((*file, options.format)),
        };
        let mut this = Self {
            files: files.iter().map(with_format).collect::<Result<_>>()?,
            empty_tables,
            reader,
            options,
            cursor,
            avro_schemas: Vec::new(),
            avro_readers: Vec::new(),
        };
        if options.schema.is_some() || options.filter.is_some() {
            this.avro_schemas = this.avro_schemas()?;
            let texts = this.avro_schemas.iter().map(|schema| &*schema.1);
            this.avro_readers = avro::readers(&Vec::from_iter(texts));
        }
        Ok(this)
    }

    /// Returns the columns that the mapper gets, unless the flags say all of them or ask for none.
    pub(super) fn schema(&self, folders: &Folders) -> Result<OwnColumns> {
        let chosen = self.options.columns.as_deref();
        let choose = |members: &[StructField], names: &[String]| match chosen {
            Some(chosen) => chosen
                .iter()
                .map(|name| column_named(name, members, names))
                .collect(),
            None => Ok(members.to_vec()),
        };
        match &self.options.schema {
            None => Ok(OwnColumns::default()),
            Some(InputSchema::Given(members)) => {
                let names = Vec::from_iter(members.iter().map(|member| member.name.clone()));
                Ok(OwnColumns {
                    members: chosen.map(|_| choose(members, &names)).transpose()?,
                    inference: None,
                    names,
                })
            }
            Some(InputSchema::Open(text)) => {
                let hints = language::parse_open(text).map_err(|why| {
                    let why = escape::excerpt(why.as_bytes(), 400);
                    Error::guest(format!("the job's class of rows is no schema: {why}"))
                        .with_help("name the columns in --input-schema")
                })?;
                let mut own = self.complete(&hints, folders)?;
                if let (Some(chosen), Some(members)) = (chosen, &mut own.members) {
                    let is_chosen =
                        |name: &str| chosen.iter().any(|own| loosely(own) == loosely(name));
                    members.retain(|member| is_chosen(&member.name));
                }
                Ok(own)
            }
            Some(InputSchema::Auto | InputSchema::Infer) => {
                let any = |name: &String| StructField {
                    name: name.clone(),
                    kind: DataType::Unknown,
                };
                let wanted = chosen.map(|chosen| Vec::from_iter(chosen.iter().map(any)));
                let mut own = self.own_columns(wanted.as_deref(), folders)?;
                own.members = own
                    .members
                    .map(|members| choose(&members, &own.names))
                    .transpose()?;
                Ok(own)
            }
        }
    }

    /// Returns all the input's columns, of which only those that are `wanted` have their types.
    pub(super) fn describe(
        &self,
        wanted: &[&str],
        folders: &Folders,
    ) -> Result<Option<Vec<StructField>>> {
        let untyped = |name: &str| StructField {
            name: name.into(),
            kind: DataType::Unknown,
        };
        let wanted = Vec::from_iter(wanted.iter().map(|name| untyped(name)));
        let own = self.own_columns(Some(&wanted), folders)?;
        Ok(own.members.map(|members| {
            let typed = |name: &str| members.iter().find(|member| member.name == name).cloned();
            let mut seen = HashSet::new();
            let names = own
                .names
                .iter()
                .chain(members.iter().map(|member| &member.name));
            let names = names.filter(|name| seen.insert(*name));
            names
                .map(|name| typed(name).unwrap_or_else(|| untyped(name)))
                .collect()
        }))
    }

    /// Gives each of `hints` what it leaves open. The files are read only if one does.
    fn complete(&self, hints: &[StructField], folders: &Folders) -> Result<OwnColumns> {
        // A file without a header has the columns that no folder gives, in order.
        let (mut in_files, of_folders) = (hints.to_vec(), Vec::from_iter(folders.members(1)));
        let numbered = in_files
            .iter_mut()
            .filter(|hint| find_member(&of_folders, &hint.name).is_none());
        for (hint, number) in numbered.zip(1..).filter(|_| self.options.csv_no_header) {
            hint.name = format!("column{number}");
        }
        let open = in_files
            .iter()
            .filter(|hint| inference::is_open(&hint.kind));
        let open = Vec::from_iter(open.cloned());
        let own = match open.is_empty() {
            true => OwnColumns::default(),
            false => self.own_columns(Some(&open), folders)?,
        };
        let mut members = inference::complete_members(&in_files, &own.members.unwrap_or_default());
        let (found, mut guessed) = (own.inference.unwrap_or_default().guessed, Vec::new());
        for (member, hint) in members.iter_mut().zip(hints) {
            if *hint.kind.required() == DataType::Unknown
                && found
                    .iter()
                    .any(|name| loosely(name) == loosely(&member.name))
            {
                guessed.push(hint.name.clone());
            }
            member.name.clone_from(&hint.name);
            settle(&mut member.kind);
        }
        Ok(OwnColumns {
            members: Some(members),
            inference: Some(Inference {
                guessed,
                is_declared: true,
                ..Inference::default()
            }),
            names: hints.iter().map(|hint| hint.name.clone()).collect(),
        })
    }

    /// Returns the files' own columns, and then those of the folders. Those of CSV and JSON are
    /// inferred, except that CSV has only text under `--input-schema auto`. With `wanted`, other
    /// columns are left out, and may have any types.
    pub(super) fn own_columns(
        &self,
        wanted: Option<&[StructField]>,
        folders: &Folders,
    ) -> Result<OwnColumns> {
        let is_auto = matches!(self.options.schema, Some(InputSchema::Auto));
        let is_sampled = |format: &Descriptor| {
            format.sampler.is_some() && !(is_auto && format.records == Records::Rows)
        };
        // INT96 does not say whether it has a zone, so it takes one if other files need that.
        let stated = self.stated_columns(wanted, &is_sampled, false);
        let Columns {
            mut members,
            mut names,
            ..
        } = stated.or_else(|error| {
            self.stated_columns(wanted, &is_sampled, true)
                .or(Err(error))
        })?;
        let mut inference = None;
        if let Some(mut sampled) = self.sample(&is_sampled)? {
            let mut untidy = sampled.overrule_odd_values();
            let has_stated = members.is_some();
            let mut all = members.take().unwrap_or_default();
            for member in all.iter_mut() {
                member.kind = member.kind.clone().optional();
            }
            let mut guessed = Vec::new();
            for (name, guess) in &sampled.columns.list {
                names.push(name.clone());
                let hint = match wanted.map(|wanted| find_member(wanted, name)) {
                    Some(None) => continue,
                    hint => hint.flatten().map_or(&DataType::Unknown, |hint| &hint.kind),
                };
                let is_same = |member: &&mut StructField| loosely(&member.name) == loosely(name);
                match all.iter_mut().filter(|_| has_stated).find(is_same) {
                    Some(member) => member.kind = guess.widen(&member.kind),
                    None => {
                        let kind = guess.data_type(hint).ok_or_else(|| mixed(name))?;
                        guessed.push(name.clone());
                        let name = name.clone();
                        all.push(StructField { name, kind });
                    }
                }
            }
            untidy.retain(|name| guessed.contains(name));
            inference = Some(Inference {
                guessed,
                untidy,
                takes_all: wanted.is_none(),
                is_declared: false,
                drops_empty_rows: sampled.has_full_column,
            });
            members = Some(all);
        }
        if let Some(members) = &mut members {
            for member in folders.members(self.files.len()) {
                if members.iter().all(|known| known.name != member.name) {
                    names.push(member.name.clone());
                    members.push(member);
                }
            }
            members
                .iter_mut()
                .for_each(|member| settle(&mut member.kind));
        }
        Ok(OwnColumns {
            members,
            inference,
            names,
        })
    }

    /// Joins the columns of the files that state them.
    fn stated_columns<'b>(
        &self,
        wanted: Option<&'b [StructField]>,
        is_sampled: &dyn Fn(&Descriptor) -> bool,
        has_zoned_int96: bool,
    ) -> Result<Columns<'b>> {
        let mut columns = Columns {
            wanted,
            ..Columns::default()
        };
        for (path, text) in &self.avro_schemas {
            columns.add(path, avro::columns(path, text, &self.avro_readers)?)?;
        }
        let zoned = Parquet::new(None, Arc::default(), self.options.reading());
        let reader = self.reader;
        let read = |whole: &FileSplit, format: &Descriptor| match has_zoned_int96
            && *format == parquet::FORMAT
        {
            true => zoned.columns_with(whole, &DataType::TimestampTz).map(Some),
            false => reader.columns(whole),
        };
        let is_wanted = |format: &Descriptor| !is_sampled(format) && *format != avro::FORMAT;
        self.for_each(is_wanted, read, |path, own| columns.add(path, own))?;
        for table in self.empty_tables {
            columns.add(&table.path, table.columns.clone())?;
        }
        Ok(columns)
    }

    /// Returns what the first rows of the files that `is_sampled` hold, if they have any columns.
    fn sample(&self, is_sampled: &dyn Fn(&Descriptor) -> bool) -> Result<Option<Sample>> {
        let count = self
            .files
            .iter()
            .filter(|(_, format)| is_sampled(format))
            .count();
        let bytes = (SAMPLED_BYTES / count.max(1) as u64).clamp(LEAST_SAMPLE, MOST_SAMPLE);
        // A sample ends with a batch, so it must not depend on the size that the mapper prefers.
        let options = &InputOptions {
            batch_size: LEAST_SAMPLE as usize,
            ..self.options.clone()
        };
        let read = |whole: &FileSplit, format: &Descriptor| {
            format
                .sampler
                .map(|sample| sample(options, whole, bytes))
                .transpose()
        };
        let mut all = Sample::default();
        self.for_each(is_sampled, read, |path, sample| {
            all.merge(sample);
            match all.columns.list.len() > MAX_SAMPLED_COLUMNS {
                true => Err(row::no_schema(
                    path,
                    format!("there are over {MAX_SAMPLED_COLUMNS} columns"),
                )),
                false => Ok(()),
            }
        })?;
        Ok((!all.columns.list.is_empty()).then_some(all))
    }

    /// Gives `take` what `read` finds in each file whose format `is_wanted`, in their order.
    fn for_each<T: Send>(
        &self,
        is_wanted: impl Fn(&Descriptor) -> bool,
        read: impl Fn(&FileSplit, &Descriptor) -> Result<Option<T>> + Sync,
        mut take: impl FnMut(&Path, T) -> Result<()>,
    ) -> Result<()> {
        let files = Vec::from_iter(
            self.files
                .iter()
                .filter(|(_, format)| is_wanted(format))
                .copied(),
        );
        // The members of an archive are read in order, in one pass over it.
        let cursor = self.cursor;
        let read = |(file, format): &(&FileSplit, &'static Descriptor)| {
            read(&file.range(0, file.file_length).with_cursor(cursor), format)
        };
        let at_once = match files.first() {
            Some((file, _)) if files.iter().all(|(file, _)| file.member().is_none()) => {
                file.file()?.location.store.parallel_requests()
            }
            _ => 1,
        };
        threads::for_each_in_order(&files, at_once, read, |(file, _), found| {
            found.map_or(Ok(()), |found| take(&file.path, found))
        })
    }

    fn avro_schemas(&self) -> Result<Vec<(PathBuf, String)>> {
        let (reading, mut places) = (self.options.reading(), HashMap::new());
        let read = |whole: &FileSplit, _: &Descriptor| avro::schema_text(whole, &reading);
        self.for_each(
            |format| *format == avro::FORMAT,
            read,
            |path, text| {
                let place = places.len();
                places
                    .entry(text)
                    .or_insert_with(|| (place, path.to_owned()));
                Ok(())
            },
        )?;
        let mut schemas = Vec::from_iter(places);
        schemas.sort_unstable_by_key(|(_, (place, _))| *place);
        Ok(schemas
            .into_iter()
            .map(|(text, (_, path))| (path, text))
            .collect())
    }
}

/// The samples may have this many columns between them, of which a job takes far fewer.
const MAX_SAMPLED_COLUMNS: usize = 1 << 16;

/// The stated columns of the files so far, in the order in which they were met.
#[derive(Default)]
struct Columns<'a> {
    wanted: Option<&'a [StructField]>,
    members: Option<Vec<StructField>>,
    /// These are the names of the first file's columns.
    names: Vec<String>,
}

impl Columns<'_> {
    fn add(&mut self, path: &Path, mut own: Vec<StructField>) -> Result<()> {
        if self.names.is_empty() {
            self.names
                .extend(own.iter().map(|member| member.name.clone()));
        }
        if let Some(wanted) = self.wanted {
            let names: HashSet<_> = wanted.iter().map(|member| loosely(&member.name)).collect();
            own.retain(|member| names.contains(&loosely(&member.name)));
        }
        let refuse = |fault| row::no_schema(path, fault);
        let members = match &self.members {
            Some(all) if *all == own => return Ok(()),
            Some(all) => {
                row::join_members(all, &own).map_err(|misfit| refuse(format!("column {misfit}")))?
            }
            None => own,
        };
        language::check(&members).map_err(refuse)?;
        self.members = Some(members);
        Ok(())
    }
}

/// Returns the column that `--columns` calls `name`. `names` are all that the input has.
fn column_named(name: &str, members: &[StructField], names: &[String]) -> Result<StructField> {
    find_member(members, name).cloned().ok_or_else(|| {
        let names = Vec::from_iter(names.iter().map(|name| language::quote(name)));
        Error::data(format!(
            "--columns names \"{name}\", which the input does not have"
        ))
        .with_detail("it has", escape::excerpt(names.join(",").as_bytes(), 1000))
    })
}

fn mixed(name: &str) -> Error {
    let name = escape::excerpt(name.as_bytes(), 200);
    let message = format!(
        "no type holds the column \"{name}\", in which arrays, objects or plain values are mixed"
    );
    Error::data(message)
        .with_help("name the columns that the job needs, with --columns or a dataclass")
}
