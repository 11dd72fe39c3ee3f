//! A table that is only a folder of files, with Hive's folders for its partitions.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mrhost_batch::{DataType, StructField};
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_store::{Amendment, Location};

use super::folder::{Listing, not_a_table};
use super::partition::{self, Key};
use super::{Changes, Mode, Shape, Update, Written};
use crate::codec::Codec;
use crate::format::parquet::Parquet;
use crate::format::{self, Descriptor, NULL, avro, csv, parquet, sequence, text};
use crate::input::table::TableFormat;
use crate::input::{FileSplit, InputOptions};
use crate::output::OutputOptions;
use crate::output::fit::TableColumns;

pub(super) struct PlainTable {
    /// These are the files of the main output, sorted.
    parts: Vec<String>,
}

impl PlainTable {
    pub(super) fn read(location: &Location) -> Result<Self> {
        let Listing { parts, hidden } = Listing::of(location)?;
        let is_log = |name: &&String| TableFormat::of_log(name.as_ref()).is_some();
        match hidden.iter().find(is_log) {
            Some(log) => Err(not_a_table(
                location,
                &format!("the log in {log} would not name the new files"),
            )),
            None => Ok(Self { parts }),
        }
    }

    /// Returns the shape of the newest file that states one, and checks that the others agree.
    pub(super) fn shape(
        &self,
        location: &Location,
        options: &OutputOptions,
    ) -> Result<Option<Shape>> {
        let mut newest = Vec::from_iter(&self.parts);
        newest.sort_by_key(|name| mrhost_store::tag_of(name));
        let Some(&last) = newest.last() else {
            return Ok(None);
        };
        let layout = |name: &str| {
            let columns = partition::of_file(name)
                .map(|all| Vec::from_iter(all.into_iter().map(|folder| folder.name)));
            // Any file may end in `.txt`, so only its being a part shows that it belongs to a table.
            let format = format::for_path(name.as_ref()).filter(|format| format.has_rows());
            let is_known = match format {
                Some(format) => format.is_output(),
                None => name
                    .rsplit('/')
                    .next()
                    .is_some_and(|name| name.starts_with("part-")),
            };
            let layout = columns
                .filter(|_| is_known)
                .map(|columns| (format, columns));
            layout.ok_or_else(|| {
                not_a_table(
                    location,
                    &format!("it is not a table, since it holds {name}"),
                )
            })
        };
        let wanted = layout(last)?;
        for name in &self.parts {
            if layout(name)? != wanted {
                return Err(not_a_table(
                    location,
                    &format!("its files {name} and {last} are not of one table"),
                ));
            }
        }
        if options.db_kind.is_some() || *options.format() == NULL {
            return Ok(None);
        }
        let (format, partition_by) = wanted;
        let format = format.map_or_else(|| unnamed_format(&location.join(last)), Ok)?;
        let mut each = newest
            .iter()
            .rev()
            .map(|name| columns(location.join(name), format, options).transpose());
        let found =
            (format.records == format::Records::Rows).then(|| each.find_map(|columns| columns));
        let mut columns = found.flatten().transpose()?;
        if let Some(columns) = &mut columns {
            for name in &partition_by {
                if columns.has(name) {
                    return Err(not_a_table(
                        location,
                        &format!("both its files and its folders have the column {name}"),
                    ));
                }
                columns.push(name.clone(), None);
            }
        }
        if let Some(why) = columns.as_ref().and_then(TableColumns::objection) {
            return Err(not_a_table(
                location,
                &format!("the columns of {last} cannot be written: {why}"),
            ));
        }
        Ok(Some(Shape {
            format,
            codec: Codec::for_path(last.as_ref()),
            partition_by,
            columns,
        }))
    }

    pub(super) fn commit(&self, update: &Update, written: &Written<'_>) -> Result<Changes> {
        let (location, staging) = (&update.location, written.staging);
        Amendment::recover(location)?;
        let now = Self::read(location)?;
        if now.parts != self.parts {
            let shape = now.shape(location, written.options)?;
            if shape.is_some() && shape != update.shape {
                return Err(update.conflict("changed the columns or the format of"));
            }
        }
        let mut change = Amendment {
            added: staging.committed().into_keys().collect(),
            removed: now.in_written_partitions(location, written)?,
        };
        match update.mode {
            Mode::OverwritePartitions => {
                self.check_removal(update, &change.removed, written.inputs)?;
                check_zeros(location, &change.removed, written)?;
            }
            _ => change.removed.clear(),
        }
        if let Some(changes) = update.earlier_run(now.parts.iter().map(String::as_str))? {
            return Ok(changes);
        }
        if let Some(receipts) = update.receipts.get() {
            let receipt = receipts.issue(written.tag());
            if now.parts.is_empty() && location.find()?.is_none() {
                // A new table appears in one step, so its receipt must be part of it.
                staging.commit_empty(&receipt)?;
                change.added.insert(0, receipt);
            } else {
                location.join(receipt).create(b"")?;
            }
        }
        change.apply(location, staging.output_lock())?;
        Ok(Changes {
            removed_partitions: partition::folders(&change.removed).len() as u64,
            warning: None,
        })
    }

