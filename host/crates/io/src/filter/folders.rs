//! Tests the names of partition folders, such as `day=2026-03-01`.
//!
//! A folder is judged while the input is listed, before its column's type is known. So it is ruled
//! out only if no type that its value could be read as would keep it.

use std::convert::Infallible;

use mrhost_batch::DataType;

use super::bind::ANY_NUMBER;
use super::predicate::{Check, Place};
use super::{Condition, Logic, Test};
use crate::input::InputOptions;
use crate::input::row::{Partition, Spellings, loosely};

const KINDS: [DataType; 8] = [
    DataType::Text,
    DataType::Integer,
    ANY_NUMBER,
    DataType::Float,
    DataType::Bool,
    DataType::Date,
    DataType::Timestamp,
    DataType::TimestampTz,
];

pub(crate) struct FolderFilter<'a> {
    tests: Logic<FolderTest>,
    spellings: &'a Spellings,
}

struct FolderTest {
    /// The column's name is in lower case.
    name: String,
    /// There is a check for each type that the condition suits.
    checks: Vec<Check>,
}

impl<'a> FolderFilter<'a> {
    /// Returns `None` if every folder is to be read.
    pub(crate) fn of(options: &'a InputOptions) -> Option<Self> {
        let filter = options
            .filter
            .as_ref()
            .filter(|_| !options.raw_table_files)?;
        let Ok(tests) = filter.0.try_map(&mut |condition: &Condition| {
            let is_plain =
                condition.column.len() == 1 && !matches!(condition.test, Test::Column(..));
            let kinds = KINDS.into_iter().filter(|_| is_plain);
            let checks = kinds.filter_map(|kind| condition.bind(Place::alone(kind), &[]).ok());
            Ok::<_, Infallible>(FolderTest {
                name: loosely(&condition.column[0]),
                checks: checks.collect(),
            })
        });
        let spellings = &options.spellings;
        Some(Self { tests, spellings })
    }

    pub(crate) fn tests(&self, column: &str) -> bool {
        let name = loosely(column);
        self.tests.tests().iter().any(|test| test.name == name)
    }

    /// Returns whether the filter tests no column but these.
    pub(crate) fn tests_only(&self, columns: impl Iterator<Item = String>) -> bool {
        let names = Vec::from_iter(columns.map(|name| loosely(&name)));
        self.tests
            .tests()
            .iter()
            .all(|test| names.contains(&test.name))
    }

    /// Returns whether a row may be kept that lies below all of `folders`.
    pub(crate) fn may_match(&self, folders: &[Partition]) -> bool {
        let named = Vec::from_iter(folders.iter().map(|folder| (loosely(&folder.name), folder)));
        self.tests.holds(&|test: &FolderTest| {
            let Some((_, folder)) = named.iter().rfind(|(name, _)| *name == test.name) else {
                return true;
            };
            let verdicts = test.checks.iter().filter_map(|check| {
                let value = folder.column(&check.place.kind.clone().optional(), self.spellings);
                Some(check.may_keep(&value.ok()?))
            });
            verdicts.reduce(|a, b| a || b).unwrap_or(true)
        })
    }
}
