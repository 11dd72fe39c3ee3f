// The first rows of a result or of a part of a dataset, which the server decodes.

import { call, hasCode } from "./api.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { awaited, empty, table } from "./widgets.js";

/**
 * @param {string[]} owner A job's or a dataset's place in the API.
 * @param {string} path A file or a folder in it.
 * @param {AbortSignal} signal
 */
export function preview(owner, path, signal) {
  return awaited(signal, async () => {
    try {
      return shown(await call("GET", [...owner, "preview"], { query: { path }, signal }));
    } catch (error) {
      // Trying again would not help with a file that cannot be decoded.
      if (!hasCode(error, "invalid")) throw error;
      return empty("No preview", error.message);
    }
  });
}

/** @param {Preview} found */
function shown({ format, columns, more_columns, rows, more }) {
  if (!format && more)
    return empty("No preview", "The files are of several formats. Choose one of them.");
  if (rows.length === 0) return empty(more ? "The first files are empty" : "No rows");
  const isTable = columns.length > 0;
  const extent = `${more ? "The first " : ""}${counted(rows.length, isTable ? "row" : "line")}`;
  const width = `, and ${columns.length} of ${count(columns.length + more_columns)} columns`;
  const content = isTable ? grid(columns, rows) : h("pre", {}, rows.join("\n"));
  // The keyboard can then scroll it in every browser.
  Object.assign(content, { tabIndex: 0, role: "group", ariaLabel: "First rows" });
  return [content, h("p", { class: "pager muted" }, extent, more_columns > 0 && width)];
}

/**
 * @param {string[]} titles
 * @param {Preview["rows"]} rows
 */
function grid(titles, rows) {
  const columns = titles.map((title, at) => ({
    title,
    cell: (/** @type {Preview["rows"][0]} */ row) => row[at] ?? h("i", { class: "muted" }, "null"),
    kind: rows.every((row) => /^(-?\d*\.?\d+)?$/.test(row[at] ?? "")) ? "number" : "text",
  }));
  return table("Records", columns, rows);
}

/**
 * The flags with which a job reads an input, as far as its preview tells.
 * @param {string} input
 * @param {AbortSignal} signal
 * @returns {Promise<Preview["flags"]>}
 */
export async function readingFlags(input, signal) {
  const [, scheme, name, path] = /^(dataset|job):\/\/([\w-]+)(?:\/(.*))?$/s.exec(input) ?? [];
  if (!scheme) return {};
  return call("GET", [`${scheme}s`, name, "preview"], { query: { path }, signal }).then(
    (found) => found.flags,
    () => ({}),
  );
}
