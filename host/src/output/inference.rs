//! Without a declared schema, a file takes its columns from its first chunk. All its later
//! records, and all the other files of its output, must then have the same ones.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::layout::Layout;
use super::lock;
use crate::format::batch::{Compared, Kind, Member, Schema, language};
use crate::support::error::{Error, Result};
use crate::support::escape;

/// What a file states before its first record, and so cannot change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Header {
    /// Nothing that could be inferred wrongly.
    Free,
    /// The names of the columns, in order.
    Names,
    /// Their names and types, which readers match by name.
    Types,
}

impl Header {
    /// The columns of a file whose first records have `schema`. Unless those are of the four basic
    /// types, every field may be null, since a later one could be.
    pub(super) fn columns(self, layout: &Layout, schema: &Schema) -> Result<Vec<Member>> {
        let batch = schema.empty_batch();
        let members = layout.table(&batch)?.members();
        Ok(match self {
            Self::Types if !layout.is_declared() && !batch.is_basic() => each(&members, nullable),
            _ => members,
        })
    }

    /// Whether two files with these columns read as one table.
    fn agrees(self, a: &[Member], b: &[Member]) -> bool {
        let comparable = |members: &[Member]| sorted(&nullable(&Kind::Struct(members.into())));
        match self {
            Self::Free => true,
            Self::Names => a.iter().map(|it| &it.name).eq(b.iter().map(|it| &it.name)),
            Self::Types => comparable(a) == comparable(b),
        }
    }

    /// Checks that a file that began with `first` can hold records with `later`, which are wider.
    pub(super) fn check_later(
        self,
        layout: &Layout,
        first: &[Member],
        later: &[Member],
    ) -> Result<()> {
        let later_fits = match self {
            Self::Types => first == later,
            _ => self.agrees(first, later),
        };
        match later_fits {
            true => Ok(()),
            false => Err(ask_for_schema(
                layout,
                "a file's first records",
                first,
                later,
                later,
            )),
        }
    }
}

/// `members` with `change` applied to each type.
fn each(members: &[Member], change: fn(&Kind) -> Kind) -> Vec<Member> {
    let member = |it: &Member| Member {
        name: it.name.clone(),
        kind: change(&it.kind),
    };
    members.iter().map(member).collect()
}

/// `kind` with `change` applied to each type directly inside it, except a map's key.
fn within(kind: &Kind, change: fn(&Kind) -> Kind) -> Kind {
    match kind {
        Kind::List(item) => Kind::List(change(item).into()),
        Kind::Map(key, value) => Kind::Map(key.clone(), change(value).into()),
        Kind::Struct(members) => Kind::Struct(each(members, change)),
        Kind::Tuple(members) => Kind::Tuple(each(members, change)),
        Kind::Optional(kind) => change(kind).optional(),
        _ => kind.clone(),
    }
}

fn nullable(kind: &Kind) -> Kind {
    within(kind.required(), nullable).optional()
}

fn sorted(kind: &Kind) -> Kind {
    let mut kind = within(kind, sorted);
    if let Kind::Struct(members) = &mut kind {
        members.sort_by(|a, b| a.name.cmp(&b.name));
    }
    kind
}

/// The nearest type that the schema language has.
pub(super) fn declarable(kind: &Kind) -> Kind {
    match within(kind, declarable) {
        Kind::Unknown => Kind::Text,
        Kind::Map(key, value) => Kind::Map(declarable(&key).into(), value),
        Kind::Tuple(members) => Kind::Struct(with_names(members)),
        other => other,
    }
}

/// Names a tuple's fields as Spark does.
pub(super) fn with_names(mut members: Vec<Member>) -> Vec<Member> {
    if members.iter().all(|it| it.name.is_empty()) {
        (members.iter_mut().zip(1..)).for_each(|(it, number)| it.name = format!("_{number}"));
    }
    members
}

fn ask_for_schema(
    layout: &Layout,
    source: &str,
    first: &[Member],
    then: &[Member],
    both: &[Member],
) -> Error {
    let shown = |members: &[Member]| escape::excerpt(language::show(members).as_bytes(), 2000);
    let (flag, both) = (layout.flag(), shown(&each(both, declarable)));
    let name = if layout.is_named { "NAME=" } else { "" };
    Error::data(format!(
        "the columns that were inferred from {source} do not fit the other records"
    ))
    .with_detail("first", shown(first))
    .with_detail("then", shown(then))
    .with_help(format!("declare them, as in {flag} '{name}{both}'"))
}

/// The types of the files of one output, by the number of the task that wrote each.
#[derive(Default)]
pub(super) struct FileTypes(Mutex<BTreeMap<usize, Schema>>);

impl FileTypes {
    /// Notes the types that a task wrote, and checks them against another's.
    pub(super) fn note(
        &self,
        task: usize,
        schema: Schema,
        header: Header,
        layout: &Layout,
    ) -> Result<()> {
        let mut by_task = lock(&self.0);
        if let Some(other) = by_task.values().next()
            && header != Header::Free
            && !layout.is_declared()
            && *other != schema
        {
            let columns =
                |schema: &Schema| header.columns(layout, &layout.without_keys_if_rows(schema));
            let (first, then) = (columns(other)?, columns(&schema)?);
            if !header.agrees(&first, &then) {
                let both = columns(&unify(other, &schema)?)?;
                return Err(ask_for_schema(
                    layout,
                    "one task's file",
                    &first,
                    &then,
                    &both,
                ));
            }
        }
        by_task.insert(task, schema);
        Ok(())
    }

    /// The types that hold all the records, if there are any.
    pub(super) fn unified(&self) -> Result<Option<Schema>> {
        let by_task = lock(&self.0);
        let mut schemas = by_task.values();
        let first = schemas.next().cloned();
        let all = first.map(|first| schemas.try_fold(first, |all, later| unify(&all, later)));
        all.transpose()
    }
}

pub(super) fn unify(earlier: &Schema, later: &Schema) -> Result<Schema> {
    earlier.unify(later, Compared::default(), "an output")
}
