//! What the driver says of its application, from its submission to YARN until it runs.

use mrhost_core::escape;
use mrhost_core::event::{Event, Observer, warn};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Status {
    id: String,
    state: String,
    queue: String,
    diagnostics: String,
}

#[derive(Default)]
pub(super) struct Application {
    /// The tag is set while the application may be queued, where ending the driver would leave it.
    tag: Option<String>,
    /// This is the latest status that the driver has sent.
    status: Option<Status>,
}

impl Application {
    pub(super) fn submitting(&mut self, tag: &str, observer: &Observer) {
        self.tag = Some(tag.into());
        let line = "yarn: submitting the application";
        observer(Event::Log { line });
    }

    /// Logs each new state. YARN's reason for a wait changes often, so that is only a status.
    pub(super) fn show(&mut self, status: Status, observer: &Observer) {
        let Status {
            id, state, queue, ..
        } = &status;
        let place = format!("{id} is {state} in the queue {queue}");
        if self
            .status
            .as_ref()
            .is_none_or(|status| status.state != *state)
        {
            let line = &escape::line(format!("yarn: {place}").as_bytes());
            observer(Event::Log { line });
        }
        let message = format!("{place} {}", status.diagnostics.trim());
        let message = &escape::excerpt(message.as_bytes(), 300);
        observer(Event::Status { message });
        self.status = Some(status);
    }

    /// Notes that the application is running or has ended.
    pub(super) fn dequeued(&mut self) {
        self.tag = None;
    }

    pub(super) fn may_be_queued(&self) -> bool {
        self.tag.is_some()
    }

    pub(super) fn warn_if_left(&self, observer: &Observer) {
        let remedy = match (&self.tag, &self.status) {
            (None, _) => return,
            (_, Some(Status { id, .. })) => format!("yarn application -kill {id} removes it"),
            (Some(tag), None) => format!("yarn application -list -appTags {tag} would show it"),
        };
        let message = format!("the application may be left in YARN's queue: {remedy}");
        warn(observer, &message);
    }
}
