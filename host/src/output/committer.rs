//! Hadoop's `OutputCommitter`: a job's output appears whole or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::attempt::{self, Attempt, TaskId};
use super::db::Database;
use super::destination::Destination;
use super::format::{Encoder, Format};
use super::named::Names;
use super::options::OutputOptions;
use super::spool::{Spool, SpoolArea};
use super::staging::Staging;
use super::stdout::OrderedOutput;
use super::{OutputFormat, lock, skipped};
use crate::batch::Batch;
use crate::error::{Error, OrCannot, Result};
use crate::retry::retry;

pub(crate) struct Setup {
    /// Everything that the job reads, which `--overwrite` must not remove.
    pub inputs: Vec<PathBuf>,
    /// A private folder that outlives the committer.
    pub scratch: PathBuf,
    /// How many tasks have a part of the main output.
    pub parts: usize,
    /// The `_skipped` files of a pipeline's earlier steps, with which this job's begins.
    pub earlier_skipped: Vec<PathBuf>,
}

/// Dropping it without [`Self::commit`] removes all that the job wrote.
pub(crate) struct Committer {
    /// Of the main output. `None` discards, here and for named outputs.
    pub(super) format: Option<Format>,
    pub(super) named_format: Option<Format>,
    pub(super) parts: Parts,
    /// Is there if the job has an output folder.
    pub(super) staging: Option<Staging>,
    pub(super) spools: Arc<SpoolArea>,
    pub(super) names: Names,
    /// No records, with the types of the first that were written to the main output.
    pub(super) types: OnceLock<Batch>,
    /// See [`Self::defers_empty_parts`].
    pub(super) empty_parts: Mutex<BTreeSet<TaskId>>,
    pub(super) skipped: Mutex<BTreeMap<TaskId, Spool>>,
    earlier_skipped: Vec<PathBuf>,
    attempts: AtomicUsize,
}

/// Where the main output goes.
pub(super) enum Parts {
    Files,
    Stdout(Mutex<OrderedOutput>),
    Rows(Box<Database>, Mutex<BTreeMap<TaskId, Spool>>),
}

impl Committer {
    /// Claims the output, and finds what it can of the faults that would fail the commit.
    pub(crate) fn begin(
        options: &OutputOptions,
        custom: Option<Arc<dyn OutputFormat>>,
        setup: Setup,
    ) -> Result<Arc<Self>> {
        options.check()?;
        let database = Database::of(options)?;
        let (format, named_format) = match custom {
            Some(_) if database.is_some() => {
                return Err(Error::usage("--db cannot take a custom output format"));
            }
            Some(custom) => {
                let format = Format::custom(custom, options.codec);
                (Some(format.clone()), Some(format))
            }
            None => (
                Format::of_parts(options, database.as_ref())?,
                Format::of_named_outputs(options)?,
            ),
        };
        let staging = options.folder.as_ref().map(|folder| {
            Staging::begin(
                Destination::resolve(folder, options.overwrite)?,
                &setup.inputs,
            )
        });
        let staging = staging.transpose()?;
        let parts = match (database, &staging) {
            (Some(database), _) => {
                database.rehearse()?;
                Parts::Rows(Box::new(database), Mutex::default())
            }
            (None, Some(_)) => Parts::Files,
            (None, None) => {
                if let Some(format) = &format {
                    check_printable(format, setup.parts)?;
                }
                Parts::Stdout(Mutex::new(OrderedOutput::new(Box::new(io::stdout()))))
            }
        };
        Ok(Arc::new(Self {
            format,
            named_format,
            parts,
            staging,
            spools: SpoolArea::new(setup.scratch),
            names: Names::new(options.max_named_outputs),
            types: OnceLock::new(),
            empty_parts: Mutex::default(),
            skipped: Mutex::default(),
            earlier_skipped: setup.earlier_skipped,
            attempts: AtomicUsize::new(0),
        }))
    }

    /// Starts a try at `task`. With `has_part` the task gets a part file, even an empty one.
    pub(crate) fn attempt(self: &Arc<Self>, task: TaskId, has_part: bool) -> Attempt {
        Attempt::new(self.clone(), task, has_part)
    }

