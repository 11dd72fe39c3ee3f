// testing.d.ts documents this module.

import { inspect, isDeepStrictEqual } from "node:util";

import { defineOwn, rows } from "./column.js";
import { Decimal } from "./decimal.js";
import { rolesOf } from "./driver.js";
import { InputFile } from "./file.js";
import { Reader } from "./reader.js";
import { Task } from "./task.js";
import { Writer } from "./writer.js";

/** @import { Group, MapOptions, Options, Output } from "./testing.js" */
/** @import { Host } from "./task.js" */
/** @import { Batch } from "./column.js" */

/** Small, so that even a test's records span reads. */
const BYTES_PER_READ = 13;

/** @type {(fields: Record<string, unknown>) => unknown} */
export function row(fields) {
  /** @type {unknown} */
  let made;
  const writer = new Writer(({ values }) => ([made] = rows([{ ...values[0], kind: "tuple" }], 1)));
  writer.write(null, fields);
  writer.flush();
  return made;
}

/** @type {(job: any, content: string | Uint8Array, options?: MapOptions) => Output} */
export function runRead(job, content, options = {}) {
  const bytes = bytesOf(content);
  return read(job, bytes, options, 0, bytes.length, bytes.length);
}

/** @type {(job: any, content: string | Uint8Array, options?: MapOptions) => void} */
export function checkSplits(job, content, options = {}) {
  const bytes = bytesOf(content);
  const length = bytes.length;
  const whole = runRead(job, bytes, options).pairs;
  compare("with no seeking", whole, () => read(job, bytes, options, 0, Infinity, null).pairs);
  for (let size = 1; size < length; size++) {
    const starts = Array.from({ length: Math.ceil(length / size) }, (_, index) => index * size);
    const split = (/** @type {number} */ start) =>
      read(job, bytes, options, start, Math.min(start + size, length), length).pairs;
    compare(`in splits of ${size} bytes`, whole, () => starts.flatMap(split));
  }
}

/** @type {(how: string, whole: unknown[], readAll: () => unknown[]) => void} */
function compare(how, whole, readAll) {
  let found;
  try {
    found = readAll();
  } catch (cause) {
    throw new Error(`${how}: ${cause}`, { cause });
  }
  for (let index = 0; index < Math.max(whole.length, found.length); index++) {
    if (isSame(whole[index], found[index])) continue;
    const [is, has] = [found[index], whole[index]].map((it) => (it ? inspect(it) : "nothing"));
    throw new Error(`${how}: record ${index + 1} is ${is}, but the whole file has ${has}`);
  }
}

/**
 * Deep equality, but for the scale of decimals, which depends on their batch.
 * @type {(a: any, b: any) => boolean}
 */
function isSame(a, b) {
  if (a instanceof Decimal && b instanceof Decimal) return a.minus(b).units === 0n;
  if (a instanceof Map && b instanceof Map) return isSame([...a], [...b]);
  const isPlain = (/** @type {any} */ it) => Array.isArray(it) || it?.constructor === Object;
  if (!isPlain(a) || !isPlain(b)) return isDeepStrictEqual(a, b);
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((it) => isSame(a[it], b[it]));
}

/** @param {string | Uint8Array} content */
function bytesOf(content) {
  return typeof content === "string" ? new TextEncoder().encode(content) : new Uint8Array(content);
}

/**
 * @type {(job: any, bytes: Uint8Array, options: MapOptions, start: number, end: number,
 *   length: number | null) => Output}
 */
function read(job, bytes, options, start, end, length) {
  if (!rolesOf(job).includes("reader")) throw new TypeError(`${job.name} has no *read method`);
  const { task, output } = begin(job, "read", options);
  let offset = start;
  const source = {
    read: () => bytes.slice(offset, (offset += BYTES_PER_READ)),
    seek: (/** @type {bigint} */ target) => (offset = Number(target)),
  };
  const reader = new Reader(task, new InputFile(source, start, end, length));
  for (let next; (next = reader.next()); ) append(output.pairs, next.batch);
  return output;
}

/** @type {(job: any, records: Iterable<any>, options?: MapOptions) => Output} */
export function runMap(job, records, options = {}) {
  return run(job, "map", options, (task) => {
    const input = new Writer((batch) => task.map(batch));
    let offset = 0;
    for (const record of records) {
      if (typeof record === "string") {
        input.write(offset, record);
        offset += new TextEncoder().encode(record).length + 1;
      } else {
        input.write(record[0], record[1]);
      }
    }
    input.flush();
  });
}

/** @type {(job: any, groups: Iterable<Group>, options?: Options) => Output} */
export function runReduce(job, groups, options = {}) {
  return run(job, "reduce", options, (task, waiting) => reduce(task, waiting, groups));
}

/** @type {(job: any, groups: Iterable<Group>, options?: Options) => Output} */
export function runCombine(job, groups, options = {}) {
  return run(job, "combine", options, (task, waiting) => reduce(task, waiting, groups));
}

/**
 * @param {any} job
 * @param {string} method
 * @param {MapOptions} options
 * @param {(task: Task, waiting: Batch[]) => void} feed
 */
function run(job, method, options, feed) {
  const { task, output, waiting } = begin(job, method, options);
  task.setup();
  try {
    feed(task, waiting);
  } finally {
    task.cleanup();
  }
  return output;
}

/**
 * Makes a task, and a host that keeps all that it is given.
 * @param {any} job
 * @param {string} method
 * @param {MapOptions} options
 */
function begin(job, method, { config = {}, inputPath, inputName }) {
  rolesOf(job);
  /** @type {Output} */
  const output = { pairs: [], named: {}, counters: {}, status: null };
  /** @type {Batch[]} */
  const waiting = [];
  /** @type {Host} */
  const host = {
    write: (batch) => append(output.pairs, batch),
    writeNamed: (name, batch) => append(entry(output.named, name, []), batch),
    moreItems: () => waiting.shift() ?? null,
    increment(group, counter, amount) {
      const counters = entry(output.counters, group, {});
      counters[counter] = entry(counters, counter, 0) + Number(amount);
    },
    status: (message) => (output.status = message),
    inputPath: () => inputPath ?? null,
    inputName: () => inputName ?? null,
    trace() {},
  };
  const info = { index: 0, count: 1, config: Object.entries(config), tracing: false };
  return { task: new Task(job, method, host, info), output, waiting };
}

/** @type {(task: Task, waiting: Batch[], groups: Iterable<Group>) => void} */
function reduce(task, waiting, groups) {
  for (const [key, values, fullKeys] of groups) {
    waiting.length = 0;
    const items = new Writer((batch) => waiting.push(batch));
    values.forEach((value, index) => items.write(fullKeys ? fullKeys[index] : null, value));
    items.flush();
    const first = waiting.shift() ?? { length: 0, keys: [], values: [] };
    const group = new Writer(({ keys }) => task.reduce(keys, [first.length], first));
    group.write(key, null);
    group.flush();
  }
}

/** @type {(pairs: [unknown, unknown][], batch: Batch) => void} */
function append(pairs, { length, keys, values }) {
  const valueRows = rows(values, length);
  rows(keys, length).forEach((key, row) => pairs.push([key, valueRows[row]]));
}

/**
 * A name such as "constructor" must not find what every object inherits.
 * @type {<T>(table: Record<string, T>, name: string, value: T) => T}
 */
function entry(table, name, value) {
  if (!Object.hasOwn(table, name)) defineOwn(table, name, value);
  return table[name];
}
