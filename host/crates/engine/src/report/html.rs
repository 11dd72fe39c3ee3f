//! The report as one page that loads nothing and runs no script.

use std::collections::{BTreeMap, BTreeSet};

use mrhost_core::escape;

use super::{Report, Step, TaskReport, TaskStatus};

/// Past this many, tasks that follow each other on a thread share a bar.
const MAX_BARS: usize = 2000;
const MAX_PARTITIONS: usize = 20;

pub(super) fn page(report: &Report) -> String {
    let title = format!(
        "mrhost job {} in {}",
        report.status,
        seconds(report.seconds)
    );
    let failure = report.failure.iter().map(|failure| {
        let lines: Vec<_> = failure.text.lines().map(text).collect();
        format!("<h2>Failure</h2>\n<pre>{}</pre>\n", lines.join("\n"))
    });
    let sections = [
        failure.collect(),
        timeline(report),
        phases(report),
        skew(report),
        counters(report),
        modules(report),
        start(report),
    ];
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n{}</html>\n",
        include_str!("page.css"),
        sections.concat()
    )
}

fn timeline(report: &Report) -> String {
    let mut lanes: BTreeMap<usize, Vec<&TaskReport>> = BTreeMap::new();
    report
        .tasks
        .iter()
        .for_each(|task| lanes.entry(task.thread).or_default().push(task));
    let per_bar = report.tasks.len().div_ceil(MAX_BARS).max(1);
    let rows = lanes.into_iter().map(|(thread, tasks)| {
        let alike = tasks.chunk_by(|a, b| {
            (&a.step, a.round, a.phase, a.status) == (&b.step, b.round, b.phase, b.status)
        });
        let bars: String = alike
            .flat_map(|tasks| tasks.chunks(per_bar))
            .map(|tasks| task_bar(tasks, report.seconds))
            .collect();
        format!("<tr><th>thread {thread}<td class=\"track\"><div>{bars}</div>\n")
    });
    let rows: String = rows.collect();
    if rows.is_empty() {
        return "<h2>Tasks</h2>\n<p>No task ran.</p>\n".into();
    }
    let rows = stages(report) + &rows;
    let legend = ["map", "reduce", "failed", "stopped"]
        .map(|name| format!("<span class=\"{name}\"></span>{name}"))
        .concat();
    format!(
        "<h2>Tasks</h2>\n<p class=\"legend\">Point at a bar for its details.{legend}</p>\n<table class=\"chart\">\n{rows}\
         <tr><th><td class=\"track\"><div class=\"axis\"><small>0 s</small><small>{}</small></div>\n</table>\n",
        seconds(report.seconds)
    )
}

/// Draws a lane above those of the threads, which says what the job was doing.
fn stages(report: &Report) -> String {
    let stage = |name: &str, start: f64, end: f64| {
        let [left, width] = [start, end - start].map(|time| 100.0 * time / report.seconds);
        format!(
            "<span class=\"stage\" style=\"left:{left:.2}%;width:{width:.2}%\" title=\"{name}: {}\">{name}</span>",
            seconds(end - start)
        )
    };
    let steps = report
        .tasks
        .chunk_by(|a, b| (&a.step, a.round) == (&b.step, b.round))
        .map(|tasks| {
            let start = tasks.iter().map(|task| task.start).fold(f64::MAX, f64::min);
            let end = tasks
                .iter()
                .map(|task| task.start + task.seconds)
                .fold(start, f64::max);
            stage(
                &format!("step {}", text(&label(&tasks[0].step, tasks[0].round))),
                start,
                end,
            )
        });
    format!(
        "<tr><th>job<td class=\"track\"><div>{}{}</div>\n",
        stage(
            "plan and compile",
            0.0,
            report.timings.plan + report.timings.compile
        ),
        steps.collect::<String>()
    )
}

fn task_bar(tasks: &[&TaskReport], total: f64) -> String {
    let (first, last) = (tasks[0], tasks[tasks.len() - 1]);
    let length = last.start + last.seconds - first.start;
    let mut title = format!(
        "step {}, {} {}",
        label(&first.step, first.round),
        first.phase,
        first.index
    );
    if tasks.len() > 1 {
        title += &format!(" and {} more", tasks.len() - 1);
    }
    let [read, written] = [
        |task: &&TaskReport| task.input_records,
        |task: &&TaskReport| task.output_records,
    ]
    .map(|records| thousands(tasks.iter().map(records).sum::<u64>()));
    title += &format!(": {}, {read} records in, {written} out", seconds(length));
    let retried = (first.attempts > 1).then(|| format!("{} attempts", first.attempts));
    [&retried, &first.input, &last.message]
        .into_iter()
        .flatten()
        .for_each(|fact| title += &format!("; {fact}"));
    let class = match first.status {
        TaskStatus::Succeeded => first.phase,
        TaskStatus::Failed => "failed",
        TaskStatus::Stopped => "stopped",
    };
    bar(class, first.start / total, length / total, &title)
}

fn phases(report: &Report) -> String {
    let timings = &report.timings;
    let phases = [
        ("plan", timings.plan),
        ("compile", timings.compile),
        ("map", timings.map),
        ("reduce", timings.reduce),
        ("commit", timings.commit),
    ];
    let rows = phases
        .map(|(name, time)| chart_row(name, &seconds(time), name, time / report.seconds))
        .concat();
    format!(
        "<h2>Time per phase</h2>\n<table class=\"chart\">\n{rows}</table>\n<p>Within these, fsync took {}, summed over the threads.</p>\n",
        seconds(timings.fsync)
    )
}

