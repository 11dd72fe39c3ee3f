// The list of jobs, by state, name and time.

import { h, href, remember } from "./dom.js";
import { clip, hoursAgo, runTime, size, time } from "./format.js";
import { pagedList } from "./paged.js";
import { batched } from "./timers.js";
import { badge, card, empty, heading, search, select, table } from "./widgets.js";

const STATES = {
  "": "Any state",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};
const PERIODS = {
  "": "Any time",
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "168h": "Last 7 days",
  between: "Between…",
};

/** @param {Job} job */
function summary(job) {
  return [
    h("a", { class: "name", href: href(["jobs", job.id]) }, job.name || job.id),
    h(
      "div",
      { class: "note" },
      h("code", { class: "wide" }, job.id),
      h("span", { class: "narrow" }, time(job.submitted)),
    ),
    job.state === "failed" && job.error && h("div", { class: "note bad" }, clip(job.error, 200)),
  ];
}

/** @param {HTMLInputElement} input A local date and time. */
function instant(input) {
  return input.value && new Date(input.value).toISOString();
}

/** @type {Query} */
let lastFilters = {};

/** The link to the list as the user left it. */
export function lastList() {
  return href(["jobs"], lastFilters);
}

/** @param {Route} route */
export function jobsView({ session, query, signal }) {
  lastFilters = Object.fromEntries(query);
  const typed = batched(200, signal, apply);
  const name = search("Search by name", query.get("name"), typed);
  const tenant = h("input", {
    "aria-label": "Tenant",
    placeholder: "Any tenant",
    value: query.get("tenant"),
    oninput: typed,
  });
  const state = select("State", STATES, query.get("state"), apply);
  const period = select("Submitted", PERIODS, query.get("period"), apply);
  const [since, until] = ["since", "until"].map((bound) =>
    h("input", {
      type: "datetime-local",
      max: "9999-12-31T23:59",
      value: query.get(bound),
      onchange: apply,
    }),
  );
  const between = h(
    "div",
    { class: "between", hidden: period.value !== "between" },
    h("label", {}, "From", since),
    h("label", {}, "Before", until),
  );

  const filters = () => ({
    name: name.value,
    state: state.value,
    tenant: session.operator ? tenant.value.trim() : "",
  });

  function apply() {
    between.hidden = period.value !== "between";
    if (between.hidden) since.value = until.value = "";
    lastFilters = { ...filters(), period: period.value, since: since.value, until: until.value };
    remember(["jobs"], lastFilters);
    list.restart();
  }

  function times() {
    if (period.value === "between") return { since: instant(since), until: instant(until) };
    return { since: period.value && hoursAgo(parseInt(period.value)) };
  }

  function none() {
    const id = /^(?:job:\/\/)?([0-9a-f]{16})$/.exec(name.value.trim())?.[1];
    if (id) return empty("That is an id", h("a", { href: href(["jobs", id]) }, `Open job ${id}`));
    if (period.value || Object.values(filters()).some(Boolean)) {
      return empty("No jobs match", h("a", { href: href(["jobs"]) }, "Clear the filters"));
    }
    if (!session.tenant) return empty("No jobs yet", "Every tenant's jobs will appear here.");
    return empty(
      "No jobs yet",
      h("a", { href: href(["submit"]) }, "Submit one here"),
      ", or with ",
      h("code", {}, "mrhost submit"),
      ".",
    );
  }

  /** @type {Column<Job>[]} */
  const columns = [
    { title: "Job", cell: summary, kind: "grow" },
    { title: "State", cell: (job) => badge(job.state) },
    { title: "Submitted", cell: (job) => time(job.submitted), kind: "wide" },
    { title: "Run time", cell: runTime, kind: "number wide" },
    {
      title: "Stored",
      cell: (job) => (job.ended && job.stored_bytes ? size(job.stored_bytes) : "–"),
      kind: "number wide",
    },
  ];
  if (session.operator) columns.splice(1, 0, { title: "Tenant", cell: (job) => job.tenant });

  const list = pagedList({
    parts: ["jobs"],
    query: () => ({ ...filters(), ...times() }),
    render: (/** @type {Job[]} */ jobs) => table("Jobs", columns, jobs),
    none,
    signal,
    poll: 3000,
  });

  return [
    heading(
      "Jobs",
      session.tenant && h("a", { class: "button primary", href: href(["submit"]) }, "New job"),
    ),
    h(
      "div",
      { class: "filters", role: "search" },
      name,
      session.operator && tenant,
      state,
      period,
      between,
    ),
    card(list.element),
  ];
}
