//! All the modules' flags as one table, for `--help`, for look-up by name and for the reference.

use std::fmt::Write;
use std::sync::LazyLock;

use mrhost_core::cost;
use mrhost_core::flag::{Flag, Parsed, Rules, Scope, SetBy};
use mrhost_io::{input, output};

use super::options::{HOST_FLAGS, JOB_FLAGS, PIN_FLAGS};
use super::settings::Options;
use crate::{incremental, runner};

type Apply = Box<dyn Fn(&mut Options, &str) -> Parsed + Send + Sync>;

/// A flag of `mrhost run`.
pub struct FlagInfo {
    /// `--help` shows the flag under this heading.
    pub section: &'static str,
    pub name: &'static str,
    /// This names the flag's value, and is empty for a switch.
    pub value: &'static str,
    pub help: &'static str,
    pub rules: Rules,
    pub(super) apply: Apply,
}

impl FlagInfo {
    pub fn is_path(&self) -> bool {
        self.rules.path.is_some()
    }

    pub fn is_for_submit(&self) -> bool {
        crate::submission::takes(self.name)
    }
}

/// Returns all the flags, in the order of `--help`.
pub fn flags() -> &'static [FlagInfo] {
    static ALL: LazyLock<Vec<FlagInfo>> = LazyLock::new(|| {
        let sections = [
            section("Job", JOB_FLAGS, |options| &mut options.job),
            section("Job", incremental::FLAGS, |options| {
                &mut options.incremental
            }),
            section("Loop", super::rounds::FLAGS, |options| &mut options.loops),
            section("Input", input::FLAGS, |options| &mut options.input),
            section("Order", mrhost_shuffle::FLAGS, |options| &mut options.order),
            section("Output", output::FLAGS, |options| &mut options.output),
            section("Host", HOST_FLAGS, |options| &mut options.job),
            section("Host", mrhost_store::FLAGS, |options| &mut options.stores),
            section("Cluster", runner::FLAGS, |options| &mut options.runner),
            section("Cluster", runner::spark::FLAGS, |options| {
                &mut options.spark
            }),
            section("Cost", cost::FLAGS, |options| &mut options.costs),
            section("Sandbox", mrhost_sandbox::FLAGS, |options| {
                &mut options.limits
            }),
            section("Sandbox", PIN_FLAGS, |options| &mut options.job),
            section("Compiling", mrhost_sandbox::COMPILER_FLAGS, |options| {
                &mut options.limits
            }),
        ];
        sections.into_iter().flatten().collect()
    });
    &ALL
}

fn section<T>(
    section: &'static str,
    table: &'static [Flag<T>],
    part: fn(&mut Options) -> &mut T,
) -> Vec<FlagInfo> {
    let info = |flag: &'static Flag<T>| FlagInfo {
        section,
        name: flag.name,
        value: flag.value,
        help: flag.help,
        rules: flag.rules,
        apply: Box::new(move |options, text| (flag.apply)(part(options), text)),
    };
    table.iter().map(info).collect()
}

pub(super) fn find(name: &str) -> Option<&'static FlagInfo> {
    flags().iter().find(|flag| flag.name == name)
}

/// Whether the flag is one of those that say how keys are sorted, grouped and partitioned.
pub(super) fn is_order(name: &str) -> bool {
    mrhost_shuffle::FLAGS.iter().any(|flag| flag.name == name)
}

pub(super) fn is_for_loops(name: &str) -> bool {
    super::rounds::FLAGS.iter().any(|flag| flag.name == name)
}

/// Returns the text of docs/flags.md.
pub fn flag_reference() -> String {
    let mut page = String::from(include_str!("flags.md.in"));
    for section in flags().chunk_by(|a, b| a.section == b.section) {
        let _ = write!(
            page,
            "\n## {}\n\n| flag | does | for | set by | rerun |\n| --- | --- | --- | --- | --- |\n",
            section[0].section
        );
        for flag in section {
            let _ = writeln!(page, "{}", reference_row(flag));
        }
    }
    page
}

fn reference_row(flag: &FlagInfo) -> String {
    let rules = &flag.rules;
    let usage = format!("--{} {}", flag.name, flag.value);
    let mut help = (flag.help.replace('\\', r"\\").replace('|', r"\|"))
        .replace('<', r"\<")
        .replace('*', r"\*");
    for property in rules.properties {
        let _ = write!(help, "<br>`-D {property}`");
    }
    let scope = match rules.scope {
        Scope::Job => "the job",
        Scope::EveryStep => "every step",
        Scope::FirstStep => "the first step",
        Scope::LastStep => "the last step",
        Scope::OneStep => "one step",
    };
    let per_input = if rules.is_per_input {
        ", or one input"
    } else {
        ""
    };
    let set_by = match rules.set_by {
        SetBy::Driver => "driver",
        SetBy::Submitter => "submitter",
        SetBy::Operator => "operator",
    };
    let rerun = if rules.affects_output { "yes" } else { "" };
    let usage = usage.trim_end();
    format!("| `{usage}` | {help} | {scope}{per_input} | {set_by} | {rerun} |")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use mrhost_core::flag::PathKind;

    #[test]
    fn no_name_is_declared_twice() {
        let names = flags().iter().flat_map(|flag| {
            let properties = flag.rules.properties.iter();
            properties.copied().chain([flag.name])
        });
        let mut seen = HashSet::new();
        names.for_each(|name| assert!(seen.insert(name), "{name}"));
    }

    #[test]
    fn only_the_operator_chooses_where_the_host_writes() {
        for flag in flags() {
            let least = match flag.rules.path {
                None | Some(PathKind::Module) => SetBy::Driver,
                Some(PathKind::Input | PathKind::Read) => SetBy::Submitter,
                Some(_) => SetBy::Operator,
            };
            assert!(flag.rules.set_by >= least, "{}", flag.name);
        }
    }
}
