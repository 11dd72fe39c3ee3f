//! What a caller can do with jobs.

use std::fs::File;
use std::io::Read;

use axum::http::StatusCode;
use mrhost_core::threads::lock;

use super::Shared;
use super::admission::{Admitted, admit};
use super::config::Tenant;
use super::database::jobs::Outcome;
use super::database::tokens::{self, Token};
use super::database::{Connection, audit, jobs, storage};
use super::error::{ApiError, ApiResult};
use super::queue::Ticket;
use super::scheduler::cancellation;
use super::storage::age_uploads;
use crate::protocol::{JobDetail, JobSummary, State, Submission, random_hex};

impl Token {
    pub(crate) fn sees(&self, tenant: &str) -> bool {
        self.is_operator || self.tenant.as_deref() == Some(tenant)
    }

    /// Returns the job, unless it is another tenant's.
    pub(crate) fn job(&self, db: &Connection, id: &str) -> ApiResult<JobSummary> {
        let job = jobs::find(db, id)?.filter(|job| self.sees(&job.tenant));
        job.ok_or_else(|| ApiError::no_job(id))
    }
}

impl Shared {
    pub(crate) fn tenant_of<'a>(&'a self, token: &Token) -> ApiResult<(&'a str, &'a Tenant)> {
        let found = token
            .tenant
            .as_ref()
            .and_then(|name| self.config.tenants.get_key_value(name));
        found
            .map(|(name, tenant)| (name.as_str(), tenant))
            .ok_or_else(|| {
                ApiError::new(
                    StatusCode::FORBIDDEN,
                    "this token is no tenant's, so it cannot submit",
                )
                .with_help("mrhost token create TENANT makes one that can")
            })
    }

    pub(crate) fn job_detail(&self, token: &Token, id: &str) -> ApiResult<JobDetail> {
        self.database
            .read(|db| jobs::detail(db, self.with_waiting(token.job(db, id)?)))
    }

    /// Returns the job's id, and whether the job is new. `key` makes a repeated request safe.
    pub(crate) fn submit(
        &self,
        token: &Token,
        name: &str,
        submission: &Submission,
        key: Option<&str>,
    ) -> ApiResult<(String, bool)> {
        let gone = || ApiError::conflict(format!("there is no longer a tenant {name}"));
        let tenant = self.config.tenants.get(name).ok_or_else(gone)?;
        let text = serde_json::to_string(submission)?;
        let hash = tokens::hash(&text);
        let repeated = |db: &Connection| match key
            .map(|key| jobs::requested(db, name, key))
            .transpose()?
            .flatten()
        {
            Some((_, earlier)) if earlier != hash => Err(ApiError::conflict(
                "this Idempotency-Key has started another job",
            )),
            found => Ok(found.map(|(id, _)| id)),
        };
        if let Some(id) = self.database.read(repeated)? {
            return Ok((id, false));
        }
        if lock(&self.queue).is_draining {
            return Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server is stopping",
            ));
        }
        let job = admit(submission, tenant, &self.config)?;
        // Checking in a read first keeps most refusals away from the database's one writer.
        self.database
            .read(|db| self.check_needs(db, name, tenant, &job))?;
        self.check_modules(name, &job)?;
        self.make_room(name, tenant, text.len() as u64, |digest| {
            job.files.values().flatten().any(|own| own == digest)
        })?;
        let ticket = Ticket {
            id: random_hex(8),
            tenant: name.into(),
            cores: job.cores,
            memory: job.memory,
        };
        let earlier = self.database.write(|db| {
            if let Some(id) = repeated(db)? {
                return Ok(Some(id));
            }
            self.check_needs(db, name, tenant, &job)?;
            jobs::add(db, &ticket, &job, &text, (key, &hash))?;
            for needed in job.files.values().flatten().chain(&job.jobs) {
                storage::need(db, &ticket.id, name, needed)?;
            }
            let subject = format!("{} {}", ticket.id, job.name);
            audit::record(db, Some(name), Some(&token.id), "submit", &subject).map(|()| None)
        })?;
        Ok(earlier.map(|id| (id, false)).unwrap_or_else(|| {
            self.enqueue(ticket.clone(), false);
            (ticket.id, true)
        }))
    }

    fn check_needs(
        &self,
        db: &Connection,
        name: &str,
        tenant: &Tenant,
        job: &Admitted,
    ) -> ApiResult<()> {
        if jobs::queued_count(db, name)? >= tenant.max_queued {
            let message = format!("your queue is full: max-queued is {}", tenant.max_queued);
            return Err(
                ApiError::quota(message).with_help("wait for a job to start, or cancel one")
            );
        }
        for id in &job.jobs {
            let earlier = jobs::find(db, id)?.filter(|job| job.tenant == name);
            let why = match earlier.ok_or_else(|| ApiError::no_job(id))? {
                it if it.state != State::Succeeded => format!("it is {}", it.state.name()),
                it if it.removed => "it has been removed".into(),
                it if !it.output.starts_with("job://") => format!("it is in {}", it.output),
                _ => continue,
            };
            return Err(ApiError::conflict(format!(
                "job://{id} is no result to read: {why}"
            )));
        }
        let (folder, mut missing) = (self.folder.uploads(name), Vec::new());
        for sha256 in job.files.values().flatten() {
            if storage::upload_bytes(db, name, sha256)?.is_none() || !folder.join(sha256).is_file()
            {
                missing.push(sha256.clone());
            }
        }
        missing.sort();
        missing.dedup();
        match missing.is_empty() {
            true => Ok(()),
            false => Err(ApiError::missing_uploads(missing)),
        }
    }

    /// Refuses an upload of Python source, if the server takes none. The job reports any other fault
    /// of a module, as `run` would.
    fn check_modules(&self, tenant: &str, job: &Admitted) -> ApiResult<()> {
        match self.python_source(tenant, job)? {
            Some((path, Some(_))) if self.python.is_none() => Err(ApiError::no_python(path)),
            _ => Ok(()),
        }
    }

    /// Returns a module of the job that may be Python source. Only an upload is opened to tell.
    pub(crate) fn python_source<'a>(
        &self,
        tenant: &str,
        job: &'a Admitted,
    ) -> ApiResult<Option<&'a (String, Option<String>)>> {
        for module in job.modules.iter().filter(|it| it.0.ends_with(".py")) {
            let mut start = Vec::new();
            if let Some(sha256) = &module.1 {
                let file = File::open(self.folder.uploads(tenant).join(sha256))?;
                file.take(4).read_to_end(&mut start)?;
            }
            if start != b"\0asm" {
                return Ok(Some(module));
            }
        }
        Ok(None)
    }

    pub(crate) fn rerun(
        &self,
        token: &Token,
        id: &str,
        key: Option<&str>,
    ) -> ApiResult<(String, bool)> {
        let (job, submission) = self.submission(token, id)?;
        self.submit(token, &job.tenant, &submission, key)
    }

    /// Returns the job, and the request that made it.
    pub(crate) fn submission(
        &self,
        token: &Token,
        id: &str,
    ) -> ApiResult<(JobSummary, Submission)> {
        let (job, submission) = self
            .database
            .read(|db| Ok((token.job(db, id)?, jobs::submission(db, id)?)))?;
        let removed = || {
            ApiError::conflict(format!("job {id} has been removed")).with_help("submit it again")
        };
        Ok((job, submission.ok_or_else(removed)?))
    }

    pub(crate) fn cancel(&self, token: &Token, id: &str) -> ApiResult<()> {
        if self
            .database
            .read(|db| token.job(db, id))?
            .state
            .has_ended()
        {
            return Ok(());
        }
        let job = self.database.write(|db| {
            let job = token.job(db, id)?;
            audit::record(db, Some(&job.tenant), Some(&token.id), "cancel", id)?;
            jobs::mark_cancelled(db, id)?;
            if job.state == State::Queued {
                let outcome = Outcome::failed(&cancellation(db, &job.tenant, id)?);
                jobs::finish(db, id, &outcome, self.folder.job(id).bytes())?;
            }
            Ok(job)
        })?;
        if job.state == State::Queued {
            lock(&self.queue).remove(&job.tenant, id);
            self.queue_changed.notify_all();
            self.forget(id);
        } else if let Some(active) = self.active_job(id) {
            active.stop();
        }
        Ok(())
    }

    pub(crate) fn remove(&self, token: &Token, id: &str) -> ApiResult<()> {
        self.remove_results(|db| {
            let job = token.job(db, id)?;
            if !job.state.has_ended() {
                return Err(ApiError::conflict(format!("job {id} has not ended"))
                    .with_help("cancel it first"));
            }
            if storage::is_needed(db, &job.tenant, id)? {
                return Err(ApiError::conflict(format!(
                    "a job that has not ended reads job://{id}"
                )));
            }
            if job.removed {
                return Ok(Vec::new());
            }
            audit::record(db, Some(&job.tenant), Some(&token.id), "remove", id)?;
            if let Some(submission) = jobs::submission(db, id)? {
                age_uploads(db, &job.tenant, &submission)?;
            }
            Ok(vec![job.id])
        })
        .map(drop)
    }
}
