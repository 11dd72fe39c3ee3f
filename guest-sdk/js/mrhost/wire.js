// The SDK's columns to the contract's and back.

import { cut } from "./column.js";
import { PRECISION } from "./decimal.js";
import { binaryOfBytes, binaryOfText, bytesOfBinary, textOfBinary } from "./text.js";

/** @import { Batch, Column } from "./column.js" */
/** @import { Kind } from "./fields.js" */

/**
 * @typedef {{ kind: Kind, name: string, precision: number, scale: number, nullable: boolean,
 *   children: number, length: number, presence: Uint8Array, ends: Uint8Array, data: Uint8Array
 * }} WireColumn
 */
/** @typedef {{ length: number, keys: WireColumn[], values: WireColumn[] }} WireBatch */

const EMPTY = new Uint8Array();

/** @type {(batch: WireBatch) => Batch} */
export function liftBatch({ length, keys, values }) {
  return { length, keys: lift(keys), values: lift(values) };
}

/** @type {(batch: Batch) => WireBatch} */
export function lowerBatch({ length, keys, values }) {
  return { length, keys: keys.flatMap(lower), values: values.flatMap(lower) };
}

/** @type {(fields: WireColumn[]) => Column[]} */
export function lift(fields) {
  let next = 0;
  /** @returns {Column} */
  function take() {
    const wire = fields[next++];
    const { kind, name, scale, nullable, presence } = wire;
    const children = Array.from({ length: wire.children }, take);
    return { kind, name, scale, items: itemsOf(wire), children, ...(nullable && { presence }) };
  }
  const columns = [];
  while (next < fields.length) columns.push(take());
  return columns;
}

/** @type {(column: WireColumn) => unknown[]} */
function itemsOf({ kind, length, ends, data }) {
  switch (kind) {
    case "text":
      return cut(binaryOfBytes(data), view(Uint32Array, ends)).map(textOfBinary);
    case "bytes":
      return cut(data, view(Uint32Array, ends));
    case "integer":
      return Array.from(view(BigInt64Array, data), narrow);
    case "float":
      return Array.from(view(Float64Array, data));
    case "boolean":
      return Array.from(data, Boolean);
    case "date":
      return Array.from(view(Int32Array, data));
    case "timestamp":
    case "timestamptz":
      return Array.from(view(BigInt64Array, data));
    case "decimal": {
      const halves = view(BigInt64Array, data);
      const low = (/** @type {number} */ row) => BigInt.asUintN(64, halves[2 * row]);
      return Array.from({ length }, (_, row) => halves[2 * row + 1] * 2n ** 64n + low(row));
    }
    case "list":
    case "map":
      return Array.from(view(Uint32Array, ends));
    default:
      return new Array(length).fill(0);
  }
}

/**
 * The column, then its descendants.
 * @type {(column: Column) => WireColumn[]}
 */
function lower({ kind, items, name = "", scale = 0, presence, children = [] }) {
  const { data = EMPTY, ends = EMPTY } = buffersOf(kind, items);
  const wire = {
    kind,
    name,
    precision: kind === "decimal" ? PRECISION : 0,
    scale,
    nullable: presence !== undefined,
    children: children.length,
    length: items.length,
    presence: presence ?? EMPTY,
    ends: new Uint8Array(ends.buffer),
    data: new Uint8Array(data.buffer),
  };
  return [wire, ...children.flatMap(lower)];
}

/** @type {(kind: Kind, items: any[]) => { data?: ArrayBufferView, ends?: ArrayBufferView }} */
function buffersOf(kind, items) {
  switch (kind) {
    case "text": {
      const text = items.join("");
      const binary = binaryOfText(text);
      const ends = endsOf(binary.length === text.length ? items : items.map(binaryOfText));
      return { data: bytesOfBinary(binary), ends };
    }
    case "bytes": {
      const ends = endsOf(items);
      const data = new Uint8Array(ends[items.length - 1] ?? 0);
      items.forEach((item, row) => data.set(item, ends[row] - item.length));
      return { data, ends };
    }
    case "integer":
    case "timestamp":
    case "timestamptz":
      return { data: new BigInt64Array(items.map(BigInt)) };
    case "float":
      return { data: new Float64Array(items) };
    case "boolean":
      return { data: new Uint8Array(items) };
    case "date":
      return { data: new Int32Array(items) };
    case "decimal":
      return { data: new BigInt64Array(items.flatMap((units) => [units, units >> 64n])) };
    case "list":
    case "map":
      return { ends: new Uint32Array(items) };
    default:
      return {};
  }
}

/**
 * The contract's buffers have no alignment, and a copy has.
 * @type {<T>(type: new (buffer: ArrayBuffer) => T, bytes: Uint8Array) => T}
 */
function view(type, bytes) {
  return new type(bytes.slice().buffer);
}

/** @param {bigint} integer */
function narrow(integer) {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}

/** @param {{ length: number }[]} items */
function endsOf(items) {
  const count = items.length;
  const ends = new Uint32Array(count);
  for (let row = 0, end = 0; row < count; row++) ends[row] = end += items[row].length;
  return ends;
}
