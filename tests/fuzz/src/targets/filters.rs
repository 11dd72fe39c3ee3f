//! Any text is refused as a filter, or tests a row as it tests the bounds of that row alone.

use mrhost_batch::{Column, language};
use mrhost_io::filter::{Bounds, Filter, Verdict};

use super::pick;

const SCHEMA: &str = "i:int?,f:float?,d:decimal(9,2)?,s:text?,t:timestamp?,b:bool?";
/// A fuzzer would take long to find these by itself.
const WORDS: [&str; 32] = [
    "i",
    "f",
    "d",
    "s",
    "t",
    "b",
    "=",
    "<>",
    "<",
    ">=",
    "and",
    "or",
    "not",
    "(",
    ")",
    ",",
    "in",
    "between",
    "like",
    "is",
    "null",
    "true",
    "distinct from",
    "-",
    "1",
    "2.5",
    "1e40",
    "'nan'",
    "'a%_'",
    "'2026-03-01'",
    "date",
    "::",
];

/// Each word is one of [`WORDS`] or any text. The second list spells a value for each column.
pub type Case<'a> = (Vec<Result<u8, &'a str>>, [&'a str; 6]);

pub fn check((words, values): Case<'_>) {
    let words = words.iter().map(|word| match *word {
        Ok(byte) => pick(&WORDS, byte),
        Err(text) => text,
    });
    let members = language::parse(SCHEMA).unwrap();
    let Ok(filter) = Filter::parse(&Vec::from_iter(words).join(" ")) else {
        return;
    };
    let sent: Filter = serde_json::from_slice(&serde_json::to_vec(&filter).unwrap()).unwrap();
    let Ok(predicate) = sent.bind(&members) else {
        return;
    };
    let mut row = Vec::from_iter(members.iter().map(|member| Column::new(&member.kind)));
    for (column, value) in row.iter_mut().zip(values) {
        assert!(column.push_parsed(value.as_bytes()) || column.push_null());
    }
    let bounds_of = |path: &[String]| {
        let index = members.iter().position(|member| member.name == path[0])?;
        Some(Bounds::only(row[index].get(0)))
    };
    assert!(predicate.test(&row, 1) == [Verdict::Drop] || predicate.may_match(&bounds_of));
}
