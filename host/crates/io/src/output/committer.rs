//! Hadoop's `OutputCommitter`: a job's output appears whole or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use mrhost_batch::{Batch, Schema};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::retry::retry;
use mrhost_core::scratch::random_number;
use mrhost_core::stream::CancellableWriter;
use mrhost_core::terminal;
use mrhost_store::{Location, Stores, Workspace, WriteMode};

use super::attempt::{Attempt, FinishedAttempt, TaskId};
use super::fit::Fit;
use super::format::{Encoder, Format};
use super::inference::{OutputTypes, WrittenTypes};
use super::named::Names;
use super::one_file::{self, OneFile};
use super::options::OutputOptions;
use super::partitioned::Partitioning;
use super::spool::{Spool, SpoolArea};
use super::staging::{PendingFile, Staging};
use super::stdout::OrderedOutput;
use super::update::{Changes, Written};
use super::{OutputFormat, lock, skipped};
use crate::database::Database;
use crate::format::text;

pub struct Setup {
    pub stores: Stores,
    pub cancel: Cancel,
    /// The job reads these paths, so `--overwrite` must not remove them.
    pub inputs: Arc<[PathBuf]>,
    /// This private folder outlives the committer.
    pub scratch: PathBuf,
    /// This many tasks have a part of the main output.
    pub parts: usize,
    pub threads: usize,
    /// This job's `_skipped` begins with these `_skipped` files of a pipeline's earlier steps.
    pub earlier_skipped: Vec<Location>,
    /// Files start with these types.
    pub known_types: WrittenTypes,
}

/// The owner of a job's output. Dropping it without [`Self::commit`] removes all that was written.
pub struct Committer {
    options: OutputOptions,
    inputs: Arc<[PathBuf]>,
    /// The main output has this format. `None` discards, here and in the next two fields.
    pub format: Option<Format>,
    /// A named output has this format, unless flags give it an entry in `own_formats`.
    named_format: Option<Format>,
    own_formats: BTreeMap<String, Option<Format>>,
    pub parts: Parts,
    /// The parts become one file, in this process or in the one that commits.
    pub is_one_file: bool,
    pub partitioning: Option<Arc<Partitioning>>,
    /// This is `None` if the job has no output folder.
    pub staging: Option<Arc<Staging>>,
    pub spools: Arc<SpoolArea>,
    names: Names,
    pub types: OutputTypes,
    /// These tasks' empty parts wait for the commit: see [`Self::defers_empty_parts`].
    empty_parts: Mutex<BTreeSet<TaskId>>,
    skipped: Mutex<BTreeMap<TaskId, Spool>>,
    earlier_skipped: Vec<Location>,
    /// Each file may be compressed on this many threads.
    pub threads: usize,
    pub cancel: Cancel,
    attempts: AtomicU64,
}

/// Where the main output goes.
pub enum Parts {
    Files,
    OneFile(Box<OneFile>),
    Stdout(Mutex<OrderedOutput>),
    Rows(Box<Database>, Mutex<BTreeMap<TaskId, Spool>>),
    /// Another process prints or loads it.
    Elsewhere,
}

impl Committer {
    /// Locks the output, and checks early for faults that would fail the commit.
    pub fn begin(
        options: &OutputOptions,
        custom: Option<Arc<dyn OutputFormat>>,
        setup: Setup,
    ) -> Result<Arc<Self>> {
        options.check()?;
        let database = Database::of(options)?;
        let mut this = Self::new(options, &setup)?;
        if let Some(custom) = custom {
            if database.is_some() {
                return Err(Error::usage("--db cannot take a custom output format"));
            }
            if options.update.is_some() && *options.format() != text::FORMAT {
                let name = options.format().name;
                return Err(Error::usage(format!(
                    "a table in the format {name} cannot take a custom output format"
                )));
            }
            if options.layout.rows || this.partitioning.is_some() {
                return Err(Error::usage(
                    "--output-rows and --partition-output-by are not for a custom output format",
                ));
            }
            this.format = Some(Format::custom(custom, options.codec));
            this.named_format = this.format.clone();
        }
        if let Some(file) = OneFile::begin(options, &setup)? {
            this.parts = Parts::OneFile(file.into());
            this.earlier_skipped = setup.earlier_skipped;
            return Ok(Arc::new(this));
        }
        let mode = (options.update.as_ref())
            .map_or(WriteMode::whole(options.overwrite), |update| {
                update.write_mode()
            });
        let take = |folder| {
            Staging::lock(
                setup.stores.locate(folder)?,
                mode,
                &setup.inputs,
                setup.cancel.meter(),
            )
        };
        this.staging = options.folder.as_deref().map(take).transpose()?;
        this.parts = match (database, &this.staging) {
            (Some(database), _) => {
                database.check(&this.cancel)?;
                Parts::Rows(Box::new(database), Mutex::default())
            }
            (None, Some(_)) => Parts::Files,
            (None, None) => {
                let out = CancellableWriter::new(io::stdout(), &setup.cancel)
                    .map_err(mrhost_core::threads::refused)?;
                Parts::Stdout(Mutex::new(OrderedOutput::new(terminal::guard_stdout(out))))
            }
        };
        this.earlier_skipped = setup.earlier_skipped;
        this.check_parts(setup.parts)?;
        Ok(Arc::new(this))
    }

