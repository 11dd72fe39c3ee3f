//! Stops the single files that a job writes, such as reports, from replacing files that it reads.
//!
//! Files are compared by inode, so a link or another spelling of the path changes nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, ErrorKind, Result};
use mrhost_core::flag::PathKind;
use mrhost_io::input;
use mrhost_io::output::SKIPPED_FILE;
use mrhost_store::SUCCESS;

use super::context::JobContext;
use super::plan::{self, Options, Setting, Step};
use super::report::Report;

pub(crate) struct WrittenFiles {
    files: Vec<WrittenFile>,
    /// This is true once all the job's reads are known, and none of them is among `files`.
    are_safe: bool,
    output: Option<PathBuf>,
}

struct WrittenFile {
    setting: Setting,
    kind: PathKind,
    path: PathBuf,
    /// The job loads the database that it queries. That is safe, since the query ends first.
    is_queried: bool,
}

impl WrittenFiles {
    pub(crate) fn of(options: &Options) -> Self {
        let written = |setting: &Setting| match setting.path()? {
            (kind @ (PathKind::Written | PathKind::Database), path) => Some(WrittenFile {
                setting: setting.clone(),
                kind,
                path: path.into(),
                is_queried: false,
            }),
            _ => None,
        };
        Self {
            files: options.settings.iter().filter_map(written).collect(),
            are_safe: false,
            output: options.output.folder.as_deref().map(resolve),
        }
    }

    pub(crate) fn note_queries(&mut self, steps: &[Step]) {
        let sources = steps.iter().flat_map(|step| &step.sources);
        let settings = sources.flat_map(|source| &source.options.settings);
        let queried = Vec::from_iter(
            settings
                .filter_map(Setting::queried_file)
                .map(PathBuf::from),
        );
        for file in &mut self.files {
            file.is_queried =
                file.kind == PathKind::Database && same_file_among(&file.path, &queried).is_some();
        }
    }

    pub(crate) fn check_reads(&self, reads: &[PathBuf]) -> Result<()> {
        self.files
            .iter()
            .try_for_each(|file| file.check_reads(reads))
    }

    /// Works like [`Self::check_reads`], and notes that `reads` is the complete list.
    pub(crate) fn check_all_reads(&mut self, reads: &[PathBuf]) -> Result<()> {
        self.check_reads(reads)?;
        self.are_safe = true;
        Ok(())
    }

    /// Refuses a file that could not be written when the job ends, or would replace another result.
    pub(crate) fn check_targets(&self, options: &Options) -> Result<()> {
        let output = options.output.folder.as_deref().map(resolve);
        for file in self
            .files
            .iter()
            .filter(|file| file.kind == PathKind::Written)
        {
            self.check_results(file)?;
            let path = resolve(&file.path);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_in_output = output.is_some() && path.parent() == output.as_deref();
            let is_part = name.starts_with("part-") || [SUCCESS, SKIPPED_FILE].contains(&&*name);
            if Some(&path) == output.as_ref() || (is_in_output && is_part) {
                return Err(file.refuse("would replace the job's output"));
            }
            if !is_in_output {
                let tried = try_writing(&file.path);
                tried.map_err(|error| file.refuse(&format!("cannot be written: {error}")))?;
            }
        }
        Ok(())
    }

    fn check_results(&self, file: &WrittenFile) -> Result<()> {
        let is_same = |other: &&WrittenFile| {
            other.setting.name != file.setting.name
                && (resolve(&other.path) == resolve(&file.path)
                    || same_file_among(&file.path, [&other.path]).is_some())
        };
        match self.files.iter().find(is_same) {
            Some(other) => Err(file.refuse(&format!(
                "would replace the file of {}",
                other.setting.label()
            ))),
            None => Ok(()),
        }
    }

