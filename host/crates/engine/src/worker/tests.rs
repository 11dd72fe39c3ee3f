//! A script stands in for the worker, and sends what a worker that has been taken over might.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use mrhost_core::cost::DiskUse;
use mrhost_core::error::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::Job;
use crate::report::Report;

fn frame(request: &Value, bytes: &[u8]) -> Vec<u8> {
    let json = serde_json::to_vec(&json!([request, DiskUse::default()])).unwrap();
    let lengths = [json.len(), bytes.len()].map(|length| (length as u64).to_le_bytes());
    [lengths.as_flattened(), &json, bytes].concat()
}

/// Returns how the job ended, and the names that it left in its folder and its output.
fn run(said: &[u8]) -> (Result<Report, Error>, Vec<String>) {
    let (own, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script = own.path().join("worker");
    fs::write(own.path().join("worker.said"), said).unwrap();
    fs::write(
        own.path().join("text"),
        "#!/bin/sh\n/bin/cat \"$0.said\"\nexec /bin/sleep 60\n",
    )
    .unwrap();
    // `cp` writes the script, as another test's child could inherit a file open for writing here.
    let copied = std::process::Command::new("cp")
        .arg(own.path().join("text"))
        .arg(&script)
        .status();
    assert!(copied.unwrap().success());
    fs::set_permissions(&script, PermissionsExt::from_mode(0o700)).unwrap();
    fs::write(own.path().join("in"), "a\n").unwrap();
    let ended = Job::new()
        .input(own.path().join("in"))
        .output(folder.path().join("out"))
        .set("temp-dir", folder.path().to_str().unwrap())
        .set("max-memory", "100G")
        .set("timeout", "60s")
        .compile_with(&script)
        .run();
    let left = walkdir::WalkDir::new(&folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter();
    (
        ended,
        left.map(|entry| entry.unwrap().file_name().to_string_lossy().into())
            .collect(),
    )
}

/// Returns requests that write one file, and claim success whatever the answers were.
fn step(name: &str, planned: usize, index: usize, counters: &Value) -> Vec<u8> {
    let attempt = json!({
        "task": {"phase": "Reduce", "index": index}, "files": [0], "spooled_part": null,
        "part_is_deferred": false, "skipped": null,
    });
    let outcome = json!({"tasks": [], "counters": counters, "warnings": {}, "attempts": [attempt], "failure": null});
    let requests = [
        json!({"Planned": planned}),
        json!({"Create": name}),
        json!({"Write": 0}),
        json!({"CloseOutput": 0}),
        json!({"Outcome": outcome}),
        json!({"Done": {"Ok": {"Step": mrhost_io::output::WrittenTypes::default()}}}),
    ];
    requests
        .iter()
        .flat_map(|request| frame(request, b"x"))
        .collect()
}

#[test]
fn only_part_files_of_the_steps_tasks_are_written() {
    let (ended, left) = run(&step("part-r-00000", 0, 0, &json!({})));
    assert!(
        ended.is_ok() && left == ["out", "_SUCCESS", "part-r-00000"],
        "{ended:?} {left:?}"
    );
    let names = [
        "../part-r-00000",
        "/part-r-00000",
        "a=b/part-r-00000",
        "_SUCCESS",
        ".-r-0",
        "part-r-0./..",
    ];
    let wrong_names = names.map(|name| step(name, 0, 0, &json!({})));
    let others = [
        step("part-r-00000", 0, 1, &json!({})),
        step("part-r-00000", 1, 0, &json!({})),
        step("part-r-00000", 0, 0, &json!({"mrhost": {"\u{1b}[2J": 1}})),
        frame(&json!({"Done": {"Ok": "Nothing"}}), b""),
        frame(&json!("no request"), b""),
        vec![0xff; 16],
    ];
    for said in wrong_names.iter().chain(&others) {
        let (ended, left) = run(said);
        assert!(
            ended.is_err_and(|error| error.kind() == ErrorKind::Guest) && left.is_empty(),
            "{left:?}"
        );
    }
}

#[test]
fn a_workers_error_is_harmless_and_never_a_success() {
    for kind in [5, 6, 999] {
        let error = json!({
            "kind": kind, "message": "\u{1b}[2J", "details": [["\u{1b}[2J", "\u{7}"]], "help": null,
            "place": null, "is_transient": false,
        });
        let error = run(&frame(&json!({"Done": {"Err": error}}), b""))
            .0
            .unwrap_err();
        assert!(error.kind() == ErrorKind::Io && !error.to_string().contains(['\u{1b}', '\u{7}']));
    }
}
