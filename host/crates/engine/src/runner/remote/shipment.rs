//! A step's plan with the files that it needs, for a machine that has neither.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use mrhost_core::error::{Error, OrCannot, Result};
use mrhost_store::Stores;
use serde::{Deserialize, Serialize};

use crate::context::JobContext;
use crate::plan::{self, LoadedStep, StepPlan};

/// The shuffle gets at most this by default. Many tasks share a machine, so none can take a quarter
/// of its memory.
const DEFAULT_MEMORY: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub plan: StepPlan,
    /// Each of the plan's modules is shipped under one of these names.
    modules: Vec<String>,
    /// A guest knows a side file by the first name, and it is shipped under the second.
    side_files: Vec<(String, String)>,
}

/// Calls its second argument to create a file that tasks will get, and returns the name that they
/// will know it by. A file with a hash is sent only once.
pub(crate) type Ship<'a> =
    &'a mut dyn FnMut(Option<&str>, &dyn Fn(&Path) -> Result<()>) -> Result<String>;

impl Shipment {
    pub(crate) fn send(loaded: &LoadedStep, stores: &Stores, ship: Ship<'_>) -> Result<Self> {
        let (options, mut plan) = (&loaded.step.options, StepPlan::of(loaded));
        let memory = match options.given("memory") {
            Some(_) => options.job.memory(),
            None => options.job.memory().min(DEFAULT_MEMORY),
        };
        plan.run_with(1, memory, options.job.temp_dir.as_deref());
        let mut modules = Vec::new();
        for module in &plan.modules {
            let write = |copy: &Path| {
                let wasm = crate::python::module(&loaded.sandbox, &stores.locate(&module.path)?)?;
                fs::write(copy, wasm).or_cannot("copy", &module.path)
            };
            modules.push(ship(Some(&module.sha256), &write)?);
        }
        let mut side_files = Vec::new();
        for original in &options.job.side_files {
            let name = original.file_name().unwrap_or_default();
            let copy = (loaded.spec.side_files.clone().unwrap_or_default()).join(name);
            let link = |path: &Path| fs::hard_link(&copy, path).or_cannot("create", path);
            side_files.push((name.to_string_lossy().into(), ship(None, &link)?));
        }
        Ok(Self {
            plan,
            modules,
            side_files,
        })
    }

    pub(crate) fn temp_dir(&self) -> PathBuf {
        let given = self.plan.options.job.temp_dir.clone();
        // The folder may exist only on the submitting machine.
        let usable = given.filter(|folder| folder.is_absolute() && folder.is_dir());
        usable.unwrap_or_else(std::env::temp_dir)
    }

    /// `shipped` is the folder that the runner has put the files in.
    pub(crate) fn load(
        &self,
        context: &JobContext<'_>,
        shipped: &Path,
        scratch: &Path,
    ) -> Result<LoadedStep> {
        let sandbox = plan::sandbox(context, &self.plan.options)?;
        let mut guests = Vec::new();
        for (module, name) in self.plan.modules.iter().zip(&self.modules) {
            let approve = |sha256: &str| match sha256 == module.sha256 {
                true => Ok(()),
                false => Err(Error::data("a module changed after the job had checked it")
                    .with_help(
                        "run the job again; a module must be a file or an object, not a pipe",
                    )),
            };
            let wasm = sandbox.read(&context.stores.locate(shipped.join(name))?)?;
            let guest = sandbox.load(&module.path, wasm, approve)?;
            guests.push(guest.with_methods(&module.defaults.listing)?);
        }
        if !guests.is_empty() {
            sandbox.bound_disk();
        }
        let side_files = self.copy_side_files(context, shipped, scratch)?;
        Ok(self.plan.load(sandbox, guests, side_files))
    }

    /// A guest may follow no link out of its folder, so it gets copies under their own names.
    fn copy_side_files(
        &self,
        context: &JobContext<'_>,
        shipped: &Path,
        scratch: &Path,
    ) -> Result<Option<PathBuf>> {
        let (links, mut options) = (scratch.join("shipped"), self.plan.options.clone());
        fs::create_dir(&links).or_cannot("create", &links)?;
        options.job.side_files.clear();
        for (name, shipped_as) in &self.side_files {
            let link = links.join(name);
            symlink(shipped.join(shipped_as), &link).or_cannot("create", &link)?;
            options.job.side_files.push(link);
        }
        plan::copy_side_files(context, &options, &scratch.join("side-files"))
    }
}
