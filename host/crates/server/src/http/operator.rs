//! Health, metrics, usage, the queue and the audit log.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use mrhost_core::threads::lock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::App;
use super::access::Caller;
use super::paging::{Paging, time};
use crate::Shared;
use crate::database::tokens::Token;
use crate::database::{audit, jobs, storage};
use crate::error::{ApiError, ApiResult};
use crate::protocol::{JobSummary, Page};
use crate::quota::Stored;

/// The queue shows this many of each tenant's waiting jobs.
const SHOWN_WAITING: usize = 20;

pub(super) async fn health(State(app): State<App>) -> ApiResult<&'static str> {
    let unavailable = |why| Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why));
    match (
        lock(&app.shared.queue).is_draining,
        app.shared.folder.has_room(0),
    ) {
        (true, _) => unavailable("the server is stopping"),
        (_, false) => unavailable("the server's disk is full"),
        _ => Ok("ok\n"),
    }
}

#[derive(Serialize)]
pub(super) struct TenantUsage {
    tenant: String,
    #[serde(flatten)]
    usage: audit::Usage,
    #[serde(flatten)]
    stored: Stored,
    incremental_bytes: u64,
    max_stored_bytes: u64,
}

/// Returns usage sorted by tenant. A tenant that has left the configuration may still have a bill.
fn usage_of(shared: &Shared, token: &Token, since: i64) -> ApiResult<Vec<TenantUsage>> {
    shared.database.read(|db| {
        let mut names = std::collections::BTreeSet::from_iter(storage::tenants(db)?);
        names.extend(shared.config.tenants.keys().cloned());
        let usage = |tenant: String| {
            Ok(TenantUsage {
                usage: audit::usage(db, &tenant, since)?,
                stored: Stored::of(db, &tenant)?,
                incremental_bytes: shared.incremental_size(&tenant),
                max_stored_bytes: shared
                    .config
                    .tenants
                    .get(&tenant)
                    .map_or(0, |tenant| tenant.max_stored),
                tenant,
            })
        };
        names
            .into_iter()
            .filter(|name| token.sees(name))
            .map(usage)
            .collect()
    })
}

#[derive(Deserialize)]
pub(super) struct Choice {
    since: Option<String>,
    tenant: Option<String>,
}