    /// Makes the committer of a process that only runs tasks, and [hands over](super::Handover)
    /// what they have written.
    pub fn delegate(
        options: &OutputOptions,
        workspace: Option<Workspace>,
        setup: &Setup,
    ) -> Result<Arc<Self>> {
        let mut this = Self::new(options, setup)?;
        if workspace.is_some() && options.db_kind.is_none() {
            this.parts = Parts::Files;
        }
        this.staging = workspace
            .map(|workspace| Staging::join(&setup.stores, workspace, setup.cancel.meter()))
            .transpose()?;
        this.attempts = random_number().into();
        Ok(Arc::new(this))
    }

    fn new(options: &OutputOptions, setup: &Setup) -> Result<Self> {
        let (types, mut options) = (OutputTypes::default(), options.clone());
        types.add(&setup.known_types)?;
        let given = options.clone();
        options.layout.outdated = types.outdated.clone();
        if let Some(table) = &options.table_columns {
            options.layout = Fit::layout(options.layout, table, &options.partition_by);
        }
        let options = &options;
        Ok(Self {
            options: given,
            inputs: Arc::clone(&setup.inputs),
            format: Format::of_parts(options)?,
            named_format: Format::of_named_output(options, None)?,
            own_formats: (options.named.keys())
                .map(|name| Ok((name.clone(), Format::of_named_output(options, Some(name))?)))
                .collect::<Result<_>>()?,
            parts: Parts::Elsewhere,
            is_one_file: options.one_file.is_some(),
            partitioning: Partitioning::of(options)?,
            staging: None,
            spools: SpoolArea::new(
                setup.scratch.clone(),
                setup.cancel.meter(),
                setup.stores.parent.clone(),
            ),
            names: Names::new(options.max_named_outputs),
            types,
            empty_parts: Mutex::default(),
            skipped: Mutex::default(),
            earlier_skipped: Vec::new(),
            threads: setup.threads.div_ceil(setup.parts.max(1)),
            cancel: setup.cancel.clone(),
            attempts: AtomicU64::new(0),
        })
    }

    /// Refuses a main output of so many parts, if it could not be written.
    pub fn check_parts(&self, parts: usize) -> Result<()> {
        match (&self.parts, &self.format) {
            (Parts::Stdout(_), Some(format)) => check_printable(format, parts),
            _ => Ok(()),
        }
    }

    /// Returns the types that were known from the start, and those that tasks have written since.
    pub fn written_types(&self) -> WrittenTypes {
        self.types.written()
    }

    /// Adds the types that the tasks of another process have written.
    pub fn add_types(&self, written: &WrittenTypes) -> Result<()> {
        written.names().try_for_each(|name| self.admit_name(name))?;
        self.types.add(written)
    }

    /// Notes the name and types of an output that an earlier step left, before any task runs.
    pub fn expect(
        &self,
        name: Option<&str>,
        types: impl FnOnce() -> Result<Option<Schema>>,
    ) -> Result<()> {
        name.inspect(|name| self.names.carry(name));
        let is_wanted = self.format_of(name).is_some_and(Format::infers_columns);
        if is_wanted && self.types.known(name).is_none() {
            types()?
                .into_iter()
                .for_each(|schema| self.types.note(name, None, schema));
        }
        Ok(())
    }

    /// If some file has too few columns, this gives the types for the step to run again with.
    pub fn types_for_second_pass(&self) -> Result<Option<WrittenTypes>> {
        let agrees = |name: Option<&str>, own: &Schema, all: &Schema| {
            // In a table's partitions, the files' columns may be known although the folders' are not.
            let of_files = self
                .partitioning
                .as_ref()
                .map(|partitioning| &partitioning.format);
            let is_settled =
                name.is_none() && of_files.is_some_and(|format| format.layout.is_declared());
            (self.format_of(name).filter(|_| !is_settled)).map_or(Ok(true), |format| {
                format.header.agrees(&format.layout, own, all)
            })
        };
        let is_outdated = self.types.is_outdated(agrees)?;
        is_outdated.then(|| self.types.complete()).transpose()
    }

