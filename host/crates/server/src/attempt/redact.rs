//! Keeps the host's paths and addresses out of what a tenant sees.

use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, ErrorKind, replace_path};
use mrhost_store::{UPLOAD, upload_place};

use super::Launch;
use crate::folder::JobFolder;

const HIDDEN: &str = "…";

pub(super) struct Redactor {
    /// Each pair is a real path and the name to show for it. The longest path comes first.
    names: Vec<(String, String)>,
    uploads: PathBuf,
    /// The job uses a cluster or a remote store, whose errors could reveal anything.
    is_remote: bool,
}

impl Redactor {
    pub(super) fn new(launch: &Launch, folder: &JobFolder) -> Self {
        let mounts = launch.mounts.iter().filter(|mount| mount.name != UPLOAD);
        let own = [
            (folder.files(), format!("job://{}", launch.id)),
            (launch.state.clone(), HIDDEN.into()),
        ];
        let all = mounts
            .map(|mount| (mount.root.clone(), mount.name.clone()))
            .chain(own);
        let mut names: Vec<(String, _)> = all
            .map(|(real, name)| (real.to_string_lossy().trim_end_matches('/').into(), name))
            .collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.0.len()));
        Self {
            is_remote: names.iter().any(|name| name.0.contains("://"))
                || launch
                    .description
                    .flags
                    .iter()
                    .any(|setting| setting.name == "runner"),
            names,
            uploads: folder.work("uploads"),
        }
    }

    /// Replaces the real paths of the job's folders with the names that the tenant knows.
    pub(super) fn text(&self, text: &str) -> String {
        let text = (self.names.iter()).fold(text.to_owned(), |text, (real, name)| {
            replace_path(&text, real, name)
        });
        text.replace(UPLOAD, "")
    }

    /// Does what `text` does, and hides any other host path or URL in the host's own messages.
    pub(super) fn host_text(&self, text: &str) -> String {
        let text = self.text(text);
        let words = text
            .split_inclusive([' ', '\n', '(', ')', '\'', '"', '=', ','])
            .map(|word| {
                let path = word.trim_end_matches([' ', '\n', '(', ')', '\'', '"', '=', ',', ':']);
                match self.is_hosts(path) {
                    true => word.replacen(path, HIDDEN, 1),
                    false => word.into(),
                }
            });
        words.collect()
    }

    fn is_hosts(&self, word: &str) -> bool {
        if let Some((scheme, rest)) = word.split_once("://") {
            return !rest.is_empty() && !["dataset", "job", "step"].contains(&scheme);
        }
        let top: PathBuf = Path::new(word).components().take(2).collect();

        word.starts_with('/') && word.len() > 1 && top.exists() && !self.is_in_uploads(word)
    }

    /// Ignores what follows a `:` or a `*`, which is a split's range or the rest of a glob.
    fn is_in_uploads(&self, word: &str) -> bool {
        let path = word.split([':', '*']).next().unwrap_or(word);
        self.uploads.join(upload_place(path.as_ref())).exists()
    }

    pub(super) fn error(&self, error: &Error) -> Error {
        match error.kind() {
            ErrorKind::Io if self.is_remote => {
                let headline = error.message().split(": ").next().unwrap_or_default();
                Error::new(ErrorKind::Io, self.host_text(headline))
                    .with_help("the server's operator finds the cause in its log")
            }
            ErrorKind::Io | ErrorKind::Usage => error.clone().edited(|text| self.host_text(text)),
            _ => error.clone().edited(|text| self.text(text)),
        }
    }
}
