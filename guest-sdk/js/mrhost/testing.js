// testing.d.ts documents this module.

import { inspect, isDeepStrictEqual } from "node:util";

import { rows } from "./column.js";
import { Decimal } from "./decimal.js";
import { rolesOf } from "./driver.js";
import { InputFile } from "./file.js";
import { Reader } from "./reader.js";
import { Recorder, feedGroups, feedRecords, runTask } from "./recorder.js";
import { Writer } from "./writer.js";

/** @import { Task } from "./task.js" */
/** @import { Group, MapOptions, Options, Output } from "./testing.js" */

export { runJob } from "./binary.js";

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
  const host = recorder(options);
  if (!rolesOf(job).includes("reader")) throw new TypeError(`${job.name} has no *read method`);
  let offset = start;
  const source = {
    read: () => bytes.slice(offset, (offset += BYTES_PER_READ)),
    seek: (/** @type {bigint} */ target) => (offset = Number(target)),
  };
  const task = host.task(job, "read", options.config);
  const reader = new Reader(task, new InputFile(source, start, end, length));
  for (let next; (next = reader.next()); ) host.write(next.batch);
  return host.output;
}

/** @type {(job: any, records: Iterable<any>, options?: MapOptions) => Output} */
export function runMap(job, records, options = {}) {
  return run(job, "map", options, (task) => feedRecords((batch) => task.map(batch), records));
}

/** @type {(job: any, groups: Iterable<Group>, options?: Options) => Output} */
export function runReduce(job, groups, options = {}) {
  return run(job, "reduce", options, (task, host) => feedGroups(task, host, groups));
}

/** @type {(job: any, groups: Iterable<Group>, options?: Options) => Output} */
export function runCombine(job, groups, options = {}) {
  return run(job, "combine", options, (task, host) => feedGroups(task, host, groups));
}

/**
 * @param {any} job
 * @param {string} method
 * @param {MapOptions} options
 * @param {(task: Task, host: Recorder) => void} feed
 */
function run(job, method, options, feed) {
  const host = recorder(options);
  runTask(host.task(job, method, options.config), (task) => feed(task, host));
  return host.output;
}

/** @param {MapOptions} options */
function recorder({ inputPath, inputName }) {
  return Object.assign(new Recorder(), { place: { inputPath, inputName } });
}
