/** A number to be written as a float. */
export interface Float {
  readonly value: number;
}

/** Marks a number as a float. A bare number is always written as an integer. */
export function float(value: number): Float;

/** Text, bytes, an integer or a float. */
export type Field = string | Uint8Array | number | bigint | Float;

/** A key or a value to write: one field, a tuple of fields, or nothing. */
export type Item = Field | readonly Field[] | null;

/** The values of one key, in order. They can be read once, and may not fit in memory. */
export interface Values<Value = unknown, FullKey = unknown> extends IterableIterator<Value> {
  /** The values not yet read, as `[full key, value]`. Full keys differ under `group-by`. */
  withKeys(): IterableIterator<[FullKey, Value]>;
}

/** Flags that a job may set for itself. */
export interface Defaults {
  mapper?: "identity";
  reducer?: "identity" | "sum" | "min" | "max" | "first";
  combiner?: "none" | "sum" | "min" | "max" | "first";
  partitioner?: "hash";
  reducers?: number;
  "sort-by"?: string;
  "group-by"?: string;
  "partition-by"?: string;
  "output-schema"?: string;
  "sort-values"?: boolean;
  "total-order"?: boolean;
}

/**
 * Override the methods that the job needs. Each task makes an instance of its own.
 *
 * Integers arrive as numbers, or as bigints past `Number.MAX_SAFE_INTEGER`. Floats arrive as
 * numbers, tuples as arrays, and nothing as `null`.
 */
export class Job {
  /** What `-D` gave. */
  get config(): Readonly<Record<string, string | undefined>>;
  /** The number of this split or partition, from 0. */
  get taskIndex(): number;
  /** How many tasks this phase has. */
  get taskCount(): number;
  /** The file that a mapper's current record came from. */
  get inputPath(): string | null;
  /** The name that the job file gives to a mapper's input. */
  get inputName(): string | null;

  /** Writes a pair. Keys keep one type from pair to pair, and so do values. */
  write(key: Item, value: Item): void;
  /** Writes a pair to a named output, past the shuffle. */
  writeNamed(output: string, key: Item, value: Item): void;
  /** Adds to a counter. */
  increment(group: string, counter: string, amount?: number | bigint): void;
  /** Sets a line for the progress display and the report. */
  status(message: string): void;

  /** Flags that the job sets for itself, such as `{ reducer: "sum" }`. */
  defaults(): Defaults;

  /** Runs before a map task's first record. */
  mapSetup(): void;
  /** Runs for each record. Text input gives a byte offset and a line. */
  map(key: unknown, value: unknown): void;
  /** Runs after a map task's last record, or after one that failed. */
  mapCleanup(): void;

  combineSetup(): void;
  /** Shrinks map output, any number of times. It must write the types that it reads. */
  combine(key: unknown, values: Values): void;
  combineCleanup(): void;

  partitionSetup(): void;
  /** The reducer for `key`, from 0 to `partitions - 1`. It must depend on the key alone. */
  partition(key: unknown, partitions: number): number;

  reduceSetup(): void;
  /** Runs for each key, in sorted order. */
  reduce(key: unknown, values: Values): void;
  reduceCleanup(): void;
}
