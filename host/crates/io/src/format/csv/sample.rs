//! Infers the types of a file's columns from its first rows.

use std::sync::Arc;

use mrhost_batch::Column;
use mrhost_core::error::Result;

use super::numbers;
use super::table::TableReader;
use crate::input::row::guess::{Fields, Guess};
use crate::input::row::inference::Sample;
use crate::input::row::tally::Tally;
use crate::input::row::{Folders, RowSpec, Spellings};
use crate::input::{FileSplit, InputOptions};

/// Reads the rows that start in the first `bytes` of a file. It passes over bad ones, which the
/// tasks will report.
pub(super) fn sample(options: &InputOptions, whole: &FileSplit, bytes: u64) -> Result<Sample> {
    let spellings = &options.spellings;
    let spec = RowSpec::new(Some(Vec::new()), spellings.clone(), Folders::default());
    let mut table = TableReader::open(whole, &super::reader_of(options, Arc::new(spec))?)?;
    let mark = options.csv_decimal.or(table.evident_mark()?);
    let (mut guesses, mut is_full) = (Vec::new(), Vec::new());
    let mut counted: Vec<Tally> = Vec::new();
    while (guesses.is_empty() || table.rows.source.offset() < bytes) && table.advance()? {
        match table.check_row() {
            Err(error) if error.is_skippable() && table.rows.source.offset() < bytes => continue,
            Err(error) if error.is_skippable() => break,
            checked => checked?,
        }
        let width = table.rows.fields().len();
        guesses.resize(width.max(guesses.len()), Guess::Null);
        is_full.resize(guesses.len(), true);
        counted.resize(guesses.len(), Tally::default());
        for (place, (guess, is_full)) in
            guesses.iter_mut().zip(&mut is_full).enumerate().take(width)
        {
            let (text, _) = table.rows.tokenizer.field(place);
            *is_full &= !text.is_empty();
            if !(guess.ignores(text) && counted[place].is_surely_text()) {
                let found = of_field(text, mark, spellings);
                counted[place].add(text, &found);
                guess.merge(found);
            }
        }
    }
    let (mut columns, mut tallies) = (Fields::default(), Vec::<Tally>::new());
    let names = table.column_names();
    for (place, name) in &names {
        // The spaces around a name are left out, unless they tell two columns apart.
        let trimmed = name.trim();
        let is_taken = trimmed != name
            && names
                .iter()
                .any(|(at, other)| at != place && other.trim() == trimmed);
        let at = columns.place(if is_taken { name } else { trimmed });
        columns.list[at]
            .1
            .merge(guesses.get(*place).cloned().unwrap_or_default());
        tallies.resize(columns.list.len(), Tally::default());
        tallies[at].merge(counted.get(*place).cloned().unwrap_or_default());
    }
    Ok(Sample {
        has_full_column: is_full.len() > 1 && is_full.contains(&true),
        is_loose: true,
        columns,
        tallies,
    })
}

/// Returns the type of one field. `mark` is the one that decimals follow, if it is known.
pub(super) fn of_field(text: &[u8], mark: Option<char>, spellings: &Spellings) -> Guess {
    let trimmed = text.trim_ascii();
    let is_any = |words: &[&str]| {
        words
            .iter()
            .any(|word| trimmed.eq_ignore_ascii_case(word.as_bytes()))
    };
    let is_named = |words: &[String]| words.iter().any(|word| word.as_bytes() == trimmed);
    if is_any(&["true", "false"]) || is_named(&spellings.trues) || is_named(&spellings.falses) {
        return Guess::Bool;
    } else if spellings.is_null(text, false, &Column::Integers(Vec::new())) {
        return Guess::Null;
    } else if is_any(&["inf", "-inf", "infinity", "-infinity"]) {
        return Guess::fraction(0);
    }
    numbers::guess(trimmed, mark).unwrap_or_else(|| Guess::of_text(text, spellings))
}
