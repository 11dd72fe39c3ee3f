// For an operator: who did what.

import { h, href, remember } from "./dom.js";
import { clip, time } from "./format.js";
import { pagedList } from "./paged.js";
import { batched } from "./timers.js";
import { card, empty, heading, search, table } from "./widgets.js";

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
  const who = [entry.tenant, entry.token].filter(Boolean).join(" · ");
  return [
    h("div", { class: "narrow name" }, entry.action),
    described(entry),
    h("div", { class: "narrow note" }, time(entry.time), who && ` · ${who}`),
  ];
}

/** @type {Column<AuditEntry>[]} */
const COLUMNS = [
  { title: "Time", cell: (entry) => time(entry.time), kind: "wide" },
  { title: "Tenant", cell: (entry) => entry.tenant ?? "–", kind: "wide" },
  {
    title: "Token",
    cell: (entry) => (entry.token ? h("code", {}, entry.token) : "–"),
    kind: "wide muted",
  },
  { title: "Action", cell: (entry) => entry.action, kind: "wide name" },
  { title: "Subject", cell: subject, kind: "grow" },
];

/** @param {Route} route */
export function auditView({ query, signal }) {
  const filters = () => ({ tenant: tenant.value.trim() });
  function apply() {
    remember(["audit"], filters());
    list.restart();
  }
  const tenant = search("Tenant's name", query.get("tenant"), batched(200, signal, apply));
  const list = pagedList({
    parts: ["audit"],
    query: filters,
    render: (/** @type {AuditEntry[]} */ entries) => table("Audit log", COLUMNS, entries),
    none: () =>
      filters().tenant
        ? empty("No entries for this tenant", "Give its whole name.")
        : empty("No entries yet"),
    signal,
  });
  return [
    heading("Audit log"),
    h("div", { class: "filters", role: "search" }, tenant),
    card(list.element),
  ];
}
