// Runs steps, a job or one role in a unit test, with the checks on types that a real run has.
// An exception from the job passes through.

import type { Defaults, Item, Job, Row } from "./index.js";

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

export interface JobOptions extends MapOptions {
  /** These win over each step's defaults, as the command line's do. */
  flags?: Defaults;
}

export type Group = readonly [key: Item, values: readonly Item[], fullKeys?: readonly Item[]];

/** A row as `--input-schema` gives it, for the value of a record in `runMap`. */
export function row<Fields extends Record<string, Item>>(fields: Fields): Row<Fields>;

/**
 * Maps, combines, sorts and reduces, for one job or for steps with their loops and side files.
 * `records` are those of `runMap`, or the bytes of a file for the job's `read`. There is one map
 * task for each input, and one reduce task unless the job has a `partition` method.
 */
export function runJob(
  job: (new () => Job) | readonly (new () => Job)[],
  records: Iterable<string | readonly [Item, Item]> | Uint8Array,
  options?: JobOptions,
): Output;

/** Runs `read` on a whole file. `pairs` has the records that `map` would be given. */
export function runRead(
  job: new () => Job,
  content: string | Uint8Array,
  options?: MapOptions,
): Output;

/**
 * Checks a splittable reader. The file is cut at every split size, from one byte up, and is also
 * read as a compressed file is, with no seeking. It throws where the records differ from those of
 * the whole file. The time grows with the square of the file's size.
 */
export function checkSplits(
  job: new () => Job,
  content: string | Uint8Array,
  options?: MapOptions,
): void;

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
