//! Puts refusals in the audit log, at a rate that cannot fill the disk.

use std::time::{Duration, Instant};

use mrhost_core::threads::lock;

use super::App;
use super::access::Caller;
use crate::database::audit;
use crate::error::ApiResult;

/// A tenant gets one entry of each action in this time.
const PAUSE: Duration = Duration::from_secs(1);

impl App {
    /// Returns `answer`, and records it under `action` if it is a refusal.
    pub(super) async fn audited<T>(
        &self,
        caller: &Caller,
        action: &'static str,
        answer: ApiResult<T>,
    ) -> ApiResult<T> {
        let error = match answer {
            Err(error) if error.is_refusal() && self.is_due(caller, action) => error,
            answer => return answer,
        };
        let message = error.message().to_owned();
        let recorded = self.in_turn(caller, move |shared, token| {
            let tenant = token.tenant.as_deref();
            (shared.database)
                .write(|db| audit::record(db, tenant, Some(&token.id), action, &message))
        });
        let _ = recorded.await;
        Err(error)
    }

    fn is_due(&self, caller: &Caller, action: &'static str) -> bool {
        let tenants = &mut *lock(&self.traffic.tenants);
        let Some(own) = (caller.token.tenant.as_ref()).and_then(|name| tenants.get_mut(name))
        else {
            return false;
        };
        let last = own.last_refusals.get(action);
        let is_due = last.is_none_or(|last| last.elapsed() > PAUSE);
        if is_due {
            own.last_refusals.insert(action, Instant::now());
        }
        is_due
    }
}
