//! The names of the fields of a key or a value that is a named tuple.
//!
//! They are no part of its type: only a declared schema looks at them. Where tuples with different
//! names meet, a field has all of them, joined by `|`, and a plain tuple adds the empty one.

use std::collections::BTreeSet;

use super::language::check_names;
use super::{Column, Struct};

const SEPARATOR: &str = "|";
/// A field takes no more names once they have so many bytes.
const MAX_JOINED_BYTES: usize = 1024;

/// The key and the value each have a name for every column, or no names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub keys: Vec<String>,
    pub values: Vec<String>,
}

impl Names {
    /// Returns the names for the records of both `self` and `later`.
    pub(crate) fn unify(&self, later: &Self) -> Self {
        Self {
            keys: unify_side(&self.keys, &later.keys),
            values: unify_side(&self.values, &later.values),
        }
    }

    /// Returns every name that one field has had.
    pub fn each(joined: &str) -> impl Iterator<Item = &str> {
        joined.split(SEPARATOR)
    }

    /// Returns the columns as one row, if each has one name, and no two have the same.
    pub fn row(names: &[String], columns: &[Column], len: usize) -> Option<Column> {
        let is_clear = names.len() == columns.len()
            && !names.iter().any(|name| name.contains(SEPARATOR))
            && check_names(names.iter().map(String::as_str)).is_ok();
        is_clear.then(|| {
            let (names, fields) = (names.into(), columns.into());
            Column::Struct(Struct { len, names, fields })
        })
    }
}

fn unify_side(earlier: &[String], later: &[String]) -> Vec<String> {
    let join = |index: usize| {
        let [earlier, later] = [earlier, later].map(|side| side.get(index).map_or("", |name| name));
        if earlier.len() > MAX_JOINED_BYTES && earlier.contains(SEPARATOR) {
            return earlier.into();
        }
        let names = BTreeSet::from_iter(Names::each(earlier).chain(Names::each(later)));
        Vec::from_iter(names).join(SEPARATOR)
    };
    (0..earlier.len().max(later.len())).map(join).collect()
}
