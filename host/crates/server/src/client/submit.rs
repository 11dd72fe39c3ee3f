//! Sends a job and those of its files that the server lacks, and sees it through as `run` would.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_core::event::{self, Event};
use mrhost_core::hash::{Sha256, hex};
use mrhost_core::stream::CancellableReader;
use mrhost_engine::submission::{LocalJob, Output};
use mrhost_engine::{Job, report};
use reqwest::Method;
use reqwest::blocking::Body;
use serde_json::Value;

use super::connection::parse;
use super::{Client, Finished};
use crate::protocol::{JobDetail, Submission, SubmittedFile, random_hex};

/// The server may remove an upload to make room for the next, before the job holds them all.
const MAX_UPLOAD_ROUNDS: usize = 3;

/// A job that the server has accepted.
pub struct Submitted {
    pub id: String,
    local: LocalJob,
}

struct Upload {
    name: String,
    path: PathBuf,
    /// This is the length that was hashed. A log may have grown since.
    length: u64,
}

impl Client {
    /// A job that `is_detached` keeps its result as a folder, for `jobs fetch`.
    pub fn submit(&self, job: &Job, name: Option<&str>, is_detached: bool) -> Result<Submitted> {
        let local = LocalJob::of(job)?;
        let mut flags = BTreeMap::<_, Vec<Value>>::new();
        for flag in &local.description.flags {
            (flags.entry(flag.name.clone()).or_default()).push(flag.value.clone().into());
        }
        if matches!(local.output, Output::Printed) && !is_detached {
            flags.insert("output".into(), vec!["-".into()]);
        }
        if is_detached
            && (matches!(local.output, Output::Folder(_) | Output::File(_))
                || !local.reports.is_empty())
        {
            let message = "--detach writes nothing here: mrhost jobs fetch gets the result";
            event::warn(&self.observer, message);
        }
        let (files, uploads) = self.hash_files(&local)?;
        let file = &local.description.file;
        let submission = Submission {
            name: name.map(String::from),
            flags: flags
                .into_iter()
                .map(|(name, value)| (name, value.into()))
                .collect(),
            job_file: (file.place.is_some() || !file.inputs.is_empty()).then(|| file.clone()),
            files,
        };
        let accepted = Arc::new(OnceLock::new());
        let id = Arc::clone(&accepted);
        let sent = self.interruptibly(move |this| {
            let job = this.send_job(&submission, &uploads)?;
            Ok(id.get_or_init(|| job.summary.id).clone())
        });
        let id =
            sent.inspect_err(|_| accepted.get().into_iter().for_each(|id| self.abandon(id)))?;
        Ok(Submitted { id, local })
    }

    fn hash_files(&self, job: &LocalJob) -> Result<(Vec<SubmittedFile>, BTreeMap<String, Upload>)> {
        let (mut files, mut uploads) = (Vec::new(), BTreeMap::new());
        for (name, path) in &job.files {
            let hash = |path: &PathBuf| {
                let mut hasher = Sha256::default();
                let length = CancellableReader::open(path, &job.cancel).and_then(|file| {
                    io::copy(
                        &mut io::BufReader::with_capacity(1 << 18, file),
                        &mut hasher,
                    )
                });
                let upload = Upload {
                    length: length.or_cannot("read", name.as_ref())?,
                    name: name.clone(),
                    path: path.clone(),
                };
                let sha256 = hex(&hasher.finish());
                uploads.insert(sha256.clone(), upload);
                Ok::<_, Error>(sha256)
            };
            files.push(SubmittedFile {
                path: name.clone(),
                sha256: path.as_ref().map(hash).transpose()?,
            });
        }
        Ok((files, uploads))
    }

