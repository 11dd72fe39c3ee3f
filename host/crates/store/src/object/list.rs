//! Shows a bucket's flat list of keys as folders and files.
//!
//! Programs mark a folder with an empty object named `FOLDER/`, or `FOLDER_$folder$`. As in
//! Hadoop's S3A, such a marker is a folder and not a file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use mrhost_core::error::Result;
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::PARALLEL_REQUESTS;
use super::address::Address;
use super::bucket::{Connection, Truncated};
use super::request::generic;
use crate::{Entry, EntryKind, SUCCESS, Version};

const MARKER_SUFFIX: &str = "_$folder$";

pub(super) fn version(object: &ObjectMeta) -> Version {
    let e_tag = object.e_tag.as_deref().unwrap_or_default();
    Version::new(
        object.size,
        object.last_modified.into(),
        e_tag.trim_matches('"').as_bytes(),
    )
}

/// Returns the object at exactly this key. Denied access gives `None`, as only a listing says why.
pub(super) fn head(address: &Address) -> Result<Option<ObjectMeta>> {
    use object_store::Error::{NotFound, PermissionDenied};
    match address
        .start(|store, key| async move { store.head(&key).await })
        .wait()
    {
        Ok(found) => Ok(Some(found)),
        Err(NotFound { .. } | PermissionDenied { .. }) => Ok(None),
        Err(error) => Err(address.failed("read")(error)),
    }
}

pub(super) fn find(address: &Address, names_folder: bool) -> Result<Option<Entry>> {
    let may_be_object = !names_folder && !address.key.is_root();
    let object = may_be_object.then(|| head(address)).transpose()?.flatten();
    // An empty object may only mark a folder.
    if object.as_ref().is_none_or(|object| object.size == 0)
        && let Some(entries) = tree(address, "")?
    {
        return Ok(Some(Entry::folder(address.path(), Some(entries.into()))));
    }
    if let Some(object) = object {
        let kind = EntryKind::File(Some(version(&object)));
        return Ok(Some(Entry {
            path: address.path(),
            kind,
        }));
    }
    let marker = format!("{}{MARKER_SUFFIX}", address.path().display());
    let exists = address.key.is_root()
        || head(&Address::parse(&address.client, marker.as_ref())?)?.is_some();
    Ok(exists.then(|| Entry::folder(address.path(), Some([].into()))))
}

/// Lists the tree below `folder` whose paths begin with `name_start`, or `None` if no key matches.
pub(super) fn tree(folder: &Address, name_start: &str) -> Result<Option<Vec<Entry>>> {
    let slash = if folder.key.is_root() { "" } else { "/" };
    let (inside, mut name_start) = (format!("{}{slash}", folder.key), name_start.to_owned());
    if folder.client.facts().omits_exact_key {
        name_start.pop();
    }
    let prefix = inside.clone();
    let listing = folder.start(move |store, _| {
        let prefix = format!("{prefix}{name_start}");
        async move { list_objects(&*store, &prefix).await }
    });
    let objects = listing.wait().map_err(folder.failed("list"))?;
    let mut root = Node::default();
    for (object, is_marker) in &objects {
        // The folder's own marker has lost its slash, and so is not inside.
        let Some(name) = object.location.as_ref().strip_prefix(&inside) else {
            continue;
        };
        match (name.strip_suffix(MARKER_SUFFIX), name.rsplit_once('/')) {
            (Some(folder), _) => _ = root.folder(folder),
            _ if *is_marker => _ = root.folder(name),
            (_, Some((parent, name))) => root.folder(parent).files.push((name, object)),
            (_, None) => root.files.push((name, object)),
        }
    }
    Ok((!objects.is_empty()).then(|| root.entries(&folder.path())))
}

/// Lists the files and folders that are directly in `folder`.
pub(super) fn level(folder: &Address) -> Result<Vec<Entry>> {
    let slash = if folder.key.is_root() { "" } else { "/" };
    let inside = format!("{}{slash}", folder.key);
    let prefix = inside.clone();
    let listing = folder.start(move |store, _| {
        let prefix = prefix.clone();
        async move { list_delimited(&*store, &prefix, None, Some("/")).await }
    });
    let (objects, prefixes) = listing.wait().map_err(folder.failed("list"))?;
    let name_of = |key: &Key| Some(key.as_ref().strip_prefix(&inside)?.to_owned());
    let mut folders = BTreeSet::from_iter(prefixes.iter().filter_map(name_of));
    let (path, mut entries) = (folder.path(), Vec::new());
    for (name, object) in objects
        .iter()
        .filter_map(|object| Some((name_of(&object.location)?, object)))
    {
        match name.strip_suffix(MARKER_SUFFIX) {
            Some(marked) => _ = folders.insert(marked.into()),
            None if object.size == 0 && folders.contains(&name) => {}
            None => entries.push(Entry {
                path: path.join(name),
                kind: EntryKind::File(Some(version(object))),
            }),
        }
    }
    let named = folders.into_iter().filter(|name| !name.is_empty());
    entries.extend(named.map(|name| Entry::folder(path.join(name), None)));
    Ok(entries)
}

