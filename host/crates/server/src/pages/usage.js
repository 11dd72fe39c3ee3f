// What each tenant's jobs have used, what takes its room, and the user's own ceilings.

import { call } from "./api.js";
import { fill, h, href, remember } from "./dom.js";
import { count, duration, hoursAgo, size } from "./format.js";
import { pagedList } from "./paged.js";
import {
  button,
  card,
  confirm,
  empty,
  facts,
  heading,
  meter,
  notice,
  problem,
  select,
  table,
} from "./widgets.js";

/** The server counts by days in UTC. */
const PERIODS = { "": "All time", "1d": "Today (UTC)", "7d": "Last 7 days", "30d": "Last 30 days" };

/** @param {Usage} usage */
function taken(usage) {
  return usage.stored_bytes + usage.incremental_bytes;
}

/** @type {Column<Usage>[]} */
const WORK = [
  { title: "Jobs ended", cell: (usage) => count(usage.jobs), kind: "number wide" },
  { title: "Failed", cell: (usage) => count(usage.failed), kind: "number wide" },
  { title: "CPU time", cell: (usage) => duration(usage.cpu_seconds), kind: "number" },
  { title: "Read", cell: (usage) => size(usage.bytes_read), kind: "number wide" },
  { title: "Written", cell: (usage) => size(usage.bytes_written), kind: "number wide" },
];

/** @type {Column<Usage>[]} */
const STORAGE = [
  { title: "Results and logs", cell: (usage) => size(usage.result_bytes), kind: "number wide" },
  { title: "Uploads", cell: (usage) => size(usage.upload_bytes), kind: "number wide" },
  { title: "Kept map output", cell: (usage) => size(usage.incremental_bytes), kind: "number wide" },
  {
    title: "In all",
    cell: (usage) => [
      `${size(taken(usage))} of ${size(usage.max_stored_bytes)}`,
      meter(`${usage.tenant}: stored`, taken(usage), usage.max_stored_bytes),
    ],
    kind: "gauge",
  },
];

/**
 * For an operator. A phone has no room for the wide columns, so they go below the tenant's name.
 * @param {string} label
 * @param {Column<Usage>[]} columns
 * @param {Usage[]} rows
 * @param {(usage: Usage) => Child} [action]
 */
function byTenant(label, columns, rows, action) {
  /** @param {Usage} usage */
  const name = (usage) => [
    h("a", { class: "name", href: href(["jobs"], { tenant: usage.tenant }) }, usage.tenant),
    columns
      .filter(({ kind }) => kind?.includes("wide"))
      .map(({ title, cell }) => h("div", { class: "narrow note" }, `${title}: `, cell(usage))),
    action?.(usage),
  ];
  const first = { title: "Tenant", cell: name, kind: "grow" };
  return card(table(label, [first, ...columns], rows, (usage) => usage.tenant));
}

/**
 * @param {Column<Usage>[]} columns
 * @param {Usage} usage
 */
function figures(columns, usage) {
  const values = Object.fromEntries(columns.map(({ title, cell }) => [title, cell(usage)]));
  return h("div", { class: "figures usage" }, facts(values));
}

/** @param {Route} route */
export function usageView({ session, query, signal }) {
  const period = select("Period", PERIODS, query.get("period"), () => {
    remember(["usage"], { period: period.value });
    list.restart();
  });
  const outcome = h("div", { tabindex: -1 });

  /** @param {Usage} usage */
  async function free(usage) {
    const effect = `This deletes ${usage.tenant}'s kept map output, and the uploads that no queued or running job needs. Results stay, but a job that used those uploads must be submitted afresh.`;
    if (!(await confirm("Free this room?", effect, "Free the room"))) return;
    try {
      const options = { query: { tenant: usage.tenant }, signal };
      const after = await call("POST", ["usage", "free"], options);
      await list.update();
      fill(outcome, notice("", `Done. ${usage.tenant} now stores ${size(taken(after))}.`));
    } catch (error) {
      fill(outcome, problem(error));
    }
    outcome.focus();
  }

  /**
   * @param {Usage} usage
   * @param {string} [kind]
   */
  function freeButton(usage, kind) {
    const bytes = usage.idle_upload_bytes + usage.incremental_bytes;
    return bytes > 0 && button(`Free ${size(bytes)}`, () => free(usage), kind);
  }

  /** @param {Usage[]} rows */
  function render(rows) {
    const title = h("h2", { class: "subheading" }, "Stored now");
    if (session.operator) {
      const storage = byTenant("Storage", STORAGE, rows, (usage) => freeButton(usage, "link"));
      return [byTenant("Usage", WORK, rows), title, storage];
    }
    const jobs = h("a", { href: href(["jobs"]) }, "its job");
    const advice = h("p", { class: "muted" }, "To free a result, open ", jobs, " and remove it.");
    const actions = h("div", { class: "pager spread" }, advice, freeButton(rows[0]));
    return [card(figures(WORK, rows[0])), title, card(figures(STORAGE, rows[0]), actions)];
  }

  const list = pagedList({
    parts: ["usage"],
    query: () => ({ since: period.value && hoursAgo((parseInt(period.value) - 1) * 24) }),
    render,
    none: () => card(empty("Nothing has been used")),
    signal,
  });

  const ceilings = Object.entries(session.limits).map(([flag, most]) => [`--${flag}`, most]);
  return [
    heading("Usage", period),
    list.element,
    outcome,
    session.tenant &&
      ceilings.length > 0 && [
        h("h2", { class: "subheading" }, "Ceilings for each of your jobs"),
        h("div", { class: "card ceilings" }, facts(Object.fromEntries(ceilings))),
      ],
  ];
}
