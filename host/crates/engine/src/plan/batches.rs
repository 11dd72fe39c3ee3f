//! Says which guests work on whole batches and whole groups, and which keep no state.

use super::LoadedStep;
use super::driver::Defaults;
use super::roles::GuestRole;

/// A task of a mapper of batches gets at least this many bytes. Such a mapper is quick, and its
/// instance is slow to start.
const LEAST_TASK_BYTES: u64 = 8 << 20;

/// Python spends tens of microseconds on each batch, which is much beside its compiled code.
const COMPILED_BATCH_BYTES: usize = 128 << 10;

impl LoadedStep {
    fn defaults_of(&self, role: &GuestRole) -> Option<&Defaults> {
        let module = self.roles.modules.get(&role.guest.address());
        module.map(|module| &module.defaults)
    }

    /// Whether the mapper of the source at this index works on a batch as a whole.
    pub(crate) fn maps_batches(&self, source: usize) -> bool {
        let name = self.step.sources[source].name.as_deref();
        let role = self.roles.mappers[source].guest_role();
        role.and_then(|role| self.defaults_of(role))
            .is_some_and(|defaults| defaults.for_input(name).maps_batches)
    }

    pub(crate) fn takes_whole_groups(&self, role: &GuestRole) -> bool {
        (self.defaults_of(role))
            .is_some_and(|defaults| defaults.whole_groups.contains(&role.export))
    }

    pub(crate) fn is_stateless(&self, role: &GuestRole) -> bool {
        !self.step.options.job.may_hide_state
            && (self.defaults_of(role))
                .is_some_and(|defaults| defaults.stateless.contains(&role.export))
    }

    /// Gives mappers of batches larger tasks, unless a flag has sized them. Any other Python mapper
    /// that keeps no state gets larger batches, whether or not it is interpreted.
    pub(super) fn enlarge_tasks(&mut self) {
        for place in 0..self.step.sources.len() {
            let options = &self.step.sources[place].options;
            let mut sizes = ["min-split-size", "max-split-size", "block-size"].into_iter();
            if self.maps_batches(place) && sizes.all(|flag| options.given(flag).is_none()) {
                self.step.sources[place].options.input.min_split_size = LEAST_TASK_BYTES;
            }
            let role = self.roles.mappers[place].guest_role();
            let is_listed = |role| {
                self.defaults_of(role)
                    .is_some_and(|it| !it.listing.is_empty())
            };
            if role.is_some_and(|role| self.is_stateless(role) && is_listed(role))
                && !self.maps_batches(place)
            {
                self.step.sources[place].options.input.batch_size = COMPILED_BATCH_BYTES;
            }
        }
    }
}
