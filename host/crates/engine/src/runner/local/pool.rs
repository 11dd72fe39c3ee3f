//! A step's pool of threads, and the shuffle that they share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::event::warn;
use mrhost_core::flag::show_size;
use mrhost_core::{machine, threads};
use mrhost_shuffle::Shuffle;

use crate::task::TaskContext;

/// Does `work` in a new pool, with a shuffle if there are `partitions`.
pub(crate) fn with_threads(
    context: &TaskContext<'_>,
    scratch: &Path,
    partitions: usize,
    work: impl FnOnce(Option<&Arc<Shuffle>>) -> Result<()> + Send,
) -> Result<()> {
    let options = &context.loaded.step.options;
    let memory = options.job.memory();
    let threads = threads_that_fit(context, memory);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(threads::STACK_BYTES);
    let pool = pool.build().map_err(threads::refused)?;
    let shuffle = (partitions > 0).then(|| {
        Shuffle::new(mrhost_shuffle::Setup {
            order: options.order.clone(),
            partitions,
            memory: memory as usize,
            threads,
            folder: scratch.into(),
            cancel: context.cancel.clone(),
        })
    });
    pool.install(|| work(shuffle.as_ref()))
}

/// Returns how many threads the machine has memory for, even if every guest takes all that it may.
fn threads_that_fit(context: &TaskContext<'_>, shuffle_memory: u64) -> usize {
    let (options, roles) = (&context.loaded.step.options, &context.loaded.roles);
    let wanted = options.job.threads();
    if roles.guests().next().is_none() {
        return wanted;
    }
    let others = [&roles.combiner, &roles.partitioner];
    let beside_mapper = others.iter().filter_map(|role| role.guest_role()).count()
        + usize::from(roles.readers.iter().any(Option::is_some));
    let per_thread = options.limits.guest_memory * (1 + beside_mapper as u64);
    let fitting = (machine::allowed_memory().saturating_sub(shuffle_memory) / per_thread).max(1);
    if fitting >= wanted as u64 {
        return wanted;
    }
    let message = format!(
        "using {fitting} of {wanted} threads, because each may need {} for its guests; lower --guest-memory for more",
        show_size(per_thread)
    );
    warn(&context.observer, &message);
    fitting as usize
}

/// Does `work` for each index in turn, on all the pool's threads, until one fails.
pub(super) fn for_each<T: Send>(
    cancel: &Cancel,
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    on_every_thread(cancel, |results| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for index in indices.take_while(|index| *index < count && cancel.check().is_ok()) {
            results.push((index, work(index)?));
        }
        Ok(())
    })
}

/// Gives the results that `work` adds, in the order of their indices. A failure cancels the job.
pub(super) fn on_every_thread<T: Send>(
    cancel: &Cancel,
    work: impl Fn(&mut Vec<(usize, T)>) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let by_thread = rayon::broadcast(|_| {
        let mut results = Vec::new();
        if let Err(error) = work(&mut results) {
            cancel.fail(error);
        }
        results
    });
    cancel.check()?;
    let mut results: Vec<_> = by_thread.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
