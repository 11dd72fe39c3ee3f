//! What a running job tells its caller. The library itself never prints a message.

use std::sync::Arc;

/// Something that happened during a job. Its text is one line, safe to show on a terminal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A phase began, such as `map`. Its progress will add up to about `total`.
    #[non_exhaustive]
    Phase {
        /// The phase, after the step's name if the job has several.
        name: &'a str,
        /// Bytes to get through, or 0 if that is not known.
        total: u64,
    },
    /// The current phase got through this many more bytes.
    Progress(u64),
    /// A guest printed a line. It starts with the guest's role and task.
    Log(&'a str),
    /// A guest set its status.
    Status(&'a str),
    /// Results are about to be written to standard output.
    Printing,
    /// The job goes on, but the user should know this.
    Warning(&'a str),
}

pub(crate) type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;
