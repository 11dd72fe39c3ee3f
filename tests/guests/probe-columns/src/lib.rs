//! A test component on the typed interfaces, with no SDK. tests/guests/columns.py drives it.
//!
//! As a mapper it takes lines that each spell a batch, and writes those batches unchecked. With
//! `-D map=echo` it writes what it is given. As a reducer it spells what it is given as lines.
//!
//! A line is words: the name of an output or `-`, the length, the number of key columns, and ten
//! words for each column, which are its members in order. Names and buffers are in hexadecimal.

mod reader;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[allow(unsafe_code, unreachable_pub, reason = "generated code")]
mod bindings {
    use crate::Probe;

    wit_bindgen::generate!({ world: "typed-job", path: "../../../wit" });
    export!(Probe);
}

use bindings::exports::mrhost::job::{
    driver, typed_combiner, typed_mapper, typed_partitioner, typed_reducer,
};
use bindings::mrhost::job::columns::{Column, Groups, Kind, Pairs};
use bindings::mrhost::job::typed_context as context;
use bindings::mrhost::job::types::{Failure, Task};

const KINDS: [Kind; 14] = [
    Kind::Unknown,
    Kind::Text,
    Kind::Bytes,
    Kind::Integer,
    Kind::Float,
    Kind::Boolean,
    Kind::Date,
    Kind::Timestamp,
    Kind::Timestamptz,
    Kind::Decimal,
    Kind::List,
    Kind::Map,
    Kind::Struct,
    Kind::Tuple,
];

static ECHOES: AtomicBool = AtomicBool::new(false);

struct Probe;

fn from_hex(word: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&word[at..at + 2], 16).unwrap();
    (0..word.len()).step_by(2).map(byte).collect()
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn column(words: &[&str]) -> Column {
    let number = |at: usize| words[at].parse::<u32>().unwrap();
    Column {
        kind: KINDS[number(0) as usize],
        name: String::from_utf8(from_hex(words[1])).unwrap(),
        precision: number(2) as u8,
        scale: number(3) as u8,
        nullable: number(4) == 1,
        children: number(5),
        length: number(6),
        presence: from_hex(words[7]),
        ends: from_hex(words[8]),
        data: from_hex(words[9]),
    }
}

fn write_spelled(line: &str) {
    let words: Vec<_> = line.split(' ').collect();
    let mut keys: Vec<_> = words[3..].chunks(10).map(column).collect();
    let batch = Pairs {
        length: words[1].parse().unwrap(),
        values: keys.split_off(words[2].parse().unwrap()),
        keys,
    };
    match words[0] {
        "-" => context::write(&batch),
        name => context::write_named(name, &batch),
    }
}

/// Writes the line that spells `batch`, with `label` for a name.
fn show(label: &str, batch: &Pairs) {
    let mut line = format!("{label} {} {}", batch.length, batch.keys.len());
    for it in batch.keys.iter().chain(&batch.values) {
        let (kind, name, nullable) = (it.kind as u8, to_hex(it.name.as_bytes()), it.nullable as u8);
        line += &format!(" {kind} {name} {} {} {nullable}", it.precision, it.scale);
        let buffers = [&it.presence, &it.ends, &it.data].map(|buffer| to_hex(buffer));
        line += &format!(" {} {} {}", it.children, it.length, buffers.join(" "));
    }
    let mut text = column(&["1", "", "0", "0", "0", "0", "1", "", "", ""]);
    (text.ends, text.data) = ((line.len() as u32).to_le_bytes().into(), line.into());
    context::write(&Pairs {
        length: 1,
        keys: vec![text],
        values: Vec::new(),
    });
}

impl driver::Guest for Probe {
    fn defaults(config: Vec<(String, String)>) -> Result<Vec<(String, String)>, String> {
        let given = |name: &str, default: &str| {
            let found = config.iter().find(|(given, _)| given == name);
            (
                name.into(),
                found.map_or(default, |(_, value)| value).into(),
            )
        };
        Ok(vec![given("roles", "mapper"), given("splittable", "false")])
    }
}

impl typed_mapper::Guest for Probe {
    fn setup(task: Task) -> Result<(), String> {
        ECHOES.store(
            task.config.contains(&("map".into(), "echo".into())),
            Relaxed,
        );
        Ok(())
    }

    fn map(batch: Pairs) -> Result<(), Failure> {
        if ECHOES.load(Relaxed) {
            context::write(&batch);
            return Ok(());
        }
        let (lines, mut start) = (&batch.values[0], 0);
        for end in lines.ends.as_chunks().0 {
            let end = u32::from_le_bytes(*end) as usize;
            write_spelled(str::from_utf8(&lines.data[start..end]).unwrap());
            start = end;
        }
        Ok(())
    }

    fn cleanup() -> Result<(), String> {
        Ok(())
    }
}

impl typed_reducer::Guest for Probe {
    fn setup(_: Task) -> Result<(), String> {
        Ok(())
    }

    fn reduce(groups: Groups) -> Result<(), Failure> {
        let keys = Pairs {
            length: groups.ends.len() as u32,
            keys: groups.keys,
            values: Vec::new(),
        };
        show("keys", &keys);
        let ends: Vec<_> = groups.ends.iter().map(u32::to_string).collect();
        show(&ends.join(","), &groups.items);
        while let Some(items) = context::more_items() {
            show("more", &items);
        }
        Ok(())
    }

    fn cleanup() -> Result<(), String> {
        Ok(())
    }
}

/// For keys that all differ, which it leaves as they are.
impl typed_combiner::Guest for Probe {
    fn setup(_: Task) -> Result<(), String> {
        Ok(())
    }

    fn combine(groups: Groups) -> Result<(), Failure> {
        let keys = groups.keys;
        context::write(&Pairs {
            keys,
            ..groups.items
        });
        Ok(())
    }

    fn cleanup() -> Result<(), String> {
        Ok(())
    }
}

/// Sends null keys to the last partition, and all others to the first.
impl typed_partitioner::Guest for Probe {
    fn setup(_: Task) -> Result<(), String> {
        Ok(())
    }

    fn partition(keys: Vec<Column>, length: u32, partitions: u32) -> Result<Vec<u32>, Failure> {
        let is_null = |row| {
            keys.first()
                .is_none_or(|it| it.presence.get(row) == Some(&0))
        };
        let partition = |row| u32::from(is_null(row)) * (partitions - 1);
        Ok((0..length as usize).map(partition).collect())
    }
}
