//! The time at which a run started, and the seed that it drew. Guests get no other clock or source
//! of random numbers.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Timestamp, Unit};
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

use super::flag::Parsed;

/// These host counters are 1 for a step whose guests have read the time, or drawn a random number.
pub const USED_TIME: &str = "USED_TIME";
pub const USED_SEED: &str = "USED_SEED";

/// The year 2200 leaves a guest decades to sleep before its nanoseconds pass 63 bits.
const LAST_SECOND: i64 = 7_258_118_400;

/// The values of `--now` and `--seed` that repeat a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub now: String,
    pub seed: String,
}

impl Start {
    pub fn draw() -> Self {
        let now = Timestamp::now().round(Unit::Microsecond);
        let bytes = generate(&SystemRandom::new()).expect("the system has random numbers");
        Self {
            now: now.expect("today is in range").to_string(),
            seed: (u128::from_le_bytes(bytes.expose()) | 1 << 127).to_string(),
        }
    }

    /// Whether the host's counter is one that [`Self::lines`] stands for.
    pub fn has(counter: &str) -> bool {
        [USED_TIME, USED_SEED].contains(&counter)
    }

    /// Returns a summary's lines on repeating the run. `total` gives one of the host's counters.
    pub fn lines(&self, total: impl Fn(&str) -> u64) -> Vec<String> {
        let all = [
            (USED_TIME, "read the time: --now", &self.now),
            (USED_SEED, "drew random numbers: --seed", &self.seed),
        ];
        let used = all.into_iter().filter(|(counter, ..)| total(counter) > 0);
        let line = |(_, what, value)| format!("the job {what} {value} repeats that");
        used.map(line).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Seed(pub u128);

impl Seed {
    pub fn parse(text: &str) -> Parsed<Self> {
        let number = text.parse().map(Self);
        number.map_err(|_| "expected a whole number from 0, of up to 128 bits".into())
    }

    /// Returns the seed of `--sample` and of hash tables. A drawn seed is above 64 bits and gives 0
    /// here, so these are the same in each run, and in a run that repeats one.
    pub fn stable(self) -> u64 {
        self.0.try_into().unwrap_or(0)
    }
}

/// Reads a time as nanoseconds since 1970. A time without an offset is in UTC.
pub fn parse_time(text: &str) -> Parsed<u64> {
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    let time = text.parse::<Timestamp>().or_else(in_utc).ok();
    let time = time.filter(|time| time.as_second() < LAST_SECOND);
    time.and_then(|time| time.as_nanosecond().try_into().ok())
        .ok_or_else(|| {
            "expected a time from 1970 to 2199, such as 2024-03-01 or 2024-03-01T06:00:00+01:00"
                .into()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_utc_unless_it_has_an_offset() {
        for text in [
            "2024-03-01",
            "2024-03-01 00:00",
            "2024-03-01T00:00:00Z",
            "2024-03-01T01:00:00+01:00",
        ] {
            assert_eq!(parse_time(text), Ok(1_709_251_200_000_000_000), "{text}");
        }
        for text in ["", "yesterday", "01/03/2024", "1969-12-31", "2200-01-01"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_drawn_seed_leaves_the_sample_alone() {
        let start = Start::draw();
        assert_eq!(Seed::parse(&start.seed).unwrap().stable(), 0);
        assert_eq!(Seed::parse("7").unwrap().stable(), 7);
        assert!(parse_time(&start.now).is_ok());
    }
}
