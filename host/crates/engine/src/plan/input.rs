//! Turns a source into splits, with the format that reads them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_io::input::{
    self, ArchiveCursor, FileFormat, FileSplit, InputOptions, InputSplit, PathFilter, Pipe,
    Placement, RowPlan, Spread,
};
use mrhost_store::{ReadAt, StoredFile, Stores, Version};
use serde::{Deserialize, Serialize};

use super::guest_format::GuestFormat;
use super::steps::{Origin, StepInput};
use crate::context::JobContext;
use crate::incremental::Digest;

#[derive(Clone)]
pub(crate) struct Input {
    pub format: Arc<dyn FileFormat>,
    /// This is set if `format` is a module's own reader.
    pub guest_format: Option<Arc<GuestFormat>>,
    /// `format` comes from a program that embeds the library.
    pub is_custom: bool,
    /// This filter and `temp_dir` are used for the members of archives.
    user_filter: Option<Arc<dyn PathFilter>>,
    pub temp_dir: PathBuf,
    pub files: Vec<StoredFile>,
    /// This is empty until [`Self::plan_splits`], unless a stream is mapped as it arrives.
    pub splits: Vec<InputSplit>,
    /// These are the streams, each with its index in `files`. Their copies are empty so far.
    pipes: Vec<(usize, Arc<Pipe>)>,
    pub spread: Option<Spread>,
    /// A built-in format of rows needs the paths that the user gave, and whether each is one file.
    row_inputs: Option<Vec<(PathBuf, bool)>>,
    /// This is made when the splits are planned.
    pub row_plan: RowPlan,
    row_plan_digest: OnceLock<String>,
    /// The key says only where the record was.
    pub keys_are_positions: bool,
    /// This maps a stream's copy, or an earlier step's file, to the name that users know it by.
    aliases: BTreeMap<PathBuf, PathBuf>,
}

/// An [`Input`] whose splits a worker process is to plan.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListedInput {
    files: Vec<(OsString, Version)>,
    is_arriving: bool,
    row_inputs: Option<Vec<(OsString, bool)>>,
    aliases: Vec<(OsString, OsString)>,
}

impl Input {
    pub(crate) fn listed(&self) -> ListedInput {
        let row_input = |(path, is_file): &(PathBuf, bool)| (path.into(), *is_file);
        ListedInput {
            files: (self.files.iter())
                .map(|file| (file.path().into(), file.version.clone()))
                .collect(),
            is_arriving: !self.splits.is_empty(),
            row_inputs: (self.row_inputs.as_ref())
                .map(|inputs| inputs.iter().map(row_input).collect()),
            aliases: self
                .aliases
                .iter()
                .map(|(a, b)| (a.into(), b.into()))
                .collect(),
        }
    }

    pub(crate) fn of_listed(
        source: &StepInput,
        listed: ListedInput,
        stores: &Stores,
    ) -> Result<Self> {
        let aliases = listed
            .aliases
            .into_iter()
            .map(|(a, b)| (a.into(), b.into()));
        let mut this = Self::of_source(source, &RowPlan::default(), aliases.collect())?;
        for (path, version) in listed.files {
            let location = stores.locate(path)?;
            this.files.push(StoredFile { location, version });
        }
        if let ([file], true) = (&this.files[..], listed.is_arriving) {
            let split = FileSplit::of_pipe(file.clone(), file.open(u64::MAX)?.into());
            this.splits.push(InputSplit::File(split));
        }
        let row_input = |(path, is_file): (OsString, bool)| (path.into(), is_file);
        this.row_inputs =
            (listed.row_inputs).map(|inputs| inputs.into_iter().map(row_input).collect());
        Ok(this)
    }

