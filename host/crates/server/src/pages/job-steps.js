// The steps of a pipeline and the rounds of its loops, with those that are still to come.

import { h, refresh } from "./dom.js";
import { count, duration } from "./format.js";
import { counterRows } from "./job-details.js";
import { pager } from "./paged.js";
import { badge, table } from "./widgets.js";

const PAGE = 20;
/** This many of the job's own counters are in sight without opening a row. */
const SHOWN_COUNTERS = 3;

/** @typedef {{seconds: number | null, counters: Counters}} Work */
/** @typedef {Work & {title: string, note?: string, state: string}} Row */

/**
 * @param {Work} sum
 * @param {Work} more
 * @returns {Work}
 */
function plus(sum, more) {
  // A guest names its counters, so no name may find a member of a prototype.
  /** @type {Counters} */
  const counters = Object.create(null);
  for (const { group, name, total } of [sum, more].flatMap((work) => counterRows(work.counters))) {
    counters[group] ??= Object.create(null);
    counters[group][name] = BigInt(counters[group][name] ?? 0) + BigInt(total);
  }
  return { seconds: (sum.seconds ?? 0) + (more.seconds ?? 0), counters };
}

/** @param {Row} row */
function summary({ title, note, counters }) {
  const all = counterRows(counters);
  const own = all.filter(({ group }) => group !== "mrhost").slice(0, SHOWN_COUNTERS);
  /** @param {(typeof all)[number]} counter */
  const text = ({ group, name, total }) =>
    `${group === "mrhost" ? "" : `${group}:`}${name} ${count(total)}`;
  const list = all.map((counter) => h("div", {}, text(counter)));
  // Only a loop has a note, and its counters are sums of its rounds.
  const label = own.length > 0 ? own.map(text).join(" · ") + (note ? " in all" : "") : "Counters";
  return [
    h("div", { class: "name" }, title),
    h("div", { class: "note" }, note),
    all.length > 0 && h("details", { class: "note" }, h("summary", {}, label), list),
  ];
}

/** @param {string[]} names The first of these counters that a row has is shown. */
function records(...names) {
  return (/** @type {Row} */ { counters }) => {
    const total = names.map((name) => counters.mrhost?.[name]).find((each) => each !== undefined);
    return total === undefined ? "–" : count(total);
  };
}

/**
 * @param {string} title
 * @param {Row[]} rows
 */
function workTable(title, rows) {
  const out = records("REDUCE_OUTPUT_RECORDS", "MAP_OUTPUT_RECORDS");
  /** @type {Column<Row>[]} */
  const columns = [
    { title, cell: summary, kind: "grow" },
    { title: "State", cell: (row) => badge(row.state) },
    {
      title: "Time",
      cell: (row) => (row.seconds === null ? "–" : duration(row.seconds)),
      kind: "number",
    },
    { title: "Records in", cell: records("MAP_INPUT_RECORDS"), kind: "number wide" },
    { title: "Records out", cell: out, kind: "number wide" },
  ];
  return table(`${title}s`, columns, rows, (row) => row.title);
}

/**
 * @param {PlannedStep} step
 * @param {number} begun
 */
function loopNote({ rounds, repeat_while }, begun) {
  if (rounds === null) return undefined;
  if (!repeat_while) return `${count(begun)} of ${count(rounds)} rounds`;
  return `${count(begun)} of at most ${count(rounds)} rounds, while ${repeat_while} is above 0`;
}

export function stepsPanel() {
  /** @type {PlannedStep[]} */
  let plan = [];
  /** @type {StepRun[]} Only the last may still be running. */
  let runs = [];
  /** @type {Map<string, Work>} The sum of each step's runs, without the last of all. */
  let sums = new Map();
  let page = 0;
  /** @type {Job | undefined} */
  let drawn;
  const [steps, rounds] = [h("div"), h("div", { class: "rounds" })];
  const controls = pager((step) => {
    page += step;
    if (drawn) draw(drawn);
  });
  const element = h("div", {}, steps, rounds, controls.element);

  function clear() {
    [plan, runs, sums, page] = [[], [], new Map(), 0];
  }

  /** @param {string} name */
  const sumOf = (name) => sums.get(name) ?? { seconds: null, counters: {} };

  /** @param {JobEvent} event */
  function add(event) {
    if (event.type === "start") clear();
    if (event.type === "plan") plan = event.steps;
    if (event.type !== "step") return;
    const last = runs.at(-1);
    if (last?.name === event.name && last.round === event.round) runs.pop();
    else if (last) sums.set(last.name, plus(sumOf(last.name), last));
    runs.push(event);
  }

  /** @param {Job} job */
  function draw(job) {
    drawn = job;
    const last = runs.at(-1);
    const state = job.state === "queued" ? "stopped" : job.state;
    const elapsed = (Date.parse(job.ended ?? "") || Date.now()) - Date.parse(job.started ?? "");
    /** @param {StepRun} run */
    const timed = (run) => ({
      ...run,
      seconds: run.seconds ?? (state === "stopped" ? null : elapsed / 1000 - run.start),
    });
    const current = plan.findIndex((step) => step.name === last?.name);
    const ofSteps = plan.map((step, at) => ({
      title: step.name,
      note: loopNote(step, runs.findLast((run) => run.name === step.name)?.round ?? 0),
      state: at < current ? "succeeded" : at === current ? state : job.ended ? "not run" : "to come",
      ...(last && at === current ? plus(sumOf(step.name), timed(last)) : sumOf(step.name)),
    }));
    refresh(steps, workTable("Step", ofSteps));

    const all = runs.filter((run) => run.round !== null).reverse();
    const [start, end] = [page * PAGE, Math.min((page + 1) * PAGE, all.length)];
    const ofRounds = all.slice(start, end).map((run) => ({
      ...timed(run),
      title: `${run.name} · round ${run.round}`,
      state: run === last ? state : "succeeded",
    }));
    refresh(rounds, all.length > 0 && workTable("Round", ofRounds));
    const range = `${count(start + 1)}–${count(end)} of ${count(all.length)}, newest first`;
    controls.show(range, page > 0, end < all.length);
  }

  return { element, clear, add, draw, length: () => plan.length };
}
