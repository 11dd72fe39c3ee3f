//! Looks at what a submission's paths name now, so that a form can refuse a mistake at its field.
//!
//! A job is accepted without this, since an earlier job in the queue may be about to write its input.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use mrhost_core::flag::PathKind;
use mrhost_engine::Setting;
use mrhost_engine::submission::{DATASET, OUTPUT_FLAGS};
use mrhost_io::input::{self, GLOB_MARKS};
use mrhost_store::{Location, as_submitted, upload_place};

use super::Shared;
use super::admission::{Admitted, admit};
use super::database::tokens::Token;
use super::error::{ApiError, ApiResult};
use super::place::{self, Place, TIMEOUT};
use crate::protocol::Submission;

impl Shared {
    pub(crate) fn check_paths(&self, token: &Token, submission: &Submission) -> ApiResult<()> {
        let (name, tenant) = self.tenant_of(token)?;
        let job = admit(submission, tenant, &self.config)?;
        let check = Check {
            shared: self,
            token,
            tenant: name,
            job: &job,
        };
        // A flag may replace a job file's path. Without a file, the other lists hold named inputs.
        let has_file = submission.job_file.is_some();
        let mut description = job.description.clone();
        let lists = description.lists().into_iter();
        (lists.take(if has_file { 1 } else { usize::MAX }).flatten())
            .try_for_each(|setting| check.setting(setting).map_err(|it| it.about(&setting.name)))
    }
}

struct Check<'a> {
    shared: &'a Shared,
    token: &'a Token,
    tenant: &'a str,
    job: &'a Admitted,
}

impl Check<'_> {
    fn setting(&self, setting: &Setting) -> ApiResult<()> {
        let Some((kind, path)) = setting.path() else {
            return Ok(());
        };
        match (kind, self.place(path)?) {
            (PathKind::Input, Some(place)) => check_input(&place),
            (PathKind::Output, Some(place)) => self.output(&place),
            (PathKind::Module, Some(place)) => {
                let (content, _) = existing_file(&place)?.read("read")?;
                self.module(path.as_ref(), content)
            }
            (PathKind::Module, None) => self.uploaded_module(as_submitted(path.as_ref())),
            (PathKind::Read, Some(place)) => existing_file(&place).map(drop),
            _ => Ok(()),
        }
    }

    /// Returns `None` for an upload or a step's output.
    fn place(&self, path: &str) -> ApiResult<Option<Place>> {
        let split = |scheme| {
            let address = path.strip_prefix(scheme)?;
            Some(address.split_once('/').unwrap_or((address, "")))
        };
        if let Some((name, rest)) = split(DATASET) {
            return self.shared.in_dataset(self.token, name, rest).map(Some);
        }
        let Some((id, rest)) = split("job://") else {
            return Ok(None);
        };
        let none = || ApiError::conflict(format!("job://{id} is no result to read"));
        let result = self.shared.result(self.token, id)?.ok_or_else(none)?;
        result.below(rest).map(Some)
    }

    fn output(&self, place: &Place) -> ApiResult<()> {
        let says_what_to_do = |setting: &Setting| {
            OUTPUT_FLAGS[1..].contains(&&*setting.name) && setting.value != "false"
        };
        if self.job.description.flags.iter().any(says_what_to_do) {
            return Ok(());
        }
        let Some((location, root)) = place.find()? else {
            return Ok(());
        };
        match place::walk(&location, root, place::is_listed, 1)?.is_empty() {
            true => Ok(()),
            false => Err(ApiError::invalid(format!("{} already exists", place.path))
                .with_help("give a new name, or set --overwrite or --append")),
        }
    }

    fn module(&self, name: &Path, content: impl Read) -> ApiResult<()> {
        let mut start = Vec::new();
        content.take(4).read_to_end(&mut start)?;
        let (is_python, name) = (
            name.extension().is_some_and(|end| end == "py"),
            name.display(),
        );
        match (is_python, &self.shared.python) {
            _ if start == b"\0asm" => Ok(()),
            (true, Some(_)) => Ok(()),
            (true, None) => Err(ApiError::no_python(name)),
            (false, _) => Err(ApiError::invalid(format!(
                "{name} is neither a .py file nor a .wasm module"
            ))),
        }
    }

    fn uploaded_module(&self, name: &Path) -> ApiResult<()> {
        let sha256 = self.job.files.get(&upload_place(name)).cloned().flatten();
        let path = sha256.map(|it| self.shared.folder.uploads(self.tenant).join(it));
        // A file that has not come yet is checked when the request is repeated.
        match path.and_then(|path| File::open(path).ok()) {
            Some(content) => self.module(name, content),
            None => Ok(()),
        }
    }
}

fn missing(place: &Place) -> ApiError {
    ApiError::not_found(format!("{} does not exist", place.path))
}

fn check_input(place: &Place) -> ApiResult<()> {
    match place.find()? {
        Some(_) => Ok(()),
        None if place.path.contains(GLOB_MARKS) => {
            input::roots(&place.locate(Some(TIMEOUT))?, &Default::default())?;
            Ok(())
        }
        None => Err(missing(place)),
    }
}

fn existing_file(place: &Place) -> ApiResult<Location> {
    match place.find()?.ok_or_else(|| missing(place))? {
        (_, entry) if entry.is_folder() => Err(ApiError::invalid(format!(
            "{} is a folder, not a file",
            place.path
        ))),
        (location, _) => Ok(location),
    }
}
