//! Gathers a report from all the threads of a job.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use mrhost_core::cost::{Meter, Usage};
use mrhost_core::counters::Counters;
use mrhost_core::error::{Error, ErrorKind};
use mrhost_core::start::Start;
use mrhost_core::threads::lock;
use mrhost_sandbox::Coverage;

use super::timeline::{PlannedStep, StepRun, Timeline};
use super::{FailureReport, Module, Report, ReuseReport, Step, TaskReport, TaskStatus, Timings};

/// Past this many tasks, the report adds only failures and reduce tasks, and in a loop's later
/// rounds only failures. Neither a job's files nor a module's rounds may fill memory with reports.
const MAX_TASKS: usize = 200_000;

/// The seconds of a step's map tasks.
#[derive(Default)]
pub(crate) struct MapTimes {
    pub total: f64,
    pub longest: f64,
    /// The task with this index took longest.
    pub index: usize,
}

pub struct Recorder {
    started: Instant,
    report: Mutex<Report>,
    /// These count the tasks committed so far. The report gets a step's counters only at its end.
    so_far: Mutex<Counters>,
    /// This is the current round, if a loop is running.
    round: Mutex<Option<u32>>,
    map_times: Mutex<MapTimes>,
    /// Only a recorder that is [watched](Self::watched) has this.
    timeline: Option<Mutex<Timeline>>,
    meter: OnceLock<Arc<Meter>>,
}

/// How many tasks had ended, and what they had counted.
pub struct Mark(usize, Counters);

type Timing = fn(&mut Timings) -> &mut f64;

