//! Any bytes give an inferred schema or an error, and then well-formed rows of that schema.

use std::fs;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_io::input::row::InputSchema;
use mrhost_io::input::{InputOptions, Placement};
use mrhost_io::source::{Request, Scan, Source};
use mrhost_store::Stores;

use super::{drain, pick};

/// A choice of name and settings, and the file.
pub type Case<'a> = ([u8; 2], &'a [u8]);

pub fn check(([name, option], content): Case<'_>) {
    let open = r#""a":any?,"b":list<decimal?>?,"c":timestamp?"#;
    let options = InputOptions {
        schema: Some(match option & 1 {
            0 => InputSchema::Infer,
            _ => InputSchema::Open(open.into()),
        }),
        columns: (option & 2 > 0).then(|| vec!["a".into()]),
        csv_no_header: option & 4 > 0,
        ..InputOptions::default()
    };
    let name = pick(&["in", "in.csv", "in.tsv", "in.jsonl", "in.json"], name);
    let _ = read(name, content, &options);
}

fn read(name: &str, content: &[u8], options: &InputOptions) -> Result<()> {
    let (folder, cancel) = (std::env::temp_dir(), &Cancel::default());
    fs::write(folder.join(name), content).unwrap();
    let mut request = Request {
        stores: &Stores::default(),
        options,
        cancel,
        jail: None,
        query: None,
        limit: None,
        spooler: None,
        custom_format: None,
        path_filter: None,
    };
    let plan = Source::open(&mut request, &folder.join(name))?.scan(&Scan {
        options,
        limit: None,
        reader: None,
        placement: Placement::Ignored,
        temp_dir: &folder,
        cancel,
    })?;
    let format = plan.rows.reader(options)?;
    let mut files = plan.splits.iter().flat_map(|split| split.files());
    files.try_for_each(|file| drain(&mut *format.open(file)?, 1 << 30, &mut Vec::new()))
}
