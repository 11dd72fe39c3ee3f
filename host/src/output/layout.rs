//! `--output-schema`: the names and types of the fields in a typed format.

use std::borrow::Cow;
use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Arc;

use crate::format::batch::{Batch, Column, Kind, Schema, Strings};
use crate::support::error::{Error, Result};
use crate::support::escape;
use crate::support::flag::{self, Parsed};

const TYPES: [(&str, Kind); 5] = [
    ("text", Kind::Text),
    ("bytes", Kind::Bytes),
    ("int", Kind::Integer),
    ("integer", Kind::Integer),
    ("float", Kind::Float),
];

/// The declared fields, keys first. With none, the records' own types stand.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout(Arc<[(String, Kind)]>);

impl Layout {
    pub(super) fn parse(text: &str) -> Parsed<Self> {
        let mut seen = HashSet::new();
        let fields = text.split(',').map(|field| {
            let (name, kind) = field
                .rsplit_once(':')
                .map(|(name, kind)| (name.trim(), kind.trim()))
                .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_control))
                .ok_or("expected names with types, such as word:text,count:int")?;
            // SQLite and most readers of Parquet do not tell names apart by case.
            if !seen.insert(name.to_lowercase()) {
                return Err(format!("the name {name} is used twice"));
            }
            let kind = flag::one_of(
                kind,
                &std::array::from_fn::<_, 5, _>(|at| (TYPES[at].0, at)),
            )
            .map(|at| TYPES[at].1.clone());
            let kind = kind.map_err(|expected| format!("for the type of {name}, {expected}"))?;
            Ok((name.to_owned(), kind))
        });
        fields.collect::<Parsed<_>>().map(Self)
    }

    pub(super) fn is_declared(&self) -> bool {
        !self.0.is_empty()
    }

    /// A name for each column of `batch`, which must conform.
    pub(super) fn names(&self, batch: &Batch) -> Vec<String> {
        if self.is_declared() {
            return self.0.iter().map(|(name, _)| name.clone()).collect();
        }
        let numbered = |stem: &'static str, count: usize| {
            (1..=count).map(move |number| match count {
                1 => stem.to_owned(),
                _ => format!("{stem}_{number}"),
            })
        };
        let keys = numbered("key", batch.keys.len());
        keys.chain(numbered("value", batch.values.len())).collect()
    }

    /// The types of an output that has no record to take them from.
    pub(super) fn empty_batch(&self) -> Batch {
        let kinds: Vec<_> = self.0.iter().map(|(_, kind)| kind.clone()).collect();
        let (keys, values) = kinds
            .split_at_checked(1)
            .unwrap_or((&[Kind::Text], &[Kind::Text]));
        let mut batch = Batch::default();
        batch.reset(keys, values);
        batch
    }

    /// `batch` with the declared types. Only text converts, since it is all that a Streaming job
    /// can write.
    pub(super) fn conform<'a>(&self, batch: &'a Batch) -> Result<Cow<'a, Batch>> {
        let declared = self.0.iter().map(|(_, kind)| kind.clone());
        if !self.is_declared() || batch.columns().map(Column::kind).eq(declared) {
            return Ok(Cow::Borrowed(batch));
        }
        let mismatch = |problem: String| {
            Error::data(format!("--output-schema {problem}"))
                .with_detail("cause", format!("the job writes {}", Schema::of(batch)))
                .with_help("list the key's fields and then the value's, each with its type")
        };
        let (declared, written) = (self.0.len(), batch.columns().count());
        if declared != written {
            let fields = if declared == 1 { "field" } else { "fields" };
            let problem = format!("names {declared} {fields}, but records have {written}");
            return Err(mismatch(problem));
        }
        let mut columns = Vec::new();
        for (column, (name, kind)) in batch.columns().zip(&*self.0) {
            columns.push(match (column, kind) {
                _ if column.kind() == *kind => column.clone(),
                (Column::Text(text), Kind::Bytes) => Column::Bytes(text.clone()),
                (Column::Text(text), Kind::Integer) => Column::Integers(parse(text, name, kind)?),
                (Column::Text(text), Kind::Float) => Column::Floats(parse(text, name, kind)?),
                _ => {
                    let problem =
                        format!("says that {name} is {kind}, but it is {}", column.kind());
                    return Err(mismatch(problem));
                }
            });
        }
        let values = columns.split_off(batch.keys.len());
        Ok(Cow::Owned(Batch {
            len: batch.len,
            keys: columns,
            values,
        }))
    }
}

fn parse<T: FromStr>(texts: &Strings, name: &str, kind: &Kind) -> Result<Vec<T>> {
    let number = |text| {
        let parsed = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| {
            let text = escape::excerpt(text, 200);
            Error::data(format!(
                "--output-schema says that {name} is {kind}, but the job wrote \"{text}\""
            ))
        })
    };
    texts.iter().map(number).collect()
}

/// The text of the field `name`, for a `format` that holds only UTF-8.
pub(super) fn utf8<'a>(text: &'a [u8], name: &str, format: &str) -> Result<&'a str> {
    str::from_utf8(text).map_err(|_| unfit_text(text, name, format, "is not UTF-8"))
}

pub(super) fn unfit_text(text: &[u8], name: &str, format: &str, problem: &str) -> Error {
    Error::data(format!(
        "{format} cannot hold the field {name}: its text {problem}"
    ))
    .with_detail("record", escape::excerpt(text, 200))
    .with_help(format!(
        "write it as bytes, or declare it {name}:bytes in --output-schema"
    ))
}
