//! Why a value does not fit a type.

use std::fmt;

use mrhost_core::escape;

use super::{DataType, language};

/// A value that does not fit a type. It prints as "`path` `problem`".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CastError {
    /// The path looks like `.geo.city` or `[2]`. It is empty for the value itself.
    pub path: String,
    pub problem: String,
    /// If the type is wrong, this holds the right one and a clause that says what the job wrote.
    pub contrast: Option<Box<(String, String)>>,
}

impl CastError {
    pub fn new(problem: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            problem: problem.into(),
            contrast: None,
        }
    }

    pub(crate) fn contrasting(mut self, wanted: &DataType, found: String) -> Self {
        let found = escape::excerpt(found.as_bytes(), 400);
        self.contrast = Some(Box::new((wanted.to_string(), found)));
        self
    }

    pub fn inside(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }

    pub fn in_field(self, name: &str) -> Self {
        self.inside(&format!(".{}", language::quote(name)))
    }

    /// Puts the tuple's field at `index` in front of the path, which counts from 1.
    pub fn in_place(self, index: usize) -> Self {
        self.inside(&format!(".{}", index + 1))
    }

    pub fn in_item(self, index: usize) -> Self {
        self.inside(&format!("[{index}]"))
    }

    /// Returns the path without a leading dot, as in `geo.city`.
    pub fn path(&self) -> &str {
        self.path.strip_prefix('.').unwrap_or(&self.path)
    }
}

impl fmt::Display for CastError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path(), self.problem)
    }
}
