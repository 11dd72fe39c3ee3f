//! Batches that the component model accepts and the host must look at twice.

use crate::rows::strings;
use crate::types::{Column, Pairs};

pub(crate) fn batch(flaw: &str) -> Pairs {
    let text = |data, ends| vec![Column::Text(strings(data, ends))];
    let (length, keys) = match flaw {
        "end-past-data" => (1, text(b"ab", &[3])),
        "end-at-maximum" => (1, text(b"ab", &[u32::MAX])),
        "ends-decrease" => (3, text(b"abc", &[2, 1, 3])),
        "too-few-ends" => (2, text(b"ab", &[2])),
        "too-many-ends" => (1, text(b"ab", &[1, 2])),
        "too-few-numbers" => (u32::MAX, vec![Column::Integers(vec![1])]),
        "uneven-columns" => (1, vec![Column::Floats(vec![1.0]), Column::Floats(vec![])]),
        "countless-columns" => (1, vec![Column::Integers(vec![1]); 200_000]),
        "countless-empty-records" => (u32::MAX, Vec::new()),
        "integer-key" => (1, vec![Column::Integers(vec![7])]),
        _ => panic!("no flaw is named {flaw}"),
    };
    Pairs {
        length,
        keys,
        values: Vec::new(),
    }
}
