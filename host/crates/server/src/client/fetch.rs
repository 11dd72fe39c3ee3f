//! Downloads or prints a job's result. A downloaded folder appears whole or not at all.

use std::io::{self, Read, Write};
use std::path::Path;

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::event::{Event, warn};
use mrhost_core::terminal;
use mrhost_engine::submission::{OutputFile, OutputFolder};
use mrhost_store::{OutputTarget, SUCCESS, WriteMode};
use reqwest::Method;

use super::Client;
use super::connection::Outage;
use crate::protocol::{FileEntry, JobSummary};

impl Client {
    fn files_of(&self, job: &JobSummary) -> Result<Vec<FileEntry>> {
        let id = &job.id;
        let is_kept = job.output.starts_with("job://");
        if job.removed && is_kept {
            return Err(
                Error::data(format!("the result of job {id} has been removed"))
                    .with_help("submit the job again"),
            );
        }
        let files = self.list(&["jobs", id, "files"], &[], usize::MAX)?;
        let files: Vec<FileEntry> =
            serde_json::from_value(files.into()).or_cannot("list", job.output.as_ref())?;
        if files.is_empty() && !is_kept {
            let message = format!("job {id} wrote to {}, which has no files now", job.output);
            return Err(Error::data(message));
        }
        let is_outside = |file: &&FileEntry| {
            file.name
                .split('/')
                .any(|part| ["", ".", ".."].contains(&part))
        };
        match files.iter().find(is_outside) {
            Some(file) => Err(Error::data(format!(
                "the server lists a file {}",
                file.name
            ))),
            None => Ok(files),
        }
    }

    pub(super) fn print(&self, job: &JobSummary) -> Result<()> {
        let mut files = self.files_of(job)?;
        let is_output = |file: &FileEntry| job.output.ends_with(&format!("/{}", file.name));
        let is_one_file = job.printed || matches!(&files[..], [file] if is_output(file));
        if !is_one_file {
            files.retain(|file| file.name != SUCCESS);
            let has_header = |name: &str| {
                (name.split('.').skip(1)).any(|extension| {
                    ["csv", "parquet", "avro", "arrow", "seq"].contains(&extension)
                })
            };
            let help = format!("name a folder: mrhost jobs fetch {} DIR", job.id);
            let parts = files.iter().filter(|file| file.name.starts_with("part-"));
            let is_partitioned = files.iter().any(|file| file.name.contains('='));
            if is_partitioned || parts.skip(1).any(|file| has_header(&file.name)) {
                return Err(Error::usage("this result's files cannot be joined").with_help(help));
            }
            if let Some(other) = files.iter().find(|file| !file.name.starts_with("part-")) {
                warn(
                    &self.observer,
                    &format!("{} is left out; {help}", other.name),
                );
            }
            files.retain(|file| file.name.starts_with("part-"));
        }
        (self.observer)(Event::Printing);
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                Error::new(ErrorKind::OutputClosed, "standard output was closed")
            }
            _ => Error::io("write to", "standard output".as_ref(), &error),
        };
        let mut out = terminal::guard_stdout(io::stdout());
        for file in &files {
            self.read_file(job, file, |bytes| out.write_all(bytes).map_err(failed))?;
        }
        out.flush().map_err(failed)
    }

    pub(super) fn download(&self, job: &JobSummary, folder: &OutputFolder) -> Result<()> {
        let files = self.files_of(job)?;
        (self.observer)(Event::Phase {
            name: "download",
            total: files.iter().filter_map(|file| file.bytes).sum(),
        });
        let (store, path) = (&folder.location.store, &*folder.location.path);
        let lock = store.lock_output(&OutputTarget {
            path,
            mode: WriteMode::whole(folder.overwrite),
            inputs: &folder.reads,
        })?;
        for (file, number) in files.iter().filter(|file| file.name != SUCCESS).zip(0..) {
            let mut writer = store.stage(&lock.workspace(), number, &file.name)?;
            self.read_file(job, file, |bytes| {
                (self.observer)(Event::Progress {
                    amount: bytes.len() as u64,
                });
                (writer.write_all(bytes)).or_cannot("write", &Path::new(path).join(&file.name))
            })?;
            lock.commit_file(&writer.close()?)?;
        }
        lock.seal()?;
        self.cancel.check()?;
        lock.publish()
    }

    /// Downloads the result's parts, and joins them into one file.
    pub(super) fn download_file(&self, job: &JobSummary, output: &OutputFile) -> Result<()> {
        let mut files = self.files_of(job)?;
        files.retain(|file| file.name != SUCCESS);
        (self.observer)(Event::Phase {
            name: "download",
            total: files.iter().filter_map(|file| file.bytes).sum(),
        });
        let names = Vec::from_iter(files.iter().map(|file| &*file.name));
        let received = output.receive(&names, |index, take| {
            self.read_file(job, &files[index], |bytes| {
                (self.observer)(Event::Progress {
                    amount: bytes.len() as u64,
                });
                take(bytes)
            })
        });
        received.map_err(|error| {
            error.or_help(&format!(
                "mrhost jobs fetch {} DIR gets the result as a folder",
                job.id
            ))
        })
    }

    /// Downloads one file. After a lost connection it resumes from the last byte.
    fn read_file(
        &self,
        job: &JobSummary,
        file: &FileEntry,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let path: Vec<_> = ["jobs", &job.id, "files"]
            .into_iter()
            .chain(file.name.split('/'))
            .collect();
        let (length, mut done) = (file.bytes.unwrap_or(0), 0);
        let (mut buffer, mut outage) = (vec![0; 256 << 10], Outage::default());
        let mut version = None;
        while done < length {
            let request = || {
                let request = self.request(Method::GET, self.url(&path));
                Ok(request.header("range", format!("bytes={done}-")))
            };
            let response = self.send(request, &mut outage)??;
            if done > 0 && response.status() != reqwest::StatusCode::PARTIAL_CONTENT {
                return Err(Error::new(
                    ErrorKind::Io,
                    "the server cannot resume a download",
                ));
            }
            // Another job may replace a file in a dataset.
            let tag = response.headers().get(reqwest::header::ETAG).cloned();
            if *version.get_or_insert_with(|| tag.clone()) != tag
                || response
                    .content_length()
                    .is_some_and(|rest| rest != length - done)
            {
                let message = format!("{} has changed during the download", file.name);
                return Err(Error::data(message));
            }
            let mut body = response.take(length - done);
            while done < length {
                self.cancel.check()?;
                let lost = match body.read(&mut buffer) {
                    Ok(0) => io::ErrorKind::UnexpectedEof.into(),
                    Ok(count) => {
                        take(&buffer[..count])?;
                        (done, outage) = (done + count as u64, Outage::default());
                        continue;
                    }
                    Err(error) => error,
                };
                self.pause(&mut outage, self.lost(&lost))?;
                break;
            }
        }
        Ok(())
    }
}
