//! The hashes in a receipt of version 1, which has no `version` field. They are of Rust's `Debug`
//! text, spelled out here so that it cannot change.

use sha2::{Digest, Sha256};

use super::fingerprint::{FileFacts, OutputFacts, StepFacts};

const NANOSECONDS: i128 = 1_000_000_000;

pub(super) fn step_digest(step: &StepFacts) -> String {
    let inputs: Vec<_> = (step.inputs.iter())
        .map(|it| format!("({:?}, {:?}, {})", it.name, it.settings, files(&it.files)))
        .collect();
    let side_files = Vec::from_iter(Some(&step.side_files).filter(|it| !it.is_empty()));
    let (settings, inputs, modules) = (&step.settings, inputs.join(", "), &step.modules);
    digest(&format!(
        "(\"0.1.0\", {settings:?}, [{inputs}], {modules:?}, {side_files:?})"
    ))
}

pub(super) fn output_digest(output: &OutputFacts) -> String {
    digest(&format!(
        "({}, {:?})",
        files(&output.files),
        output.skipped_length
    ))
}

fn files(files: &[FileFacts]) -> String {
    let file = |FileFacts {
                    path,
                    length,
                    modified,
                }: &FileFacts| {
        let (seconds, rest) = (
            modified.div_euclid(NANOSECONDS),
            modified.rem_euclid(NANOSECONDS),
        );
        let time = format!("SystemTime {{ tv_sec: {seconds}, tv_nsec: {rest} }}");
        format!("InputFile {{ path: {path:?}, length: {length}, modified: {time} }}")
    };
    format!("[{}]", Vec::from_iter(files.iter().map(file)).join(", "))
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}
