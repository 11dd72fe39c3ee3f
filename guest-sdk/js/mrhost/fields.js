// The types that a key or a value may have.

import { Decimal } from "./decimal.js";
import { PlainDate, Timestamp, isInRange } from "./times.js";

/**
 * @typedef {"unknown" | "text" | "bytes" | "integer" | "float" | "boolean" | "date" | "timestamp"
 *   | "timestamptz" | "decimal" | "list" | "map" | "struct" | "tuple"} Kind
 */

/**
 * The arrays whose place does not tell their kind: a list that is a whole key or value, and a tuple
 * that was read from inside one.
 * @type {WeakMap<unknown[], "list" | "tuple">}
 */
export const ARRAY_KINDS = new WeakMap();

/** On the prototype of a row: its names in order, and which of its fields are floats. */
export const LAYOUT = Symbol("layout");

export class Float {
  /** @param {number} value */
  constructor(value) {
    this.value = value;
  }
}

/** @param {number} value */
export function float(value) {
  if (typeof value !== "number") throw new TypeError(`float takes a number, not ${show(value)}`);
  return new Float(value);
}

/** @param {Iterable<unknown>} items */
export function list(items) {
  if (typeof items !== "object" || !items?.[Symbol.iterator]) {
    throw new TypeError(`list takes an array or another iterable, not ${show(items)}`);
  }
  const array = Array.from(items);
  ARRAY_KINDS.set(array, "list");
  return array;
}

// With the u flag this passes over pairs. U+DC80 to U+DCFF stand for bytes that were not UTF-8.
const HALF_A_CHARACTER = /[\ud800-\udbff]|[\udc00-\udc7f\udd00-\udfff]/u;

/**
 * Throws for a field that cannot be written.
 * @param {any} field
 * @param {boolean} isNested inside a list, a map or an object, where a bare number may be a float
 * @returns {Kind}
 */
export function kindOf(field, isNested = false) {
  switch (typeof field) {
    case "string":
      if (field.isWellFormed() || !HALF_A_CHARACTER.test(field)) return "text";
      throw new RangeError(`cannot write ${show(field)}: it holds half of a surrogate pair`);
    case "number": {
      if (Number.isSafeInteger(field)) return "integer";
      if (isNested) return "float";
      const remedy = Number.isInteger(field) ? "float(...) of it, or a bigint" : "float(...) of it";
      throw new RangeError(
        `cannot write ${field} as an integer, which a bare number always is: write ${remedy}`,
      );
    }
    case "bigint":
      if (BigInt.asIntN(64, field) === field) return "integer";
      throw new RangeError(`cannot write ${show(field)}, as integers are signed and have 64 bits`);
    case "boolean":
      return "boolean";
  }
  if (field === null) return "unknown";
  if (field instanceof Float) return "float";
  if (field instanceof Uint8Array) return "bytes";
  if (Array.isArray(field)) return ARRAY_KINDS.get(field) ?? "list";
  if (field instanceof Date) {
    if (!isInRange(field)) {
      throw new RangeError("cannot write a Date that is invalid, or outside the years 1 to 9999");
    }
    if (field instanceof PlainDate) return "date";
    return field instanceof Timestamp ? "timestamp" : "timestamptz";
  }
  if (field instanceof Decimal) return "decimal";
  if (field instanceof Map) return "map";
  if (Object.prototype.toString.call(field) === "[object Object]") return "struct";
  throw new TypeError(
    `cannot write ${show(field)}: write a string, a Uint8Array, a number, a boolean, a Date, ` +
      "null, or an array, a Map or an object of those",
  );
}

/**
 * A short form of anything, for an error message.
 * @param {unknown} item
 * @returns {string}
 */
export function show(item) {
  if (item instanceof Float) return `float(${item.value})`;
  if (item instanceof Decimal) return `decimal("${item}")`;
  if (Array.isArray(item)) {
    const fields = item.slice(0, 8).map((field) => (Array.isArray(field) ? "[...]" : show(field)));
    return `[${fields.join(", ")}${item.length > 8 ? ", ..." : ""}]`;
  }
  switch (typeof item) {
    case "string":
      return JSON.stringify(item.slice(0, 40)) + (item.length > 40 ? "..." : "");
    case "bigint":
      return `${item}n`;
    case "function":
    case "object":
      return item === null ? "null" : `an instance of ${item.constructor?.name ?? "Object"}`;
    default:
      return String(item);
  }
}
