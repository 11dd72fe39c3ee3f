//! Tells the user when `--spread` would have used cores that were idle.

use mrhost_core::event::Event;
use mrhost_io::input::Spreading;

use super::{MapTask, TaskContext};
use crate::report::MapTimes;

/// A task below both of these limits is too small to be worth a hint.
const LEAST_SECONDS: f64 = 1.0;
const LEAST_BYTES: u64 = 8 << 20;
/// `--spread` would leave a smaller file whole, unless it is compressed very well.
const LEAST_SPREAD_BYTES: u64 = 256 << 10;
/// The threads count as idle if they work for less than this share of their time.
const BUSY: f64 = 0.65;

/// Call it once the step's `tasks` have succeeded on `threads` threads.
pub(crate) fn hint_at_spread(context: &TaskContext<'_>, tasks: &[MapTask<'_>], threads: usize) {
    let step = &context.loaded.step;
    let MapTimes {
        total,
        index,
        longest,
    } = context.recorder.take_map_times();
    let Some(task) = tasks.get(index) else { return };
    let options = &step.sources[task.source].options;
    let least_bytes = match longest >= LEAST_SECONDS {
        true => LEAST_SPREAD_BYTES,
        false => LEAST_BYTES,
    };
    if total < BUSY * longest * threads as f64
        && task.length() >= least_bytes
        && task.input.format.spreading() != Spreading::Never
        && !options.input.spread
        && let Some(cause) = &context.loaded.roles.spread_hints[task.source]
    {
        let message = format!(
            "most of the mapping ran on fewer than the {threads} threads{cause}; \
             --spread uses them all, if the result does not depend on where a file is cut"
        );
        (context.observer)(Event::Hint { message: &message });
    }
}
