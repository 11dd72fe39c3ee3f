// The list of jobs, by state, name, id and time.
/* global document */

import { h, href, remember } from "./dom.js";
import { clip, hoursAgo, runTime, size, time } from "./format.js";
import { pagedList } from "./paged.js";
import { batched } from "./timers.js";
import { waitingNote } from "./waiting.js";
import { badge, card, empty, heading, search, select, table, tenantFilter } from "./widgets.js";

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
    waitingNote(job),
  ];
}

/** @param {HTMLInputElement} input A local date and time. */
function instant(input) {
  return input.value && new Date(input.value).toISOString();
}

/** @type {Query} */
let lastFilters = {};
let lastOpened = "";

/**
 * The link to the list as the user left it. The list will give the focus to this job.
 * @param {string} id
 */
export function listAround(id) {
  lastOpened = id;
  return href(["jobs"], lastFilters);
}

/** @param {Route} route */
export function jobsView({ session, query, signal }) {
  lastFilters = Object.fromEntries(query);
  const typed = batched(200, signal, apply);
  const name = search("Search by name or id", query.get("name"), typed);
  const tenant = tenantFilter(query, typed);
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
    name: name.value.trim(),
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
    render: (/** @type {Job[]} */ jobs) => table("Jobs", columns, jobs, (job) => job.id),
    none,
    signal,
    poll: 3000,
    place: query.get("page"),
    onTurn(page) {
      lastFilters = { ...lastFilters, page };
      remember(["jobs"], lastFilters);
    },
  });
  const opened = lastOpened;
  lastOpened = "";
  list.loaded.then(() => {
    const links = [...list.element.querySelectorAll("a")];
    if (opened && document.activeElement?.matches("h1"))
      links.find((link) => link.hash === href(["jobs", opened]))?.focus();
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
