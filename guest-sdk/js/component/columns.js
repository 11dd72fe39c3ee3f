// The SDK's columns to the contract's and back.

import { binaryOfBytes, binaryOfText, bytesOfBinary, textOfBinary } from "./text.js";

/** @import { Batch, Column } from "../mrhost/writer.js" */
/** @typedef {{ tag: string, val: any }} WireColumn */
/** @typedef {{ length: number, keys: WireColumn[], values: WireColumn[] }} WireBatch */

/** @type {(batch: WireBatch) => Batch} */
export function liftBatch({ length, keys, values }) {
  return { length, keys: keys.map(lift), values: values.map(lift) };
}

/** @type {(batch: Batch) => WireBatch} */
export function lowerBatch({ length, keys, values }) {
  return { length, keys: keys.map(lower), values: values.map(lower) };
}

/** @type {(column: WireColumn) => Column} */
export function lift({ tag, val }) {
  switch (tag) {
    case "text":
      return { kind: "text", items: cut(binaryOfBytes(val.data), val.ends).map(textOfBinary) };
    case "bytes":
      return { kind: "bytes", items: cut(val.data, val.ends) };
    case "integers":
      return { kind: "integer", items: Array.from(val, narrow) };
    default:
      return { kind: "float", items: Array.from(val) };
  }
}

/** @type {(column: Column) => WireColumn} */
function lower({ kind, items }) {
  switch (kind) {
    case "text": {
      const text = items.join("");
      const binary = binaryOfText(text);
      const ends = endsOf(binary.length === text.length ? items : items.map(binaryOfText));
      return { tag: "text", val: { data: bytesOfBinary(binary), ends } };
    }
    case "bytes": {
      const ends = endsOf(items);
      const data = new Uint8Array(ends[items.length - 1]);
      items.forEach((item, row) => data.set(item, ends[row] - item.length));
      return { tag: "bytes", val: { data, ends } };
    }
    case "integer":
      return { tag: "integers", val: new BigInt64Array(items.map(BigInt)) };
    case "float":
      return { tag: "floats", val: new Float64Array(items) };
  }
}

/** @param {bigint} integer */
function narrow(integer) {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}

/** @type {<T>(whole: { slice(start: number, end: number): T }, ends: ArrayLike<number>) => T[]} */
function cut(whole, ends) {
  const items = [];
  for (let row = 0, start = 0; row < ends.length; row++) {
    items.push(whole.slice(start, (start = ends[row])));
  }
  return items;
}

/** @param {{ length: number }[]} items */
function endsOf(items) {
  const count = items.length;
  const ends = new Uint32Array(count);
  for (let row = 0, end = 0; row < count; row++) ends[row] = end += items[row].length;
  return ends;
}
