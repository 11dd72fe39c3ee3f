//! A named output that no later step reads would be lost, so it joins the job's output.

use std::collections::BTreeMap;
use std::sync::Arc;

use mrhost_core::error::{Error, Result};
use mrhost_io::output::{Committer, Phase, TaskId};
use mrhost_store::StoredFile;

use super::pipeline::Pipeline;
use super::step_output::{self, MAIN_OUTPUT, output_name};

impl Pipeline<'_> {
    /// Returns the files of such outputs, each paired with its name in the job's output.
    fn unread_files(&self) -> Vec<(String, &StoredFile)> {
        let mut unread = Vec::new();
        for (index, (loaded, output)) in self.steps.iter().zip(&self.outputs).enumerate() {
            let later = &self.steps[index + 1..];
            for file in &output.files {
                let name = output_name(file);
                if name == MAIN_OUTPUT || later.iter().any(|next| next.step.reads(index, name)) {
                    continue;
                }
                let step = (!later.is_empty()).then(|| format!("{}-", loaded.step.name));
                unread.push((step.unwrap_or_default() + name, file));
            }
        }
        unread
    }

    /// Checks the named outputs before the last step runs, so that they do not fail the commit.
    pub(crate) fn expect_named_outputs(&self, committer: &Committer) -> Result<()> {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, file) in self.unread_files() {
            by_name.entry(name).or_default().push(file.clone());
        }
        for (name, files) in &by_name {
            if files
                .iter()
                .any(|file| output_name(file) != output_name(&files[0]))
            {
                return Err(Error::usage(format!(
                    "the named outputs of two steps would both be called {name}"
                ))
                .with_help("rename one of the steps or outputs"));
            }
            committer.expect(Some(name), || {
                step_output::types(files, &self.context.cancel)
            })?;
            committer.check_named(name)?;
        }
        Ok(())
    }

    /// Copies the unread named outputs into the job's output. Their numbers start at `map_tasks`,
    /// because the last step's map tasks could write files of the same name.
    pub(crate) fn carry_named_outputs(
        &self,
        committer: &Arc<Committer>,
        map_tasks: usize,
    ) -> Result<()> {
        for ((name, file), index) in self.unread_files().into_iter().zip(map_tasks..) {
            let phase = Phase::Map;
            let mut attempt = committer.attempt(TaskId { phase, index }, false);
            let write = |batch: &_| attempt.write_named(&name, batch);
            step_output::read(file, &self.context.cancel, write)?;
            attempt.finish()?.commit()?;
        }
        Ok(())
    }
}
