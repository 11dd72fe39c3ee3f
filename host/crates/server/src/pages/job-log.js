// What a job's guests print. Only one page of it is in the document.

import { fill, h, refresh } from "./dom.js";
import { clip, count } from "./format.js";
import { pager } from "./paged.js";
import { empty, loading, search } from "./widgets.js";

const PAGE = 500;
const MAX_KEPT = 200_000;
const MAX_SHOWN_LENGTH = 4000;

/** @typedef {{number: number, kind: string, text: string}} Line */

export function logPanel() {
  /** @type {Line[]} */
  let lines = [];
  let total = 0;
  /** @type {number | null} Where the page ends among the matching lines. Null follows the newest. */
  let end = null;
  let shownEnd = 0;
  let drawn = "";
  const filter = search("Search the log", "", () => {
    end = null;
    show(true);
  });
  const view = h("div", {
    class: "log",
    role: "region",
    "aria-label": "Log",
    tabindex: 0,
    onscroll,
  });
  const placeholder = h("div");
  const dropped = h("span", { class: "muted" });
  const controls = pager((step) => {
    const length = matching().length;
    end = Math.max(shownEnd + step * PAGE, PAGE);
    if (end >= length) end = null;
    show(true);
  });
  const content = h(
    "div",
    {},
    h("div", { class: "toolbar" }, filter, dropped),
    view,
    controls.element,
  );
  const element = h("div", {}, placeholder, content);

  function matching() {
    const needle = filter.value.toLowerCase();
    return needle ? lines.filter((line) => line.text.toLowerCase().includes(needle)) : lines;
  }

  // Scrolling up holds the page still, and scrolling to the newest line follows it again.
  function onscroll() {
    const isAtBottom = view.scrollHeight - view.scrollTop - view.clientHeight < 8;
    if (!isAtBottom) end ??= shownEnd;
    else if (end !== null && end >= matching().length) end = null;
  }

  /** @param {boolean} isAsked Whether the user has turned the page or searched. */
  function show(isAsked) {
    const found = matching();
    shownEnd = Math.min(end ?? Infinity, found.length);
    const start = Math.max(shownEnd - PAGE, 0);
    const shown = found.slice(start, shownEnd);
    const range = `${shown[0]?.number} ${shown.at(-1)?.number}`;
    if (isAsked || range !== drawn) {
      drawn = range;
      const rows = shown.map(({ number, kind, text }) =>
        h("div", { class: kind, "data-line": number }, h("span", {}, clip(text, MAX_SHOWN_LENGTH))),
      );
      fill(view, rows.length > 0 ? rows : empty("No line matches"));
    }
    if (isAsked || end === null) view.scrollTop = view.scrollHeight;
    controls.show(
      `${count(start + 1)}–${count(shownEnd)} of ${count(found.length)}`,
      start > 0,
      shownEnd < found.length,
    );
    fill(
      dropped,
      total > lines.length &&
        `The first ${count(total - lines.length)} lines are only in mrhost jobs logs.`,
    );
  }

  function clear() {
    [lines, total, end, drawn] = [[], 0, null, ""];
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  function push(kind, text) {
    lines.push({ number: ++total, kind, text });
    if (lines.length > MAX_KEPT) lines = lines.slice(MAX_KEPT / 10);
  }

  /** @param {JobEvent} event */
  function add(event) {
    if (event.type === "log") push("line", event.line);
    else if (event.type === "warning" || event.type === "hint")
      push(event.type, `${event.type}: ${event.message}`);
    else if (event.type === "start" && event.attempt > 1)
      push("hint", `Attempt ${event.attempt} starts here.`);
  }

  /**
   * @param {Job} job
   * @param {boolean} isLoading
   */
  function draw(job, isLoading) {
    content.hidden = lines.length === 0;
    placeholder.hidden = !content.hidden;
    if (content.hidden) {
      const none = job.ended ? "The job printed nothing" : "Nothing has been printed yet";
      refresh(
        placeholder,
        isLoading ? loading() : empty(job.removed ? "The log was removed" : none),
      );
    } else if (element.offsetParent) {
      show(false);
    }
  }

  return { element, clear, add, draw, length: () => total };
}
