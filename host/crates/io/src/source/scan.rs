//! Turns a source into splits, and settles how their records are read.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_store::StoredFile;

use super::Source;
use crate::filter::{self, FolderFilter};
use crate::format::{auto, typed};
use crate::input::row::Folders;
use crate::input::{
    ArchiveCursor, FileFormat, FileSplit, InputOptions, InputSplit, Placement, RowPlan, plan,
    row_plan, table,
};

/// What a step wants of a source.
pub struct Scan<'a> {
    /// These hold the columns and the filter, beside the flags for reading.
    pub options: &'a InputOptions,
    /// The step reads at most this many records. The source may give more.
    pub limit: Option<u64>,
    /// If this is set, it reads the files in place of a built-in format.
    pub reader: Option<&'a dyn FileFormat>,
    pub placement: Placement,
    /// The members of archives are unpacked in this folder.
    pub temp_dir: &'a Path,
    pub cancel: &'a Cancel,
}

pub struct ScanPlan {
    pub splits: Vec<InputSplit>,
    /// This gives the schema, and the reader of the splits.
    pub rows: RowPlan,
}

impl Source {
    /// Returns a plan without splits, for a process that leaves the scan to another.
    pub fn unscanned(&self) -> ScanPlan {
        ScanPlan {
            splits: Vec::new(),
            rows: RowPlan::of_format(self.format),
        }
    }

    /// Call it after [`Self::await_streams`].
    pub fn scan(&mut self, scan: &Scan<'_>) -> Result<ScanPlan> {
        let plan = self.plan(scan).map_err(|error| {
            (self.aliases.iter()).fold(error, |error, (stored, shown)| error.renamed(stored, shown))
        })?;
        self.alias_members(&plan.splits, scan.cancel)?;
        Ok(plan)
    }

    /// Names each member of an archive after the name by which the user knows that archive.
    pub fn alias_members(&mut self, splits: &[InputSplit], cancel: &Cancel) -> Result<()> {
        for split in splits.iter().flat_map(InputSplit::files) {
            cancel.check()?;
            if let Some(member) = split.member()
                && let Some(archive) = self.aliases.get(split.file()?.path())
            {
                (self.aliases).insert(split.path.clone(), archive.join(&member.name));
            }
        }
        Ok(())
    }

    /// Returns the scan's options, with the format and the schema that the files are read with.
    fn settle(&self, scan: &Scan<'_>) -> Result<InputOptions> {
        let mut options = scan.options.settled(self.format);
        let is_open = !options.is_format_named && self.format.is_none() && scan.reader.is_none();
        let may_have_types = is_open && *options.format != auto::FORMAT && self.arriving.is_none();
        if may_have_types && auto::starts_with_types(&self.files, &options, None, scan.cancel)? {
            options = options.settled(Some(&auto::FORMAT));
        }
        if *options.format == auto::FORMAT {
            options.format = auto::shared_by(&self.files);
        }
        Ok(options)
    }

    /// Returns the files whose folders the filter may keep, or else one to give the columns, and the
    /// folders that are passed over. The listing has not done this for a driver's filter.
    fn files_in_kept_folders(
        &self,
        options: &InputOptions,
        limit: Option<u64>,
    ) -> (Cow<'_, [StoredFile]>, Vec<PathBuf>) {
        let Some(filter) = FolderFilter::of(options).filter(|_| self.format.is_none()) else {
            return (Cow::Borrowed(self.files_within(limit)), Vec::new());
        };
        let bases = (self.roots.iter()).map(|(path, is_file)| row_plan::base(path, *is_file));
        let folders = Folders::below(bases);
        let (mut kept, mut others): (Vec<_>, Vec<_>) = (self.files.iter().cloned())
            .partition(|file| filter.may_match(&folders.partitions(file.path())));
        if kept.is_empty() {
            kept.extend(others.pop());
        }
        let mut passed_over = self.passed_over.clone();
        passed_over.extend(
            others
                .iter()
                .filter_map(|file| Some(file.path().parent()?.into())),
        );
        passed_over.dedup();
        (kept.into(), passed_over)
    }

    fn plan(&self, scan: &Scan<'_>) -> Result<ScanPlan> {
        let options = &self.settle(scan)?;
        let mut rows = RowPlan::of_format(Some(options.format));
        let built_in;
        let format = match scan.reader {
            Some(reader) => reader,
            None => {
                built_in = rows.reader(options)?;
                &*built_in
            }
        };
        let has_rows = scan.reader.is_none() && options.format.has_rows();
        if options.filter.is_some() && !has_rows && *options.format != typed::FORMAT {
            let first = self.files.first().map(|file| self.shown(file.path()));
            return Err(filter::plan::needs_rows(first));
        }
        let (mut files, passed_over) = self.files_in_kept_folders(options, scan.limit);
        let mut splits = match &self.arriving {
            Some(pipe) => {
                let split = FileSplit::of_pipe(self.files[0].clone(), pipe.clone());
                vec![InputSplit::File(split)]
            }
            None => {
                let filter = self.path_filter.as_deref();
                // A driver names its format only after the files have been listed.
                if options.reads_map_files() {
                    table::drop_map_file_indexes(files.to_mut(), |file| file.path());
                }
                plan::plan(&files, format, options, filter, scan.placement, scan.cancel)?
            }
        };
        self.attach_tables(&mut splits);
        // A table's log gives its partitions, whatever its folders are called.
        let roots = if self.tables.is_empty() {
            &self.roots[..]
        } else {
            &[]
        };
        if has_rows {
            if *options.format == auto::FORMAT {
                let is_named = |path: &Path| {
                    self.aliases.contains_key(path) || self.roots.iter().any(|root| root.0 == path)
                };
                auto::check_strays(splits.iter().flat_map(InputSplit::files), is_named)?;
            }
            let cursor = ArchiveCursor::new(scan.temp_dir.into(), scan.cancel.meter());
            let empty_tables = self.empty_tables();
            rows = RowPlan::new(
                roots,
                &splits,
                &empty_tables,
                &passed_over,
                format,
                options,
                &cursor,
            )?;
            if rows.filters_files(options) {
                splits = filter::plan::drop_splits(splits, &*rows.reader(options)?)?;
            }
        }
        Ok(ScanPlan { splits, rows })
    }
}
