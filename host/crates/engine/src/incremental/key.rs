//! Names an entry by all that a map task's output depends on.
//!
//! An entry's folder is `CODE-SETTINGS`, and its name is `RECORDS-INDEX-COUNT-PATH-TIME-SEED`. Each
//! of the last five is `_` if the task's guests did not read it.

use mrhost_core::build::own_build;
use mrhost_core::error::Result;
use mrhost_core::flag::Scope;
use mrhost_core::hash::{Sha256, hex};
use mrhost_sandbox::{Limits, TaskFact};
use mrhost_shuffle::Fold;
use serde::Serialize;

use crate::plan::{GuestRole, LoadedStep, Options, RoleImpl};
use crate::report::Reuse;
use crate::resume::hash_contents;
use crate::submission::OUTPUT_FLAGS;

const UNREAD: &str = "_";

/// This uses SHA-256, because whoever writes the input could find collisions of a weaker hash.
pub(crate) struct Digest(Sha256);

impl Digest {
    pub(crate) fn of(facts: &impl Serialize) -> Self {
        let mut this = Self(Sha256::default());
        this.add(&serde_json::to_vec(facts).expect("the facts have only text as keys"));
        this
    }

    /// Adds `bytes` after their length, so that two pieces cannot run together.
    pub(crate) fn add(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    pub(crate) fn finish(self) -> String {
        hex(&self.0.finish()[..20])
    }
}

/// Whether an entry holds a task's records after its combiner, and not as the mapper wrote them.
/// A total order prevents that, because it samples the mapper's own keys for its bounds.
pub(crate) fn is_combined(loaded: &LoadedStep) -> bool {
    let options = &loaded.step.options;
    let samples = options.order.total_order && options.job.reducers() > 1;
    !matches!(loaded.roles.combiner, RoleImpl::Plain) && !samples
}

fn describe(role: &RoleImpl) -> String {
    match role {
        RoleImpl::Plain => String::new(),
        RoleImpl::Fold(fold) => format!("{fold:?}"),
        RoleImpl::Guest(GuestRole { guest, export }) => {
            format!("{} {:?} {export}", guest.sha256, guest.job)
        }
    }
}

/// Hashes the step's code. mrhost's own build counts too, since another may correct a result.
pub(super) fn code(loaded: &LoadedStep) -> String {
    let roles = &loaded.roles;
    let guests = roles.mappers.iter().chain([&roles.combiner]);
    let mut guests = Vec::from_iter(guests.map(describe));
    guests.dedup();
    let readers = roles.readers.iter().flatten();
    let readers = Vec::from_iter(readers.map(|reader| (&reader.guest.sha256, &reader.guest.job)));
    Digest::of(&(own_build(), guests, readers)).finish()
}

/// Hashes the step's settings, leaving out paths and the flags for reading, whose effect shows in
/// the records. If the step `is_last`, it writes the job's output.
pub(super) fn settings(loaded: &LoadedStep, is_last: bool) -> Result<String> {
    let Options {
        job, order, limits, ..
    } = &loaded.step.options;
    // A record is skipped if what the mapper makes of it does not fit its output's schema.
    let schemas = (job.skip_bad_records > 0 && is_last).then(|| {
        let given = loaded.step.options.settings.iter();
        let given = given.filter(|setting| {
            setting.rules().scope == Scope::LastStep && setting.rules().path.is_none()
        });
        let given = given.filter(|setting| !OUTPUT_FLAGS.contains(&&*setting.name));
        let asked = loaded
            .roles
            .modules
            .values()
            .map(|module| &module.defaults.flags);
        (
            Vec::from_iter(given.map(|setting| (&setting.name, &setting.value))),
            Vec::from_iter(asked),
        )
    });
    let side_files = loaded.spec.side_files.as_deref().map(hash_contents);
    Ok(Digest::of(&(
        (&job.config, side_files.transpose()?, limits.seed.stable()),
        // A guest can go on after it is refused memory, and a record can be skipped for its size.
        (limits.guest_memory, limits.max_record_size),
        (job.skip_bad_records > 0, schemas),
        (job.reducers(), format!("{order:?}"), is_combined(loaded)),
        matches!(loaded.roles.reducer, RoleImpl::Fold(Fold::Sum)),
    ))
    .finish())
}

/// Hashes, for each source, its mapper and the flags that decide which records a file gives.
pub(super) fn sources(loaded: &LoadedStep) -> Vec<String> {
    let sources = loaded.step.sources.iter().zip(&loaded.roles.mappers);
    Vec::from_iter(sources.map(|(source, mapper)| {
        let reading = source.options.input.for_one_file();
        Digest::of(&(&source.name, describe(mapper), reading)).finish()
    }))
}

/// What a guest can learn of its task, beside its records.
pub(crate) struct TaskFacts([String; FACTS.len()]);

const FACTS: [(TaskFact, Reuse); 5] = [
    (TaskFact::Index, Reuse::IndexChanged),
    (TaskFact::Count, Reuse::CountChanged),
    (TaskFact::Path, Reuse::PathChanged),
    (TaskFact::Time, Reuse::TimeChanged),
    (TaskFact::Seed, Reuse::SeedChanged),
];

impl TaskFacts {
    pub(crate) fn new(index: usize, count: usize, paths: &impl Serialize, limits: &Limits) -> Self {
        Self([
            index.to_string(),
            count.to_string(),
            Digest::of(paths).finish(),
            limits.now.to_string(),
            // The seed is hashed, because a file's name must not give it away.
            Digest::of(&limits.seed).finish(),
        ])
    }

    /// Starts the digest of the records that the step's source number `source` gives.
    pub(crate) fn begin_records(
        loaded: &LoadedStep,
        source: usize,
        keys_are_positions: bool,
    ) -> Digest {
        let (name, mapper) = (
            &loaded.step.sources[source].name,
            &loaded.roles.mappers[source],
        );
        Digest::of(&(name, describe(mapper), keys_are_positions))
    }

    pub(crate) fn name(&self, records: &str, has_read: impl Fn(TaskFact) -> bool) -> String {
        let part = |place: usize| match has_read(FACTS[place].0) {
            true => &*self.0[place],
            false => UNREAD,
        };
        let parts = [records].into_iter().chain((0..FACTS.len()).map(part));
        Vec::from_iter(parts).join("-")
    }

    /// Returns one name for each set of facts that the guests may have read.
    pub(super) fn possible_names(&self, records: &str) -> impl Iterator<Item = String> {
        (0..1 << FACTS.len()).map(move |set| self.name(records, |fact| set & fact as u8 != 0))
    }

    /// Says why the entry `name`, which is for the same records, does not fit this task.
    pub(super) fn difference_from(&self, name: &str) -> Reuse {
        let parts = name.split('-').skip(1).zip(&self.0).zip(FACTS);
        let differences = parts.filter(|((theirs, own), _)| ![UNREAD, own].contains(theirs));
        // The time and the seed differ in every run, so the user must hear of those first.
        let is_of_run = |fact| matches!(fact, TaskFact::Time | TaskFact::Seed);
        let found = differences.min_by_key(|(_, (fact, _))| !is_of_run(*fact));
        found.map_or(Reuse::Damaged, |(_, (_, why))| why)
    }
}