    pub(super) fn next_attempt(&self) -> usize {
        self.attempts.fetch_add(1, Ordering::Relaxed)
    }

    /// For a format whose batches can be encoded on any thread, for [`Attempt::write_encoded`].
    pub(crate) fn encoder(&self) -> Option<Encoder> {
        match &self.format {
            Some(format) => format.encoder.clone(),
            None => Some(Arc::new(|_, _| Ok(()))),
        }
    }

    /// Whether empty part files wait for the job's end, to state the types of the other parts.
    pub(super) fn defers_empty_parts(&self) -> bool {
        let states_types = self.format.as_ref().is_some_and(|f| f.states_types);
        states_types && matches!(self.parts, Parts::Files)
    }

    pub(crate) fn prints(&self) -> bool {
        matches!(self.parts, Parts::Stdout(_)) && self.format.is_some()
    }

    /// Publishes what the tasks committed, unless `stopped` fails, even as a database loads.
    pub(crate) fn commit(&self, stopped: &dyn Fn() -> Result<()>) -> Result<()> {
        if let Some(staging) = &self.staging {
            for &task in &*lock(&self.empty_parts) {
                retry(|| self.write_empty_part(staging, task))?;
            }
            retry(|| self.write_skipped(staging))?;
            retry(|| staging.seal())?;
        }
        stopped()?;
        match &self.parts {
            Parts::Files => {}
            Parts::Stdout(output) => lock(output).finish()?,
            Parts::Rows(database, parts) => {
                let parts = std::mem::take(&mut *lock(parts));
                let parts: Vec<_> = parts.into_values().collect();
                database.load(self.types.get(), &parts, stopped)?;
            }
        }
        let published = self.staging.as_ref().map_or(Ok(()), Staging::publish);
        published.map_err(|error| match self.parts {
            Parts::Rows(..) => error.within("the rows are in the table, but not the output folder"),
            _ => error,
        })
    }

    fn write_empty_part(&self, staging: &Staging, task: TaskId) -> Result<()> {
        let Some(format) = &self.format else {
            return Ok(());
        };
        let name = task.file_name("part", format);
        let mut file = attempt::open_staged(staging, self.next_attempt(), &name, format)?;
        if let Some(types) = self.types.get() {
            file.write(types)?;
        }
        staging.commit_file(staging.close(file.finish()?, name)?)
    }

    fn write_skipped(&self, staging: &Staging) -> Result<()> {
        let spools = lock(&self.skipped);
        if spools.is_empty() && self.earlier_skipped.is_empty() {
            return Ok(());
        }
        let shown = staging.shown(skipped::FILE_NAME);
        let mut file = staging.create(self.next_attempt(), skipped::FILE_NAME)?;
        for earlier in &self.earlier_skipped {
            let mut lines = std::fs::File::open(earlier).or_cannot("read", earlier)?;
            io::copy(&mut lines, &mut file).or_cannot("write", &shown)?;
        }
        for spool in spools.values() {
            spool.copy(|lines| file.write_all(lines).or_cannot("write", &shown))?;
        }
        staging.commit_file(staging.close(file, skipped::FILE_NAME.into())?)
    }

    /// The time spent in fsync, summed over the threads.
    pub(crate) fn fsync_time(&self) -> Duration {
        let staging = self.staging.as_ref();
        staging.map_or(Duration::ZERO, Staging::fsync_time)
    }
}

fn check_printable(format: &Format, parts: usize) -> Result<()> {
    if format.encoder.is_none() && parts > 1 {
        return Err(Error::usage(format!(
            "the job's {parts} parts cannot be joined on standard output in this --output-format"
        ))
        .with_help("give --output, or --reducers 1"));
    }
    if (format.states_types || format.codec.is_some()) && io::stdout().is_terminal() {
        return Err(
            Error::usage("binary output will not be written to a terminal")
                .with_help("give --output, or redirect standard output"),
        );
    }
    Ok(())
}
