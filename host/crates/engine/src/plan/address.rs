//! The two kinds of value that are more than a path: `job.py:NAME` and `step://STEP/OUTPUT`.

use std::path::Path;

use mrhost_core::error::Result;
use mrhost_core::flag::PathKind;

use super::settings::Setting;

pub const STEP_SCHEME: &str = "step://";
const JSON_LINES: &str = ".jsonl";
const MAX_JOB_NAME_BYTES: usize = 200;

pub(super) fn is_job_name(text: &str) -> bool {
    (1..=MAX_JOB_NAME_BYTES).contains(&text.len())
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_')
}

/// Splits `value` into a module's file and the name of a job in it, if there is one.
pub(super) fn split_module(value: &str) -> (&str, Option<&str>) {
    let is_module = |file: &str| file.ends_with(".py") || file.ends_with(".wasm");
    match value.rsplit_once(':') {
        Some((file, job)) if is_module(file) && is_job_name(job) => (file, Some(job)),
        _ => (value, None),
    }
}

/// Works like [`split_module`]. The path of a setting is always UTF-8.
pub(crate) fn split_module_path(value: &Path) -> (&Path, Option<&str>) {
    let split = value.to_str().map(split_module);
    split.map_or((value, None), |(file, job)| (file.as_ref(), job))
}

pub(super) struct StepAddress<'a> {
    pub step: &'a str,
    pub named: Option<&'a str>,
    /// A side file is JSON Lines if this is true, and otherwise text.
    pub is_json_lines: bool,
}

impl<'a> StepAddress<'a> {
    /// Returns `None` if `setting` names no step.
    pub(super) fn of(setting: &'a Setting) -> Result<Option<Self>> {
        let Some(address) = setting.value.strip_prefix(STEP_SCHEME) else {
            return Ok(None);
        };
        let is_side_file = setting.rules().path == Some(PathKind::Read);
        let stem = address.strip_suffix(JSON_LINES).filter(|_| is_side_file);
        let address = stem.unwrap_or(address);
        let (step, named) =
            (address.split_once('/')).map_or((address, None), |(step, named)| (step, Some(named)));
        let is_wrong =
            |named: &str| named.is_empty() || named.contains(['/', '*']) || named.starts_with('.');
        match named.is_some_and(is_wrong) {
            true => Err(setting.refuse(&format!(
                "must be {STEP_SCHEME}STEP or {STEP_SCHEME}STEP/NAMED-OUTPUT"
            ))),
            false => Ok(Some(Self {
                step,
                named,
                is_json_lines: stem.is_some(),
            })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_after_a_modules_extension_is_a_job() {
        assert_eq!(
            split_module("s3://b/a.py:Top"),
            ("s3://b/a.py", Some("Top"))
        );
        assert_eq!(split_module("a.wasm:_é2"), ("a.wasm", Some("_é2")));
        for whole in ["a.py:", "a:b", "a.py:b/c.wasm", "hdfs://x.py:8020/a.py"] {
            assert_eq!(split_module(whole), (whole, None));
        }
    }
}
