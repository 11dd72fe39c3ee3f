// One job: its state, what can be done with it, and a tab for each of its parts.

import { call, hasCode, linkUrl, newKey, PATIENCE } from "./api.js";
import { fill, h, href, navigate, refresh, remember, setTitle } from "./dom.js";
import { count, duration, runTime, size, time } from "./format.js";
import { canceller } from "./job-cancel.js";
import { countersTable, flagsTable } from "./job-details.js";
import { follow } from "./job-events.js";
import { failureCard } from "./job-failure.js";
import { logPanel } from "./job-log.js";
import { progressCard } from "./job-progress.js";
import { resultPanel } from "./job-result.js";
import { stepsPanel } from "./job-steps.js";
import { tasksPanel } from "./job-tasks.js";
import { listAround } from "./jobs.js";
import { tabs } from "./tabs.js";
import { batched, every } from "./timers.js";
import { awaited, badge, button, card, confirm, empty, facts, problem } from "./widgets.js";

/** A stream of events does not show that its server hangs, so the job is asked for this often. */
const CHECK_MILLISECONDS = 5000;

/** @param {Route} route */
export function jobView(route) {
  const { id, signal } = route;
  setTitle("Job");
  const title = h("h1", { tabindex: -1 }, "Job");
  const state = h("span", { role: "status", "aria-label": "State" });
  const actions = h("div", { class: "row" });
  const body = awaited(signal, async () => {
    try {
      return watch(await call("GET", ["jobs", id], { signal }), route, { title, state, actions });
    } catch (error) {
      if (!hasCode(error, "not-found")) throw error;
      return card(
        empty(
          "There is no such job",
          "Its id is wrong, it is too old to be kept, or it is another tenant's.",
        ),
      );
    }
  });
  return [
    h("a", { class: "back", href: listAround(id) }, "← Jobs"),
    h("div", { class: "heading" }, h("div", { class: "row title" }, title, state), actions),
    body,
  ];
}

/**
 * @param {JobDetail} job
 * @param {Session} session
 */
function summary(job, session) {
  return facts({
    Id: h("code", {}, job.id),
    Tenant: session.operator && job.tenant,
    Submitted: time(job.submitted),
    "Run time": runTime(job),
    "CPU time": job.ended && job.started && duration(job.cpu_seconds),
    Stored: job.ended && job.stored_bytes > 0 && size(job.stored_bytes),
    Attempts: job.attempts > 1 && count(job.attempts),
  });
}

/**
 * The buttons that suit the job's state.
 * @param {JobDetail} job
 * @param {Route} route
 * @param {HTMLElement} alert Where a refusal is shown.
 * @param {(job: JobDetail) => void} update
 * @param {() => Promise<void>} cancel
 */
function controls(job, { session, signal }, alert, update, cancel) {
  // One key for all clicks, so that a double click starts one job.
  const headers = { "Idempotency-Key": newKey() };
  /**
   * @param {() => Promise<unknown>} action
   * @returns {() => void}
   */
  const reported = (action) => () => {
    fill(alert);
    action().catch((error) => fill(alert, problem(error, reported(action))));
  };
  const rerun = reported(async () => {
    const options = { headers, signal, timeout: PATIENCE };
    navigate(["jobs", (await call("POST", ["jobs", job.id, "rerun"], options)).id]);
  });
  const remove = reported(async () => {
    const effect =
      "Its result, log and report are deleted, and it cannot be rerun. Output in a dataset stays.";
    if (!(await confirm("Remove this job's files?", effect, "Remove the files"))) return;
    update(await call("DELETE", ["jobs", job.id, "files"], { signal, timeout: PATIENCE }));
  });
  if (job.removed) return [];
  if (!job.ended) return [button("Cancel", reported(cancel), "danger")];
  const report = linkUrl(["jobs", job.id, "report"], { format: "html" });
  const form = href(["submit"], { edit: job.id });
  const edit = h("a", { class: "button", href: form }, "Edit and run again");
  return [
    job.seconds !== null && h("a", { class: "button", href: report, download: true }, "Report"),
    button("Remove", remove),
    session.tenant === job.tenant &&
      h("div", { class: "row" }, edit, button("Rerun", rerun, "primary")),
  ];
}

/**
 * The page's body, which follows the job's events.
 * @param {JobDetail} job
 * @param {Route} route
 * @param {Record<"title" | "state" | "actions", HTMLElement>} top
 */
