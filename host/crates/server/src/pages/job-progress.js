// A running job's phase, and the warnings and hints that it gives.

import { fill, h, refresh } from "./dom.js";
import { clip, count } from "./format.js";

const MAX_NOTICES = 5;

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
  /** @type {{type: string, message: string}[]} */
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
    else if (event.type === "warning" || event.type === "hint") messages.push(event);
  }

  /** @param {Job} job */
  function draw(job) {
    const isQueued = job.state === "queued";
    const share = !isQueued && phase.total > 0 ? Math.min(phase.done / phase.total, 1) : null;
    element.hidden = job.ended !== null;
    fill(label, isQueued ? "Waiting in the queue" : phase.name || "Starting");
    fill(percent, share !== null && `${Math.floor(share * 100)}%`);
    fill(status, !isQueued && clip(phase.status, 300));
    if (share === null) bar.removeAttribute("value");
    else bar.value = share;

    const more = messages.length - MAX_NOTICES;
    refresh(
      notices,
      messages
        .slice(0, MAX_NOTICES)
        .map(({ type, message }) =>
          h(
            "div",
            { class: `notice ${type}` },
            h("div", {}, h("strong", {}, `${type}: `), clip(message, 1000)),
          ),
        ),
      more > 0 && h("div", { class: "notice" }, `The log has ${count(more)} more.`),
    );
  }

  return { element, notices, clear, add, draw };
}
