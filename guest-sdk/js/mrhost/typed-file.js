// The file in which the host passes records from step to step. A test's records travel in it too.
//
// It holds the contract's columns as they are, in frames that each have a length and checksums.

import { Buffer } from "node:buffer";
import { crc32 } from "node:zlib";

import { liftBatch, lowerBatch } from "./wire.js";

/** @import { Batch } from "./column.js" */
/** @import { Kind } from "./fields.js" */
/** @import { WireColumn } from "./wire.js" */

const MAGIC = Buffer.from("\x89MRHOST\x02", "latin1");
/** These are in the order of the contract's `kind`. */
const KINDS = /** @type {Kind[]} */ ([
  ...["unknown", "text", "bytes", "integer", "float", "boolean", "date", "timestamp"],
  ...["timestamptz", "decimal", "list", "map", "struct", "tuple"],
]);

/** @param {number[]} values */
const words = (...values) => new Uint8Array(new Uint32Array(values).buffer);

/** @param {Batch[]} batches */
export function encode(batches) {
  const payloads = batches.map(lowerBatch).map(({ length, keys, values }) => {
    const columns = [...keys, ...values].flatMap(encodeColumn);
    return Buffer.concat([words(length, keys.length, values.length), ...columns]);
  });
  const frames = [...payloads, Buffer.of()].flatMap((payload) => {
    const head = words(payload.length, 0, crc32(payload));
    return [head, words(crc32(head)), payload];
  });
  return Buffer.concat([MAGIC, ...frames]);
}

/** @param {WireColumn} column */
function encodeColumn({ kind, precision, scale, nullable, children, length, ...rest }) {
  const buffers = [Buffer.from(rest.name), rest.presence, rest.ends, rest.data];
  return [
    Uint8Array.of(KINDS.indexOf(kind), precision, scale, Number(nullable)),
    words(children, length),
    ...buffers.flatMap((buffer) => [words(buffer.length), buffer]),
  ];
}

/** @type {(file: Buffer) => Batch[]} */
export function decode(file) {
  let offset = 0;
  const take = (/** @type {number} */ size) =>
    new Uint8Array(file.subarray(offset, (offset += size)));
  const word = () => new Uint32Array(take(4).buffer)[0];
  /** @returns {WireColumn} */
  function column() {
    const [kind, precision, scale, nullable] = take(4);
    const [children, length] = [word(), word()];
    const [name, presence, ends, data] = Array.from({ length: 4 }, () => take(word()));
    const head = { kind: KINDS[kind], name: Buffer.from(name).toString(), precision, scale };
    return { ...head, nullable: nullable !== 0, children, length, presence, ends, data };
  }
  if (!MAGIC.equals(take(MAGIC.length))) {
    throw new Error("the mrhost binary is of another version than this project's mrhost/ folder");
  }
  const batches = [];
  // A frame's header starts with its length, and the last frame is empty.
  while (take(16).subarray(0, 8).some(Boolean)) {
    const [length, ...counts] = [word(), word(), word()];
    const [keys, values] = counts.map((count) => Array.from({ length: count }, column));
    batches.push(liftBatch({ length, keys, values }));
  }
  return batches;
}
