//! What a step or a round has left for later ones, and the ways in which they take it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use mrhost_batch::{Batch, Schema};
use mrhost_core::cancel::Cancel;
use mrhost_core::cost::DiskCharge;
use mrhost_core::error::{OrCannot, Result};
use mrhost_io::input::{self, FileSplit};
use mrhost_io::output::{self, Committer, Phase, TaskId};
use mrhost_store::{Location, StoredFile};

use super::plan::StepFile;

/// The file names of a step's main output start with this.
pub(crate) const MAIN_OUTPUT: &str = "part";

#[derive(Default)]
pub(crate) struct StepOutput {
    /// These typed files hold the parts and the named outputs.
    pub files: Vec<StoredFile>,
    /// These files hold the records that were set aside.
    pub skipped: Vec<Location>,
}

impl StepOutput {
    pub(crate) fn files_of(&self, named: Option<&str>) -> Vec<StoredFile> {
        let is_wanted = |file: &&StoredFile| output_name(file) == named.unwrap_or(MAIN_OUTPUT);
        self.files.iter().filter(is_wanted).cloned().collect()
    }

    /// Writes the parts again through `committer`, as tasks of the phase that made them.
    pub(crate) fn copy_parts(
        &self,
        phase: Phase,
        committer: &Arc<Committer>,
        cancel: &Cancel,
        mut commit: impl FnMut(output::FinishedAttempt) -> Result<()>,
    ) -> Result<()> {
        let mut parts = self.files_of(None);
        // Past 99,999 the names no longer sort as their numbers do.
        parts.sort_by_key(|part| part.path().as_os_str().len());
        committer.expect(None, || types(&parts, cancel))?;
        for (index, file) in parts.iter().enumerate() {
            let mut attempt = committer.attempt(TaskId { phase, index }, true);
            read(file, cancel, |batch| attempt.write(batch))?;
            commit(attempt.finish()?)?;
        }
        Ok(())
    }
}

/// Returns the name of the output that a file belongs to, such as `part` for `part-r-00000`.
pub(crate) fn output_name(file: &StoredFile) -> &str {
    let name = file.path().file_name().and_then(|name| name.to_str());
    (name.and_then(|name| name.rsplitn(3, '-').nth(2))).unwrap_or_default()
}

pub(crate) fn read(
    file: &StoredFile,
    cancel: &Cancel,
    mut take: impl FnMut(&Batch) -> Result<()>,
) -> Result<()> {
    let mut reader = input::typed_format().open(&FileSplit::whole(file.clone()))?;
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {
        cancel.check()?;
        take(&batch)?;
    }
    Ok(())
}

/// Returns a schema that fits all the records of `files`, or `None` if they have no records.
pub(crate) fn types(files: &[StoredFile], cancel: &Cancel) -> Result<Option<Schema>> {
    let mut all = None;
    for file in files {
        read(file, cancel, |batch| {
            let own = Schema::of(batch);
            all = Some(
                all.iter()
                    .try_fold(own, |own, all| output::unify(all, &own))?,
            );
            Ok(())
        })?;
    }
    Ok(all)
}

/// A step's output as lines, among another step's side files.
pub(crate) struct SideFile {
    file: File,
    charge: DiskCharge,
}

impl SideFile {
    pub(crate) fn write(
        wanted: &StepFile,
        files: &[StoredFile],
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<Self> {
        let path = folder.join(&wanted.name);
        let sink = Self {
            file: File::create(&path).or_cannot("create", &path)?,
            charge: cancel.meter().charge_unnamed(),
        };
        let mut lines = output::lines(wanted.is_json_lines, sink, path, cancel)?;
        for file in files {
            read(file, cancel, |batch| lines.write(batch))?;
        }
        lines.finish()
    }

    /// Replaces the file with a new, empty one, because a runner may hold a link to the old one.
    pub(crate) fn clear(self, wanted: &StepFile, folder: &Path) -> Result<()> {
        let path = folder.join(&wanted.name);
        let cleared = fs::remove_file(&path).and_then(|()| File::create(&path));
        cleared.map(drop).or_cannot("replace", &path)
    }
}

impl Write for SideFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.charge.grow(bytes.len() as u64)).map_err(io::Error::other)?;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
