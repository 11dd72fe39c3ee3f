//! Questions about an input that come before its scan, and that only a parser can answer.
//!
//! With a jail, the job's own process parses no input, so a jailed process answers them.

use std::ffi::OsString;
use std::path::Path;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_store::{StoredFile, Stores, Version};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::table::{FolderSpec, Start};
use crate::format::auto;
use crate::input::InputOptions;

/// Gives the file at a path, if the process that answers may read it.
pub type Evidence<'a> = &'a (dyn Fn(&Path) -> Result<StoredFile> + Sync);

/// Has a jailed process [answer](Inquiry::answer). What comes back is not trusted.
pub type Jail<'a> = &'a dyn Fn(Inquiry, Evidence<'_>) -> Result<Vec<u8>>;

#[derive(Serialize, Deserialize)]
pub struct Inquiry {
    options: InputOptions,
    question: Question,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Which files and columns does this table have?
    Snapshot(FolderSpec, Start),
    /// Does the first member of this archive state its types?
    MemberHasTypes(OsString, Version),
}

impl Question {
    pub(crate) fn ask<T: DeserializeOwned>(
        self,
        jail: Jail<'_>,
        options: &InputOptions,
        evidence: Evidence<'_>,
    ) -> Result<T> {
        let inquiry = Inquiry {
            options: options.clone(),
            question: self,
        };
        serde_json::from_slice(&jail(inquiry, evidence)?).map_err(|_| forged())
    }
}

impl Inquiry {
    pub fn answer(self, stores: &Stores, cancel: &Cancel) -> Result<Vec<u8>> {
        let json = match self.question {
            Question::Snapshot(spec, start) => {
                serde_json::to_vec(&start.read(&spec.open(stores, &self.options)?)?)
            }
            Question::MemberHasTypes(path, version) => {
                let archive = StoredFile::new(stores.locate(path)?, version);
                serde_json::to_vec(&auto::member_has_types(archive, &self.options, cancel))
            }
        };
        json.map_err(|error| Error::data(format!("the answer cannot leave the jail: {error}")))
    }
}

/// No sound worker gives the answer or makes the request that this is for.
pub(crate) fn forged() -> Error {
    Error::guest("the job's worker process broke the rules, and was stopped")
        .with_detail("cause", "it named a file that is no input")
}
