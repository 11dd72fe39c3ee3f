// Runs one role of a job under Node, or a whole job in the sandbox, for a unit test.
// An exception from a single role passes through.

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
  /** These are flags of `mrhost run`, which win over the job's defaults. */
  flags?: Defaults | Record<string, string | number | boolean | readonly string[]>;
}

export type Group = readonly [key: Item, values: readonly Item[], fullKeys?: readonly Item[]];

/** A row as `--input-schema` gives it, for the value of a record in `runMap`. */
export function row<Fields extends Record<string, Item>>(fields: Fields): Row<Fields>;

type Records = Iterable<string | readonly [Item, Item]> | Uint8Array;

/**
 * Builds a job or its steps, and runs that in the mrhost binary. A module that is no test must
 * export each class, or list it in `steps`. `records` are those of `runMap`, the bytes of a file,
 * or an object with the records of each input of a join. A failure throws the binary's error.
 */
export function runJob(
  job: (new () => Job) | readonly (new () => Job)[],
  records: Records | Record<string, Records>,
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
