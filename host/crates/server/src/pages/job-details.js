// A job's counters and flags.

import { h } from "./dom.js";
import { count } from "./format.js";
import { empty, table } from "./widgets.js";

const MAX_ROWS = 1000;

/**
 * A table of the first rows, which says how many it leaves out.
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
function bounded(label, columns, rows) {
  const more = rows.length - MAX_ROWS;
  return [
    table(label, columns, rows.slice(0, MAX_ROWS)),
    more > 0 &&
      h(
        "p",
        { class: "pager muted" },
        `And ${count(more)} more, which mrhost jobs show --json lists.`,
      ),
  ];
}

/**
 * The guests' own come first, because the host has many.
 * @param {Counters} counters
 */
export function counterRows(counters) {
  const groups = Object.entries(counters).sort(
    ([a], [b]) => Number(a === "mrhost") - Number(b === "mrhost"),
  );
  return groups.flatMap(([group, totals]) =>
    Object.entries(totals).map(([name, total]) => ({ group, name, total })),
  );
}

/**
 * @param {Counters} counters
 * @param {Job} job
 */
export function countersTable(counters, job) {
  const rows = counterRows(counters);
  if (rows.length === 0)
    return job.ended ? empty("No counters") : empty("No counters yet", "They grow as tasks end.");
  return bounded(
    "Counters",
    [
      { title: "Group", cell: (row) => row.group, kind: "text muted wide" },
      {
        title: "Counter",
        cell: (row) => [h("code", {}, row.name), h("div", { class: "narrow note" }, row.group)],
        kind: "grow",
      },
      { title: "Total", cell: (row) => count(row.total), kind: "number" },
    ],
    rows,
  );
}

/** @param {JobDetail} job */
export function flagsTable(job) {
  const rows = Object.entries(job.flags).flatMap(([name, values]) =>
    values.map((value) => ({ name, value })),
  );
  if (job.removed) return empty("The flags were removed");
  if (rows.length === 0) return empty("No flags", "A job file's settings are not shown here.");
  return bounded(
    "Flags",
    [
      { title: "Flag", cell: (row) => h("code", {}, `--${row.name}`) },
      { title: "Value", cell: (row) => h("code", {}, row.value), kind: "grow" },
    ],
    rows,
  );
}
