// Why a queued job has not started.

import { h } from "./dom.js";
import { count, sentence } from "./format.js";

/** @param {Waiting} waiting */
export function placeInLine({ place }) {
  return place === 1 ? "First in line" : `Number ${count(place)} in line`;
}

/**
 * A line for a list. Only the first job needs the cause, which is the same for those behind it.
 * @param {Job} job
 */
export function waitingNote({ waiting }) {
  if (!waiting) return null;
  const text = waiting.place === 1 ? sentence(waiting.message) : placeInLine(waiting);
  return h("div", { class: "note" }, text);
}