    fn send_job(&self, job: &Submission, uploads: &BTreeMap<String, Upload>) -> Result<JobDetail> {
        let (key, mut rounds) = (random_hex(16), 0);
        let body = serde_json::to_vec(job).expect("a submission's keys are all strings");
        loop {
            self.cancel.check()?;
            let request = || {
                Ok((self.request(Method::POST, self.url(&["jobs"])))
                    .header("content-type", "application/json")
                    .header("idempotency-key", &key)
                    .body(body.clone()))
            };
            let refusal = match self.bytes(request)? {
                Ok(accepted) => return parse(&accepted),
                Err(it) if it.missing.is_empty() || rounds == MAX_UPLOAD_ROUNDS => {
                    return Err(it.into());
                }
                Err(refusal) => refusal,
            };
            rounds += 1;
            let missing =
                (refusal.missing.iter()).filter_map(|digest| uploads.get_key_value(digest));
            (self.observer)(Event::Phase {
                name: "upload",
                total: missing.clone().map(|(_, upload)| upload.length).sum(),
            });
            for (sha256, upload) in missing {
                let sent = self.upload(sha256, upload);
                sent.map_err(|error| error.within(format_args!("cannot upload {}", upload.name)))?;
            }
        }
    }

    fn upload(&self, sha256: &str, upload: &Upload) -> Result<()> {
        // A large upload asks first, as a refusal during the body can look like a lost connection.
        let mut check = self.url(&["uploads", sha256]);
        (check.query_pairs_mut()).append_pair("bytes", &upload.length.to_string());
        let request = || {
            if upload.length > 1 << 20
                && let Err(refusal) = self.bytes(|| Ok(self.request(Method::GET, check.clone())))?
                && refusal.code != "not-found"
            {
                return Err(refusal.into());
            }
            let file = File::open(&upload.path).or_cannot("read", upload.name.as_ref())?;
            if file
                .metadata()
                .is_ok_and(|metadata| metadata.len() < upload.length)
            {
                return Err(Error::data("it has changed since the job was described"));
            }
            let counted = Counted(file.take(upload.length), self.clone());
            Ok((self.request(Method::PUT, self.url(&["uploads", sha256])))
                .timeout(Duration::from_secs(24 * 3600))
                .body(Body::sized(counted, upload.length)))
        };
        Ok(self.bytes(request)?.map(drop)?)
    }

    /// Follows the job, and delivers its result and reports. An interruption cancels it.
    pub fn complete(&self, submitted: Submitted) -> Result<Finished> {
        let id = submitted.id.clone();
        let completed = self.interruptibly(move |this| {
            let Submitted { id, local } = submitted;
            let job = this.wait_for_end(&id)?;
            let delivered = Finished::of(job).and_then(|job| {
                match &local.output {
                    Output::Printed => this.print(&job.0.summary),
                    Output::Folder(folder) => this.download(&job.0.summary, folder),
                    Output::File(file) => this.download_file(&job.0.summary, file),
                    Output::Dataset => Ok(()),
                }
                .map_err(|error| error.or_help(&format!("mrhost jobs fetch {id} tries again")))?;
                Ok(job)
            });
            for path in &local.reports {
                if let Err(error) = this.save_report(&id, path) {
                    let message = format!("no report was written: {}", error.message());
                    event::warn(&this.observer, &message);
                }
            }
            delivered
        });
        if self.cancel.check().is_err() && completed.is_err() {
            self.abandon(&id);
        }
        completed
    }

    fn save_report(&self, id: &str, path: &Path) -> Result<()> {
        let mut url = self.url(&["jobs", id, "report"]);
        url.set_query(report::is_page(path).then_some("format=html"));
        let bytes = self.bytes(|| Ok(self.request(Method::GET, url.clone())))??;
        report::write_file(path, String::from_utf8_lossy(&bytes).into(), &self.cancel)
    }

    fn abandon(&self, id: &str) {
        let answer = self
            .cancellation(id)
            .send()
            .and_then(|answer| answer.bytes());
        match answer.ok().and_then(|bytes| parse(&bytes).ok()) {
            Some(job) => self.warn_of_end(&job),
            None => {
                let message = format!("the job may still run: mrhost jobs cancel {id} stops it");
                event::warn(&self.observer, &message);
            }
        }
    }
}

/// Shows an upload's progress.
struct Counted(io::Take<File>, Client);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.cancel.check().map_err(io::Error::other)?;
        let count = self.0.read(buffer)?;
        (self.1.observer)(Event::Progress {
            amount: count as u64,
        });
        Ok(count)
    }
}
