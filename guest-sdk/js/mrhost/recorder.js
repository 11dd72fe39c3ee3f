// The test kit's host, which feeds a task and keeps all that it is given.

import { defineOwn, rows } from "./column.js";
import { rolesOf } from "./driver.js";
import { Task } from "./task.js";
import { Writer } from "./writer.js";

/** @import { Batch } from "./column.js" */
/** @import { Group, Output } from "./testing.js" */

export class Recorder {
  /** @type {Output} */
  output = { pairs: [], named: {}, counters: {}, status: null };
  /** @type {Batch[]} The rest of the current group's values. */
  waiting = [];
  /** @type {{ inputPath?: string, inputName?: string }} */
  place = {};

  /** @type {(job: any, method: string, config?: Record<string, string>) => Task} */
  task(job, method, config = {}) {
    rolesOf(job);
    return new Task(job, method, this, { config: Object.entries(config), tracing: false });
  }

  /** @param {Batch} batch */
  write(batch) {
    append(this.output.pairs, batch);
  }

  /** @type {(name: string, batch: Batch) => void} */
  writeNamed(name, batch) {
    append(entry(this.output.named, name, []), batch);
  }

  /** @type {(group: string, counter: string, amount: bigint) => void} */
  increment(group, counter, amount) {
    const counters = entry(this.output.counters, group, {});
    counters[counter] = entry(counters, counter, 0) + Number(amount);
  }

  /** @param {string} message */
  status(message) {
    this.output.status = message;
  }

  moreItems = () => this.waiting.shift() ?? null;
  inputPath = () => this.place.inputPath ?? null;
  inputName = () => this.place.inputName ?? null;
  taskIndex = () => 0;
  taskCount = () => 1;
  round = () => 1;
  trace() {}
}

/** @type {(task: Task, feed: (task: Task) => void) => void} */
export function runTask(task, feed) {
  task.setup();
  try {
    feed(task);
  } finally {
    task.cleanup();
  }
}

/** @type {(take: (batch: Batch) => void, records: Iterable<any>) => void} */
export function feedRecords(take, records) {
  const input = new Writer(take);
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
}

/** @type {(task: Task, host: Recorder, groups: Iterable<Group>) => void} */
export function feedGroups(task, { waiting }, groups) {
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
