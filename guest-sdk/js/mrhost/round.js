// One round of one job, from map to reduce, for the test kit.

import { rows } from "./column.js";
import { rolesOf } from "./driver.js";
import { Float } from "./fields.js";
import { Recorder, append, feedGroups, feedRecords, runTask } from "./recorder.js";
import { FOLDS, fold, groups, isTuple, marked } from "./shuffle.js";
import { Writer } from "./writer.js";

/** @import { Column } from "./column.js" */
/** @import { Input } from "./pipeline.js" */
/** @import { Pair } from "./shuffle.js" */
/** @import { MapOptions } from "./testing.js" */

/** @type {(column: Column) => Column} */
function markFloats(column) {
  const items = column.kind === "float" ? column.items.map((it) => new Float(it)) : column.items;
  return { ...column, items, children: column.children?.map(markFloats) };
}

/**
 * As `rows`, but the items keep their types when they are written again.
 * @type {typeof rows}
 */
export function typedRows(columns, length) {
  const items = rows(columns.map(markFloats), length);
  return items.map((item) => (isTuple(item) ? marked(/** @type {unknown[]} */ (item)) : item));
}

/**
 * The pairs as one output holds them, read by `read`. It throws if their types do not join.
 * @type {(pairs: Pair[], read: typeof rows) => Pair[]}
 */
export function rewritten(pairs, read) {
  /** @type {Pair[]} */
  const copies = [];
  const writer = new Writer((batch) => append(copies, batch, read));
  for (const [key, value] of pairs) {
    // One batch, so that each field has one type throughout.
    writer.size = -Infinity;
    writer.write(key, value);
  }
  writer.flush();
  return copies;
}

export class Round {
  #job;
  #flags;
  #options;
  #roles;
  #host = new Recorder(typedRows);

  /**
   * @param {any} job
   * @param {Record<string, string>} flags
   * @param {MapOptions} options
   * @param {number} number
   */
  constructor(job, flags, options, number) {
    this.#job = job;
    this.#flags = flags;
    this.#options = options;
    this.#roles = rolesOf(job);
    this.#host.roundNumber = number;
  }

  /**
   * @param {Input[]} inputs
   * @param {(host: Recorder) => Iterable<any>} ownRecords gives the job's own input
   */
  run(inputs, ownRecords) {
    const [host, flags] = [this.#host, this.#flags];
    const mapped = inputs.flatMap(({ name, pairs }, index) => {
      const { inputPath, inputName } = pairs ? {} : this.#options;
      host.place = { index, count: inputs.length, inputPath, inputName: inputName ?? name };
      return this.#map(pairs ?? ownRecords(host));
    });
    let pairs = rewritten(mapped, typedRows);
    const count = Number(flags.reducers ?? 1);
    if (count > 0) {
      host.place = {};
      const combiner = flags.combiner ?? (this.#roles.includes("combiner") ? "own" : "none");
      if (combiner !== "none" && flags["sort-values"] !== "true") {
        pairs = this.#reduce("combine", combiner, pairs, {});
      }
      const reducer = flags.reducer ?? (this.#roles.includes("reducer") ? "own" : "identity");
      pairs = this.#partition(pairs, count).flatMap((partition, index, all) => {
        host.place = { index, count: all.length };
        return this.#reduce("reduce", reducer, partition, flags);
      });
    }
    host.output.pairs = rewritten(pairs, typedRows);
    return host.output;
  }

  /** @param {Iterable<any>} records */
  #map(records) {
    if (this.#roles.includes("mapper") && this.#flags.mapper !== "identity") {
      runTask(this.#task("map"), (task) => feedRecords((batch) => task.map(batch), records));
    } else {
      feedRecords((batch) => this.#host.write(batch), records);
    }
    return this.#host.takePairs();
  }

  /** @type {(pairs: Pair[], count: number) => Pair[][]} */
  #partition(pairs, count) {
    if (!this.#roles.includes("partitioner") || this.#flags.partitioner === "hash") return [pairs];
    const task = this.#task("partition");
    task.setup();
    /** @type {number[]} */
    const numbers = [];
    feedRecords(({ keys, length }) => numbers.push(...task.partition(keys, length, count)), pairs);
    return Array.from({ length: count }, (_, it) => pairs.filter((_, at) => numbers[at] === it));
  }

  /**
   * @param {string} method
   * @param {string} reducer "own", "identity" or a fold
   * @param {Pair[]} pairs
   * @param {Record<string, string>} order
   * @returns {Pair[]}
   */
  #reduce(method, reducer, pairs, order) {
    const found = groups(pairs, order);
    if (reducer === "identity") return found.flatMap(([, group]) => group);
    /** @type {(group: Pair[], side: 0 | 1) => any[]} */
    const column = (group, side) => group.map((pair) => pair[side]);
    if (FOLDS.includes(reducer)) {
      return found.map(([key, group]) => [
        reducer === "first" ? group[0][0] : key,
        fold(reducer, column(group, 1)),
      ]);
    }
    if (reducer !== "own") throw new RangeError(`${reducer} is not identity, ${FOLDS.join(", ")}`);
    /** @type {import("./testing.js").Group[]} */
    const given = found.map(([key, group]) => [
      key,
      column(group, 1),
      order["group-by"] ? column(group, 0) : undefined,
    ]);
    runTask(this.#task(method), (task) => feedGroups(task, this.#host, given));
    return this.#host.takePairs();
  }

  /** @param {string} method */
  #task(method) {
    return this.#host.task(this.#job, method, this.#options.config);
  }
}
