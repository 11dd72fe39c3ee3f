// The base class of jobs. index.d.ts documents it.

import { defineOwn } from "./column.js";

/** @import { Task } from "./task.js" */

/** @type {Task | undefined} */
let starting;

/**
 * Makes a job that knows its task before its own constructor and field initializers run.
 * @param {typeof Job} jobClass
 * @param {Task} task
 */
export function construct(jobClass, task) {
  starting = task;
  try {
    return new jobClass();
  } finally {
    starting = undefined;
  }
}

export class Job {
  #task;

  constructor() {
    if (!starting) throw new Error('no task is running: in a test, use "#mrhost/testing"');
    this.#task = starting;
  }

  get config() {
    return this.#task.config;
  }

  get taskIndex() {
    return this.#task.index;
  }

  get taskCount() {
    return this.#task.count;
  }

  get round() {
    return this.#task.round;
  }

  /** A job may keep something of its own under this name. */
  set round(value) {
    defineOwn(this, "round", value);
  }

  get inputPath() {
    return this.#task.host.inputPath();
  }

  get inputName() {
    return this.#task.host.inputName();
  }

  /** @type {(key: unknown, value: unknown) => void} */
  write(key, value) {
    this.#task.output.write(key, value);
  }

  /** @type {(output: string, key: unknown, value: unknown) => void} */
  writeNamed(output, key, value) {
    this.#task.named(output).write(key, value);
  }

  /** @type {(group: string, counter: string, amount?: number | bigint) => void} */
  increment(group, counter, amount = 1) {
    this.#task.increment(group, counter, amount);
  }

  /** @param {string} message */
  status(message) {
    this.#task.status(message);
  }

  defaults() {
    return {};
  }

  // Present so that an override may call `super`. A job has a role only if it overrides one.
  mapSetup() {}
  mapCleanup() {}
  combineSetup() {}
  combineCleanup() {}
  partitionSetup() {}
  reduceSetup() {}
  reduceCleanup() {}
}