impl Recorder {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            report: Mutex::new(Report::begun()),
            so_far: Mutex::default(),
            round: Mutex::default(),
            map_times: Mutex::default(),
            timeline: None,
            meter: OnceLock::new(),
        }
    }

    /// Starts a recorder whose caller will keep calling [`Self::take_steps`].
    pub fn watched() -> Self {
        Self {
            timeline: Some(Mutex::default()),
            ..Self::start()
        }
    }

    fn on_timeline<T>(&self, work: impl FnOnce(&mut Timeline) -> T) -> Option<T> {
        Some(work(&mut lock(self.timeline.as_ref()?)))
    }

    pub(crate) fn plan_steps(&self, steps: Vec<PlannedStep>) {
        self.on_timeline(|timeline| timeline.plan(steps));
    }

    pub(crate) fn begin_step(&self, name: &str) {
        let round = *lock(&self.round);
        self.on_timeline(|timeline| timeline.begin(name, round, self.seconds()));
    }

    /// Returns the plan if it is new, and the steps and rounds that have changed since the last call.
    pub fn take_steps(&self) -> (Option<Vec<PlannedStep>>, Vec<StepRun>) {
        self.on_timeline(Timeline::take).unwrap_or_default()
    }

    pub(crate) fn measure_with(&self, meter: &Arc<Meter>) {
        self.meter.get_or_init(|| Arc::clone(meter));
    }

    pub fn usage_so_far(&self) -> Usage {
        (self.meter.get()).map_or_else(Usage::default, |meter| meter.usage_so_far())
    }

    /// Starts a recorder in a process that joins a job which has already run for `seconds`.
    pub fn start_at(seconds: f64) -> Self {
        let mut this = Self::start();
        let earlier = this.started.checked_sub(Duration::from_secs_f64(seconds));
        this.started = earlier.unwrap_or(this.started);
        this
    }

    pub fn started(&self, start: Start) {
        lock(&self.report).start = Some(start);
    }

    pub(crate) fn cover(&self, coverage: Coverage) {
        lock(&self.report).python = coverage.share().map(|_| coverage);
    }

    pub fn job_start(&self) -> Option<Start> {
        lock(&self.report).start.clone()
    }

    pub fn timings(&self) -> Timings {
        lock(&self.report).timings.clone()
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn time<T>(&self, timing: Timing, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.add_time(timing, started.elapsed());
        result
    }

    pub fn add_time(&self, timing: Timing, time: Duration) {
        *timing(&mut lock(&self.report).timings) += time.as_secs_f64();
    }

    pub fn module(&self, role: &'static str, path: &Path, sha256: &str) {
        let module = Module {
            role,
            path: path.display().to_string(),
            sha256: sha256.into(),
        };
        let modules = &mut lock(&self.report).modules;
        if !modules.contains(&module) {
            modules.push(module);
        }
    }

    /// Sets the round of the tasks and steps that follow.
    pub fn begin_round(&self, number: Option<u32>) {
        *lock(&self.round) = number;
    }

    pub fn tasks(&self, mut tasks: Vec<TaskReport>) {
        let round = *lock(&self.round);
        tasks.iter_mut().for_each(|task| task.round = round);
        self.add_map_times(&tasks);
        let listed = &mut lock(&self.report).tasks;
        if listed.len() >= MAX_TASKS {
            tasks.retain(|task| {
                task.status == TaskStatus::Failed || (task.phase == "reduce" && round <= Some(1))
            });
        }
        listed.append(&mut tasks);
    }

    pub fn mark(&self) -> Mark {
        Mark(lock(&self.report).tasks.len(), self.counters_so_far())
    }

    /// Forgets the tasks since the mark, whose output has been discarded.
    pub fn rewind(&self, Mark(tasks, counters): Mark) {
        lock(&self.report).tasks.truncate(tasks);
        *lock(&self.so_far) = counters;
        self.on_timeline(|timeline| timeline.count(|own| *own = Counters::default()));
    }

    pub fn count(&self, counters: &Counters) {
        lock(&self.so_far).merge(counters);
        self.on_timeline(|timeline| timeline.count(|own| own.merge(counters)));
    }

    pub fn counters_so_far(&self) -> Counters {
        lock(&self.so_far).clone()
    }

    /// Returns the tasks that have ended, except the first `known` of them.
    pub fn tasks_after(&self, known: usize) -> Vec<TaskReport> {
        (lock(&self.report).tasks.get(known..)).map_or_else(Vec::new, Vec::from)
    }

    /// Counts the times of tasks, which [`Self::tasks`] does too.
    pub(crate) fn add_map_times(&self, tasks: &[TaskReport]) {
        let times = &mut *lock(&self.map_times);
        for task in tasks.iter().filter(|task| task.phase == "map") {
            times.total += task.seconds;
            if task.seconds >= times.longest {
                (times.longest, times.index) = (task.seconds, task.index);
            }
        }
    }

    /// Returns the times of the map tasks since the last call.
    pub(crate) fn take_map_times(&self) -> MapTimes {
        std::mem::take(&mut lock(&self.map_times))
    }

    pub fn step(&self, name: &str, reused: bool, counters: Counters) {
        self.on_timeline(|timeline| timeline.end(&counters, self.seconds()));
        let round = *lock(&self.round);
        let report = &mut *lock(&self.report);
        report.counters.merge(&counters);
        report.steps.push(Step {
            name: name.into(),
            round,
            reused,
            counters,
        });
    }

    pub fn finish(&self, error: Option<&Error>, usage: Usage) -> Report {
        let mut report = lock(&self.report).clone();
        report.usage = usage;
        let places: HashMap<_, _> = report
            .steps
            .iter()
            .map(|step| &step.name)
            .zip(0..)
            .collect();
        let order = |task: &TaskReport| (places.get(&task.step).copied(), task.round);
        report
            .tasks
            .sort_by_cached_key(|task| (order(task), task.phase, task.index));
        let status = match error.map(Error::kind) {
            None => "succeeded",
            Some(ErrorKind::Interrupted | ErrorKind::OutputClosed) => "interrupted",
            Some(_) => "failed",
        };
        Report {
            status,
            incremental: ReuseReport::of(|name| report.counters.host(name)),
            seconds: self.seconds(),
            failure: error.map(FailureReport::of),
            ..report
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_report_adds_only_failures_and_the_first_rounds_reduce_tasks() {
        let recorder = Recorder::start();
        let task = |phase, status| TaskReport {
            phase,
            status,
            ..TaskReport::default()
        };
        recorder.tasks(vec![TaskReport::default(); MAX_TASKS]);
        for round in [None, Some(2)] {
            recorder.begin_round(round);
            recorder.tasks(vec![
                task("map", TaskStatus::Succeeded),
                task("map", TaskStatus::Failed),
                task("reduce", TaskStatus::Succeeded),
            ]);
        }
        let added = recorder.tasks_after(MAX_TASKS);
        assert_eq!(
            Vec::from_iter(added.iter().map(|task| (task.round, task.phase))),
            [(None, "map"), (None, "reduce"), (Some(2), "map")]
        );
    }
}
