//! `--where`: a condition in SQL on the rows of an input.
//!
//! A [`Filter`] is the parsed condition, which knows no types. Bound to an input's columns it is a
//! [`Predicate`], which tests a batch of rows, or the [`Bounds`] of a file or a row group.

mod bind;
mod bounds;
mod folders;
mod like;
mod parse;
pub(crate) mod plan;
mod predicate;
mod reader;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use mrhost_core::flag::Parsed;
use serde::{Deserialize, Serialize};

pub use self::bounds::Bounds;
pub(crate) use self::folders::FolderFilter;
use self::like::Pattern;
pub use self::predicate::{Predicate, Verdict};

/// The value of `--where`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter(Logic<Condition>);

/// Tests joined by `and` and `or`. Every `not` has moved into the tests, so a test of null can
/// count as false.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Logic<T> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Test(T),
}

/// A column's name, followed by those of the fields that lead into it.
type ColumnPath = Vec<String>;

/// A test of one column. Negated or not, only [`Test::Null`] holds for a null.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Condition {
    column: ColumnPath,
    test: Test,
    is_negated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Test {
    Null,
    /// Only [`Comparison::Equal`] has several literals, and then any of them will do.
    Literals(Comparison, Vec<Literal>),
    Column(Comparison, ColumnPath),
    Like(Pattern),
}

/// The other comparisons are these negated, since all values are in one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Comparison {
    Less,
    AtMost,
    Equal,
}

/// A constant, which stays as it was written until its column's type is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Literal {
    Number(String),
    Text(String),
    Bool(bool),
    /// A date or a timestamp that names its type counts microseconds since 1970.
    Time(i64),
}

impl Filter {
    pub fn parse(text: &str) -> Parsed<Self> {
        parse::parse(text).map(Self)
    }

    /// Returns the filter that keeps the rows which both keep.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(Logic::join(true, [self.0, other.0]))
    }

    /// Returns the names of the columns that the filter reads, each once.
    pub(crate) fn columns(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for path in self.0.tests().into_iter().flat_map(Condition::paths) {
            if !names.contains(&&*path[0]) {
                names.push(&*path[0]);
            }
        }
        names
    }

    /// Returns the part that is for the input `name`, where `inputs` are the names of all a step's
    /// inputs. A condition on `orders.day` is for `orders` alone, and one on `day` is for all.
    pub fn for_input(self, name: &str, inputs: &[&str]) -> Parsed<Option<Self>> {
        let input_of = |path: &ColumnPath| match &path[..] {
            [first, _, ..] => inputs.iter().copied().find(|input| input == first),
            _ => None,
        };
        let parts = match self.0 {
            Logic::All(parts) => parts,
            other => vec![other],
        };
        let mut kept = Vec::new();
        for part in parts {
            let paths = part.tests().into_iter().flat_map(Condition::paths);
            let mut named: Vec<_> = paths.filter_map(input_of).collect();
            named.dedup();
            match named[..] {
                [first, second, ..] => {
                    return Err(format!(
                        "has a condition on both {first} and {second}, which are read apart"
                    ));
                }
                [only] if only != name => continue,
                _ => {}
            }
            let own = |path: &ColumnPath| path[usize::from(input_of(path).is_some())..].to_vec();
            kept.push(part.try_map(&mut |condition: &Condition| {
                let mut condition = condition.clone();
                condition.column = own(&condition.column);
                if let Test::Column(_, other) = &mut condition.test {
                    *other = own(other);
                }
                Parsed::Ok(condition)
            })?);
        }
        Ok((!kept.is_empty()).then_some(Self(Logic::All(kept))))
    }
}

impl<T> Logic<T> {
    fn constant(truth: bool) -> Self {
        Self::join(truth, [])
    }

    /// Joins `parts` by `and` if all are needed, and else by `or`.
    fn join(needs_all: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, needs_all) {
                (Self::All(inner), true) | (Self::Any(inner), false) => flat.extend(inner),
                (part, _) => flat.push(part),
            }
        }
        match (<[Self; 1]>::try_from(flat), needs_all) {
            (Ok([only]), _) => only,
            (Err(flat), true) => Self::All(flat),
            (Err(flat), false) => Self::Any(flat),
        }
    }

    fn tests(&self) -> Vec<&T> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
            Self::Test(test) => vec![test],
        }
    }

    fn try_map<U, E>(&self, map: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Logic<U>, E> {
        let mut each = |parts: &[Self]| -> Result<Vec<_>, E> {
            parts.iter().map(|part| part.try_map(map)).collect()
        };
        Ok(match self {
            Self::All(parts) => Logic::All(each(parts)?),
            Self::Any(parts) => Logic::Any(each(parts)?),
            Self::Test(test) => Logic::Test(map(test)?),
        })
    }

    fn holds(&self, passes: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(passes)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(passes)),
            Self::Test(test) => passes(test),
        }
    }
}

impl Condition {
    fn paths(&self) -> impl Iterator<Item = &ColumnPath> {
        let other = match &self.test {
            Test::Column(_, other) => Some(other),
            _ => None,
        };
        [&self.column].into_iter().chain(other)
    }
}

impl Comparison {
    #[inline]
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Equal => order.is_eq(),
        }
    }
}
