// Finds a module's jobs and its steps.

import { rolesOf } from "./driver.js";
import { show } from "./fields.js";
import { Job } from "./job.js";

/** @typedef {typeof Job} JobClass */

const NAME = /^\w{1,200}$/;

/**
 * @param {any} item
 * @returns {item is JobClass}
 */
const isJob = (item) => item?.prototype instanceof Job;

/**
 * A step is named after its class, so the names must tell the classes apart.
 * @param {readonly unknown[]} steps
 */
export function checkSteps(steps) {
  const classes = new Map();
  for (const step of steps) {
    if (!isJob(step)) {
      throw new TypeError(`steps must list classes that extend Job, not ${show(step)}`);
    }
    if (!NAME.test(step.name)) {
      throw new TypeError(`the step "${step.name}" needs a name of ASCII letters, digits and _`);
    }
    if ((classes.get(step.name) ?? step) !== step) {
      throw new TypeError(`steps lists two classes named ${step.name}: give each its own name`);
    }
    classes.set(step.name, step);
  }
}

export class Module {
  /** @type {JobClass[]} Those that are meant to run, where a base may be only a part of one. */
  #main;
  /** @type {JobClass[]} */
  #steps;
  #jobs;

  /** @param {Record<string, any>} exports */
  constructor(exports) {
    const { steps, default: only } = exports;
    // With no job in it, `steps` is an export like any other.
    this.#steps = Array.isArray(steps) && steps.some(isJob) ? steps : [];
    checkSteps(this.#steps);
    const named = Object.entries(exports).filter(([, item]) => isJob(item));
    const classes = [...new Set(named.map(([, job]) => job))];
    const leaves = classes.filter((base) => !classes.some((it) => it.prototype instanceof base));
    this.#main = this.#steps.length > 0 ? this.#steps : only === undefined ? leaves : [only];
    if (this.#main.length === 0) {
      throw new TypeError("job.js must export default a class that extends Job, or export steps");
    }
    this.#main.forEach(rolesOf);
    named.push(...this.#main.map((job) => /** @type {[string, JobClass]} */ ([job.name, job])));
    this.#jobs = new Map(named.filter(([name]) => NAME.test(name) && name !== "default"));
  }

  /**
   * With no name, the default export or the only job, unless the module has steps.
   * @param {string | null | undefined} name
   */
  job(name) {
    if (typeof name === "string") return this.#jobs.get(name);
    return this.#main.length === 1 && this.#steps.length === 0 ? this.#main[0] : undefined;
  }

  /**
   * The host runs each step as a --mapper, which would otherwise have to have a `map`.
   * @param {JobClass} job
   */
  flagsOf(job) {
    const isUnmapped = this.#steps.includes(job) && !rolesOf(job).includes("mapper");
    return isUnmapped ? { mapper: "identity" } : {};
  }

  /** What the driver says of the whole module. */
  settings() {
    const steps = this.#steps.map(({ name }) => name).join();
    const jobs = [...this.#jobs.keys()].join();
    return Object.entries({ jobs, steps }).filter(([, names]) => names);
  }
}