fn skew(report: &Report) -> String {
    let of_step = |step: &Step| {
        let is_partition = |task: &&TaskReport| {
            (&task.step, task.round) == (&step.name, step.round)
                && task.phase == "reduce"
                && task.status == TaskStatus::Succeeded
        };
        let mut tasks: Vec<_> = report.tasks.iter().filter(is_partition).collect();
        if tasks.len() < 2 {
            return None;
        }
        let largest = tasks.iter().map(|task| task.input_records).max()?.max(1) as f64;
        let mean = tasks
            .iter()
            .map(|task| task.input_records)
            .sum::<u64>()
            .max(1) as f64
            / tasks.len() as f64;
        let mut summary = format!(
            "Records that each reducer read. The largest partition has {:.2} times the mean.",
            largest / mean
        );
        if tasks.len() > MAX_PARTITIONS {
            summary += &format!(
                " These are the {MAX_PARTITIONS} largest of {}.",
                tasks.len()
            );
            tasks.sort_by_key(|task| std::cmp::Reverse(task.input_records));
        }
        let row = |task: &&TaskReport| {
            chart_row(
                &format!("partition {}", task.index),
                &thousands(task.input_records),
                "reduce",
                task.input_records as f64 / largest,
            )
        };
        let rows: String = tasks.iter().take(MAX_PARTITIONS).map(row).collect();
        Some(format!(
            "{}<p>{summary}</p>\n<table class=\"chart\">\n{rows}</table>\n",
            step_heading(report, step)
        ))
    };
    section(
        "Partition skew",
        shown_steps(report)
            .into_iter()
            .filter_map(of_step)
            .collect(),
    )
}

/// Draws the counters as a table with a column for each step.
fn counters(report: &Report) -> String {
    let steps = shown_steps(report);
    let all = steps.iter().flat_map(|step| step.counters.iter());
    let names: BTreeSet<_> = all.map(|(group, name, _)| (group, name)).collect();
    if names.is_empty() {
        return String::new();
    }
    let heading = |step: &Step| {
        let name = if report.steps.len() == 1 {
            "total".into()
        } else {
            label(&step.name, step.round)
        };
        let note = if step.reused { " (reused)" } else { "" };
        format!("<th class=\"number\">{}{note}", text(&name))
    };
    let row = |(group, name)| {
        let totals = steps.iter().map(|step| {
            let total = step.counters.get(group, name).map(thousands);
            format!("<td class=\"number\">{}", total.unwrap_or_default())
        });
        format!(
            "<tr><td>{}<td>{}{}\n",
            text(group),
            text(name),
            totals.collect::<String>()
        )
    };
    format!(
        "<h2>Counters</h2>\n<div class=\"wide\"><table>\n<tr><th>group<th>counter{}\n{}</table></div>\n",
        steps.iter().copied().map(heading).collect::<String>(),
        names.into_iter().map(row).collect::<String>()
    )
}

fn modules(report: &Report) -> String {
    let rows = report.modules.iter().map(|module| {
        format!(
            "<tr><th>{}<td>{}<td><code>{}</code>\n",
            module.role,
            text(&module.path),
            module.sha256
        )
    });
    let rows: String = rows.collect();
    section(
        "Code",
        if rows.is_empty() {
            rows
        } else {
            format!("<table>\n<tr><th>role<th>module<th>SHA-256\n{rows}</table>\n")
        },
    )
}

fn start(report: &Report) -> String {
    let flags = report.start.iter().map(|start| {
        let (now, seed) = (text(&start.now), text(&start.seed));
        format!("<p><code>--now {now} --seed {seed}</code> repeats this run.</p>\n")
    });
    section("Time and seed", flags.collect())
}

fn section(heading: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("<h2>{heading}</h2>\n{body}")
    }
}

fn step_heading(report: &Report, step: &Step) -> String {
    match report.steps.len() {
        1 => String::new(),
        _ => format!("<h3>Step {}</h3>\n", text(&label(&step.name, step.round))),
    }
}

/// Returns the steps to show. A long loop shows only its first and last rounds.
fn shown_steps(report: &Report) -> Vec<&Step> {
    const ROUNDS: usize = 5;
    let loops = report.steps.chunk_by(|a, b| a.name == b.name);
    let ends = loops.flat_map(|rounds| {
        let (first, rest) = rounds.split_at(ROUNDS.min(rounds.len()));
        first
            .iter()
            .chain(&rest[rest.len().saturating_sub(ROUNDS)..])
    });
    ends.collect()
}

fn label(step: &str, round: Option<u32>) -> String {
    round.map_or_else(|| step.into(), |round| format!("{step}, round {round}"))
}

fn chart_row(label: &str, figure: &str, class: &str, share: f64) -> String {
    format!(
        "<tr><th>{label}<td class=\"number\">{figure}<td class=\"track\"><div>{}</div>\n",
        bar(class, 0.0, share, figure)
    )
}

fn bar(class: &str, start: f64, width: f64, title: &str) -> String {
    let [start, width] = [start, width].map(|share| 100.0 * share);
    format!(
        "<span class=\"{class}\" style=\"left:{start:.2}%;width:{width:.2}%\" title=\"{}\"></span>",
        text(title)
    )
}

fn seconds(seconds: f64) -> String {
    if seconds < 1.0 {
        format!("{:.0} ms", seconds * 1000.0)
    } else {
        format!("{seconds:.2} s")
    }
}

/// Formats a number with commas, as in `1,234,567`.
pub fn thousands(number: impl Into<i128>) -> String {
    let number = number.into();
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

/// Escapes `text` for use between tags or in a quoted attribute.
fn text(text: &str) -> String {
    escape::line(text.as_bytes())
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
