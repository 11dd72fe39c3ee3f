//! Hadoop's `DBInputFormat`: the rows of one statement, and so of one snapshot.

use mrhost_batch::{Column, StructField, language};
use mrhost_core::cancel::Cancel;
use mrhost_core::error::{Error, Result};
use mrhost_core::escape;

use super::{DatabaseKind, postgres, quote, sqlite};

/// A batch ends at this many rows, or once they have taken this many bytes.
pub(super) const BATCH_ROWS: usize = 4096;
pub(super) const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Query<'a> {
    pub sql: &'a str,
    /// The job wants no more rows than this.
    pub limit: u64,
    pub cancel: &'a Cancel,
}

/// Takes a query's rows.
pub(crate) trait RowSink {
    /// If the types are settled, every batch has them. Otherwise later rows may widen them.
    fn begin(&mut self, columns: &[StructField], are_settled: bool) -> Result<()>;

    fn write(&mut self, columns: Vec<Column>, len: usize) -> Result<()>;
}

impl Query<'_> {
    /// Gives all the rows to `sink`, and returns the columns with types that hold all of them.
    pub(crate) fn run(&self, url: &str, sink: &mut dyn RowSink) -> Result<Vec<StructField>> {
        match (DatabaseKind::of(url), url.split_once("://")) {
            (Some(DatabaseKind::Postgres), _) => postgres::query(url, self, sink),
            (_, Some((_, path))) if !path.is_empty() => sqlite::query(path.as_ref(), self, sink),
            _ => Err(Error::usage(
                "--input sqlite:// needs the path of a database",
            )),
        }
    }
}

/// Refuses names that the fields of a row cannot have.
pub(super) fn check_names(columns: &[StructField]) -> Result<()> {
    if columns.is_empty() {
        let help = "give a statement that returns rows, such as SELECT";
        return Err(Error::usage("--query returns no columns").with_help(help));
    }
    language::check(columns).map_err(|why| {
        Error::usage(format!("the columns of --query do not make a row: {why}"))
            .with_help("give each column a name of its own, as in SELECT a.id, b.id AS b_id")
    })
}

/// Makes the error for the column `name`, which the query must cast to one of `types`.
pub(crate) fn needs_cast(name: &str, fault: &str, types: &[&str]) -> Error {
    let name = escape::excerpt(name.as_bytes(), 200);
    let quoted = quote(&name);
    let casts = (types.iter()).map(|kind| format!("CAST({quoted} AS {kind}) AS {quoted}"));
    Error::data(format!("the column {name} of --query {fault}")).with_help(format!(
        "select it as {}",
        Vec::from_iter(casts).join(", or as ")
    ))
}
