//! The flags that make a step a loop.

use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{self, Flag, Parsed, Rules, Scope, SetBy, set};

use super::settings::Options;

const MAX_ROUNDS: u64 = 100_000;
const DEFAULT_MAX_ROUNDS: u32 = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct LoopOptions {
    rounds: Option<u64>,
    counter: Option<(String, String)>,
    max_rounds: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Repeat {
    Times(u32),
    While {
        group: String,
        counter: String,
        max_rounds: u32,
    },
}

impl Repeat {
    pub(super) fn most(&self) -> u32 {
        let (Self::Times(most)
        | Self::While {
            max_rounds: most, ..
        }) = self;
        *most
    }

    /// Returns `None` if the step is not a loop. Call it once the drivers' defaults are applied.
    pub(super) fn of(options: &Options) -> Result<Option<Self>> {
        let LoopOptions {
            rounds,
            counter,
            max_rounds,
        } = options.loops.clone();
        let refuse = |message: String| {
            let is_at_fault = |name: &str| ["rounds", "repeat-while"].contains(&name);
            Err(options.locate(|setting| is_at_fault(&setting.name), Error::usage(message)))
        };
        match (rounds, counter, max_rounds) {
            (Some(_), Some(_), _) => refuse(
                "a step cannot have both rounds and repeat-while; max-rounds bounds the second"
                    .into(),
            ),
            (Some(rounds), _, Some(most)) if rounds > most => refuse(format!(
                "the step has {rounds} rounds, and max-rounds allows {most}"
            )),
            (Some(rounds), ..) => Ok(Some(Self::Times(rounds as u32))),
            (_, Some((group, counter)), most) => Ok(Some(Self::While {
                group,
                counter,
                max_rounds: most.map_or(DEFAULT_MAX_ROUNDS, |most| most as u32),
            })),
            (None, None, _) => Ok(None),
        }
    }
}

fn counter(text: &str) -> Parsed<(String, String)> {
    let found = text.split_once(':');
    (found.filter(|(group, name)| !group.is_empty() && !name.is_empty()))
        .map(|(group, name)| (group.into(), name.into()))
        .ok_or("expected GROUP:COUNTER".into())
}

/// None of these flags changes what a round writes, so `--resume` can go on under other values.
pub(super) const FLAGS: &[Flag<LoopOptions>] = &[
    Flag {
        name: "rounds",
        value: "N",
        help: "Run the step N times, each time on its own last output",
        rules: Rules::new(Scope::OneStep, SetBy::Driver).no_effect_on_output(),
        apply: |options, text| set(&mut options.rounds, flag::count(text, 1..=MAX_ROUNDS)),
    },
    Flag {
        name: "repeat-while",
        value: "GROUP:COUNTER",
        help: "Run the step again while its last round left this counter above zero",
        rules: Rules::new(Scope::OneStep, SetBy::Driver).no_effect_on_output(),
        apply: |options, text| set(&mut options.counter, counter(text)),
    },
    Flag {
        name: "max-rounds",
        value: "N",
        help: "Fail a loop that needs more rounds [default: 100 for --repeat-while]",
        rules: Rules::new(Scope::EveryStep, SetBy::Driver).no_effect_on_output(),
        apply: |options, text| set(&mut options.max_rounds, flag::count(text, 1..=MAX_ROUNDS)),
    },
];
