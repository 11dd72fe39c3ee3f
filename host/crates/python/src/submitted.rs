//! Makes the module of a job on a server, which downloads and builds nothing for its tenants.
//!
//! A module comes whole, or as the job's own files on a base that is another upload, or as source
//! for one of the bases that the server [offers](Offer).

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use mrhost_core::error::{Error, ErrorKind, OrCannot, Result};
use mrhost_core::escape;
use mrhost_core::event::Event;
use mrhost_core::pages;
use mrhost_sandbox::{Sandbox, bundle};
use mrhost_store::{Location, UPLOAD};
use serde::{Deserialize, Serialize};

use super::requirements::Requirements;
use super::sources::{Reach, Sources};
use super::{joined, satisfies};

/// This variable names the file that holds the server's [`Offer`], as JSON.
pub const OFFER_VARIABLE: &str = "MRHOST_SERVER_PYTHON";

/// The bases of a server's operator. A job gets the first that has all its requirements.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub bases: Vec<OfferedBase>,
    /// While this is true, the bases that are not ready may become so.
    pub is_preparing: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OfferedBase {
    pub requirements: Vec<String>,
    pub path: PathBuf,
    /// Once the base is ready, this holds the name and version of each package in it.
    pub packages: Option<Vec<String>>,
}

/// Returns the path that the base with this hash has among a job's uploads. No listing shows it.
pub fn base_upload(sha256: &str) -> String {
    format!("/.mrhost-bases/{sha256}")
}

/// Returns the module that the mounted path `file` stands for.
pub fn submitted_module(sandbox: &Sandbox, file: &Location) -> Result<Vec<u8>> {
    if is_source(file)? {
        let sources = Sources::read(file, Reach::Imports, sandbox.limits().max_module_size)?;
        let base = offered_base(sandbox, &sources.requirements);
        let base = base.map_err(|error| error.within(file.path.display()))?;
        return joined(sandbox, &file.path, base, &bundle::pack(&sources.files));
    }
    let module = sandbox.read(file)?;
    let Some((sha256, files)) = bundle::base_of(&module) else {
        return Ok(module);
    };
    let base = file.with_path(format!("{UPLOAD}{}", base_upload(&sha256)).into());
    joined(sandbox, &file.path, sandbox.read(&base)?, files)
}

/// A submitter's module keeps the name of the `.py` that it was made of.
fn is_source(file: &Location) -> Result<bool> {
    if file.path.extension().is_none_or(|end| end != "py") {
        return Ok(false);
    }
    let (mut start, (content, _)) = (Vec::new(), file.read("open the module")?);
    (content.take(4).read_to_end(&mut start)).or_cannot("read", &file.path)?;
    Ok(start != b"\0asm")
}

fn offered_base(sandbox: &Sandbox, requirements: &Requirements) -> Result<Vec<u8>> {
    let Some(path) = env::var_os(OFFER_VARIABLE).map(PathBuf::from) else {
        return Err(Error::usage("this server takes no Python source")
            .with_help("give it a .wasm module, or ask its operator to turn Python on"));
    };
    let mut has_waited = false;
    loop {
        let offer = Offer::read(&path)?;
        if let Some(base) = offer.choose(requirements)? {
            return pages::read(base, bundle::USUAL_SECTION).or_cannot("read", base);
        }
        if !std::mem::replace(&mut has_waited, true) {
            let (line, name) = ("python: waiting for the server to prepare it", "python");
            sandbox.observe(Event::Log { line });
            sandbox.observe(Event::Phase { name, total: 0 });
        }
        sandbox.cancel().check()?;
        thread::sleep(Duration::from_millis(100));
    }
}

impl Offer {
    fn read(path: &Path) -> Result<Self> {
        let read = fs::read(path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        read.or_cannot("read", path)
    }

    /// Returns `None` while the choice depends on a base that is being prepared.
    fn choose(&self, wanted: &Requirements) -> Result<Option<&Path>> {
        for base in &self.bases {
            match &base.packages {
                Some(packages) if satisfies::all(&base.requirements, packages, wanted) => {
                    return Ok(Some(&base.path));
                }
                None if self.is_preparing => return Ok(None),
                _ => {}
            }
        }
        if self.bases.iter().all(|base| base.packages.is_none()) {
            let message = "the server could not prepare Python";
            return Err(Error::new(ErrorKind::Io, message)
                .with_help("the server's operator finds the cause in its log"));
        }
        let wanted = wanted.wanted.lines().chain(wanted.constraints.lines());
        let wanted = escape::excerpt(Vec::from_iter(wanted).join(", ").as_bytes(), 300);
        let refusal = Error::usage("the server has no set of packages with all that it needs");
        let offers = self.bases.iter().map(|base| match &base.packages {
            Some(packages) if packages.is_empty() => "the standard library".into(),
            Some(packages) => packages.join(", "),
            None => format!("{}, which failed to install", base.requirements.join(", ")),
        });
        let refusal = offers.fold(refusal.with_detail("needs", wanted), |refusal, offer| {
            refusal.with_detail("has", offer)
        });
        Err(refusal.with_help("ask the operator to list these packages"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(ready: [bool; 3], is_preparing: bool, wanted: &[&str]) -> Result<Option<String>> {
        let sets = [&[][..], &["a"], &["a", "b"]].into_iter().zip(ready);
        let base = |(names, is_ready): (&[&str], bool)| OfferedBase {
            requirements: names.iter().map(|name| name.to_string()).collect(),
            path: names.concat().into(),
            packages: is_ready.then(|| names.iter().map(|name| format!("{name} 1.0")).collect()),
        };
        let offer = Offer {
            bases: sets.map(base).collect(),
            is_preparing,
        };
        let found = offer.choose(&Requirements::of(wanted.iter().copied(), "a test")?)?;
        Ok(found.map(|path| path.display().to_string()))
    }

    #[test]
    fn a_job_waits_only_for_the_bases_up_to_its_own() {
        let ready = [true, true, false];
        assert_eq!(chosen(ready, true, &[]).unwrap().unwrap(), "");
        assert_eq!(chosen(ready, true, &["a"]).unwrap().unwrap(), "a");
        assert_eq!(chosen(ready, true, &["b"]).unwrap(), None);
        assert_eq!(chosen([true; 3], false, &["b"]).unwrap().unwrap(), "ab");
    }

    #[test]
    fn a_base_that_failed_is_passed_over_and_named() {
        let ready = [true, false, true];
        assert_eq!(chosen(ready, false, &["a"]).unwrap().unwrap(), "ab");
        let refusal = chosen(ready, false, &["c"]).unwrap_err().to_string();
        assert!(refusal.contains("a, which failed") && refusal.contains("a 1.0, b 1.0"));
        let none = chosen([false; 3], false, &[]).unwrap_err();
        assert_eq!(none.kind(), ErrorKind::Io);
    }
}
