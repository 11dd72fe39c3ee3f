//! `/v1/datasets`, through the same mounts that a job gets.

use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::ErrorKind;
use mrhost_core::event::Observer;
use mrhost_store::{Entry, EntryKind, Stores};
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::access::Caller;
use super::paging::Paging;
use crate::Shared;
use crate::database::tokens::Token;
use crate::error::{ApiError, ApiResult};
use crate::protocol::{FileEntry, Page};

const TIMEOUT: Duration = Duration::from_secs(30);

fn sees(shared: &Shared, token: &Token, dataset: &String) -> bool {
    shared.config.datasets.contains_key(dataset)
        && (token.is_operator
            || shared
                .tenant_of(token)
                .is_ok_and(|tenant| tenant.1.datasets.contains(dataset)))
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Value>>> {
    let datasets = app.shared.config.datasets.iter();
    let own = datasets.filter(|(name, _)| sees(&app.shared, &caller.token, name));
    let items = own.map(|(name, dataset)| json!({ "name": name, "writable": dataset.writable }));
    paging
        .of_sorted(items, |item| {
            item["name"].as_str().unwrap_or_default().into()
        })
        .map(Json)
}

#[derive(Deserialize)]
pub(super) struct Folder {
    #[serde(default)]
    path: String,
}

pub(super) async fn files(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    Query(Folder { path }): Query<Folder>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<FileEntry>>> {
    app.in_turn(&caller, move |shared, token| {
        if !sees(shared, token, &name) {
            return Err(ApiError::not_found(format!("you have no dataset {name}")));
        }
        let (mount, observer): (_, Observer) =
            (shared.config.mount(&name), std::sync::Arc::new(|_| {}));
        let path = format!("{}/{}", mount.name, path.trim_matches('/'));
        let no_folder = || ApiError::not_found(format!("there is no folder {path}"));
        if path.contains('\0') || path.split('/').any(|part| part.len() > 255) {
            return Err(no_folder());
        }
        let cancel = Cancel::default().for_run(Some(TIMEOUT), Default::default());
        let stores = Stores::new(&Default::default(), &cancel, &observer).with_mounts(vec![mount]);
        let folder = stores.locate(&path)?;
        let mut entries = match folder.find() {
            Err(error) if error.kind() == ErrorKind::Io => return Err(error.into()),
            Ok(Some(found)) if found.is_folder() => folder.store.list(&folder.path, "")?,
            // A dataset on S3 may have no object yet.
            Ok(None) if path.ends_with('/') => Vec::new(),
            _ => return Err(no_folder()),
        };
        let name_of = |entry: &Entry| {
            entry
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        entries.retain(|entry| {
            !matches!(entry.kind, EntryKind::Unreadable(_)) && !name_of(entry).starts_with('.')
        });
        entries.sort_by_cached_key(name_of);
        let page = paging.of_sorted(entries, name_of)?;
        let entry = |entry: &Entry| FileEntry {
            name: name_of(entry),
            bytes: match &entry.kind {
                EntryKind::File(Some(version)) => Some(version.length),
                EntryKind::File(None) => Some(
                    folder
                        .store
                        .version(&entry.path)
                        .map_or(0, |version| version.length),
                ),
                _ => None,
            },
        };
        Ok(Json(Page {
            items: page.items.iter().map(entry).collect(),
            next: page.next,
        }))
    })
    .await
}
