// Works out a job's roles and defaults.

import { Job } from "./job.js";
import { checkInputs, inputsOf, mapperFor } from "./join.js";

const ROLES = {
  mapper: ["map", "mapSetup", "mapCleanup"],
  combiner: ["combine", "combineSetup", "combineCleanup"],
  partitioner: ["partition", "partitionSetup"],
  reducer: ["reduce", "reduceSetup", "reduceCleanup"],
};

/** The defaults that name other steps, and may be an array. */
export const REPEATED = ["input", "file"];

const GENERATOR_FUNCTION = function* () {}.constructor;

// Left alone, a method with one of these names would silently never run.
const MISNOMERS = {
  mapper: "map",
  combiner: "combine",
  partitioner: "partition",
  reducer: "reduce",
  setup: "mapSetup or reduceSetup",
  cleanup: "mapCleanup or reduceCleanup",
};

/**
 * Throws for a class that cannot be what its author meant.
 * @param {any} jobClass
 */
export function rolesOf(jobClass) {
  const methods = jobClass?.prototype;
  if (!(methods instanceof Job)) {
    throw new TypeError("the job must be the default export, and a class that extends Job");
  }
  const name = jobClass.name;
  for (const [wrong, right] of Object.entries(MISNOMERS)) {
    if (wrong in methods) {
      throw new TypeError(`${name}.${wrong} would never run: mrhost calls the method ${right}`);
    }
  }
  // Only a generator counts, since a job may have a plain method of that name for its own use.
  const roles = Reflect.get(methods, "read") instanceof GENERATOR_FUNCTION ? ["reader"] : [];
  checkInputs(jobClass);
  const mappers = inputsOf(jobClass).map((input) => mapperFor(jobClass, input));
  for (const [role, [main, ...hooks]] of Object.entries(ROLES)) {
    const names = [main, ...(role === "mapper" ? mappers : []), ...hooks];
    const own = names.filter((n) => Reflect.get(methods, n) !== Reflect.get(Job.prototype, n));
    for (const method of own) {
      if (Reflect.get(methods, method)?.constructor !== Function) {
        throw new TypeError(
          `${name}.${method} must be a plain method that calls this.write(key, value), ` +
            "neither async nor a generator",
        );
      }
    }
    if (own.length === 0) continue;
    if (hooks.includes(own[0])) throw new TypeError(`${name} has ${own[0]} but no ${main}`);
    roles.push(role);
  }
  if (roles.length === 0) {
    throw new TypeError(`${name} has no map, combine, partition, reduce or *read method`);
  }
  return roles;
}

/**
 * @param {Job} job
 * @param {object} [flags] a test's, which win over the job's defaults
 * @returns {[string, string][]}
 */
export function settingsOf(job, flags) {
  const field = Object.values(ROLES)
    .flat()
    .find((name) => Object.hasOwn(job, name));
  if (field) throw new TypeError(`${field} must be a method, not a field`);
  const defaults = typeof job.defaults === "function" ? job.defaults() : undefined;
  if (defaults?.constructor !== Object) {
    throw new TypeError("defaults must be a method that returns a plain object");
  }
  if (Array.isArray(Reflect.get(job, "inputs")) && !("map" in job)) {
    throw new TypeError("inputs must be a static field, as in static inputs = [...]");
  }
  const inputs = inputsOf(job.constructor);
  const unmapped = inputs.filter((input) => !(mapperFor(job.constructor, input) in job));
  const own = {
    roles: rolesOf(job.constructor).join(),
    inputs: inputs.join() || undefined,
    ...Object.fromEntries(unmapped.map((input) => [`${input}.mapper`, "identity"])),
  };
  return Object.entries({ ...own, ...defaults, ...flags })
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, given]) => {
      const values = REPEATED.includes(name.replace(/^.*\./, "")) ? [given].flat() : [given];
      return values.map((value) => [name, String(value)]);
    })
    .map(([name, value]) => [name.toWellFormed(), value.toWellFormed()]);
}
