// Works out a job's roles and defaults.

import { Job } from "./job.js";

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
  for (const [role, names] of Object.entries(ROLES)) {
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
    if (own[0] !== names[0]) throw new TypeError(`${name} has ${own[0]} but no ${names[0]}`);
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
  return Object.entries({ roles: rolesOf(job.constructor).join(), ...defaults, ...flags })
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, given]) => {
      const values = REPEATED.includes(name) ? [given].flat() : [given];
      return values.map((value) => [name, String(value)]);
    })
    .map(([name, value]) => [name.toWellFormed(), value.toWellFormed()]);
}
