//! The patterns of `like` and `ilike`.

use memchr::memmem;
use mrhost_core::flag::Parsed;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pattern {
    parts: Vec<Part>,
    /// If this is set, the parts are in lower case.
    ignores_case: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Part {
    Text(String),
    /// `_` stands for one character.
    One,
    /// `%` stands for any number of them.
    Many,
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Returns the length of the first character of `text`, if it has one.
fn first_length(text: &[u8]) -> Option<usize> {
    let rest = text.get(1..)?.iter();
    Some(1 + rest.take_while(|byte| **byte >> 6 == 0b10).count())
}

impl Pattern {
    pub(super) fn new(text: &str, escape: Option<char>, ignores_case: bool) -> Parsed<Self> {
        let (mut parts, mut characters) = (Vec::new(), text.chars());
        while let Some(character) = characters.next() {
            let plain = match character {
                _ if Some(character) == escape => {
                    (characters.next()).ok_or("a pattern cannot end in its escape character")?
                }
                '_' | '%' => {
                    parts.push([Part::One, Part::Many][usize::from(character == '%')].clone());
                    continue;
                }
                _ => character,
            };
            let plain = if ignores_case { lower(plain) } else { plain };
            match parts.last_mut() {
                Some(Part::Text(text)) => text.push(plain),
                _ => parts.push(Part::Text(plain.into())),
            }
        }
        Ok(Self {
            parts,
            ignores_case,
        })
    }

    /// Returns the bytes that every match starts with.
    pub(super) fn prefix(&self) -> &[u8] {
        match self.parts.first() {
            Some(Part::Text(text)) if !self.ignores_case => text.as_bytes(),
            _ => &[],
        }
    }

    pub(super) fn matches(&self, text: &[u8], scratch: &mut String) -> bool {
        if !self.ignores_case {
            return self.matches_exactly(text);
        }
        scratch.clear();
        scratch.extend(String::from_utf8_lossy(text).chars().map(lower));
        self.matches_exactly(scratch.as_bytes())
    }

    /// Only the last `%` is ever tried again, so the time is not exponential in their number.
    fn matches_exactly(&self, text: &[u8]) -> bool {
        let (mut parts, mut rest, mut retry) = (&self.parts[..], text, None);
        loop {
            let length = match parts {
                [] if rest.is_empty() => return true,
                [] => None,
                [Part::Many] => return true,
                [Part::Many, Part::Text(last)] => return rest.ends_with(last.as_bytes()),
                [Part::Many, next, ..] => {
                    if let Part::Text(next) = next {
                        let Some(start) = memmem::find(rest, next.as_bytes()) else {
                            return false;
                        };
                        rest = &rest[start..];
                    }
                    retry = Some((parts, rest));
                    Some(0)
                }
                [Part::One, ..] => first_length(rest),
                [Part::Text(next), ..] => rest.starts_with(next.as_bytes()).then_some(next.len()),
            };
            (parts, rest) = match (length, retry) {
                (Some(length), _) => (&parts[1..], &rest[length..]),
                (None, Some((many, from))) => match first_length(from) {
                    Some(length) => (many, &from[length..]),
                    None => return false,
                },
                (None, None) => return false,
            };
        }
    }
}
