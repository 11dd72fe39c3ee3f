//! Turns a source into splits, and settles how their records are read.

use std::borrow::Cow;
use std::path::Path;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;

use super::Source;
use crate::format::auto;
use crate::input::{
    ArchiveCursor, FileFormat, FileSplit, InputOptions, InputSplit, Placement, RowPlan, plan, table,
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
        for split in plan.splits.iter().flat_map(InputSplit::files) {
            if let Some(member) = split.member()
                && let Some(archive) = self.aliases.get(split.file()?.path())
            {
                (self.aliases).insert(split.path.clone(), archive.join(&member.name));
            }
        }
        Ok(plan)
    }

    /// Returns the scan's options, with the format and the schema that the files are read with.
    fn settle(&self, scan: &Scan<'_>) -> InputOptions {
        let mut options = scan.options.settled(self.format);
        let is_open = !options.is_format_named && self.format.is_none() && scan.reader.is_none();
        let may_have_types = is_open && *options.format != auto::FORMAT && self.arriving.is_none();
        if may_have_types && auto::starts_with_types(&self.files, &options) {
            options = options.settled(Some(&auto::FORMAT));
        }
        if *options.format == auto::FORMAT {
            options.format = auto::shared_by(&self.files);
        }
        options
    }

    fn plan(&self, scan: &Scan<'_>) -> Result<ScanPlan> {
        let options = &self.settle(scan);
        let mut rows = RowPlan::of_format(Some(options.format));
        let built_in;
        let format = match scan.reader {
            Some(reader) => reader,
            None => {
                built_in = rows.reader(options)?;
                &*built_in
            }
        };
        let splits = match &self.arriving {
            Some(pipe) => {
                let split = FileSplit::of_pipe(self.files[0].clone(), pipe.clone());
                vec![InputSplit::File(split)]
            }
            None => {
                let filter = self.path_filter.as_deref();
                let mut files = Cow::Borrowed(&self.files[..]);
                // A driver names its format only after the files have been listed.
                if options.reads_map_files() {
                    table::drop_map_file_indexes(files.to_mut(), |file| file.path());
                }
                plan::plan(&files, format, options, filter, scan.placement)?
            }
        };
        if scan.reader.is_none() && options.format.has_rows() {
            if *options.format == auto::FORMAT {
                let is_named = |path: &Path| {
                    self.aliases.contains_key(path) || self.roots.iter().any(|root| root.0 == path)
                };
                auto::check_strays(splits.iter().flat_map(InputSplit::files), is_named)?;
            }
            let cursor = ArchiveCursor::new(scan.temp_dir.into(), scan.cancel.meter());
            rows = RowPlan::new(&self.roots, &splits, format, options, &cursor)?;
        }
        Ok(ScanPlan { splits, rows })
    }
}
