//! Infers the columns of a file, and their types, from its first records.

use std::sync::Arc;

use mrhost_batch::{Batch, Column};
use mrhost_core::error::Result;

use super::parser::{Expected, MAX_DEPTH, Parser};
use crate::format::Descriptor;
use crate::input::row::Spellings;
use crate::input::row::guess::{Fields, Guess};
use crate::input::row::inference::Sample;
use crate::input::row::tally::Tally;
use crate::input::{FileSplit, InputOptions};

/// Reads about the first `bytes` of a file. It passes over bad records, which the tasks will report.
pub(super) fn sample(
    format: &Descriptor,
    options: &InputOptions,
    whole: &FileSplit,
    bytes: u64,
) -> Result<Sample> {
    let new = format.reader.expect("it is an input format");
    let mut reader = new(options, Arc::default())?.open(whole)?;
    let (mut sample, mut batch, mut seen) = (Sample::default(), Batch::default(), 0);
    while seen < bytes {
        match reader.read(&mut batch) {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) => {
                let record = error.skippable_record().map(<[u8]>::len);
                seen += 1 + record.ok_or(error)? as u64;
                continue;
            }
        }
        let [Column::Text(records)] = &batch.values[..] else {
            unreachable!("a reader without a schema gives JSON text");
        };
        for row in 0..batch.len {
            let (columns, tallies) = (&mut sample.columns, Some(&mut sample.tallies));
            note_object(columns, tallies, records.get(row), &options.spellings);
        }
        seen += records.data.len() as u64;
    }
    Ok(sample)
}

/// Adds the members of `record` to `columns`, as far as it is a sound object.
pub(super) fn note_record(columns: &mut Fields, record: &[u8], spellings: &Spellings) {
    note_object(columns, None, record, spellings);
}

fn note_object(
    columns: &mut Fields,
    tallies: Option<&mut Vec<Tally>>,
    record: &[u8],
    spellings: &Spellings,
) {
    let mut parser = Parser::new(record, record.len());
    if parser.eat(b'{') {
        let _ = note_members(columns, tallies, &mut parser, spellings, 1);
    }
}

fn note_members(
    fields: &mut Fields,
    mut tallies: Option<&mut Vec<Tally>>,
    parser: &mut Parser<'_>,
    spellings: &Spellings,
    depth: usize,
) -> Result<(), Expected> {
    let (mut is_first, mut scratch) = (true, Vec::new());
    while let Some(name) = parser.member(std::mem::take(&mut is_first))? {
        let place = fields.place(&String::from_utf8_lossy(name.unescaped(&mut scratch)));
        parser.peek();
        let start = parser.at;
        note(&mut fields.list[place].1, parser, spellings, depth)?;
        if let Some(tallies) = &mut tallies {
            tallies.resize(fields.list.len(), Tally::default());
            let text = parser.text.get(start..parser.at).unwrap_or_default();
            match text {
                [b'n', ..] => {}
                [b'-' | b'0'..=b'9', ..] => {
                    tallies[place].add(text, &Guess::of_number(text).unwrap_or(Guess::TEXT));
                }
                _ => tallies[place].add_odd(),
            }
        }
    }
    Ok(())
}

fn note(
    guess: &mut Guess,
    parser: &mut Parser<'_>,
    spellings: &Spellings,
    depth: usize,
) -> Result<(), Expected> {
    let found = match (parser.peek(), &mut *guess) {
        (b'{' | b'[', _) if depth >= MAX_DEPTH => return Err(Expected::LessDepth),
        // Most objects repeat the names of the last, and so need no struct of their own.
        (b'{', Guess::Struct(fields)) => {
            parser.at += 1;
            note_members(fields, None, parser, spellings, depth + 1)?;
            *guess = std::mem::take(guess).or_map();
            return Ok(());
        }
        (b'{', _) => {
            let mut object = Guess::Struct(Fields::default());
            note(&mut object, parser, spellings, depth)?;
            object
        }
        (b'[', Guess::List(items)) => {
            parser.at += 1;
            let mut is_first = true;
            while parser.item(std::mem::take(&mut is_first))? {
                note(items, parser, spellings, depth + 1)?;
            }
            return Ok(());
        }
        (b'[', _) => {
            let mut list = Guess::List(Box::default());
            note(&mut list, parser, spellings, depth)?;
            list
        }
        (b'"', known) => {
            let mut scratch = Vec::new();
            let text = parser.string()?.unescaped(&mut scratch);
            if known.ignores(text) {
                return Ok(());
            }
            // A number in quotes stays text, but it shows the scale of a decimal that the job asks for.
            match Guess::of_number(text) {
                Some(number) => {
                    known.merge(number);
                    Guess::TEXT
                }
                None => Guess::of_text(text, spellings),
            }
        }
        _ => match parser.literal()? {
            [b'n', ..] => Guess::Null,
            [b't' | b'f', ..] => Guess::Bool,
            [b'N' | b'I', ..] | [b'-', b'I', ..] => Guess::fraction(0),
            number => Guess::of_number(number).unwrap_or(Guess::TEXT),
        },
    };
    guess.merge(found);
    Ok(())
}
