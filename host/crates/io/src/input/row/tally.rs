//! Tells a column of numbers or dates with a few other values from a column of text.
//!
//! As text, such a column would sort and compare wrongly without a word. So it keeps its type, and
//! the other values are bad records.

use mrhost_batch::parse;

use super::guess::Guess;

/// A few odd values, such as a unit and a total, stand out among this many times as many others.
const FEW_ODD: u64 = 2;
const FEW_RATIO: u64 = 3;
/// Any number of odd values stands out among this many times as many others.
const MANY_RATIO: u64 = 19;
/// After this many odd values, a column that has little else is not worth a closer look.
const ENOUGH_ODD: u64 = 1000;

/// What the values of one column are, apart from nulls.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    numbers: Share,
    times: Share,
    /// This counts the other values, except those that only stand in for one, as `-` does.
    odd: u64,
    /// Some value, such as `007`, shows that the column's digits are codes.
    has_codes: bool,
}

#[derive(Clone, Debug, Default)]
struct Share {
    guess: Guess,
    count: u64,
}

impl Share {
    fn add(&mut self, guess: Guess, count: u64) {
        self.guess.merge(guess);
        self.count += count;
    }
}

impl Tally {
    /// Counts `text`, whose own type is `guess`.
    pub(crate) fn add(&mut self, text: &[u8], guess: &Guess) {
        let text = text.trim_ascii();
        match guess {
            Guess::Null => {}
            Guess::Number(_) => self.numbers.add(guess.clone(), 1),
            Guess::Date | Guess::Timestamp | Guess::TimestampTz => self.times.add(guess.clone(), 1),
            _ if is_placeholder(text) => {}
            _ => {
                self.has_codes |= parse::float(text).is_some() && Guess::of_number(text).is_none();
                self.odd += 1;
            }
        }
    }

    /// Counts a value that is odd however it is spelled, as a string of JSON is among numbers.
    pub(crate) fn add_odd(&mut self) {
        self.odd += 1;
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.numbers.add(other.numbers.guess, other.numbers.count);
        self.times.add(other.times.guess, other.times.count);
        self.odd += other.odd;
        self.has_codes |= other.has_codes;
    }

    pub(crate) fn is_surely_text(&self) -> bool {
        self.odd > ENOUGH_ODD + self.numbers.count + self.times.count
    }

    /// Returns the type of nearly all the values, if they are numbers or dates.
    pub(crate) fn usual(&self) -> Option<&Guess> {
        let (most, rest) = match self.numbers.count >= self.times.count {
            true if self.has_codes => return None,
            true => (&self.numbers, &self.times),
            false => (&self.times, &self.numbers),
        };
        let odd = self.odd + rest.count;
        let ratio = if odd <= FEW_ODD {
            FEW_RATIO
        } else {
            MANY_RATIO
        };
        let has_type = !matches!(most.guess, Guess::Null | Guess::Text(_));
        (has_type && most.count >= odd * ratio).then_some(&most.guess)
    }
}

/// Returns whether `text` is like `-`, `?` or a spreadsheet's `#DIV/0!`.
fn is_placeholder(text: &[u8]) -> bool {
    let is_dash = ["–", "—"].iter().any(|dash| dash.as_bytes() == text);
    is_dash || matches!(text, [b'#', .., b'!' | b'?']) || text.iter().all(u8::is_ascii_punctuation)
}
