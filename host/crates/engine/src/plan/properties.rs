//! The Hadoop properties that no flag stands for: those that work under `-D`, and those refused.

use std::collections::BTreeMap;

use mrhost_core::flag::{self, Parsed};

/// These properties say how a Streaming program's lines are put together and taken apart.
pub(crate) struct LineProperties {
    pub input_separator: &'static str,
    pub output_separator: &'static str,
    pub key_fields: &'static str,
}

pub(crate) const MAP_LINES: LineProperties = LineProperties {
    input_separator: "stream.map.input.field.separator",
    output_separator: "stream.map.output.field.separator",
    key_fields: "stream.num.map.output.key.fields",
};

pub(crate) const REDUCE_LINES: LineProperties = LineProperties {
    input_separator: "stream.reduce.input.field.separator",
    output_separator: "stream.reduce.output.field.separator",
    key_fields: "stream.num.reduce.output.key.fields",
};

/// The first of these that is given stands between the fields of a text key.
const KEY_SEPARATORS: [&str; 3] = [
    "mapreduce.map.output.key.field.separator",
    "map.output.key.field.separator",
    MAP_LINES.output_separator,
];

const PREFIXES: [&str; 3] = ["mapreduce.", "mapred.", "stream."];

/// Each entry has words to look for in a property's name, and the advice to give on a match.
const COUNTERPARTS: [(&[&str], &str); 2] = [
    (
        &[
            "keycomparator.options",
            "key.comparator",
            "output.group.comparator",
        ],
        "give --sort-by and --group-by in its place: -k1,1 -k2,2nr is --sort-by 1,2:num:desc",
    ),
    (
        &["partitioner.options", "num.key.fields.for.partition"],
        "give --partition-by in its place: -k1,2 is --partition-by 1,2",
    ),
];

pub(super) fn key_separator(config: &BTreeMap<String, String>) -> Option<String> {
    KEY_SEPARATORS
        .iter()
        .find_map(|name| config.get(*name).cloned())
}

/// Checks the value of a property that works under `-D`. Returns `None` for any other name.
pub(super) fn check(name: &str, value: &str) -> Option<Parsed> {
    let lines = [MAP_LINES, REDUCE_LINES];
    if lines.iter().any(|lines| lines.key_fields == name) {
        return Some(flag::count(value, 1..=256).map(drop));
    }
    let separators = lines
        .iter()
        .flat_map(|lines| [lines.input_separator, lines.output_separator]);
    separators
        .chain(KEY_SEPARATORS)
        .find(|known| *known == name)?;
    Some(match value.is_empty() || value.contains(['\r', '\n']) {
        true => Err("expected some characters, and no line end".into()),
        false => Ok(()),
    })
}

/// Returns advice if `name` is a Hadoop property, since ignoring one would change a ported job.
pub(super) fn refusal(name: &str) -> Option<&'static str> {
    let has_word = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_hadoops = PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name == "num.key.fields.for.partition";
    let counterpart = COUNTERPARTS.iter().find(|(words, _)| has_word(words));
    is_hadoops.then(|| counterpart.map_or("docs/hadoop.md lists each property's counterpart; leave out one that only tunes Hadoop", |(_, advice)| *advice))
}
