// Why a job failed, with what its user needs most at the top.

import { h } from "./dom.js";

/** Any other detail follows these. */
const FIRST = ["cause", "line", "record", "key", "help"];

/**
 * Python's traceback ends in its exception. This gives that a place of its own.
 * @param {Failure["details"][number]} detail
 */
function withException(detail) {
  const lines = detail.text.split("\n");
  const frame = lines.findLastIndex((line) => /^\s+File "/.test(line));
  const start = lines.findIndex((line, at) => at > frame && /^\S/.test(line));
  if (detail.label !== "cause" || frame < 0 || start < 0) return [detail];
  return [
    { label: "cause", text: lines.slice(start).join("\n") },
    { label: "traceback", text: detail.text },
  ];
}

/** @param {Failure} failure */
export function failureCard({ message, details, help }) {
  const all = [...details.flatMap(withException), ...(help ? [{ label: "help", text: help }] : [])];
  /** @param {{label: string}} detail */
  const rank = ({ label }) => [...FIRST, label].indexOf(label);
  const rows = all
    .toSorted((a, b) => rank(a) - rank(b))
    .map(({ label, text }) => [
      h("dt", {}, label),
      h("dd", { "data-label": label }, ["help", "line"].includes(label) ? text : h("pre", {}, text)),
    ]);
  return h(
    "section",
    { class: "card failure", "aria-label": "Failure" },
    h("h2", {}, message),
    rows.length > 0 && h("dl", {}, rows),
  );
}
