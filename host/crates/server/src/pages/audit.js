// For an operator: who did what.

import { h, href, remember } from "./dom.js";
import { clip, time } from "./format.js";
import { pagedList } from "./paged.js";
import { batched } from "./timers.js";
import { card, empty, heading, search, select, table, tenantFilter } from "./widgets.js";

const ACTIONS = [
  ["submit", "refuse", "cancel", "remove", "succeeded", "failed", "cancelled"],
  ["upload", "refuse-upload", "free"],
  ["sign-in", "create-token", "create-operator-token", "revoke-token"],
].flat();

/**
 * With a link to the job that it is about, and only the start of an upload's hash.
 * @param {AuditEntry} entry
 */
function described({ action, subject }) {
  if (action === "upload") return h("code", { title: subject }, clip(subject, 16));
  const [, job, rest] = /^([0-9a-f]{16})( .*)?$/s.exec(subject) ?? [];
  return job ? [h("a", { href: href(["jobs", job]) }, h("code", {}, job)), rest] : subject;
}

/** @param {AuditEntry} entry */
function subject(entry) {
  const tenant = entry.tenant && entry.tenant !== entry.actor && ` · for ${entry.tenant}`;
  return [
    h("div", { class: "narrow name" }, entry.action),
    described(entry),
    h("div", { class: "narrow note" }, time(entry.time), ` · by ${entry.actor}`, tenant),
  ];
}

/** @type {Column<AuditEntry>[]} */
const COLUMNS = [
  { title: "Time", cell: (entry) => time(entry.time), kind: "wide" },
  { title: "Tenant", cell: (entry) => entry.tenant ?? "–", kind: "wide" },
  {
    title: "By",
    cell: ({ actor, token }) => [actor, token && [" ", h("code", { class: "muted" }, token)]],
    kind: "wide",
  },
  { title: "Action", cell: (entry) => entry.action, kind: "wide name" },
  { title: "Subject", cell: subject, kind: "grow" },
];

/** @param {Route} route */
export function auditView({ query, signal }) {
  const filters = () => ({
    search: text.value.trim(),
    tenant: tenant.value.trim(),
    action: action.value,
  });
  function apply() {
    remember(["audit"], filters());
    list.restart();
  }
  const typed = batched(200, signal, apply);
  const text = search("Search by job or token", query.get("search"), typed);
  const tenant = tenantFilter(query, typed);
  const choices = { "": "Any action", ...Object.fromEntries(ACTIONS.map((name) => [name, name])) };
  const action = select("Action", choices, query.get("action"), apply);
  const list = pagedList({
    parts: ["audit"],
    query: filters,
    render: (/** @type {AuditEntry[]} */ entries) => table("Audit log", COLUMNS, entries),
    none: () =>
      Object.values(filters()).some(Boolean)
        ? empty("No entries match", "A tenant's name and a token's id must be whole.")
        : empty("No entries yet"),
    signal,
    place: query.get("page"),
    onTurn: (page) => remember(["audit"], { ...filters(), page }),
  });
  return [
    heading("Audit log"),
    h("div", { class: "filters", role: "search" }, text, tenant, action),
    card(list.element),
  ];
}