function watch(job, route, top) {
  const { session, query, signal } = route;
  const [alert, overview, failure, result, counters, flags] = Array.from({ length: 6 }, () =>
    h("div"),
  );
  const connection = h(
    "div",
    { class: "notice", role: "status", hidden: true },
    "The connection was lost. Trying again…",
  );
  const progress = progressCard();
  const cancellation = canceller(job, signal, update);
  const steps = stepsPanel();
  const tasks = tasksPanel();
  const log = logPanel();
  let isTabChosen = query.has("tab");
  const panels = tabs(
    { result, steps: steps.element, tasks: tasks.element, counters, log: log.element, flags },
    query.get("tab") ?? (job.state === "succeeded" ? "result" : "tasks"),
    (tab) => {
      isTabChosen = true;
      remember(["jobs", job.id], { tab });
      draw();
      // The newest lines are at its foot.
      if (tab === "log") panels.element.scrollIntoView({ block: "nearest" });
    },
  );
  let totals = job.counters;
  let isReplayed = job.removed;
  let stage = "";

  function draw() {
    refresh(overview, summary(job, session));
    refresh(counters, countersTable(totals, job));
    progress.draw(job, totals);
    cancellation.draw(job);
    steps.draw(job);
    panels.offer("steps", steps.length() > 0);
    // An ended job's tasks and log are still on their way at first.
    const isLoading = Boolean(job.ended) && !isReplayed;
    tasks.draw(job, isLoading);
    log.draw(job, isLoading);
    panels.count({ tasks: tasks.length(), log: log.length() });
  }
  const drawSoon = batched(100, signal, draw);

  /** @param {JobDetail} latest */
  function update(latest) {
    // A slow response must not bring an ended job back.
    if (job.ended && !latest.ended) return;
    job = latest;
    if (job.ended) totals = job.counters;
    if (stage !== `${job.state} ${job.removed}`) {
      stage = `${job.state} ${job.removed}`;
      const hadFocus = top.actions.matches(":focus-within");
      setTitle(`${job.name || job.id} (${job.state})`);
      fill(top.title, job.name || job.id);
      fill(top.state, badge(job.state));
      fill(top.actions, controls(job, route, alert, update, cancellation.cancel));
      fill(failure, job.state === "failed" && job.failure && failureCard(job.failure));
      fill(result, resultPanel(job, route));
      fill(flags, flagsTable(job));
      if (hadFocus) top.title.focus();
      if (job.removed) clear();
      if (job.state === "succeeded") suggest("result");
    }
    draw();
  }

  /**
   * Shows a tab, unless the user has chosen one or is using one.
   * @param {string} tab
   */
  function suggest(tab) {
    if (!isTabChosen && !panels.element.matches(":focus-within")) panels.show(tab);
  }

  function clear() {
    for (const part of [progress, steps, tasks, log]) part.clear();
  }

  // Only the job itself says when it started, or that it is queued again.
  async function check() {
    try {
      update(await call("GET", ["jobs", job.id], { signal, timeout: PATIENCE }));
      connection.hidden = true;
    } catch (error) {
      if (hasCode(error, "unreachable") && !job.ended) connection.hidden = false;
    }
  }
  const reload = batched(0, signal, check);

  /** @param {JobEvent} event */
  function onEvent(event) {
    for (const part of [progress, steps, tasks, log]) part.add(event);
    if (event.type === "end") {
      isReplayed = true;
      connection.hidden = true;
      update(event.job);
    } else if (event.type === "waiting") {
      reload();
    } else if (event.type === "plan" && job.state !== "succeeded") {
      suggest("steps");
    } else if (!job.ended && event.type === "start") {
      totals = {};
      reload();
    } else if (!job.ended && event.type === "tasks") {
      totals = event.counters;
    }
    drawSoon();
  }

  /** @param {boolean} isConnected */
  function onConnection(isConnected) {
    if (isConnected && !connection.hidden) reload();
    connection.hidden = isConnected;
  }

  update(job);
  if (!job.removed) follow(job.id, signal, { onEvent, onConnection, onReplay: clear });
  every(1000, signal, () => job.ended || draw());
  every(CHECK_MILLISECONDS, signal, () => job.ended || check());
  return [
    alert,
    connection,
    cancellation.element,
    failure,
    card(overview, progress.element),
    progress.notices,
    panels.element,
  ];
}
