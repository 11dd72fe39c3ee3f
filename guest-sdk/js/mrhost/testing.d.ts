// Runs one role of a job in a unit test, with the checks on types that a real run has.
// An exception from the job passes through.

import type { Item, Job } from "./index.js";

/** What a task wrote. Floats are plain numbers here, as the next stage would get them. */
export interface Output {
  pairs: [unknown, unknown][];
  named: Record<string, [unknown, unknown][]>;
  /** By group, then by name. */
  counters: Record<string, Record<string, number>>;
  status: string | null;
}

export interface Options {
  config?: Record<string, string>;
}

export interface MapOptions extends Options {
  inputPath?: string;
  inputName?: string;
}

export type Group = readonly [key: Item, values: readonly Item[], fullKeys?: readonly Item[]];

/** Runs setup, `map` and cleanup. A record is a line of text or a `[key, value]` pair. */
export function runMap(
  job: new () => Job,
  records: Iterable<string | readonly [Item, Item]>,
  options?: MapOptions,
): Output;

/** Runs setup, `reduce` and cleanup. */
export function runReduce(job: new () => Job, groups: Iterable<Group>, options?: Options): Output;

/** Runs setup, `combine` and cleanup. */
export function runCombine(job: new () => Job, groups: Iterable<Group>, options?: Options): Output;
