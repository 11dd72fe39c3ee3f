//! Planning, from settings to the plan that another process receives.

use std::sync::Arc;

use mrhost_core::cancel::Cancel;
use mrhost_core::error::Result;
use mrhost_core::start::Start;
use mrhost_sandbox::{Limits, Sandbox};
use mrhost_shuffle::Fold;
use mrhost_store::Stores;

use super::modules::Modules;
use super::{Description, LoadedStep, RoleImpl, Setting, Step, StepPlan, job_file, steps};

fn describe(flags: &[(&str, &str)], job_file: &str) -> Result<Description> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, job_file).unwrap();
    let flags = flags
        .iter()
        .map(|(name, value)| Setting::new(name, value.to_string()));
    Description::new(
        flags.collect(),
        job_file::read(file.path(), &Cancel::default())?,
    )
}

fn plan(flags: &[(&str, &str)], job_file: &str) -> Result<Vec<Step>> {
    steps(describe(flags, job_file)?)
}

fn sandbox() -> Arc<Sandbox> {
    Sandbox::new(
        Limits::default(),
        1,
        None,
        Cancel::default(),
        Arc::new(|_| {}),
    )
    .unwrap()
}

/// Returns the planned step, its plan as JSON, and the step that is loaded from that JSON.
fn send(flags: &[(&str, &str)]) -> (LoadedStep, String, LoadedStep) {
    let step = plan(flags, "input = 'in'").unwrap().remove(0);
    let sent = LoadedStep::with_modules(step, &Stores::default(), sandbox(), None, Modules::new());
    let sent = sent.unwrap();
    let json = serde_json::to_string(&StepPlan::of(&sent)).unwrap();
    let received: StepPlan = serde_json::from_str(&json).unwrap();
    (sent, json, received.load(sandbox(), Vec::new(), None))
}

const TWO_STEPS: &str = "input = 'in'\nreducers = 2\n[[step]]\nreducers = 3\n[[step]]";

#[test]
fn a_flag_wins_over_a_step_and_a_step_over_the_file() {
    let reducers = |flags| {
        let steps = plan(flags, TWO_STEPS).unwrap();
        Vec::from_iter(steps.iter().map(|step| step.options.job.reducers()))
    };
    assert_eq!(reducers(&[]), [3, 2]);
    assert_eq!(reducers(&[("reducers", "5")]), [5, 5]);
    assert_eq!(reducers(&[("define", "mapred.reduce.tasks=4")]), [4, 4]);
}

#[test]
fn only_the_first_step_reads_files_and_only_the_last_has_the_output() {
    let steps = plan(&[("output", "out")], TWO_STEPS).unwrap();
    let facts = |step: &Step| {
        (
            step.sources[0].reads_files(),
            step.options.output.folder.is_some(),
        )
    };
    assert_eq!(
        Vec::from_iter(steps.iter().map(facts)),
        [(true, false), (false, true)]
    );
    assert!(plan(&[("reducer", "sum")], TWO_STEPS).is_err());
}

#[test]
fn every_step_gets_the_drawn_seed_unless_one_is_given() {
    let seeds = |flags| {
        let mut description = describe(flags, TWO_STEPS).unwrap();
        let start = description.start_at(Start::draw());
        let steps = steps(description).unwrap();
        assert!(
            steps
                .iter()
                .all(|step| step.options.limits.seed.0.to_string() == start.seed)
        );
        start.seed
    };
    assert_ne!(seeds(&[]), seeds(&[]));
    assert_eq!(seeds(&[("seed", "7")]), "7");
}

#[test]
fn a_plan_arrives_whole() {
    let deepest = format!("a:{}int{}", "struct<a:".repeat(30), "?>".repeat(30));
    let (sent, _, received) = send(&[
        ("input-format", "csv"),
        ("input-schema", "\"a, b\":text,n:decimal(5,2)?"),
        ("csv-quote", "none"),
        ("encoding", "latin1"),
        ("include", "2024/*.csv"),
        ("reducer", "sum"),
        ("sort-by", "1,2:num:desc"),
        ("define", "stream.map.output.field.separator=,"),
        ("output-format", "parquet"),
        ("output-schema", &deepest),
        ("named-output-schema", "late=day:date"),
        ("seed", "340282366920938463463374607431768211455"),
    ]);
    let shown = |loaded: &LoadedStep| {
        let (options, source) = (&loaded.step.options, &loaded.step.sources[0]);
        let typed = (
            &options.order,
            &options.output,
            &options.limits,
            &options.job.config,
        );
        format!("{typed:?} {:?}", source.options.input.for_one_file())
    };
    assert_eq!(shown(&received), shown(&sent));
    assert!(matches!(received.roles.combiner, RoleImpl::Fold(Fold::Sum)));
}

#[test]
fn a_plan_has_no_password() {
    let (_, json, _) = send(&[
        ("db", "postgres://ada:hunter2@db.example/shop"),
        ("table", "t"),
    ]);
    assert!(json.contains("Postgres") && !json.contains("hunter2") && !json.contains("db.example"));
}
