// The tasks that have ended: a timeline of all, and a table of one page.

import { fill, h, refresh, svg } from "./dom.js";
import { clip, count, duration } from "./format.js";
import { pager } from "./paged.js";
import { badge, empty, loading, select, table } from "./widgets.js";

const PAGE = 50;
const LABELS = {
  start: "By start, failed first",
  slowest: "Slowest first",
  largest: "Most records first",
};

/** @type {Record<string, (a: Task, b: Task) => number>} */
const ORDERS = {
  start: (a, b) =>
    Number(b.status === "failed") - Number(a.status === "failed") || a.start - b.start,
  slowest: (a, b) => b.seconds - a.seconds,
  largest: (a, b) => b.input_records - a.input_records,
};

/**
 * @param {boolean} hasSteps
 * @returns {Column<Task>[]}
 */
function columns(hasSteps) {
  /** @param {Task} task */
  const summary = (task) => [
    h(
      "span",
      { class: "name" },
      hasSteps && `${task.step} · `,
      task.round !== undefined && `round ${task.round} · `,
      `${task.phase} ${task.index}`,
    ),
    task.reuse === "reused" && h("span", { class: "muted" }, " (reused)"),
    task.attempts > 1 && h("span", { class: "muted" }, ` (${task.attempts} attempts)`),
    task.input && h("div", { class: "note" }, h("code", {}, clip(task.input, 300))),
    task.message &&
      h("div", { class: task.status === "failed" ? "note bad" : "note" }, clip(task.message, 300)),
  ];
  return [
    { title: "Task", cell: summary, kind: "grow" },
    { title: "Status", cell: (task) => badge(task.status) },
    { title: "Time", cell: (task) => duration(task.seconds), kind: "number" },
    { title: "Records in", cell: (task) => count(task.input_records), kind: "number wide" },
    { title: "Records out", cell: (task) => count(task.output_records), kind: "number wide" },
  ];
}

/**
 * A lane for each thread. Tasks of one colour share a path, so any number of them is four elements.
 * @param {Task[]} tasks
 */
function timeline(tasks) {
  const first = tasks.reduce((least, task) => Math.min(least, task.start), Infinity);
  const last = tasks.reduce(
    (most, task) => Math.max(most, task.start + task.seconds),
    first + 1e-6,
  );
  const threads = [...new Set(tasks.map((task) => task.thread))].sort((a, b) => a - b);
  const lanes = new Map(threads.map((thread, lane) => [thread, lane]));
  const scale = 1000 / (last - first);
  const kinds = [
    ...Map.groupBy(tasks, (task) => (task.status === "succeeded" ? task.phase : task.status)),
  ];
  /** @param {Task} task */
  function bar(task) {
    const width = Math.max(task.seconds * scale - 1, 1).toFixed(1);
    return `M${Math.min((task.start - first) * scale, 999).toFixed(1)} ${lanes.get(task.thread)}.1h${width}v.8h-${width}z`;
  }
  const frame = {
    viewBox: `0 0 1000 ${lanes.size}`,
    preserveAspectRatio: "none",
    height: Math.min(lanes.size * 20, 200),
  };
  return h(
    "figure",
    { class: "timeline" },
    svg(
      "svg",
      { ...frame, role: "img", "aria-label": "When the tasks ran, with a lane for each thread" },
      kinds.map(([kind, group]) => svg("path", { "data-kind": kind, d: group.map(bar).join("") })),
    ),
    h("div", { class: "axis" }, h("span", {}, "0"), h("span", {}, duration(last - first))),
    h(
      "figcaption",
      {},
      kinds.map(([kind, group]) =>
        h("span", { "data-kind": kind }, `${count(group.length)} ${kind}`),
      ),
    ),
  );
}

export function tasksPanel() {
  /** @type {Task[]} */
  let tasks = [];
  let page = 0;
  let isStale = true;
  const [chart, rows, placeholder] = [h("div"), h("div"), h("div")];
  const order = select("Order of tasks", LABELS, "start", () => turnTo(0));
  const controls = pager((step) => {
    turnTo(page + step);
    content.scrollIntoView({ block: "start" });
  });
  const content = h(
    "div",
    {},
    chart,
    h("div", { class: "toolbar" }, order),
    rows,
    controls.element,
  );
  const element = h("div", {}, placeholder, content);

  /**
   * @param {number} number
   * @param {typeof fill} put
   */
  function turnTo(number, put = fill) {
    page = number;
    const start = page * PAGE;
    const shown = tasks.toSorted(ORDERS[order.value]).slice(start, start + PAGE);
    const end = start + shown.length;
    put(rows, table("Tasks", columns(tasks.some((task) => task.step !== "1")), shown));
    controls.show(
      `${count(start + 1)}–${count(end)} of ${count(tasks.length)}`,
      page > 0,
      end < tasks.length,
    );
  }

  function clear() {
    tasks = [];
    page = 0;
    isStale = true;
  }

  /** @param {JobEvent} event */
  function add(event) {
    if (event.type === "start") clear();
    if (event.type !== "tasks") return;
    for (const task of event.tasks) tasks.push(task);
    isStale = true;
  }

  /**
   * @param {Job} job
   * @param {boolean} isLoading
   */
  function draw(job, isLoading) {
    content.hidden = tasks.length === 0;
    placeholder.hidden = !content.hidden;
    if (content.hidden) {
      const none = job.ended
        ? empty(job.removed ? "The tasks were removed" : "No task ended")
        : empty("No task has ended yet");
      refresh(placeholder, isLoading ? loading() : none);
    } else if (isStale) {
      isStale = false;
      fill(chart, timeline(tasks));
      turnTo(page, refresh);
    }
  }

  return { element, clear, add, draw, length: () => tasks.length };
}
