//! Matches the fields of a named tuple to a declared schema by name, where the names match.

use mrhost_batch::{Batch, Column, Names, Schema};
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::layout::Layout;

/// Turns a key or a value into a row if it cannot be matched by position. Otherwise returns `None`.
pub(crate) fn as_rows(layout: &Layout, batch: &Batch) -> Result<Option<Batch>> {
    let Names { keys, values } = &batch.names;
    if !layout.is_declared() || batch.len == 0 || (keys.is_empty() && values.is_empty()) {
        return Ok(None);
    }
    let width = layout.declared.len();
    let key_count = if layout.rows { 0 } else { batch.keys.len() };
    let has_other_width = key_count + batch.values.len() != width;
    let row = |names: &[String], columns: &[Column], start: usize| {
        let is_misplaced = names.iter().zip(start..).any(|(joined, place)| {
            Names::each(joined).any(|name| place_of(layout, name).is_some_and(|at| at != place))
        });
        let all_match = !names.is_empty() && names.iter().all(|n| place_of(layout, n).is_some());
        if !(is_misplaced || (all_match && has_other_width)) {
            return Ok(None);
        }
        let row = Names::row(names, columns, batch.len).ok_or_else(|| {
            let flag = layout.flag();
            Error::data(format!(
                "{flag} cannot be matched by name to tuples whose names differ"
            ))
            .with_detail("cause", format!("their fields are {}", show(names)))
            .with_help("write the same namedtuple for every record, or write dicts")
        })?;
        Ok::<_, Error>(Some(vec![row]))
    };
    let keys = match layout.rows {
        true => None,
        false => row(keys, &batch.keys, 0)?,
    };
    let values = row(values, &batch.values, width.saturating_sub(values.len()))?;
    Ok((keys.is_some() || values.is_some()).then(|| Batch {
        len: batch.len,
        keys: keys.unwrap_or_else(|| batch.keys.clone()),
        values: values.unwrap_or_else(|| batch.values.clone()),
        names: Names::default(),
    }))
}

/// Returns a warning if fields of `written` went by position into columns of other names.
pub(crate) fn renamed(layout: &Layout, written: &Schema) -> Option<String> {
    let keys = written.names.keys.iter().filter(|_| !layout.rows);
    let names = keys.chain(&written.names.values);
    let unmatched = Vec::from_iter(
        (names.flat_map(|joined| Names::each(joined)))
            .filter(|name| !name.is_empty() && place_of(layout, name).is_none())
            .map(|name| name.to_string()),
    );
    (layout.is_declared() && !unmatched.is_empty()).then(|| {
        let (flag, names) = (layout.flag(), show(&unmatched));
        format!("{flag} has no column named {names}, so a namedtuple was matched to it by position")
    })
}

fn place_of(layout: &Layout, name: &str) -> Option<usize> {
    let mut members = layout.declared.iter();
    members.position(|member| !name.is_empty() && member.name.eq_ignore_ascii_case(name))
}

fn show(names: &[String]) -> String {
    escape::excerpt(names.join(", ").as_bytes(), 200)
}