    /// Returns where a [delegate](Self::delegate) writes, if the job has an output folder.
    pub fn workspace(&self) -> Option<Workspace> {
        Some(self.staging.as_ref()?.workspace.clone())
    }

    /// Counts a named output against the limit, and checks its name.
    pub fn admit_name(&self, name: &str) -> Result<()> {
        self.names.admit(name)
    }

    /// Refuses a named output that has no place to go.
    pub fn check_named(&self, name: &str) -> Result<()> {
        match self.staging.is_none() && self.named_format(name).is_some() {
            true if self.is_one_file => Err(one_file::no_place_for(name)),
            true => Err(Error::usage(format!(
                "the job writes the named output {name}, which needs --output"
            ))),
            false => Ok(()),
        }
    }

    /// Starts a try at `task`. With `has_part` the task gets a part file, even an empty one.
    pub fn attempt(self: &Arc<Self>, task: TaskId, has_part: bool) -> Attempt {
        // An empty file would add nothing to a table.
        let adds = matches!(self.parts, Parts::Files)
            && self.staging.as_ref().is_some_and(|staging| staging.adds());
        Attempt::new(self.clone(), task, has_part && !adds)
    }

    pub fn next_attempt(&self) -> u64 {
        self.attempts.fetch_add(1, Ordering::Relaxed)
    }

    /// Returns an encoder for [`Attempt::write_encoded`], if batches can be encoded on any thread.
    pub fn encoder(&self) -> Option<Encoder> {
        match &self.format {
            Some(_) if self.partitioning.is_some() => None,
            Some(format) => format.encoder.clone(),
            None => Some(Arc::new(|_, _| Ok(()))),
        }
    }

    /// Whether empty part files wait for the job's end, to state the types of the other parts.
    pub fn defers_empty_parts(&self) -> bool {
        let states_types = self.format.as_ref().is_some_and(|f| f.states_types);
        let has_files = self.is_one_file || matches!(self.parts, Parts::Files);
        states_types && self.partitioning.is_none() && has_files
    }

    pub fn named_format(&self, name: &str) -> Option<&Format> {
        self.own_formats
            .get(name)
            .unwrap_or(&self.named_format)
            .as_ref()
    }

    fn format_of(&self, name: Option<&str>) -> Option<&Format> {
        name.map_or(self.format.as_ref(), |name| self.named_format(name))
    }

    /// Notes field names for [`Self::renamed_fields`], when records go through an [`Encoder`].
    pub fn note_names(&self, task: TaskId, batch: &Batch) {
        if !(batch.names.keys.is_empty() && batch.names.values.is_empty()) {
            self.types.note(None, Some(task), Schema::of(batch));
        }
    }

    /// Returns a warning if a named tuple's fields went by position into columns of other names.
    pub fn renamed_fields(&self) -> Option<String> {
        let describe = |name: Option<&str>, written: &Schema| {
            super::named_tuples::renamed(self.format_of(name)?.layout.as_written(), written)
        };
        self.types.describe(describe).pop_first()
    }

    /// Fails if `batch` does not fit the schema of the main output, or of a named one.
    pub fn check_schema(&self, name: Option<&str>, batch: &Batch) -> Result<()> {
        let checked = self
            .format_of(name)
            .map_or(Ok(()), |format| format.check_schema(batch));
        checked.map_err(|error| match name {
            Some(name) => error.within(format!("named output {name}")),
            None => error,
        })
    }

    pub fn commit_task(&self, output: FinishedAttempt) -> Result<()> {
        if let Some(partitioning) = &self.partitioning {
            output
                .files
                .iter()
                .try_for_each(|file| partitioning.admit(file.name()))?;
        }
        output.files.into_iter().try_for_each(PendingFile::commit)?;
        match (output.spooled_part, &self.parts) {
            (Some(part), Parts::Stdout(printer)) => lock(printer).add(output.task.index, part)?,
            (Some(part), Parts::OneFile(file)) => file.add(output.task.index, part),
            (Some(part), Parts::Rows(_, parts)) => drop(lock(parts).insert(output.task, part)),
            _ => {}
        }
        if output.part_is_deferred {
            lock(&self.empty_parts).insert(output.task);
        }
        if output.skipped.len() > 0 {
            lock(&self.skipped).insert(output.task, output.skipped);
        }
        Ok(())
    }