    /// Lists the files of `source`. Streams can be read only with a `spooler`.
    pub(crate) fn of_files(
        context: &JobContext<'_>,
        source: &StepInput,
        mut spooler: Option<&mut Spooler<'_>>,
    ) -> Result<Self> {
        let (job, options) = (context.job, &source.options.input);
        let format = job
            .input_format
            .clone()
            .map_or_else(|| input::format(options, &RowPlan::default()), Ok)
            .map_err(|error| source.options.locate_flags(error))?;
        let user_filter = job.path_filter.as_deref();
        let (mut files, mut aliases) = (Vec::new(), BTreeMap::new());
        let Origin::Files(paths) = &source.origin else {
            unreachable!("a step's output is not listed")
        };
        let (mut row_inputs, mut pipes, mut left_out) = (Vec::new(), Vec::new(), None);
        for setting in paths {
            let path = PathBuf::from(&setting.value);
            let is_pipe = || fs::metadata(&path).is_ok_and(|found| found.file_type().is_fifo());
            let listed = match (&mut spooler, setting.value == "-") {
                (Some(spooler), is_standard) if is_standard || is_pipe() => {
                    if source.options.runner.is_remote {
                        let refusal =
                            setting.refuse("is a stream, which a cluster's executors cannot read");
                        return Err(refusal.with_help("save it to a shared file, HDFS or S3"));
                    }
                    let (copy, pipe) = spooler.prepare((!is_standard).then_some(path))?;
                    aliases.insert(copy.clone(), pipe.shown());
                    pipes.push((files.len(), Arc::new(pipe)));
                    context
                        .stores
                        .locate(copy)?
                        .current()
                        .map(|file| vec![file])
                }
                (None, true) => Err(Error::usage(
                    "standard input has no splits until it has been read",
                )),
                _ => context
                    .stores
                    .locate(path)
                    .and_then(|location| {
                        input::list_input(&location, &*format, options, user_filter)
                    })
                    .map(|listing| {
                        left_out = left_out.take().or(listing.left_out);
                        listing.files
                    }),
            };
            let mut listed = listed.map_err(|error| setting.locate(error))?;
            let given = Path::new(&setting.value);
            row_inputs.push((
                given.into(),
                matches!(&listed[..], [it] if it.path() == given),
            ));
            files.append(&mut listed);
        }
        if files.is_empty() {
            input::check_empty_input(options, left_out.as_ref())?;
        }
        let is_custom = job.input_format.is_some();
        Ok(Self {
            is_custom,
            pipes,
            row_inputs: (!is_custom && options.has_rows()).then_some(row_inputs),
            user_filter: job.path_filter.clone(),
            temp_dir: temp_dir(source),
            ..Self::new(format, files, !is_custom && options.is_text(), aliases)
        })
    }

    /// `files` are what the step named `step` wrote.
    pub(crate) fn of_step(step: &str, files: Vec<StoredFile>) -> Self {
        let alias = |file: &StoredFile| {
            Path::new(&format!("step://{step}")).join(file.path().file_name().unwrap_or_default())
        };
        let aliases = files
            .iter()
            .map(|file| (file.path().to_owned(), alias(file)))
            .collect();
        Self::new(input::typed_format(), files, false, aliases)
    }

    /// Creates an input of one split that another process has planned.
    pub(crate) fn of_split(
        source: &StepInput,
        split: InputSplit,
        row_plan: &RowPlan,
        aliases: BTreeMap<PathBuf, PathBuf>,
    ) -> Result<Self> {
        let mut this = Self::of_source(source, row_plan, aliases)?;
        this.splits.push(split);
        Ok(this)
    }

    fn of_source(
        source: &StepInput,
        row_plan: &RowPlan,
        aliases: BTreeMap<PathBuf, PathBuf>,
    ) -> Result<Self> {
        let (options, reads_files) = (&source.options.input, source.reads_files());
        let format = if reads_files {
            input::format(options, row_plan)?
        } else {
            input::typed_format()
        };
        let mut this = Self::new(
            format,
            Vec::new(),
            reads_files && options.is_text(),
            aliases,
        );
        this.temp_dir = temp_dir(source);
        Ok(this)
    }

    fn new(
        format: Arc<dyn FileFormat>,
        files: Vec<StoredFile>,
        keys_are_positions: bool,
        aliases: BTreeMap<PathBuf, PathBuf>,
    ) -> Self {
        Self {
            format,
            guest_format: None,
            is_custom: false,
            user_filter: None,
            temp_dir: std::env::temp_dir(),
            files,
            splits: Vec::new(),
            pipes: Vec::new(),
            spread: None,
            row_inputs: None,
            row_plan: RowPlan::default(),
            row_plan_digest: OnceLock::new(),
            keys_are_positions,
            aliases,
        }
    }

    /// Reads with the mapper module's `reader`, if it has one.
    pub(crate) fn with_reader(mut self, reader: &Option<GuestFormat>) -> Self {
        if let Some(reader) = reader.clone().filter(|_| !self.is_custom).map(Arc::new) {
            (self.format, self.guest_format) = (reader.clone(), Some(reader));
            self.keys_are_positions = false;
        }
        self
    }

    /// Lets a lone stream be mapped as it arrives, if it is spread and its format allows.
    pub(crate) fn without_waiting(mut self, options: &InputOptions) -> Self {
        if let ([file], [(_, pipe)]) = (&self.files[..], &self.pipes[..])
            && Spread::of(options).is_some()
            && options.reads_as_it_arrives(file.path())
            && !(self.is_custom || self.guest_format.is_some())
        {
            let split = FileSplit::of_pipe(file.clone(), pipe.clone());
            self.splits = vec![InputSplit::File(split)];
            self.pipes.clear();
        }
        self
    }