    /// Returns the files of the partitions that the job has written. It fails if the job's types
    /// for the partitions' columns do not suit the table's folders.
    fn in_written_partitions(
        &self,
        location: &Location,
        written: &Written<'_>,
    ) -> Result<Vec<String>> {
        let parts = written.parts();
        if parts.is_empty() || written.options.partition_by.is_empty() {
            return Ok(Vec::new());
        }
        let columns = written.columns()?;
        let key = |name: &str| {
            key(name, &columns).map_err(|error| {
                error.within(format!("cannot write to {}", location.path.display()))
            })
        };
        let keys = parts
            .keys()
            .map(|name| key(name))
            .collect::<Result<BTreeSet<_>>>()?;
        let mut found = Vec::new();
        for name in &self.parts {
            found.extend(keys.contains(&key(name)?).then(|| name.clone()));
        }
        Ok(found)
    }

    fn check_removal(&self, update: &Update, removed: &[String], inputs: &[PathBuf]) -> Result<()> {
        if removed
            .iter()
            .any(|name| self.parts.binary_search(name).is_err())
        {
            return Err(update.conflict("added rows to a partition that this job replaces in"));
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let names: HashSet<_> = removed
            .iter()
            .map(|name| Path::new(name).file_name())
            .collect();
        let paths: HashSet<_> = removed
            .iter()
            .map(|name| real(&update.location.path.join(name)))
            .collect();
        let is_removed =
            |input: &&PathBuf| names.contains(&input.file_name()) && paths.contains(&real(input));
        match inputs.iter().find(is_removed) {
            Some(input) => Err(Error::usage(format!(
                "--overwrite-partitions will not replace the input {}",
                input.display()
            ))
            .with_help(
                "choose another --output, or use a Delta table, which keeps its earlier versions",
            )),
            None => Ok(()),
        }
    }
}

/// mrhost pads no number with zeros. So its own folder `code=007` holds text, and the number 7 must
/// not replace it.
fn check_zeros(location: &Location, removed: &[String], written: &Written<'_>) -> Result<()> {
    let is_own = |file: &&String| file.contains("/part-m-") || file.contains("/part-r-");
    for file in removed.iter().filter(is_own) {
        for folder in partition::of_file(file).unwrap_or_default() {
            if !matches!(folder.value.as_deref(), Some([b'0', b'0'..=b'9', ..])) {
                continue;
            }
            let (columns, name) = (written.columns()?, &folder.name);
            let kind = partition::kind(&columns, name);
            if matches!(
                kind,
                DataType::Integer | DataType::Float | DataType::Decimal(_)
            ) {
                let message = format!(
                    "the job's {name} is {kind}, but the folder of {file} has text that starts with a zero"
                );
                return Err(Error::data(message)
                    .with_help(format!(
                        "make {name} text, as it was when the table was made"
                    ))
                    .within(format!("cannot write to {}", location.path.display())));
            }
        }
    }
    Ok(())
}

fn key(file: &str, columns: &[StructField]) -> Result<Key> {
    let folders = partition::of_file(file).unwrap_or_default();
    let values = folders.iter().map(|folder| {
        let (name, kind) = (&folder.name, partition::kind(columns, &folder.name));
        partition::normalize(folder.value.as_deref(), kind).ok_or_else(|| {
            Error::data(format!(
                "the job's {name} is {kind}, which the folder of {file} is not"
            ))
            .with_help(format!(
                "give {name} the type that it had when the table was made"
            ))
        })
    });
    values.collect()
}

/// Text and SequenceFiles have no extension.
fn unnamed_format(file: &Location) -> Result<&'static Descriptor> {
    let mut head = Vec::new();
    (file.read("read")?.0.take(16).read_to_end(&mut head)).or_cannot("read", &file.path)?;
    Ok(match sequence::FORMAT.signature {
        Some((_, is_own)) if is_own(&head) => &sequence::FORMAT,
        _ => &text::FORMAT,
    })
}

/// Returns the columns that a file states, unless it is empty.
fn columns(
    file: Location,
    format: &'static Descriptor,
    options: &OutputOptions,
) -> Result<Option<TableColumns>> {
    let whole = FileSplit::whole(file.current()?);
    let is_csv = *format == csv::FORMAT;
    let input = InputOptions {
        csv_delimiter: is_csv.then(|| options.separator.clone().unwrap_or(b",".into())),
        ..InputOptions::default()
    };
    let mut columns = TableColumns::default();
    let members = match format.reader {
        _ if whole.file_length == 0 => None,
        _ if *format == parquet::FORMAT => {
            let (members, narrow) = Parquet::columns_to_write(&whole)?;
            columns.narrow = narrow;
            Some(members)
        }
        _ if *format == avro::FORMAT => {
            let schema = avro::schema_text(&whole, &input.reading())?;
            schema
                .map(|text| avro::columns(&whole.path, &text, &[]))
                .transpose()?
        }
        Some(new) => new(&input, Arc::default())?.columns(&whole)?,
        None => None,
    };
    Ok(members.map(|members| {
        for StructField { name, kind } in members {
            columns.push(name, (!is_csv).then_some(kind));
        }
        columns
    }))
}
