// The component's exports. The module's body runs once, at build time. So does the job's, unless
// it needs a run's time or random numbers.

import { endBuild, seedOnFirstUse } from "./globals.js";

import * as context from "mrhost:job/context@1.0.0";
import * as splitInput from "mrhost:job/split-input@1.0.0";
import * as records from "mrhost:job/typed-context@1.0.0";
import { atBuild, load } from "mrhost:project";

import { rolesOf, settingsOf } from "../mrhost/driver.js";
import { InputFile } from "../mrhost/file.js";
import { Module } from "../mrhost/module.js";
import { Reader } from "../mrhost/reader.js";
import { Task } from "../mrhost/task.js";
import { lift, liftBatch, lowerBatch } from "../mrhost/wire.js";
import { explain } from "./stack.js";

/** @import { Host, Info } from "../mrhost/task.js" */
/** @import { WireBatch, WireColumn } from "../mrhost/wire.js" */

let module = atBuild ? new Module(load()) : null;
if (endBuild() && atBuild) throw new Error("mrhost: load the job in each task");

function jobs() {
  if (!module) {
    // Tasks must agree on the module's constants.
    context.shareRandomness(true);
    seedOnFirstUse();
    module = new Module(load());
    context.shareRandomness(false);
  }
  return module;
}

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
  taskIndex: context.taskIndex,
  taskCount: context.taskCount,
  round: context.round,
};

/** @type {(method: string, info: Info, given?: Host) => Task} */
function startTask(method, info, given = host) {
  const job = jobs().job(context.jobName());
  if (!job) throw new TypeError("name one of the module's jobs, as in job.wasm:NAME");
  rolesOf(job);
  seedOnFirstUse();
  return new Task(job, method, given, info);
}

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
        task = startTask(method, info);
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
      const source = { read: splitInput.read, seek: splitInput.seek };
      const size = (fileLength ?? null) === null ? null : Number(fileLength);
      const file = new InputFile(source, Number(start), Number(start) + Number(length), size);
      reading = new Reader(startTask("read", info), file);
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
      if (!jobs().job(context.jobName())) return [...jobs().settings(), ["roles", ""]];
      const numbers = { taskIndex: () => 0, taskCount: () => 1 };
      const { job } = startTask("defaults", { config, tracing: false }, { ...host, ...numbers });
      const own = settingsOf(job, jobs().flagsOf(job.constructor));
      return [...jobs().settings(), ["task-on-request", "true"], ...own];
    }),
};
