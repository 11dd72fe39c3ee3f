// testing.d.ts documents this module.

import { rolesOf } from "./driver.js";
import { Task, rows } from "./task.js";
import { Writer } from "./writer.js";

/** @import { Group, MapOptions, Options, Output } from "./testing.js" */
/** @import { Host } from "./task.js" */
/** @import { Batch } from "./writer.js" */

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
function run(job, method, { config = {}, inputPath, inputName }, feed) {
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
  const task = new Task(job, method, host, info);
  task.setup();
  try {
    feed(task, waiting);
  } finally {
    task.cleanup();
  }
  return output;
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
  if (!Object.hasOwn(table, name)) {
    Object.defineProperty(table, name, { value, writable: true, enumerable: true });
  }
  return table[name];
}