    /// Waits for the end of each stream that is not to be mapped as it arrives.
    pub(crate) fn copy_pipes(&mut self) -> Result<()> {
        for (place, pipe) in self.pipes.clone() {
            self.name_copy(place, &pipe)?;
            pipe.copy_all()?;
            self.files[place] = self.files[place].location.clone().current()?;
        }
        Ok(())
    }

    /// Waits for a stream's first bytes, and gives its copy the extension of their codec.
    fn name_copy(&mut self, place: usize, pipe: &Pipe) -> Result<()> {
        let copy = &mut self.files[place].location.path;
        if let Some(named) = input::name_with_codec(copy, pipe)? {
            fs::rename(&*copy, &named).or_cannot("rename", copy)?;
            self.aliases.remove(&*copy);
            self.aliases.insert(named.clone(), pipe.shown());
            *copy = named;
        }
        Ok(())
    }

    /// Returns the stream that is still being copied to `path`, if there is one.
    pub(crate) fn arriving(&self, path: &Path) -> Option<Arc<dyn ReadAt>> {
        let split = self.splits.first()?.files().first()?;
        split.pipe().filter(|_| split.path == path).cloned()
    }

    pub(crate) fn plan_splits(
        mut self,
        options: &InputOptions,
        placement: Placement,
        cancel: &Cancel,
    ) -> Result<Self> {
        self.copy_pipes()?;
        self.spread = Spread::of(options);
        let rename = |error: Error| {
            (self.aliases.iter()).fold(error, |error, (stored, shown)| error.renamed(stored, shown))
        };
        let user_filter = self.user_filter.as_deref();
        if self.splits.is_empty() {
            let splits = input::plan(&self.files, &*self.format, options, user_filter, placement);
            self.splits = splits.map_err(rename)?;
        }
        if let (Some(inputs), None) = (&self.row_inputs, &self.guest_format) {
            let cursor = ArchiveCursor::new(self.temp_dir.clone(), cancel.meter());
            let plan = RowPlan::new(inputs, &self.splits, &*self.format, options, &cursor);
            self.row_plan = plan.map_err(rename)?;
            self.format = input::format(options, &self.row_plan)?;
        }
        for split in self.splits.iter().flat_map(InputSplit::files) {
            if let Some(member) = split.member()
                && let Some(archive) = self.aliases.get(split.file()?.path())
            {
                (self.aliases).insert(split.path.clone(), archive.join(&member.name));
            }
        }
        Ok(self)
    }

    /// Call it once the splits are planned.
    pub(crate) fn row_plan_digest(&self) -> &str {
        (self.row_plan_digest).get_or_init(|| Digest::of(&self.row_plan).finish())
    }

    pub(crate) fn shown<'a>(&'a self, path: &'a Path) -> &'a Path {
        mrhost_store::as_submitted(self.aliases.get(path).map_or(path, PathBuf::as_path))
    }
}

/// An executor may lack the folder that `--temp-dir` names.
fn temp_dir(source: &StepInput) -> PathBuf {
    let given = source.options.job.temp_dir.clone();
    given
        .filter(|folder| folder.is_dir())
        .unwrap_or_else(std::env::temp_dir)
}

/// Gives each stream a file for its copy, because a task may have to read its input again.
pub(crate) struct Spooler<'a> {
    folder: &'a Path,
    cancel: &'a Cancel,
    copies: usize,
    has_read_standard_input: bool,
}

impl<'a> Spooler<'a> {
    pub(crate) fn new(folder: &'a Path, cancel: &'a Cancel) -> Self {
        Self {
            folder,
            cancel,
            copies: 0,
            has_read_standard_input: false,
        }
    }

    /// Opens a named pipe, or else standard input, and also returns the path of its copy.
    fn prepare(&mut self, pipe: Option<PathBuf>) -> Result<(PathBuf, Pipe)> {
        if pipe.is_none() && std::mem::replace(&mut self.has_read_standard_input, true) {
            return Err(Error::usage(
                "--input - is given twice, and standard input can be read once",
            ));
        }
        self.copies += 1;
        // The extension chooses the codec.
        let copy = self
            .folder
            .join(format!("stream-{}", self.copies))
            .with_extension(
                pipe.as_deref()
                    .and_then(Path::extension)
                    .unwrap_or_default(),
            );
        let file = File::create_new(&copy).or_cannot("create", &copy)?;
        Ok((copy, Pipe::new(pipe, file, self.cancel)))
    }
}
