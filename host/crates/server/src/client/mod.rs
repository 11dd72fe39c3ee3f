//! The job server's client, for `mrhost submit` and `mrhost jobs`.

mod connection;
mod fetch;
mod follow;
mod submit;

use std::path::Path;
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;

pub use connection::Client;
pub use submit::Submitted;

use mrhost_core::error::{Error, Result};
use mrhost_core::event;
use mrhost_core::start::Start;
use mrhost_engine::submission::OutputFolder;
use mrhost_store::Stores;

use crate::protocol::{JobDetail, JobSummary, Page, State};

/// Whoever cancels a job learns this soon that the server does not answer.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

/// A job that has succeeded.
pub struct Finished(JobDetail);

impl Finished {
    pub fn seconds(&self) -> f64 {
        self.0.seconds.unwrap_or_default()
    }

    pub fn start(&self) -> Option<&Start> {
        self.0.start.as_ref()
    }

    pub fn compiled_share(&self) -> Option<f64> {
        self.0.compiled_share
    }

    pub fn counters(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.counters.iter()
    }

    fn of(job: JobDetail) -> Result<Self> {
        match job.failure {
            Some(failure) => Err(failure.into()),
            None => Ok(Self(job)),
        }
    }
}

impl Client {
    pub fn job(&self, id: &str) -> Result<Value> {
        self.json(Method::GET, self.url(&["jobs", id]))
    }

    pub fn report(&self, id: &str) -> Result<Value> {
        self.json(Method::GET, self.url(&["jobs", id, "report"]))
    }

    /// Warns if the job had succeeded or failed already.
    pub fn cancel_job(&self, id: &str) -> Result<()> {
        let answer = self.bytes(|| Ok(self.cancellation(id)));
        let unsure = |error: Error| error.within("the job may still run");
        self.warn_of_end(&connection::parse(&answer.map_err(unsure)??)?);
        Ok(())
    }

    fn cancellation(&self, id: &str) -> RequestBuilder {
        (self.request(Method::POST, self.url(&["jobs", id, "cancel"]))).timeout(CANCEL_TIMEOUT)
    }

    fn warn_of_end(&self, job: &JobSummary) {
        if matches!(job.state, State::Succeeded | State::Failed) {
            let message = format!("the job has already {}", job.state.name());
            event::warn(&self.observer, &message);
        }
    }

    /// Frees the uploads and kept map output of `tenant`, or of the token's own, and gives its usage.
    pub fn free(&self, tenant: Option<&str>) -> Result<Value> {
        let mut url = self.url(&["usage", "free"]);
        (url.query_pairs_mut()).extend_pairs(tenant.map(|name| ("tenant", name)));
        self.json(Method::POST, url)
    }

    pub fn remove_result(&self, id: &str) -> Result<Value> {
        self.json(Method::DELETE, self.url(&["jobs", id, "files"]))
    }

    /// Returns the first `most` items of a paged list.
    pub fn list(&self, path: &[&str], query: &[(&str, &str)], most: usize) -> Result<Vec<Value>> {
        let (mut items, mut after) = (Vec::new(), None::<String>);
        while items.len() < most {
            let mut url = self.url(path);
            (url.query_pairs_mut().extend_pairs(query))
                .append_pair("limit", &(most - items.len()).min(1000).to_string())
                .extend_pairs(after.as_ref().map(|cursor| ("after", cursor)));
            let mut page: Page<Value> = self.json(Method::GET, url)?;
            items.append(&mut page.items);
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        Ok(items)
    }

    /// Writes the result to a new `folder`, or prints it.
    pub fn fetch(&self, id: &str, folder: Option<&Path>, overwrite: bool) -> Result<()> {
        let job: JobDetail = self.json(Method::GET, self.url(&["jobs", id]))?;
        if !job.summary.state.has_ended() {
            let message = format!("job {id} is still {}", job.summary.state.name());
            return Err(Error::data(message).with_help(format!("mrhost jobs wait {id}")));
        }
        let job = Finished::of(job)?.0.summary;
        let Some(folder) = folder else {
            return self.print(&job);
        };
        let stores = Stores::new(&Default::default(), &self.cancel, &self.observer);
        let folder = OutputFolder {
            location: stores.locate(folder)?,
            overwrite,
            reads: Vec::new(),
        };
        self.download(&job, &folder)
    }
}
