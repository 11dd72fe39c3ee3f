//! Progress, guests' logs and the summary, on standard error.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use mrhost::Event;
use mrhost_core::escape::line as escape;
use mrhost_core::start::Start;
use mrhost_engine::report::{ReuseReport, thousands};

use super::say;

const HOST_GROUP: &str = "mrhost";
const SPINNER: &str = "{spinner} {prefix} {elapsed} {wide_msg}";
const BAR: &str = "{prefix} [{bar:30}] {percent}% {elapsed} {wide_msg}";

pub(super) struct Display {
    is_quiet: bool,
    /// There is a bar only if standard error is a terminal, and not under `--quiet`.
    bar: Option<ProgressBar>,
    /// Hints are held back until after the summary.
    hints: Mutex<BTreeSet<String>>,
}

impl Display {
    pub(super) fn new(is_quiet: bool) -> Self {
        let bar = (!is_quiet && io::stderr().is_terminal()).then(ProgressBar::no_length);
        Self {
            is_quiet,
            bar,
            hints: Mutex::default(),
        }
    }

    pub(super) fn show(&self, event: Event<'_>) {
        match (event, &self.bar) {
            (Event::Log { line, .. }, _) if !self.is_quiet => self.line(line),
            (Event::Warning { message, .. }, _) => self.line(&format!("warning: {message}")),
            (Event::Hint { message, .. }, _) => drop(self.hints().insert(message.into())),
            (Event::Phase { name, total, .. }, Some(bar)) => {
                let style = ProgressStyle::with_template(if total == 0 { SPINNER } else { BAR });
                bar.set_style(
                    style
                        .expect("the templates are valid")
                        .progress_chars("=> "),
                );
                bar.update(|state| {
                    state.set_pos(0);
                    state.set_len(total);
                });
                bar.set_prefix(name.to_owned());
                bar.set_message("");
                bar.enable_steady_tick(Duration::from_millis(100));
            }
            (Event::Progress { amount, .. }, Some(bar)) => bar.inc(amount),
            (Event::Status { message, .. }, Some(bar)) => bar.set_message(message.to_owned()),
            (Event::Printing, _) if io::stdout().is_terminal() => self.clear(),
            _ => {}
        }
    }

    fn hints(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.hints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn line(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| say(line)),
            None => say(line),
        }
    }

    /// Takes the bar off the screen for good.
    pub(super) fn clear(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }

    /// Shows a line only to someone at a terminal.
    pub(super) fn note(&self, line: &str) {
        self.bar.iter().for_each(|_| self.line(line));
    }

    pub(super) fn summarize<'a>(
        &self,
        seconds: f64,
        start: Option<&Start>,
        compiled_share: Option<f64>,
        reused_steps: impl IntoIterator<Item = &'a str>,
        counters: impl Iterator<Item = (&'a str, &'a str, i64)>,
    ) {
        let (standard, own): (Vec<_>, Vec<_>) =
            counters.partition(|(group, ..)| *group == HOST_GROUP);
        let skipped = standard
            .iter()
            .find(|counter| counter.1 == "MAP_SKIPPED_RECORDS");
        if let Some(&(.., skipped @ 1..)) = skipped {
            say(format_args!(
                "warning: bad records set aside in _skipped: {}",
                thousands(skipped)
            ));
        }
        if self.is_quiet {
            return;
        }
        say(format_args!("job succeeded in {seconds:.2} s"));
        reused_steps
            .into_iter()
            .for_each(|step| say(format_args!("  step {step} was reused")));
        let total = |name: &str| {
            standard
                .iter()
                .find(|counter| counter.1 == name)
                .map_or(0, |counter| counter.2)
        };
        let total = |name: &str| total(name).max(0) as u64;
        let reuse = ReuseReport::of(total).map(|reuse| reuse.lines());
        let repeats = start.map(|start| start.lines(total));
        for line in reuse.into_iter().chain(repeats).flatten() {
            say(format_args!("  {}", escape(line.as_bytes())));
        }
        let is_shown = |name: &str, total| {
            (total != 0 || name == "MAP_INPUT_RECORDS")
                && !ReuseReport::has(name)
                && !Start::has(name)
        };
        let standard = standard
            .into_iter()
            .filter(|(_, name, total)| is_shown(name, *total));
        let rows: Vec<_> = (standard.map(|(_, name, total)| {
            (
                escape(name.to_ascii_lowercase().replace('_', " ").as_bytes()),
                total,
            )
        }))
        .chain(
            own.into_iter()
                .map(|(group, name, total)| (escape(format!("{group}: {name}").as_bytes()), total)),
        )
        .collect();
        let width = rows
            .iter()
            .map(|(label, _)| label.chars().count())
            .max()
            .unwrap_or(0)
            .min(60);
        for (label, total) in rows {
            say(format_args!("  {label:<width$} {:>14}", thousands(total)));
        }
        if let Some(share) = compiled_share {
            say(format_args!(
                "  {:.0}% of the records ran as compiled Python",
                100.0 * share
            ));
        }
        for hint in &*self.hints() {
            say(format_args!("hint: {hint}"));
        }
    }
}
