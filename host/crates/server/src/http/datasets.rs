//! `/v1/datasets`.

use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Json};
use mrhost_store::Entry;
use serde_json::{Value, json};

use super::App;
use super::access::Caller;
use super::contents::{self, Below, Find};
use super::paging::Paging;
use crate::Shared;
use crate::database::tokens::Token;
use crate::error::{ApiError, ApiResult};
use crate::place::{self, last_name};
use crate::preview::{Hint, Preview};
use crate::protocol::{FileEntry, Page};

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<Value>>> {
    let datasets = app.shared.config.datasets.iter();
    let own = datasets.filter(|(name, _)| app.shared.shows_dataset(&caller.token, name));
    let items = own.map(|(name, dataset)| json!({ "name": name, "writable": dataset.writable }));
    paging
        .of_sorted(items, |item| {
            item["name"].as_str().unwrap_or_default().into()
        })
        .map(Json)
}

pub(super) async fn files(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    Query(Below { path }): Query<Below>,
    Query(paging): Query<Paging>,
) -> ApiResult<Json<Page<FileEntry>>> {
    app.in_turn(&caller, move |shared, token| {
        let place = shared.in_dataset(token, &name, &path)?;
        let no_folder = || ApiError::not_found(format!("there is no folder {}", place.path));
        let (folder, found) = place.find()?.ok_or_else(no_folder)?;
        if !found.is_folder() {
            return Err(ApiError::conflict(format!("{} is a file", place.path)));
        }
        let mut entries = folder.store.list(&folder.path, "")?;
        let name_of = |entry: &Entry| last_name(&entry.path);
        entries.retain(place::is_listed);
        entries.sort_by_cached_key(name_of);
        let page = paging.of_sorted(entries, name_of)?;
        let entry = |entry: &Entry| FileEntry {
            name: name_of(entry),
            bytes: place::length(&folder, entry).unwrap_or(Some(0)),
        };
        Ok(Json(Page {
            items: page.items.iter().map(entry).collect(),
            next: page.next,
        }))
    })
    .await
}

fn at(name: String, path: String) -> impl Find {
    move |shared: &Shared, token: &Token| shared.in_dataset(token, &name, &path)
}

pub(super) async fn download(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path((name, path)): Path<(String, String)>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    contents::file(app, caller, headers, at(name, path)).await
}

pub(super) async fn archive(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    Query(Below { path }): Query<Below>,
) -> ApiResult<Response> {
    contents::archive(app, caller, at(name, path)).await
}

pub(super) async fn preview(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    Query(Below { path }): Query<Below>,
) -> ApiResult<Json<Preview>> {
    contents::preview(app, caller, move |shared, token| {
        Ok((shared.in_dataset(token, &name, &path)?, Hint::default()))
    })
    .await
}
