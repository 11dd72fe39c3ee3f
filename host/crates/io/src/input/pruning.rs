//! Passes over the partition folders that `--where` rules out, while an input is listed.

use std::path::Path;
use std::sync::Arc;

use mrhost_core::error::Result;
use mrhost_core::threads;
use mrhost_store::{Entry, EntryKind, Location, Store};

use super::options::InputOptions;
use super::row::{Folders, is_partition};
use super::{glob, row_plan};
use crate::filter::FolderFilter;

/// An object store lists a thousand files of any depth in one request. So a tree is listed whole if
/// more folders than this are kept at its top, and they are over a quarter of all.
const MAX_REQUESTS: usize = 64;

pub(super) struct Pruner<'a> {
    filter: FolderFilter<'a>,
    folders: Folders,
    /// The first file's folders name this many of the filter's columns.
    tested_columns: Option<usize>,
    pub passed_over: Vec<Entry>,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(input: &Location, options: &'a InputOptions) -> Option<Self> {
        Some(Self {
            filter: FolderFilter::of(options)?,
            folders: Folders::below([row_plan::base(&input.path, false)].into_iter()),
            tested_columns: None,
            passed_over: Vec::new(),
        })
    }

    fn keeps(&self, entry: &Entry) -> bool {
        self.filter.may_match(&match entry.is_folder() {
            true => self.folders.partitions_of(&entry.path),
            false => self.folders.partitions(&entry.path),
        })
    }

    /// Returns whether to leave out a folder, or a file that a glob has matched.
    pub(super) fn passes_over(&mut self, entry: &Entry) -> bool {
        let is_kept = self.keeps(entry);
        if !is_kept {
            self.passed_over.push(entry.clone());
        }
        !is_kept
    }

    fn tested_in(&self, folder: &Path) -> usize {
        let partitions = self.folders.partitions_of(folder).into_iter();
        (partitions.filter(|partition| self.filter.tests(&partition.name))).count()
    }

    /// Learns from a file how deep the filter's columns go.
    pub(super) fn note_file(&mut self, file: &Path) {
        if self.tested_columns.is_none() {
            self.tested_columns = file.parent().map(|folder| self.tested_in(folder));
        }
    }

    /// Lists `folder`, and no more of what is below it than the filter may keep.
    fn list(&self, store: &dyn Store, folder: &Path) -> Result<Vec<Entry>> {
        if (self.tested_columns).is_some_and(|all| self.tested_in(folder) >= all) {
            return store.list(folder, "");
        }
        match self.level(store, folder)? {
            Some(level) => Ok(level),
            None => store.list(folder, ""),
        }
    }

    /// Lists only what is directly in `folder`, if that saves the store some work.
    fn level(&self, store: &dyn Store, folder: &Path) -> Result<Option<Vec<Entry>>> {
        Ok(store.list_level(folder)?.filter(|level| {
            let folders = level.iter().filter(|entry| entry.is_folder());
            let kept = folders.clone().filter(|entry| self.keeps(entry)).count();
            kept <= MAX_REQUESTS.max(folders.count() / 4)
        }))
    }

    /// Finds the input if it is a folder, in a store that would otherwise list its whole tree.
    pub(super) fn find(&self, input: &Location) -> Option<Entry> {
        let text = input.path.to_string_lossy();
        // Whoever may not list a folder may still read a file.
        let level = match glob::is_glob(&text) {
            true => None,
            false => self.level(&*input.store, &input.path).ok().flatten(),
        };
        let folder = |level: Vec<Entry>| {
            Entry::folder(text.trim_end_matches('/').into(), Some(level.into()))
        };
        level.filter(|level| !level.is_empty()).map(folder)
    }

    /// Returns the entries of `folder`. If the store is remote, its kept folders are listed too,
    /// several at a time.
    pub(super) fn entries(&self, store: &dyn Store, folder: &Entry) -> Result<Arc<[Entry]>> {
        let mut below = match &folder.kind {
            EntryKind::Folder {
                entries: Some(entries),
                ..
            } => entries.to_vec(),
            _ => self.list(store, &folder.path)?,
        };
        let is_unlisted = |index: &usize| {
            let entry = &below[*index];
            matches!(entry.kind, EntryKind::Folder { entries: None, .. })
                && is_partition(entry.path.file_name().unwrap_or_default())
                && self.keeps(entry)
        };
        let at_once = store.parallel_requests();
        let unlisted = Vec::from_iter((0..below.len()).filter(|_| at_once > 1).filter(is_unlisted));
        let mut listed = Vec::new();
        // A failure is left for the walk to meet, since `--exclude` may spare it that folder.
        let list = |index: &usize| Ok(self.list(store, &below[*index].path).ok());
        threads::for_each_in_order(&unlisted, at_once, list, |index, found| {
            listed.push((*index, found));
            Ok(())
        })?;
        for (index, found) in listed {
            if let EntryKind::Folder { entries, .. } = &mut below[index].kind {
                *entries = found.map(Arc::from);
            }
        }
        Ok(below.into())
    }
}
