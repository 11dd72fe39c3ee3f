//! Hands map tasks to the threads of one process.
//!
//! A thread stays with a split's pieces while there are any. It helps with another thread's split
//! only when none is left to start, because a split has one reader.

use std::sync::{Arc, Mutex};

use mrhost_core::threads::lock;
use mrhost_sandbox::{Progress, Spare};
use mrhost_shuffle::Fold;

use super::TaskContext;
use super::map_task::{self, MapTask};
use super::piece::{Held, SharedSplit};
use super::reuse::is_kept;
use crate::incremental::is_combined;
use crate::plan::RoleImpl;

/// These bound how much of a piece a thread holds in memory.
const LEAST_HELD_BYTES: usize = 8 << 20;
const MOST_HELD_BYTES: usize = 96 << 20;

/// A task that a thread is to run.
pub(crate) struct Claim<'a> {
    pub(super) task: MapTask<'a>,
    pub(super) held: Option<Arc<Held<'a>>>,
    pub(super) progress: Arc<Progress>,
}

pub(crate) struct Queue<'a> {
    pub(super) context: &'a TaskContext<'a>,
    /// The whole phase has this many tasks.
    pub(super) count: usize,
    /// One buffer may fold integers from tasks that are not neighbours.
    pub(super) folds_in_any_order: bool,
    threads: usize,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    /// These are bundles, and the pieces of single splits. The next to start is last.
    waiting: Vec<&'a [MapTask<'a>]>,
    started: Vec<Arc<SharedSplit<'a>>>,
}

impl<'a> Queue<'a> {
    pub(crate) fn new(
        context: &'a TaskContext<'a>,
        tasks: &'a [MapTask<'a>],
        count: usize,
        threads: usize,
    ) -> Self {
        let (job, roles) = (&context.loaded.step.options.job, &context.loaded.roles);
        // A skip starts its task again, which would cost a whole bundle.
        let can_bundle = job.reducers() > 0 && job.skip_bad_records == 0;
        let is_spread =
            (context.loaded.step.sources.iter()).any(|source| source.options.input.spread);
        // Under `--spread` a guest combines each task alone, so that no result depends on the threads.
        let combines_here = context.incremental.is_none() || !is_combined(context.loaded);
        let has_partitioner = roles.partitioner.guest_role().is_some();
        let combines_alone = is_spread
            && (combines_here || has_partitioner)
            && roles.combiner.guest_role().is_some();
        let can_bundle = can_bundle && !combines_alone;
        let folds_in_any_order = can_bundle
            && is_spread
            && matches!((&roles.combiner, &roles.reducer),
                (RoleImpl::Fold(a), RoleImpl::Fold(b)) if a == b && *a != Fold::First);
        // Fewer bundles combine more, and more bundles even out slow ones.
        let per_thread = match roles.combiner {
            _ if folds_in_any_order => 32,
            RoleImpl::Guest(_) if !combines_here => 4,
            RoleImpl::Plain => 4,
            _ => 1,
        };
        let mut waiting = Vec::new();
        let together = |a: &MapTask<'_>, b: &MapTask<'_>| match (a.piece, b.piece) {
            (Some(_), Some(_)) => a.split_index == b.split_index,
            (a, b) => a == b,
        };
        for run in tasks.chunk_by(together) {
            match (run[0].piece, can_bundle) {
                (Some(_), _) => waiting.push(run),
                (None, true) => waiting.extend(
                    (map_task::bundles(run, per_thread * threads as u64).into_iter())
                        .flat_map(|bundle| bundle.chunks(map_task::MAX_BUNDLE_TASKS)),
                ),
                (None, false) => waiting.extend(run.chunks(1)),
            }
        }
        waiting.reverse();
        Self {
            context,
            count,
            folds_in_any_order,
            threads,
            state: Mutex::new(State {
                waiting,
                started: Vec::new(),
            }),
        }
    }
}

/// One thread's place in the queue.
pub(crate) struct Claims<'q, 'a> {
    pub(super) queue: &'q Queue<'a>,
    split: Option<Arc<SharedSplit<'a>>>,
    /// The thread's mapper and combiner wait here between tasks, if they keep no state.
    pub(super) mapper: Spare,
    pub(super) combiner: Spare,
}

impl<'q, 'a> Claims<'q, 'a> {
    pub(crate) fn new(queue: &'q Queue<'a>) -> Self {
        let is_kept = queue.context.incremental.is_some();
        Self {
            queue,
            split: None,
            mapper: Spare::new(is_kept),
            combiner: Spare::new(is_kept),
        }
    }

    fn next_piece(&self) -> Option<Claim<'a>> {
        let Queue { context, count, .. } = *self.queue;
        // Reading ahead frees the reader for another thread, and keeps the piece for a skip.
        let reads_ahead = context.loaded.step.options.job.skip_bad_records > 0
            || lock(&self.queue.state).waiting.len() + 1 < self.queue.threads;
        let share = context.loaded.step.options.job.memory() as usize / self.queue.threads;
        let ahead = |task: &MapTask<'_>| {
            // Under `--incremental` a piece is hashed and then mapped, unless it needs neither.
            let reads_ahead = (context.incremental.as_ref()).map_or(reads_ahead, |kept| {
                !is_kept(context.loaded, kept, task, count)
            });
            match reads_ahead {
                true => share.clamp(LEAST_HELD_BYTES, MOST_HELD_BYTES),
                false => 0,
            }
        };
        let (task, held) = (self.split.as_ref()?).claim(context.cancel, count, ahead)?;
        let held = Some(held.into());
        Some(Claim {
            task,
            held,
            progress: Arc::default(),
        })
    }
}

impl<'a> Iterator for Claims<'_, 'a> {
    /// An item holds neighbouring tasks, which succeed or fail together.
    type Item = Vec<Claim<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.queue.context.cancel.check().is_ok() {
            if let Some(claim) = self.next_piece() {
                return Some(vec![claim]);
            }
            let mut state = lock(&self.queue.state);
            state.started.retain(|split| split.availability().is_some());
            self.split = Some(match state.waiting.pop() {
                Some(tasks) if tasks[0].piece.is_none() => {
                    self.split = None;
                    let claims = tasks.iter().cloned().map(|task| Claim {
                        task,
                        held: None,
                        progress: Arc::default(),
                    });
                    return Some(claims.collect());
                }
                Some(tasks) => {
                    let split = SharedSplit::new(tasks);
                    state.started.push(Arc::clone(&split));
                    split
                }
                None => Arc::clone(
                    state
                        .started
                        .iter()
                        .max_by_key(|split| split.availability())?,
                ),
            });
        }
        None
    }
}
