// Records as the host's text and JSON Lines outputs write them, for the test kit's side files.

import { Buffer } from "node:buffer";

import { Decimal } from "./decimal.js";
import { Float, LAYOUT, kindOf } from "./fields.js";
import { isTuple } from "./shuffle.js";
import { PlainDate, Timestamp, fromMicros, microsOf } from "./times.js";

/** @import { Pair } from "./shuffle.js" */

/** @param {Pair} pair */
export function textLine(pair) {
  const columns = pair.flatMap((side) => (side === null ? [] : isTuple(side) ? side : [side]));
  const fields = columns.flatMap((column) => (column?.[LAYOUT] ? [...column] : [column]));
  return fields.length > 0 ? `${fields.map(text).join("\t")}\n` : "";
}

/** @param {Pair} pair */
export function jsonLine([key, value]) {
  if (key === null && value instanceof Map) return `${json(value)}\n`;
  return `${object([...members("key", key), ...members("value", value)])}\n`;
}

/** @type {(stem: string, side: any) => Pair[]} */
function members(stem, side) {
  if (side === null) return [];
  if (isTuple(side)) return [...side].map((field, at) => [`${stem}_${at + 1}`, field]);
  return kindOf(side) === "struct" ? Object.entries(side) : [[stem, side]];
}

/** @type {(item: any) => string} */
function text(item) {
  if (item === null) return "\\N";
  if (item instanceof Uint8Array)
    return Buffer.from(item)
      .toString("hex")
      .replace(/..(?!$)/g, "$& ");
  if (item instanceof Float) return javaFloat(item.value);
  if (item instanceof PlainDate || item instanceof Timestamp) return String(item);
  if (item instanceof Date) return `${fromMicros(Timestamp, microsOf(item))}Z`;
  return typeof item !== "object" || item instanceof Decimal ? String(item) : json(item);
}

/** @param {number} number */
function withPoint(number) {
  if (Object.is(number, -0)) return "-0.0";
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

/** @param {number} number */
function javaFloat(number) {
  const size = Math.abs(number);
  if (!Number.isFinite(size) || size === 0 || (size >= 1e-3 && size < 1e7))
    return withPoint(number);
  const shortest = number.toExponential();
  return (shortest.includes(".") ? shortest : number.toExponential(1)).replace(/e\+?/, "E");
}

/** @type {(item: any) => string} */
function json(item) {
  if (item instanceof Float && Number.isFinite(item.value)) {
    const size = Math.abs(item.value);
    const isPlain = size === 0 || (size >= 1e-5 && size < 1e16);
    return isPlain ? withPoint(item.value) : item.value.toExponential();
  }
  if (item instanceof Uint8Array) return json(Buffer.from(item).toString("base64"));
  if (item instanceof Float || item instanceof Date) return json(text(item));
  if (typeof item === "string") return JSON.stringify(item);
  if (item === null || typeof item !== "object" || item instanceof Decimal) return String(item);
  if (Array.isArray(item)) return `[${item.map(json).join()}]`;
  return object(item instanceof Map ? [...item] : Object.entries(item));
}

/** @param {Pair[]} entries */
function object(entries) {
  const name = (/** @type {any} */ key) => json(key instanceof Uint8Array ? key : text(key));
  return `{${entries.map(([key, value]) => `${name(key)}:${json(value)}`).join()}}`;
}