/// Lists the objects whose keys start with `prefix`. It stops once it has at least `max_keys`.
async fn list_pages(
    store: &dyn Connection,
    prefix: &str,
    max_keys: Option<usize>,
) -> object_store::Result<Vec<ObjectMeta>> {
    Ok(list_delimited(store, prefix, max_keys, None).await?.0)
}

/// With a `delimiter`, keys that have it after `prefix` are given only by their common starts.
async fn list_delimited(
    store: &dyn Connection,
    prefix: &str,
    max_keys: Option<usize>,
    delimiter: Option<&'static str>,
) -> object_store::Result<(Vec<ObjectMeta>, Vec<Key>)> {
    let (mut objects, mut prefixes, mut page_token) = (Vec::new(), Vec::new(), None);
    let (mut tokens, mut first_objects) = (HashSet::new(), HashSet::new());
    loop {
        let options = PaginatedListOptions {
            page_token,
            max_keys,
            delimiter: delimiter.map(Into::into),
            ..Default::default()
        };
        let page = store.list_paginated(Some(prefix), options).await?;
        page_token = page.page_token.filter(|token| !token.trim().is_empty());
        let first = page.result.objects.first();
        let first = first.map(|object| (object.location.clone(), object.last_modified));
        if first.is_some_and(|first| !first_objects.insert(first))
            || page_token
                .clone()
                .is_some_and(|token| !tokens.insert(token))
        {
            return Err(generic("the server repeats a page of the listing"));
        }
        objects.extend(page.result.objects);
        prefixes.extend(page.result.common_prefixes);
        if max_keys.is_some_and(|enough| objects.len() >= enough) {
            return Ok((objects, prefixes));
        }
        match (&page_token, page.result.extensions.get::<Truncated>()) {
            (Some(_), _) => {}
            (None, None) => return Ok((objects, prefixes)),
            (None, Some(Truncated)) => {
                return Err(generic(
                    "the server's listing is truncated, and has no token to continue it",
                ));
            }
        }
    }
}

/// Lists each object, and whether it marks a folder.
async fn list_objects(
    store: &dyn Connection,
    prefix: &str,
) -> object_store::Result<Vec<(ObjectMeta, bool)>> {
    let objects = list_pages(store, prefix, None).await?;
    let mut checks = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let key = object.location.as_ref();
        if object.size == 0 && !key.ends_with(SUCCESS) && !key.ends_with(MARKER_SUFFIX) {
            let inside = format!("{key}/");
            let next = objects.get(index + 1).map(|next| next.location.as_ref());
            let has_entries = next.is_some_and(|next| next.starts_with(&inside));
            checks.push(async move {
                Ok::<_, object_store::Error>((index, has_entries || has_key(store, &inside).await?))
            });
        }
    }
    let checked: Vec<_> = stream::iter(checks)
        .buffer_unordered(PARALLEL_REQUESTS)
        .try_collect()
        .await?;
    let mut objects: Vec<_> = objects.into_iter().map(|object| (object, false)).collect();
    for (index, is_marker) in checked {
        objects[index].1 = is_marker;
    }
    Ok(objects)
}

/// The library drops a key's final slash, so only this listing tells a marker from an empty file.
async fn has_key(store: &dyn Connection, prefix: &str) -> object_store::Result<bool> {
    Ok(!list_pages(store, prefix, Some(1)).await?.is_empty())
}

#[derive(Default)]
struct Node<'a> {
    files: Vec<(&'a str, &'a ObjectMeta)>,
    folders: BTreeMap<&'a str, Node<'a>>,
}

impl<'a> Node<'a> {
    fn folder(&mut self, path: &'a str) -> &mut Self {
        let names = path.split('/').filter(|name| !name.is_empty());
        names.fold(self, |node, name| node.folders.entry(name).or_default())
    }

    fn entries(self, path: &Path) -> Vec<Entry> {
        let files = self.files.into_iter().map(|(name, object)| Entry {
            path: path.join(name),
            kind: EntryKind::File(Some(version(object))),
        });
        let folders = self.folders.into_iter().map(|(name, node)| {
            let path = path.join(name);
            let entries = node.entries(&path).into();
            Entry::folder(path, Some(entries))
        });
        files.chain(folders).collect()
    }
}
