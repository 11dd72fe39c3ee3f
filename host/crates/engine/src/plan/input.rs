//! Opens a step's sources, and pairs each with its splits and their reader.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_io::input::{FileFormat, InputSplit, LineCounter, Placement, RowPlan, Spread};
use mrhost_io::source::{Jail, Request, Scan, ScanPlan, Source, Spooler, is_database};

use super::LoadedStep;
use super::guest_format::GuestFormat;
use super::steps::{Origin, StepInput};
use crate::context::JobContext;
use crate::incremental::Digest;
use crate::worker;

impl StepInput {
    /// Opens the source that the input's paths name. Streams can be read only with a `spooler`.
    pub(crate) fn open(
        &self,
        context: &JobContext<'_>,
        spooler: Option<&mut Spooler>,
    ) -> Result<Source> {
        worker::with_jail(context, &self.options, |jail| {
            self.open_with(context, spooler, jail)
        })
    }

    fn open_with(
        &self,
        context: &JobContext<'_>,
        spooler: Option<&mut Spooler>,
        jail: Option<Jail<'_>>,
    ) -> Result<Source> {
        let Origin::Files(paths) = &self.origin else {
            unreachable!("a step's output is not listed")
        };
        let mut request = Request {
            stores: &context.stores,
            options: &self.options.input,
            cancel: &context.cancel,
            jail,
            query: self.query(),
            limit: self.row_limit(),
            spooler,
            custom_format: context.job.input_format.clone(),
            path_filter: context.job.path_filter.clone(),
        };
        let mut source = Source::default();
        for setting in paths {
            if is_database(&setting.value) && self.options.runner.is_remote {
                let refusal =
                    setting.refuse("is a database, which a cluster's executors cannot read");
                return Err(refusal.with_help(
                    "save the rows first, with the same --input and --query and -o rows.parquet",
                ));
            }
            let next = Source::open(&mut request, setting.value.as_ref());
            let next = next.map_err(|error| setting.locate(error))?;
            if next.has_streams() && self.options.runner.is_remote {
                let refusal =
                    setting.refuse("is a stream, which a cluster's executors cannot read");
                return Err(refusal.with_help("save it to a shared file, HDFS or S3"));
            }
            source.append(next).map_err(|error| setting.locate(error))?;
        }
        source.check_listing(&self.options.input)?;
        Ok(source)
    }

    pub(crate) fn check_flags(&self, source: &Source) -> Result<()> {
        (source.check_flags(&self.options.input)).map_err(|error| self.options.locate_flags(error))
    }

    /// An executor may lack the folder that `--temp-dir` names.
    fn temp_dir(&self) -> PathBuf {
        let given = self.options.job.temp_dir.clone();
        (given.filter(|folder| folder.is_dir())).unwrap_or_else(std::env::temp_dir)
    }
}

impl LoadedStep {
    /// Makes the step's input number `place`. It has no splits unless this process `plans_here`.
    pub(crate) fn input(&self, place: usize, source: Source, plans_here: bool) -> Result<Input> {
        let (described, reader) = (
            &self.step.sources[place],
            self.roles.readers[place].as_ref(),
        );
        if plans_here {
            return Input::scan(
                source,
                described,
                reader,
                self.placement(),
                self.sandbox.cancel(),
            );
        }
        let plan = source.unscanned();
        Input::new(source, described, reader, plan)
    }
}

/// A source, with the splits that the step reads and their reader.
#[derive(Clone)]
pub(crate) struct Input {
    pub source: Source,
    pub splits: Vec<InputSplit>,
    pub row_plan: RowPlan,
    row_plan_digest: OnceLock<String>,
    pub format: Arc<dyn FileFormat>,
    /// This is set if `format` is a module's own reader.
    pub guest_format: Option<Arc<GuestFormat>>,
    /// The key says only where the record was.
    pub keys_are_positions: bool,
    /// This is set if the files are text, and a built-in format reads them.
    pub lines: Option<LineCounter>,
    pub spread: Option<Spread>,
    /// The members of archives are unpacked in this folder.
    pub temp_dir: PathBuf,
}

impl Input {
    /// Plans the splits of `source`. The mapper's module may have its own `reader`.
    pub(crate) fn scan(
        mut source: Source,
        described: &StepInput,
        reader: Option<&GuestFormat>,
        placement: Placement,
        cancel: &Cancel,
    ) -> Result<Self> {
        let custom = source.custom_format.clone();
        let guest = guest_reader(&source, reader).map(|reader| reader as &dyn FileFormat);
        let plan = source.scan(&Scan {
            options: &described.options.input,
            limit: described.row_limit(),
            reader: custom.as_deref().or(guest),
            placement,
            temp_dir: &described.temp_dir(),
            cancel,
        })?;
        Self::new(source, described, reader, plan)
    }

    pub(crate) fn new(
        source: Source,
        described: &StepInput,
        reader: Option<&GuestFormat>,
        ScanPlan { splits, rows }: ScanPlan,
    ) -> Result<Self> {
        let options = &described.options.input;
        let guest_format = guest_reader(&source, reader).cloned().map(Arc::new);
        let own = (source.custom_format.clone()).or(guest_format.clone().map(|guest| guest as _));
        Ok(Self {
            keys_are_positions: own.is_none() && rows.format(options).keys_are_positions(),
            lines: LineCounter::new(rows.format(options), options).filter(|_| own.is_none()),
            format: own.map_or_else(|| rows.reader(options), Ok)?,
            guest_format,
            source,
            splits,
            row_plan: rows,
            row_plan_digest: OnceLock::new(),
            spread: Spread::of(options),
            temp_dir: described.temp_dir(),
        })
    }

    pub(crate) fn row_plan_digest(&self) -> &str {
        (self.row_plan_digest).get_or_init(|| Digest::of(&self.row_plan).finish())
    }

    pub(crate) fn shown<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.source.shown(path)
    }
}

/// A module's reader gives way to a program's format, and to a source that has its own.
fn guest_reader<'a>(source: &Source, reader: Option<&'a GuestFormat>) -> Option<&'a GuestFormat> {
    reader.filter(|_| source.custom_format.is_none() && source.format.is_none())
}