    /// Refuses the report at `path` if the job, which may have failed early, could have read it.
    pub(crate) fn check_report(&self, context: &JobContext<'_>, path: &Path) -> Result<()> {
        let mut files = self
            .files
            .iter()
            .filter(|file| file.path == path && file.kind == PathKind::Written);
        // The output may be one file, which an earlier job has written.
        if let Some(file) = files.clone().find(|_| self.output == Some(resolve(path))) {
            return Err(file.refuse("would replace the job's output"));
        }
        let Some(file) = files.next().filter(|_| !self.are_safe && path.is_file()) else {
            return Ok(());
        };
        self.check_results(file)?;
        let flags = &context.job.settings;
        let in_file = plan::job_file_settings(flags, &context.cancel);
        // Listing the input again would take the job far past the limit that has stopped it.
        let may_list =
            !(context.cancel.check()).is_err_and(|error| error.kind() == ErrorKind::Limit);
        if (in_file.is_err() || !may_list) && !Report::is_stored_at(path) {
            return Err(file.refuse("may be a file that the job reads"));
        }
        // A mistake may have put an input under another flag's name.
        let values = flags
            .iter()
            .filter(|setting| setting.rules().path.is_none());
        file.check_reads(&Vec::from_iter(
            values.map(|setting| PathBuf::from(&setting.value)),
        ))?;
        let filters = Options::from_valid_settings(flags).input;
        for setting in flags.iter().chain(in_file.iter().flatten()) {
            file.check_reads(&setting.read_paths())?;
            if may_list && let Some((PathKind::Input, input)) = setting.path() {
                // `--input NAME=PATH` replaces a job file's input.
                let named = input.split_once('=').map(|(_, path)| path);
                for input in named
                    .into_iter()
                    .chain([input])
                    .filter(|input| !mrhost_store::is_url(input))
                {
                    file.check_input(input, &filters)?;
                }
            }
        }
        Ok(())
    }
}

impl WrittenFile {
    fn refuse(&self, why: &str) -> Error {
        self.setting
            .refuse(&format!("{} {why}", self.path.display()))
    }

    fn replaces(&self, read: &Path) -> Error {
        let verb = if self.kind == PathKind::Database {
            "change"
        } else {
            "replace"
        };
        self.refuse(&format!(
            "would {verb} a file that the job reads, {}",
            read.display()
        ))
        .with_help("write it elsewhere, or leave it out of the input with --exclude")
    }

    fn check_reads(&self, reads: &[PathBuf]) -> Result<()> {
        if self.is_queried {
            return Ok(());
        }
        same_file_among(&self.path, reads).map_or(Ok(()), |read| Err(self.replaces(read)))
    }

    fn check_input(&self, input: &str, filters: &input::InputOptions) -> Result<()> {
        // The job's own stores list nothing once it is cancelled.
        let input = mrhost_store::Stores::default().locate(input)?;
        let Ok(files) = input::list(&input, filters, None) else {
            let (path, roots) = (
                resolve(&self.path),
                input::roots(&input, &Default::default()),
            );
            let holds = roots
                .iter()
                .flatten()
                .any(|root| path.starts_with(resolve(&root.path)));
            return if holds {
                Err(self.replaces(&self.path))
            } else {
                Ok(())
            };
        };
        self.check_reads(&Vec::from_iter(
            files.iter().map(|file| file.path().to_owned()),
        ))
    }
}

/// Returns the first of `others` that is the same regular file as `path`.
fn same_file_among<'a>(
    path: &Path,
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Option<&'a PathBuf> {
    let identity = |path: &Path| {
        let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some((found.dev(), found.ino()))
    };
    let wanted = identity(path)?;
    others
        .into_iter()
        .find(|other| identity(other) == Some(wanted))
}

/// Makes `path` absolute, and resolves the links in the part of it that exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = |above: &Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(above).ok()?),
        )
    };
    let found = path.ancestors().find_map(real);
    found.as_ref().unwrap_or(&path).components().collect()
}

/// Checks as far as possible that `path` can be written, without changing anything.
fn try_writing(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        // Opening and closing a pipe would end its reader.
        Ok(found) if found.file_type().is_fifo() => Ok(()),
        // A full device refuses even an empty write.
        Ok(_) => File::options().write(true).open(path)?.write(&[]).map(drop),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) => tempfile::tempfile_in(resolve(path).parent().unwrap_or(path))?.write_all(b"\n"),
    }
}
