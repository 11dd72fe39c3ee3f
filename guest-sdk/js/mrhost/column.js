// Columns, and the values that a job sees in them.

import { Decimal } from "./decimal.js";
import { ARRAY_KINDS, LAYOUT } from "./fields.js";
import { Timestamp, fromDays, fromMicros } from "./times.js";

/** @import { Kind } from "./fields.js" */

/**
 * The contract's column, but with its children inside it and its buffers as arrays.
 * @typedef {object} Column
 * @property {Kind} kind
 * @property {any[]} items one for each item: a string, bytes, a number or a boolean; the days,
 *   microseconds or units of a date, a time or a decimal; the end of a list or a map; or else 0
 * @property {string} [name]
 * @property {number} [scale]
 * @property {Uint8Array} [presence] there if it is nullable
 * @property {Column[]} [children]
 */

/** @typedef {{ length: number, keys: Column[], values: Column[] }} Batch */

export const NULL = 0;
export const PRESENT = 1;
export const ABSENT = 2;

/**
 * The keys or the values of a batch, as a job sees them.
 * @param {Column[]} columns
 * @param {number} length
 * @returns {unknown[]}
 */
export function rows(columns, length) {
  if (columns.length === 0) return new Array(length).fill(null);
  if (columns.length > 1) return zip(columns.map(valuesOf), length);
  const values = valuesOf(columns[0]);
  return columns[0].kind === "list" ? marked(values, "list") : values;
}

/**
 * @param {Column} column
 * @returns {any[]}
 */
function valuesOf(column) {
  const { presence } = column;
  const values = valuesWithoutNulls(column);
  return presence ? values.map((value, row) => (presence[row] === PRESENT ? value : null)) : values;
}

/**
 * @param {Column} column
 * @returns {any[]}
 */
function valuesWithoutNulls({ kind, items, scale = 0, children = [] }) {
  switch (kind) {
    case "date":
      return items.map(fromDays);
    case "timestamp":
      return items.map((micros) => fromMicros(Timestamp, micros));
    case "timestamptz":
      return items.map((micros) => fromMicros(Date, micros));
    case "decimal":
      return items.map((units) => new Decimal(units, scale));
    case "list":
      return cut(valuesOf(children[0]), items);
    case "map": {
      const entries = zip(children.map(valuesOf), children[0].items.length);
      return cut(entries, items).map((some) => new Map(/** @type {[any, any][]} */ (some)));
    }
    case "struct":
      return objects(children, items, Object.prototype);
    case "tuple":
      if (children.some(({ name }) => name)) return objects(children, items, rowType(children));
      return marked(zip(children.map(valuesOf), items.length), "tuple");
    default:
      return items;
  }
}

/** @type {(fields: Column[], items: unknown[], prototype: object) => object[]} */
function objects(fields, items, prototype) {
  const all = items.map(() => Object.create(prototype));
  for (const field of fields) {
    const { name = "", presence } = field;
    const values = valuesOf(field);
    for (let row = 0; row < all.length; row++) {
      if (presence?.[row] === ABSENT) continue;
      if (name === "__proto__") defineOwn(all[row], name, values[row]);
      else all[row][name] = values[row];
    }
  }
  return all;
}

/**
 * As assignment, but "__proto__" is a name like any other.
 * @type {(object: object, name: string, value: unknown) => void}
 */
export function defineOwn(object, name, value) {
  const attributes = { writable: true, enumerable: true, configurable: true };
  Object.defineProperty(object, name, { value, ...attributes });
}

/**
 * The prototype of rows, which are objects that also unpack as arrays do.
 * @param {Column[]} fields
 */
function rowType(fields) {
  const names = fields.map(({ name = "" }) => name);
  /** @this {Record<string, unknown>} */
  function inOrder() {
    return names.map((name) => this[name] ?? null).values();
  }
  return Object.create(Object.prototype, {
    [LAYOUT]: { value: { names, floats: fields.map(({ kind }) => kind === "float") } },
    [Symbol.iterator]: { value: inOrder },
  });
}

/** @type {(arrays: any[], kind: "list" | "tuple") => any[]} */
function marked(arrays, kind) {
  for (const array of arrays) if (array) ARRAY_KINDS.set(array, kind);
  return arrays;
}

/** @type {(columns: unknown[][], length: number) => unknown[][]} */
function zip(columns, length) {
  const tuples = [];
  for (let row = 0; row < length; row++) tuples.push(columns.map((items) => items[row]));
  return tuples;
}

/** @type {<T>(whole: { slice(start: number, end: number): T }, ends: ArrayLike<number>) => T[]} */
export function cut(whole, ends) {
  const items = [];
  for (let row = 0, start = 0; row < ends.length; row++) {
    items.push(whole.slice(start, (start = ends[row])));
  }
  return items;
}
