//! What the readers need to know when the user has not named the types.

use mrhost_batch::{DataType, StructField, language};
use mrhost_core::error::Error;
use serde::{Deserialize, Serialize};

use super::RowSpec;
use super::guess::{self, Fields, Guess};
use super::tally::Tally;

/// A longer schema is of no use in a message.
const MAX_SHOWN_BYTES: usize = 16 << 10;
/// A decimal has this scale if neither the job nor the input shows one.
const USUAL_SCALE: u8 = 9;

/// What the first rows of a file of CSV or JSON hold.
#[derive(Default)]
pub(crate) struct Sample {
    pub columns: Fields,
    /// Each of the `columns` has its tally here, in their order.
    pub tallies: Vec<Tally>,
    /// The names match in any case.
    pub is_loose: bool,
    /// Some column has a value in every row that is not empty.
    pub has_full_column: bool,
}

impl Sample {
    /// Adds the sample of another file.
    pub(crate) fn merge(&mut self, other: Self) {
        let names = Vec::from_iter(other.columns.list.iter().map(|(name, _)| name.clone()));
        self.columns.merge(other.columns, other.is_loose);
        self.has_full_column |= other.has_full_column;
        self.tallies
            .resize(self.columns.list.len(), Tally::default());
        for (name, tally) in names.iter().zip(other.tallies) {
            if let Some(place) = self.columns.find(name) {
                self.tallies[place].merge(tally);
            }
        }
    }

    /// Gives each column that a few values have made text the type of its other values, and returns
    /// the names of those columns.
    pub(crate) fn overrule_odd_values(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for ((name, guess), tally) in self.columns.list.iter_mut().zip(&self.tallies) {
            if let Some(usual) = tally.usual()
                && matches!(guess, Guess::Text(_))
            {
                *guess = usual.clone();
                names.push(name.clone());
            }
        }
        names
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inference {
    /// These columns have their types from the first rows alone. A later value that such a type
    /// would change is refused.
    pub(crate) guessed: Vec<String>,
    /// The first rows have a few values that do not fit these columns.
    pub(crate) untidy: Vec<String>,
    /// The job gets all the columns, so one that first appears later is refused.
    pub(crate) takes_all: bool,
    /// The job's own type of row has chosen the columns.
    pub(crate) is_declared: bool,
    /// A row of empty fields is a spreadsheet's unused row, since every other row has some value.
    pub(crate) drops_empty_rows: bool,
}

impl RowSpec {
    pub(crate) fn is_guessed(&self, name: &str) -> bool {
        let mut guessed = self.inference.iter().flat_map(|found| &found.guessed);
        guessed.any(|column| column == name)
    }

    /// Gives `error`, which is about one row, the schema to use. `row` gives the row's own types.
    #[cold]
    pub(crate) fn advise(&self, error: Error, row: impl FnOnce() -> Fields) -> Error {
        let (Some(inference), Some(members)) = (&self.inference, self.members()) else {
            return error;
        };
        let mut row = row();
        // The schema must also hold the odd values that the reader has yet to meet.
        for name in &inference.untidy {
            let place = row.place(name);
            row.list[place].1.merge(Guess::TEXT);
        }
        row.list.retain(
            |(name, _)| match members.iter().find(|member| member.name == *name) {
                Some(member) => {
                    self.is_guessed(name) || matches!(member.kind.required(), DataType::Decimal(_))
                }
                None => inference.takes_all,
            },
        );
        let wider = row.widen(members);
        let help = error.help().unwrap_or_default();
        let is_same = |a: &StructField, b: &StructField| a.kind.required() == b.kind.required();
        let is_changed = wider.len() > members.len()
            || wider
                .iter()
                .zip(members)
                .any(|(wide, own)| !is_same(wide, own));
        let help = match (is_changed, inference.is_declared) {
            (true, _) => {
                let schema = format!(
                    "the types were inferred from other rows; with this one they are {}",
                    as_flag(&wider)
                );
                // A remedy that names no flag only asks for another type.
                match help.contains("--") {
                    true => format!("{help}\n{schema}"),
                    false => schema,
                }
            }
            (false, true) => format!(
                "{help}\nthe types come from the job's class of rows, where `T | None` stands for T?"
            ),
            (false, false) => format!("{help}\nthe types were inferred as {}", as_flag(members)),
        };
        error.with_help(help)
    }
}

/// Returns the flag that names these columns, quoted for a shell.
fn as_flag(members: &[StructField]) -> String {
    let text = language::show(members);
    match text.len() <= MAX_SHOWN_BYTES {
        true => format!("--input-schema '{}'", text.replace('\'', r"'\''")),
        false => "too many to show: name the columns that the job needs in --input-schema".into(),
    }
}

/// Returns whether `hint` leaves something to the input: see [`language::parse_open`].
pub(crate) fn is_open(hint: &DataType) -> bool {
    match hint.required() {
        DataType::Unknown | DataType::Timestamp => true,
        DataType::Decimal(decimal) => decimal.precision == 0,
        other => other.children().into_iter().any(is_open),
    }
}

/// Returns `hint`, with what it leaves open taken from `own`, the type that the input has.
pub(crate) fn complete(hint: &DataType, own: &DataType) -> DataType {
    use DataType::{Decimal, Integer, List, Map, Struct, Timestamp, TimestampTz, Unknown};
    let inner = own.children().last().copied().unwrap_or(&Unknown);
    let kind = match (hint.required(), own.required()) {
        (Unknown, _) => own.clone(),
        (Timestamp, TimestampTz) => TimestampTz,
        (Decimal(open), own) if open.precision == 0 => match own {
            Decimal(_) => own.clone(),
            Integer => guess::decimal(0),
            _ => guess::decimal(USUAL_SCALE),
        },
        (List(item), _) => List(complete(item, inner).into()),
        (Map(key, value), own) => {
            let own_key = if let Map(own_key, _) = own {
                own_key
            } else {
                &DataType::Text
            };
            Map(complete(key, own_key).into(), complete(value, inner).into())
        }
        (Struct(members), own) => Struct(complete_members(
            members,
            own.named_members().unwrap_or_default(),
        )),
        (fixed, _) => fixed.clone(),
    };
    if hint.is_optional() {
        kind.optional()
    } else {
        kind
    }
}

pub(crate) fn complete_members(hints: &[StructField], own: &[StructField]) -> Vec<StructField> {
    let member = |hint: &StructField| {
        let own = super::find_member(own, &hint.name);
        StructField {
            name: hint.name.clone(),
            kind: complete(&hint.kind, own.map_or(&DataType::Unknown, |own| &own.kind)),
        }
    };
    hints.iter().map(member).collect()
}
