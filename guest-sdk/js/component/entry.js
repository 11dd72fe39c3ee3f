// The component's exports. The module's body runs once, at build time.

import { reseed } from "./globals.js";

import * as context from "mrhost:job/context@1.0.0";
import * as splitInput from "mrhost:job/split-input@1.0.0";
import * as records from "mrhost:job/typed-context@1.0.0";
import jobClass from "mrhost:project";

import { rolesOf, settingsOf } from "../mrhost/driver.js";
import { InputFile } from "../mrhost/file.js";
import { Reader } from "../mrhost/reader.js";
import { Task } from "../mrhost/task.js";
import { lift, liftBatch, lowerBatch } from "./columns.js";
import { explain } from "./stack.js";

/** @import { Host, Info } from "../mrhost/task.js" */
/** @import { WireBatch, WireColumn } from "./columns.js" */

rolesOf(jobClass);

/** @type {Host} */
const host = {
  write: (batch) => records.write(lowerBatch(batch)),
  writeNamed: (output, batch) => records.writeNamed(output, lowerBatch(batch)),
  moreItems() {
    const batch = records.moreItems();
    return batch ? liftBatch(batch) : null;
  },
  increment: context.increment,
  status: context.status,
  inputPath: context.inputPath,
  inputName: context.inputName,
  trace: context.trace,
};

/**
 * Turns any exception into the export's error.
 * @type {<T>(work: () => T, wrap?: (message: string) => unknown) => T}
 */
function reporting(work, wrap = String) {
  try {
    return work();
  } catch (error) {
    throw wrap(explain(error, MRHOST_SOURCE_MAP).toWellFormed());
  }
}

/** @param {string} method */
function role(method) {
  /** @type {Task} */
  let task;
  /** @param {string} message */
  const failure = (message) => ({ index: task.current, message });
  /** @param {{ keys: WireColumn[], ends: ArrayLike<number>, items: WireBatch }} groups */
  const reduce = ({ keys, ends, items }) =>
    reporting(() => task.reduce(lift(keys), ends, liftBatch(items)), failure);
  return {
    /** @param {Info} info */
    setup: (info) =>
      reporting(() => {
        reseed();
        task = new Task(jobClass, method, host, info);
        task.setup();
      }),
    cleanup: () => reporting(() => task.cleanup()),
    /** @param {WireBatch} batch */
    map: (batch) => reporting(() => task.map(liftBatch(batch)), failure),
    combine: reduce,
    reduce,
    /** @type {(keys: WireColumn[], length: number, partitions: number) => Uint32Array} */
    partition: (keys, length, partitions) =>
      reporting(() => task.partition(lift(keys), length, partitions), failure),
  };
}

export const typedMapper = role("map");
export const typedCombiner = role("combine");
export const typedPartitioner = role("partition");
export const typedReducer = role("reduce");

/** @type {Reader} */
let reading;

export const reader = {
  /** @type {(info: Info, split: { start: bigint, length: bigint, fileLength?: bigint }) => void} */
  open: (info, { start, length, fileLength }) =>
    reporting(() => {
      reseed();
      const source = { read: splitInput.read, seek: splitInput.seek };
      const size = (fileLength ?? null) === null ? null : Number(fileLength);
      const file = new InputFile(source, Number(start), Number(start) + Number(length), size);
      reading = new Reader(new Task(jobClass, "read", host, info), file);
    }),
  next: () =>
    reporting(
      () => {
        const next = reading.next();
        if (!next) return null;
        const offsets = BigUint64Array.from(next.offsets, BigInt);
        return { batch: lowerBatch(next.batch), offsets };
      },
      (message) => ({ offset: BigInt(reading.file.position), message }),
    ),
};

export const driver = {
  /** @param {[string, string][]} config */
  defaults: (config) =>
    reporting(() => {
      reseed();
      const info = { index: 0, count: 1, config, tracing: false };
      return settingsOf(new Task(jobClass, "defaults", host, info).job);
    }),
};
