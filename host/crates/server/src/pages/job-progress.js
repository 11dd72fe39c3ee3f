// A running job's phase, and the warnings and hints that it gives.

import { h, refresh } from "./dom.js";
import { clip, count, sentence } from "./format.js";
import { placeInLine } from "./waiting.js";
import { notice } from "./widgets.js";

const MAX_NOTICES = 5;

/** @param {Counters} counters */
function skipped(counters) {
  const total = counters.mrhost?.MAP_SKIPPED_RECORDS ?? 0;
  const what = total > 1 ? "bad records were" : "bad record was";
  const message = `${count(total)} ${what} set aside, in the result's file _skipped`;
  return total > 0 ? [{ type: /** @type {const} */ ("warning"), message }] : [];
}

export function progressCard() {
  const [label, percent] = [h("strong"), h("span")];
  const bar = h("progress", { "aria-label": "Progress" });
  const status = h("div", { class: "note" });
  const element = h(
    "div",
    { class: "progress" },
    h("div", { class: "row" }, label, percent),
    bar,
    status,
  );
  const notices = h("div");
  let phase = { name: "", total: 0, done: 0, status: "" };
  /** @type {{type: "warning" | "hint", message: string}[]} */
  let messages = [];

  function clear() {
    phase = { name: "", total: 0, done: 0, status: "" };
    messages = [];
  }

  /** @param {JobEvent} event */
  function add(event) {
    if (event.type === "start") clear();
    else if (event.type === "phase")
      phase = { name: event.name, total: event.total, done: 0, status: "" };
    else if (event.type === "progress") phase.done = event.done;
    else if (event.type === "status") phase.status = event.message;
    else if (event.type === "warning" || event.type === "hint")
      messages.push({ type: event.type, message: event.message });
  }

  /**
   * @param {Job} job
   * @param {Counters} counters
   */
  function draw(job, counters) {
    const isQueued = job.state === "queued";
    const share = !isQueued && phase.total > 0 ? Math.min(phase.done / phase.total, 1) : null;
    element.hidden = job.ended !== null;
    refresh(label, isQueued ? "Waiting in the queue" : phase.name || "Starting");
    if (isQueued) {
      refresh(percent, job.waiting && placeInLine(job.waiting));
      refresh(status, job.waiting && sentence(job.waiting.message));
    } else {
      refresh(percent, share !== null && `${Math.floor(share * 100)}%`);
      refresh(status, clip(phase.status, 300));
    }
    if (share === null) bar.removeAttribute("value");
    else bar.value = share;

    const more = messages.length - MAX_NOTICES;
    refresh(
      notices,
      [...(job.error ? [] : skipped(counters)), ...messages.slice(0, MAX_NOTICES)].map(
        ({ type, message }) => notice(type, h("strong", {}, `${type}: `), clip(message, 1000)),
      ),
      more > 0 && notice("", `The log has ${count(more)} more.`),
    );
  }

  return { element, notices, clear, add, draw };
}
