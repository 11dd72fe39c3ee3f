//! Keeps the host's paths and addresses out of what a tenant sees.
//!
//! Only the host's own words are edited. Guests know no host path, so what they say stays as it is,
//! and so do records, quoted values and the words of the submission.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, ErrorKind, replace_path};
use mrhost_store::{UPLOAD, upload_place};
use serde_json::Value;

use super::Launch;
use crate::folder::JobFolder;

const HIDDEN: &str = "…";
const SEPARATORS: [char; 8] = [' ', '\n', '(', ')', '\'', '"', '=', ','];
/// Tenants know the paths that start with these.
const KNOWN_SCHEMES: [&str; 4] = ["dataset://", "job://", "step://", UPLOAD];

/// Returns the words in `value` that could be taken for a path or a URL.
pub(super) fn words_in(value: &Value) -> BTreeSet<String> {
    match value {
        Value::String(text) => {
            let words = text.split(SEPARATORS).map(bare);
            (words.filter(|word| word.contains('/')).map(String::from)).collect()
        }
        Value::Array(items) => items.iter().flat_map(words_in).collect(),
        Value::Object(fields) => fields.values().flat_map(words_in).collect(),
        _ => BTreeSet::new(),
    }
}

/// Returns `word` without the punctuation that follows it.
fn bare(word: &str) -> &str {
    word.trim_end_matches(|last| SEPARATORS.contains(&last) || ":;".contains(last))
}

pub(super) struct Redactor {
    /// Each pair is a real path and the name to show for it. The longest path comes first.
    names: Vec<(String, String)>,
    own_words: BTreeSet<String>,
    /// The job's folder has its id in its path, so no text of the tenant's holds that by chance.
    folder: String,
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
            own_words: launch.own_words.clone(),
            folder: folder.0.to_string_lossy().into(),
            uploads: folder.work("uploads"),
        }
    }

    /// Replaces the real paths of the job's folders with the names that the tenant knows.
    pub(super) fn text(&self, text: &str) -> String {
        self.edit_hosts_words(text, |words| self.rename(words))
    }

    /// Does what `text` does, and hides any other host path or URL in the host's own messages.
    pub(super) fn host_text(&self, text: &str) -> String {
        let hide = |word: &str| match self.is_hosts(bare(word)) {
            true => word.replacen(bare(word), HIDDEN, 1),
            false => word.into(),
        };
        self.edit_hosts_words(text, |words| {
            (self.rename(words).split_inclusive(SEPARATORS).map(hide)).collect()
        })
    }

    /// Does what `text` does, except between double quotes, where a message about data has a value.
    fn data_text(&self, text: &str) -> String {
        let (mut is_escaped, mut is_quoted) = (false, true);
        let pieces = text.split_inclusive(move |character: char| {
            let is_quote = character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            is_quote
        });
        let edit = |piece: &str| {
            is_quoted = !is_quoted;
            match is_quoted && piece.ends_with('"') {
                true => piece.into(),
                false => self.text(piece),
            }
        };
        pieces.map(edit).collect()
    }

    /// Applies `edit` to each run of words that are not the tenant's. A path may span several.
    fn edit_hosts_words(&self, text: &str, edit: impl Fn(&str) -> String) -> String {
        let (mut edited, mut hosts) = (String::new(), String::new());
        for word in text.split_inclusive(SEPARATORS) {
            // The tenant's word may also be the start of a folder's path that has a blank in it.
            let starts_a_path = || {
                self.names
                    .iter()
                    .any(|name| name.0.starts_with(word) && word.ends_with(SEPARATORS))
            };
            let is_known = KNOWN_SCHEMES.iter().any(|scheme| word.starts_with(scheme));
            if is_known || (self.own_words.contains(bare(word)) && !starts_a_path()) {
                edited += &edit(&std::mem::take(&mut hosts));
                edited += word.strip_prefix(UPLOAD).unwrap_or(word);
            } else {
                hosts += word;
            }
        }
        edited + &edit(&hosts)
    }

    fn rename(&self, text: &str) -> String {
        let text = (self.names.iter()).fold(text.to_owned(), |text, (real, name)| {
            replace_path(&text, real, name)
        });
        text.replace(UPLOAD, "")
    }

    fn is_hosts(&self, word: &str) -> bool {
        if let Some((_, rest)) = word.split_once("://") {
            let is_known = KNOWN_SCHEMES.iter().any(|scheme| word.starts_with(scheme));
            return !rest.is_empty() && !is_known;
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
        let copy = error.clone();
        let shown = match error.kind() {
            ErrorKind::Io if self.is_remote => {
                Error::new(ErrorKind::Io, self.host_text(error.without_reason()))
                    .with_help("the server's operator finds the cause in its log")
            }
            ErrorKind::Io | ErrorKind::Usage => copy.edited(|text| self.host_text(text)),
            ErrorKind::Guest => {
                let edited = copy.edited_except(&["cause", "stack", "log"], |text| self.text(text));
                // The guest may have written the remedy too.
                let help = error.help().map(|help| help.replace(UPLOAD, ""));
                help.into_iter().fold(edited, Error::with_help)
            }
            _ => copy.edited_except(&["value", "stack", "log"], |text| self.data_text(text)),
        };
        // The host writes some causes too, as when it cannot load a module.
        shown.edited(|text| replace_path(text, &self.folder, HIDDEN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor(submitted: &str) -> Redactor {
        let names = [
            ("/var/state", HIDDEN),
            ("/var/my data", "dataset://mine"),
            ("/data", "dataset://data"),
        ];
        Redactor {
            names: names.map(|(real, name)| (real.into(), name.into())).into(),
            own_words: words_in(&submitted.into()),
            folder: "/var/state".into(),
            uploads: "/var/state/uploads".into(),
            is_remote: false,
        }
    }

    #[test]
    fn the_hosts_paths_are_renamed_or_hidden() {
        let text = "cannot copy /data/a (/var/my data/b) to \"/var/state/c\": /usr/d, s3://e/f";
        let expected = "cannot copy dataset://data/a (dataset://mine/b) to \"…/c\": …, …";
        assert_eq!(redactor("/var/my / /usr").host_text(text), expected);
    }

    #[test]
    fn the_tenants_words_stay() {
        let redactor = redactor("url = 'https://a.example/b' or path = '/data/x'");
        let text = "'https://a.example/b' '/data/x' /database /data.csv dataset://data/upload://a";
        assert_eq!(redactor.host_text(text), text);
        assert_eq!(redactor.host_text("upload:///data/a: no"), "/data/a: no");
    }

    #[test]
    fn what_guests_and_records_say_stays() {
        let said = "/data/a upload://b https://c.example";
        let of_guest = Error::guest("it failed on upload://in")
            .with_detail("cause", said)
            .with_detail("log", said)
            .with_help("read /data");
        let shown = redactor("").error(&of_guest);
        assert_eq!(
            shown.to_string(),
            of_guest.to_string().replace("upload://in", "in")
        );

        let of_data = Error::data(r#"/data/a has "\" /data/b" in /data/c, or "/var/state/d""#);
        assert_eq!(
            redactor("").error(&of_data).message(),
            r#"dataset://data/a has "\" /data/b" in dataset://data/c, or "…/d""#
        );
    }
}
