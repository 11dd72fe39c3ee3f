// Runs one role of a job over batches, for the real host or for a test's.

import { cut, rows } from "./column.js";
import { kindOf, show } from "./fields.js";
import { construct } from "./job.js";
import { LastSide, inputsOf, mapperFor } from "./join.js";
import { Values } from "./values.js";
import { Writer } from "./writer.js";

/** @import { Batch, Column } from "./column.js" */
/** @import { Job } from "./job.js" */
/** @import { Items } from "./values.js" */

/**
 * The contract's `context`.
 * @typedef {object} Host
 * @property {(batch: Batch) => void} write
 * @property {(output: string, batch: Batch) => void} writeNamed
 * @property {() => Batch | null} moreItems
 * @property {(group: string, counter: string, amount: bigint) => void} increment
 * @property {(message: string) => void} status
 * @property {() => string | null} inputPath
 * @property {() => string | null} inputName
 * @property {(index: number) => void} trace
 * @property {() => number} taskIndex
 * @property {() => number} taskCount
 * @property {() => number} round
 */

/** @typedef {{ config: [string, string][], tracing: boolean }} Info */

/** The job's exceptions pass through, and `current` then says which record is to blame. */
export class Task {
  /** @type {Map<string, Writer>} */
  #named = new Map();
  /** @type {Map<string, Map<string, bigint>>} */
  #counters = new Map();
  /** @type {string | null} */
  #status = null;
  /** @type {{ index?: number, count?: number, round?: number }} */
  #numbers = {};
  #method;
  #tracing;
  current = 0;

  /**
   * @param {typeof Job} jobClass
   * @param {string} method the role's main method: read, map, combine, partition or reduce
   * @param {Host} host
   * @param {Info} info
   */
  constructor(jobClass, method, host, { config, tracing }) {
    this.#method = method;
    this.#tracing = tracing;
    this.host = host;
    /** @type {Readonly<Record<string, string>>} */
    this.config = Object.freeze(Object.setPrototypeOf(Object.fromEntries(config), null));
    this.output = new Writer((batch) => host.write(batch));
    /** @type {any} */
    this.job = construct(jobClass, this);
  }

  // Each is asked for only if the job wants it, so that `--incremental` sees what a task needs.
  get index() {
    return (this.#numbers.index ??= this.host.taskIndex());
  }

  get count() {
    return (this.#numbers.count ??= this.host.taskCount());
  }

  get round() {
    return (this.#numbers.round ??= this.host.round());
  }

  setup() {
    this.run(() => this.job[`${this.#method}Setup`]());
  }

  cleanup() {
    this.run(() => this.job[`${this.#method}Cleanup`]());
  }

  /** @param {Batch} batch */
  map({ length, keys, values }) {
    const [keyRows, valueRows] = [rows(keys, length), rows(values, length)];
    const jobClass = this.job.constructor;
    const method = inputsOf(jobClass).length ? mapperFor(jobClass, this.host.inputName()) : "map";
    this.#each(length, (index) => this.job[method](keyRows[index], valueRows[index]));
  }

  /**
   * @param {Column[]} keys
   * @param {ArrayLike<number>} ends
   * @param {Batch} batch
   */
  reduce(keys, ends, batch) {
    const keyRows = rows(keys, ends.length);
    // In a join, each key has one value, with a list for each side. The last of them streams.
    const isJoin = this.#method === "reduce" && inputsOf(this.job.constructor).length > 0;
    const last = isJoin ? batch.values.at(-1) : undefined;
    const lists = isJoin ? batch.values.slice(0, -1).map((side) => listsOf(side)) : [];
    const items = last ? { keys: null, values: valuesIn(last) } : itemsOf(batch);
    const bounds = last?.items ?? ends;
    let ended = false;
    const more = () => {
      if (ended) throw new Error("a key's values are gone once its call has ended: keep a copy");
      const next = this.host.moreItems();
      return next && itemsOf(next);
    };
    try {
      this.#each(ends.length, (index) => {
        const key = keyRows[index];
        const start = index === 0 ? 0 : bounds[index - 1];
        const rest = index === ends.length - 1 ? more : null;
        const values = new (isJoin ? LastSide : Values)(key, items, start, bounds[index], rest);
        if (isJoin) this.job.reduce(key, ...lists.map((side) => side[index]), values);
        else this.job[this.#method](key, values);
      });
    } finally {
      ended = true;
    }
  }

  /**
   * @param {Column[]} keys
   * @param {number} length
   * @param {number} partitions
   */
  partition(keys, length, partitions) {
    const keyRows = rows(keys, length);
    const numbers = new Uint32Array(length);
    this.#each(length, (index) => {
      const number = this.job.partition(keyRows[index], partitions);
      if (!Number.isInteger(number) || number < 0 || number >= partitions) {
        throw new RangeError(
          `partition gave ${show(number)}, not a whole number from 0 to ${partitions - 1}`,
        );
      }
      numbers[index] = number;
    });
    return numbers;
  }

  /** @param {string} output */
  named(output) {
    let writer = this.#named.get(output);
    if (!writer) {
      if (typeof output !== "string") {
        throw new TypeError(`an output's name is a string, not ${show(output)}`);
      }
      writer = new Writer((batch) => this.host.writeNamed(output.toWellFormed(), batch));
      this.#named.set(output, writer);
    }
    return writer;
  }

  /** @type {(group: string, counter: string, amount: number | bigint) => void} */
  increment(group, counter, amount) {
    const isWhole = typeof amount === "bigint" || Number.isSafeInteger(amount);
    if (typeof group !== "string" || typeof counter !== "string" || !isWhole) {
      throw new TypeError("increment takes a group and a counter as strings, and a whole amount");
    }
    let counters = this.#counters.get(group);
    if (!counters) this.#counters.set(group, (counters = new Map()));
    const total = (counters.get(counter) ?? 0n) + BigInt(amount);
    kindOf(total);
    counters.set(counter, total);
  }

  /** @param {string} message */
  status(message) {
    if (message === this.#status) return;
    this.#status = message;
    this.host.status(String(message).toWellFormed());
  }

  /**
   * @param {number} length
   * @param {(index: number) => void} work
   */
  #each(length, work) {
    this.run(() => {
      for (let index = 0; index < length; index++) {
        this.current = index;
        if (this.#tracing) this.host.trace(index);
        work(index);
      }
    });
  }

  /**
   * Runs one of the host's calls, and sends what it wrote and counted.
   * @param {() => void} work
   */
  run(work) {
    try {
      work();
    } finally {
      this.output.flush();
      for (const writer of this.#named.values()) writer.flush();
      for (const [group, counters] of this.#counters) {
        for (const [counter, amount] of counters) {
          this.host.increment(group.toWellFormed(), counter.toWellFormed(), amount);
        }
      }
      this.#counters.clear();
    }
  }
}

/**
 * @param {Batch} batch
 * @returns {Items}
 */
function itemsOf({ length, keys, values }) {
  return { keys: keys.length > 0 ? rows(keys, length) : null, values: rows(values, length) };
}

/**
 * Returns the items of all the lists of a join's side.
 * @param {Column} side
 */
function valuesIn({ children = [] }) {
  return rows(children, children[0].items.length);
}

/** @param {Column} side */
function listsOf(side) {
  return cut(valuesIn(side), side.items);
}