pub(super) async fn usage(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(choice): Query<Choice>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<TenantUsage>>> {
    let since = time("since", choice.since.as_deref())?.unwrap_or(0);
    let usage = app.in_turn(&caller, move |shared, token| usage_of(shared, token, since));
    paging
        .of_sorted(usage.await?, |usage| usage.tenant.clone())
        .map(Json)
}

pub(super) async fn free(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(choice): Query<Choice>,
) -> ApiResult<Json<TenantUsage>> {
    let name = choice
        .tenant
        .or(caller.token.tenant.clone())
        .ok_or_else(|| {
            ApiError::invalid("this token is no tenant's").with_help("name one with --tenant")
        })?;
    app.in_turn(&caller, move |shared, token| {
        let usage = || {
            let mut all = usage_of(shared, token, 0)?.into_iter();
            let found = all.find(|usage| usage.tenant == name);
            found.ok_or_else(|| ApiError::not_found(format!("there is no tenant {name}")))
        };
        // Only a name that the token sees may become a path.
        shared.free(token, &usage()?.tenant)?;
        usage().map(Json)
    })
    .await
}

pub(super) async fn queue(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> ApiResult<Json<Value>> {
    caller.need_operator()?;
    let waiting = app.blocking(|shared| first_waiting(shared)).await?;
    let (config, queue) = (&app.shared.config, lock(&app.shared.queue));
    let tenants = config.tenants.iter().map(|(name, tenant)| {
        json!({
            "name": name, "running": queue.tenants[name].running, "queued": queue.tenants[name].waiting.len(),
            "max_running": tenant.max_running, "max_queued": tenant.max_queued,
        })
    });
    Ok(Json(json!({
        "cores": config.cores, "used_cores": queue.used_cores,
        "memory_bytes": config.memory, "used_memory_bytes": queue.used_memory,
        "draining": queue.is_draining, "tenants": Vec::from_iter(tenants), "waiting": waiting,
    })))
}

/// Returns the first of each tenant's waiting jobs, tenant by tenant.
fn first_waiting(shared: &Shared) -> ApiResult<Vec<JobSummary>> {
    let queue = lock(&shared.queue);
    let first =
        (queue.tenants.values()).flat_map(|tenant| tenant.waiting.iter().take(SHOWN_WAITING));
    let ids = Vec::from_iter(first.map(|ticket| ticket.id.clone()));
    drop(queue);
    let found: Vec<_> =
        (shared.database).read(|db| ids.iter().map(|id| jobs::find(db, id)).collect())?;
    let found = found.into_iter().flatten();
    Ok(found.map(|job| shared.with_waiting(job)).collect())
}

pub(super) async fn audit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(filter): Query<audit::Filter>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Value>>> {
    caller.need_operator()?;
    let before = paging.after.as_deref().map_or(Ok(i64::MAX), str::parse);
    let before = before.map_err(|_| ApiError::invalid("after must be a page's next"))?;
    app.blocking(move |shared| {
        let read = |most| {
            shared
                .database
                .read(|db| audit::list(db, &filter, before, most))
        };
        paging.page(read, |event| event["id"].to_string()).map(Json)
    })
    .await
}

pub(super) async fn metrics(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> ApiResult<impl IntoResponse> {
    let all = app
        .in_turn(&caller, |shared, token| usage_of(shared, token, 0))
        .await?;
    let (queue, traffic) = (lock(&app.shared.queue), lock(&app.traffic.tenants));
    let mut text = String::new();
    let mut family = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _ = writeln!(
            text,
            "# HELP mrhost_{name} {help}\n# TYPE mrhost_{name} {kind}"
        );
        for (labels, value) in samples {
            let _ = writeln!(text, "mrhost_{name}{labels} {value}");
        }
    };
    // A tenant's name has nothing that a label would have to escape.
    let each = |value: &dyn Fn(&TenantUsage) -> Option<f64>| {
        Vec::from_iter(all.iter().map(|usage| {
            (
                format!("{{tenant=\"{}\"}}", usage.tenant),
                value(usage).unwrap_or(0.0),
            )
        }))
    };
    family(
        "jobs_queued",
        "Jobs that wait.",
        each(&|it| Some(queue.tenants.get(&it.tenant)?.waiting.len() as f64)),
    );
    family(
        "jobs_running",
        "Jobs that run.",
        each(&|it| Some(queue.tenants.get(&it.tenant)?.running as f64)),
    );
    family(
        "jobs_ended_total",
        "Jobs that have ended.",
        each(&|it| Some(it.usage.jobs as f64)),
    );
    family(
        "jobs_failed_total",
        "Jobs that have failed.",
        each(&|it| Some(it.usage.failed as f64)),
    );
    family(
        "cpu_seconds_total",
        "CPU time of jobs.",
        each(&|it| Some(it.usage.cpu_seconds)),
    );
    family(
        "stored_bytes",
        "Uploads and results.",
        each(&|it| Some(it.stored.stored_bytes as f64)),
    );
    family(
        "requests_total",
        "Requests.",
        each(&|it| Some(traffic.get(&it.tenant)?.requests as f64)),
    );
    family(
        "throttled_total",
        "Requests past a rate.",
        each(&|it| Some(traffic.get(&it.tenant)?.throttled as f64)),
    );
    if caller.token.is_operator {
        let whole = |value: u64| vec![(String::new(), value as f64)];
        family("cores", "Cores for jobs.", whole(app.shared.config.cores));
        family(
            "used_cores",
            "Cores that running jobs may use.",
            whole(queue.used_cores),
        );
        family(
            "memory_bytes",
            "Memory for jobs.",
            whole(app.shared.config.memory),
        );
        family(
            "used_memory_bytes",
            "Memory that running jobs may use.",
            whole(queue.used_memory),
        );
        family(
            "unauthorized_total",
            "Requests without a good token.",
            whole(app.traffic.unauthorized.load(Relaxed)),
        );
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
