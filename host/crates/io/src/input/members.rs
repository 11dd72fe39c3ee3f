//! Chooses the members of an archive, by the rules that choose the files of a folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;

use super::filter::{self, PathFilter};
use super::options::InputOptions;
use super::split::FileSplit;
use super::table::{self, TableFormat, hive};
use crate::archive::{self, Archive, Member};

/// Returns the members of the archive `whole` that the job reads, in reading order. If there is
/// none, it also returns a path that a filter dropped.
pub(crate) fn list(
    whole: &FileSplit,
    options: &InputOptions,
    user_filter: Option<&dyn PathFilter>,
    cancel: &Cancel,
) -> Result<(Vec<Member>, Option<PathBuf>)> {
    let (reading, globs) = (options.reading(), &options.globs);
    let archive = Archive::open(whole, &reading)?;
    let is_left_out = |name: &Path, is_folder: bool| {
        let is_unwanted = |part| filter::is_hidden(part, is_folder) || archive::is_litter(part);
        name.file_name()
            .is_some_and(|part| is_unwanted(part) || globs.excludes(&whole.path.join(name)))
    };
    let is_all_included = globs.includes(&whole.path);
    let is_chosen = |name: &&Path| {
        let path = whole.path.join(name);
        !name
            .ancestors()
            .any(|ancestor| is_left_out(ancestor, ancestor != *name))
            && (is_all_included || globs.includes(&path))
            && user_filter.is_none_or(|filter| filter.accept(&path))
    };
    let (mut names, mut tables) = (Vec::new(), HashMap::new());
    for name in archive.names() {
        cancel.check()?;
        names.extend(Some(name).filter(is_chosen));
        tables.extend(table_shown_by(name));
    }
    let table_of = |name: &Path| {
        name.ancestors()
            .find_map(|ancestor| tables.get_key_value(ancestor))
    };
    if options.raw_table_files {
        names.retain(|name| {
            table_of(name).is_none_or(|(folder, table)| !name.starts_with(table.log(folder)))
        });
    } else if let Some((folder, table)) = names.iter().find_map(|name| table_of(name)) {
        return Err(table.refusal(&whole.path.join(folder)));
    } else {
        hive::check(names.iter().copied()).map_err(|error| error.within(whole.path.display()))?;
    }
    if options.reads_map_files() {
        table::drop_map_file_indexes(&mut names, |name| name);
    }
    let members = archive.members(&names, cancel)?;
    let is_data = |name: &&Path| {
        let is_mark = |part| filter::is_only_a_mark(part) || archive::is_litter(part);
        names.is_empty() && !name.iter().any(is_mark)
    };
    let left_out = archive.names().find(is_data).map(|name| {
        let reason = name
            .ancestors()
            .find(|ancestor| is_left_out(ancestor, *ancestor != name));
        whole.path.join(reason.unwrap_or(name))
    });
    Ok((members, left_out))
}

/// Returns the folder and kind of the table in whose log the member `name` lies.
fn table_shown_by(name: &Path) -> Option<(&Path, TableFormat)> {
    name.ancestors().skip(1).find_map(|folder| {
        let table = TableFormat::of_log(folder).filter(|table| table.is_shown_by(name))?;
        Some((folder.parent()?, table))
    })
}
