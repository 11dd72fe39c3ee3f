// For an operator: what runs and what waits.

import { call, PATIENCE } from "./api.js";
import { fill, h, href, refresh } from "./dom.js";
import { count, size, time } from "./format.js";
import { every } from "./timers.js";
import { waitingNote } from "./waiting.js";
import { card, empty, facts, heading, loading, meter, problem, table } from "./widgets.js";

/**
 * @param {string} tenant
 * @param {string} state
 * @param {number} jobs
 * @param {number} most
 */
function share(tenant, state, jobs, most) {
  const link = h(
    "a",
    { href: href(["jobs"], { tenant, state }) },
    `${count(jobs)} of ${count(most)}`,
  );
  return [link, meter(`${tenant}: ${state}`, jobs, most)];
}

/** @type {Column<Job>[]} */
const WAITING = [
  { title: "Tenant", cell: (job) => job.tenant },
  {
    title: "Job",
    cell: (job) => [
      h("a", { class: "name", href: href(["jobs", job.id]) }, job.name),
      waitingNote(job),
    ],
    kind: "grow",
  },
  { title: "Submitted", cell: (job) => time(job.submitted), kind: "wide" },
];

/** @param {Queue} queue */
function waitingJobs({ waiting, tenants }) {
  const more = tenants.reduce((sum, tenant) => sum + tenant.queued, 0) - waiting.length;
  const all = h("a", { href: href(["jobs"], { state: "queued" }) }, `${count(more)} more`);
  return [
    h("h2", { class: "subheading" }, "Waiting jobs"),
    card(
      waiting.length > 0
        ? table("Waiting jobs", WAITING, waiting, (job) => job.id)
        : empty("No job is waiting"),
      more > 0 && h("div", { class: "pager" }, all),
    ),
  ];
}

/** @param {Queue} queue */
function render(queue) {
  const { cores, used_cores, memory_bytes, used_memory_bytes, draining, tenants } = queue;
  /** @param {"running" | "queued"} state */
  const total = (state) => count(tenants.reduce((sum, tenant) => sum + tenant[state], 0));
  /** @type {Column<Queue["tenants"][number]>[]} */
  const columns = [
    {
      title: "Tenant",
      cell: ({ name }) => h("a", { class: "name", href: href(["jobs"], { tenant: name }) }, name),
      kind: "grow",
    },
    {
      title: "Running",
      cell: (tenant) => share(tenant.name, "running", tenant.running, tenant.max_running),
      kind: "gauge",
    },
    {
      title: "Queued",
      cell: (tenant) => share(tenant.name, "queued", tenant.queued, tenant.max_queued),
      kind: "gauge",
    },
  ];
  const figures = facts({
    Running: total("running"),
    Queued: total("queued"),
    "Cores reserved": [
      `${count(used_cores)} of ${count(cores)}`,
      meter("Cores", used_cores, cores),
    ],
    "Memory reserved": [
      `${size(used_memory_bytes)} of ${size(memory_bytes)}`,
      meter("Memory", used_memory_bytes, memory_bytes),
    ],
  });
  return [
    draining &&
      h(
        "div",
        { class: "notice warning" },
        "The server is stopping. Running jobs may finish, and no others start.",
      ),
    h("div", { class: "card figures" }, figures),
    card(
      tenants.length > 0
        ? table("Tenants", columns, tenants)
        : empty("No tenants", "The server's configuration names them."),
    ),
    waitingJobs(queue),
  ];
}

/** @param {Route} route */
export function queueView({ signal }) {
  const [alert, body] = [h("div"), h("div", {}, loading())];
  async function load() {
    try {
      refresh(body, render(await call("GET", ["queue"], { signal, timeout: PATIENCE })));
      fill(alert);
    } catch (error) {
      body.querySelector(".loading")?.remove();
      refresh(alert, problem(error, load));
    }
  }
  load();
  every(2000, signal, load);
  return [heading("Queue"), alert, body];
}