    /// Publishes what the tasks committed, unless the job is cancelled first.
    pub fn commit(&self) -> Result<Changes> {
        let types = self.types.unified(None)?;
        if let Some(staging) = &self.staging {
            for &task in &*lock(&self.empty_parts) {
                retry(|| self.write_empty_part(staging, task, types.as_ref()))?;
            }
            retry(|| self.write_skipped(staging))?;
            // The `_SUCCESS` file counts toward the job's limits too.
            self.cancel.meter().charge_file()?.keep();
            retry(|| staging.output_lock().seal())?;
        }
        self.cancel.check()?;
        match &self.parts {
            Parts::Files | Parts::Elsewhere => {}
            Parts::OneFile(file) => {
                let copy =
                    |out: &mut (dyn Write + Send)| self.copy_skipped(out, &file.skipped_path());
                file.commit(types.as_ref(), self.has_skipped().then_some(&copy))?;
            }
            Parts::Stdout(output) => lock(output).finish()?,
            Parts::Rows(database, parts) => {
                let parts = std::mem::take(&mut *lock(parts));
                let parts: Vec<_> = parts.into_values().collect();
                if types.is_some() || self.options.layout.is_declared() || self.options.overwrite {
                    database.load(types.as_ref(), &parts, &self.cancel)?;
                }
            }
        }
        let publish = |staging| self.publish(staging, types.as_ref());
        let published = self
            .staging
            .as_deref()
            .map_or(Ok(Changes::default()), publish);
        published.map_err(|error| match self.parts {
            Parts::Rows(..) => error.within("the rows are in the table, but not the output folder"),
            _ => error,
        })
    }

    fn publish(&self, staging: &Staging, types: Option<&Schema>) -> Result<Changes> {
        let (options, inputs) = (&self.options, &self.inputs);
        if let Some(update) = &options.update {
            return update.commit(&Written {
                options,
                staging,
                types,
                inputs,
            });
        }
        let changes = options
            .overwrite
            .then(|| retry(|| Changes::of_replacing(staging)));
        let changes = changes.transpose()?.unwrap_or_default();
        staging.output_lock().publish().map(|()| changes)
    }

    fn write_empty_part(
        &self,
        staging: &Arc<Staging>,
        task: TaskId,
        types: Option<&Schema>,
    ) -> Result<()> {
        let has_columns =
            |format: &&Format| types.is_some() || !format.header.needs_a_record(&format.layout);
        let Some(format) = self.format.as_ref().filter(has_columns) else {
            return Ok(());
        };
        let name = task.file_name("part", format);
        let mut file = self.open_staged(staging, self.next_attempt(), &name, format)?;
        if let Some(types) = types {
            file.write(&types.empty_batch())?;
        }
        staging.close(file.finish()?)?.commit()
    }

    fn has_skipped(&self) -> bool {
        !(lock(&self.skipped).is_empty() && self.earlier_skipped.is_empty())
    }

    /// Returns the file beside a one-file output that gets the records which were set aside, if any.
    pub fn skipped_beside(&self) -> Option<PathBuf> {
        match &self.parts {
            Parts::OneFile(file) if self.has_skipped() => Some(file.skipped_path()),
            _ => None,
        }
    }

    fn write_skipped(&self, staging: &Arc<Staging>) -> Result<()> {
        if !self.has_skipped() {
            return Ok(());
        }
        let mut file = staging.create(self.next_attempt(), skipped::FILE_NAME)?;
        self.copy_skipped(&mut file, &staging.shown(skipped::FILE_NAME))?;
        staging.close(file)?.commit()
    }

    fn copy_skipped(&self, out: &mut dyn Write, shown: &Path) -> Result<()> {
        for earlier in &self.earlier_skipped {
            let (mut lines, _) = earlier.read("read")?;
            io::copy(&mut lines, out).or_cannot("write", shown)?;
        }
        lock(&self.skipped).values().try_for_each(|spool| {
            spool.copy(|lines| {
                self.cancel.check()?;
                out.write_all(lines).or_cannot("write", shown)
            })
        })
    }
}

fn check_printable(format: &Format, parts: usize) -> Result<()> {
    if format.encoder.is_none() && parts > 1 {
        return Err(Error::usage(format!(
            "the job's {parts} parts cannot be joined on standard output in this --output-format"
        ))
        .with_help("give --output, --reducers 1, or --spread=false if it is on"));
    }
    if format.is_binary && io::stdout().is_terminal() {
        return Err(
            Error::usage("binary output will not be written to a terminal")
                .with_help("give --output, or redirect standard output"),
        );
    }
    Ok(())
}
