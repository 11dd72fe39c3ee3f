// What each tenant's jobs have used, and the user's own ceilings.

import { h, href, remember } from "./dom.js";
import { count, duration, hoursAgo, size } from "./format.js";
import { pagedList } from "./paged.js";
import { card, empty, facts, heading, meter, select, table } from "./widgets.js";

/** The server counts by days in UTC. */
const PERIODS = { "": "All time", "1d": "Today (UTC)", "7d": "Last 7 days", "30d": "Last 30 days" };

/** @param {Usage} usage */
function stored({ tenant, stored_bytes, max_stored_bytes }) {
  return [
    `${size(stored_bytes)} of ${size(max_stored_bytes)}`,
    meter(`${tenant}: stored`, stored_bytes, max_stored_bytes),
  ];
}

/** @type {Column<Usage>[]} */
const FIGURES = [
  { title: "Jobs ended", cell: (usage) => count(usage.jobs), kind: "number wide" },
  { title: "Failed", cell: (usage) => count(usage.failed), kind: "number wide" },
  { title: "CPU time", cell: (usage) => duration(usage.cpu_seconds), kind: "number wide" },
  { title: "Read", cell: (usage) => size(usage.bytes_read), kind: "number wide" },
  { title: "Written", cell: (usage) => size(usage.bytes_written), kind: "number wide" },
  { title: "Stored now", cell: stored, kind: "gauge" },
];

/** @type {Column<Usage>} */
const TENANT = {
  title: "Tenant",
  cell: (usage) => [
    h("a", { class: "name", href: href(["jobs"], { tenant: usage.tenant }) }, usage.tenant),
    FIGURES.filter(({ kind }) => kind?.includes("wide")).map(({ title, cell }) =>
      h("div", { class: "narrow note" }, `${title}: `, cell(usage)),
    ),
  ],
  kind: "text",
};

/** @param {Route} route */
export function usageView({ session, query, signal }) {
  const period = select("Period", PERIODS, query.get("period"), () => {
    remember(["usage"], { period: period.value });
    list.restart();
  });
  /** @param {Usage[]} rows */
  function render(rows) {
    if (session.operator) return table("Usage", [TENANT, ...FIGURES], rows);
    return h(
      "div",
      { class: "figures" },
      facts(Object.fromEntries(FIGURES.map(({ title, cell }) => [title, cell(rows[0])]))),
    );
  }
  const list = pagedList({
    parts: ["usage"],
    query: () => ({ since: period.value && hoursAgo((parseInt(period.value) - 1) * 24) }),
    render,
    none: () => empty("Nothing has been used"),
    signal,
  });

  const ceilings = Object.entries(session.limits).map(([flag, most]) => [`--${flag}`, most]);
  return [
    heading("Usage", period),
    card(list.element),
    session.tenant &&
      ceilings.length > 0 && [
        h("h2", { class: "subheading" }, "Ceilings for each of your jobs"),
        h("div", { class: "card ceilings" }, facts(Object.fromEntries(ceilings))),
      ],
  ];
}
