//! Makes scalars of text, and of other scalars for a [`Cast`](super::Cast).

use mrhost_core::escape;

use super::{CastError, Column, Field, Presence, parse, print};

impl Column {
    /// Adds the scalar that `text` spells, or returns false and adds nothing.
    #[inline]
    pub fn push_parsed(&mut self, text: &[u8]) -> bool {
        fn add<T>(items: &mut Vec<T>, item: Option<T>) -> bool {
            item.map(|item| items.push(item)).is_some()
        }
        match self {
            Self::Text(strings) | Self::Bytes(strings) => {
                strings.push(text);
                true
            }
            Self::Integers(items) => add(items, parse::integer(text)),
            Self::Floats(items) => add(items, parse::float(text)),
            Self::Bools(items) => add(items, parse::boolean(text)),
            Self::Dates(items) => add(items, parse::date(text)),
            Self::Timestamps(items) => add(items, parse::timestamp(text)),
            Self::TimestampsTz(items) => add(items, parse::timestamptz(text)),
            Self::Decimals(decimal, items) => add(items, parse::decimal(text, *decimal)),
            Self::Optional(optional) => {
                let fits = optional.values.push_parsed(text);
                add(&mut optional.presence, fits.then_some(Presence::Value))
            }
            _ => false,
        }
    }
}

/// Converts one scalar. Text is parsed, since it is all that a Streaming job can write. A number
/// becomes any number that equals it.
pub(crate) fn scalar(field: Field<'_>, from: &Column, to: &mut Column) -> Result<(), CastError> {
    let converted = match (field, to.required()) {
        (Field::Text(text), _) => {
            let spells_null = text.is_empty() || text == print::NULL;
            if to.push_parsed(text) || (spells_null && to.push_null()) {
                return Ok(());
            }
            None
        }
        (Field::Integer(number), Column::Floats(_)) => {
            (number as f64 as i128 == number.into()).then_some(Field::Float(number as f64))
        }
        (Field::Float(number), Column::Integers(_)) => {
            let is_whole = number.fract() == 0.0 && number as i128 == (number as i64).into();
            is_whole.then_some(Field::Integer(number as i64))
        }
        (Field::Integer(number), Column::Decimals(decimal, _)) => (decimal
            .rescale(number.into(), 0))
        .map(|rescaled| Field::Decimal(rescaled, decimal.scale)),
        (Field::Decimal(units, scale), Column::Decimals(decimal, _)) => {
            (decimal.rescale(units, scale)).map(|rescaled| Field::Decimal(rescaled, decimal.scale))
        }
        (Field::Float(number), Column::Decimals(decimal, _)) => {
            let units = parse::decimal(format!("{number:e}").as_bytes(), *decimal);
            units.map(|rescaled| Field::Decimal(rescaled, decimal.scale))
        }
        (_, to) => {
            let (from, to) = (from.required().kind(), to.kind());
            let misfit = CastError::new(format!("is {from}, not {to}"));
            return Err(misfit.contrasting(&to, format!("it is {from}")));
        }
    };
    converted.map(|field| to.push(field)).ok_or_else(|| {
        let mut text = Vec::new();
        print::field(field, &mut text);
        let (text, kind) = (escape::excerpt(&text, 200), to.required().kind());
        CastError::new(format!("is \"{text}\", which does not fit {kind}"))
            .contrasting(&kind, format!("the job wrote \"{text}\""))
    })
}
