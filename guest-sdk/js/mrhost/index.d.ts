/** A number to be written as a float. */
export interface Float {
  readonly value: number;
}

/**
 * Marks a number as a float. A bare number is written as an integer, except that in a list, a Map
 * or an object its column becomes floats once one of them has a fraction.
 */
export function float(value: number): Float;

/** An exact number of up to 38 digits. `+` and `<` work on its nearest float. */
export interface Decimal {
  /** The number without its point. */
  readonly units: bigint;
  /** How many digits follow the point. */
  readonly scale: number;
  plus(other: Decimal | string | number | bigint): Decimal;
  minus(other: Decimal | string | number | bigint): Decimal;
  times(other: Decimal | string | number | bigint): Decimal;
  /** Such as "-12.50". */
  toString(): string;
  valueOf(): number;
}

/** A decimal, from text such as "12.50" or from a number as it prints. */
export function decimal(value: Decimal | string | number | bigint): Decimal;

/** A date: a Date at midnight in UTC, made from "2024-03-01" or from a Date's day in UTC. */
export function date(value: string | Date): Date;

/**
 * A timestamp in no zone: a Date whose `getUTC` methods give its fields. It is made from
 * "2024-03-01T12:00:00", or from a Date's time in UTC. Any other Date is written as a timestamptz.
 */
export function timestamp(value: string | Date): Date;

/** Marks a whole key or value as a list. A bare array in that place is a tuple. */
export function list<T extends Field>(items: Iterable<T>): T[];

/** An array here is a list, and any other object is a struct of its own properties. */
export type Field = string | number | bigint | boolean | null | Float | Decimal | object;

/** A key or a value to write: one field, an array of several fields, or null for nothing. */
export type Item = Field;

/** A row of `--input-schema`. It has a property for each column, and unpacks in their order. */
export type Row<Fields = Record<string, unknown>> = Fields & Iterable<unknown>;

/** The file of a reader, decompressed and buffered. It starts at the start of the split. */
export interface InputFile {
  /**
   * The reader gives the records that start at these offsets, and may read on to finish the last.
   * Unless the job is `splittable`, they cover the whole file.
   */
  readonly split: { readonly start: number; readonly end: number };
  /** The offset of the next byte to be read. */
  readonly position: number;
  /** The length of the whole file, or null if it cannot seek: it is compressed, or a pipe. */
  readonly length: number | null;
  /** So many bytes, or fewer at the end of the file. With no count, all the rest. */
  read(count?: number): Uint8Array;
  /** As `read`, but the position stays. With no count, one byte. */
  peek(count?: number): Uint8Array;
  /** The next line without its LF or CRLF, or null at the end of the file. */
  readLine(): string | null;
  seek(offset: number): void;
}

/** The values of one key, in order. They can be read once, and may not fit in memory. */
export interface Values<Value = unknown, FullKey = unknown> extends IterableIterator<Value> {
  /** The values not yet read, as `[full key, value]`. Full keys differ under `group-by`. */
  withKeys(): IterableIterator<[FullKey, Value]>;
}

/** The values of one key in a join's last input. One loop can read them. */
export interface LastSide<Value = unknown> extends IterableIterator<Value> {
  /** Whether the input lacks the key. */
  readonly isEmpty: boolean;
}

/** Flags that a job may set for itself. */
export interface Defaults {
  /** A setting for one of the job's `inputs`, such as "orders.input-schema". */
  [inputAndSetting: `${string}.${string}`]: string | readonly string[] | undefined;
  mapper?: "identity";
  reducer?: "identity" | "sum" | "min" | "max" | "first";
  combiner?: "none" | "sum" | "min" | "max" | "first";
  partitioner?: "hash";
  reducers?: number;
  "sort-by"?: string;
  "group-by"?: string;
  "partition-by"?: string;
  /** A format's name, or "auto" to read each file as rows, by its extension. */
  "input-format"?: string;
  /** Names with types, or "auto" or "infer". */
  "input-schema"?: string;
  columns?: string | readonly string[];
  where?: string;
  "output-schema"?: string;
  "sort-values"?: boolean;
  "total-order"?: boolean;
  "output-rows"?: boolean;
  /** The job's `read` can find a record's start anywhere in a file. */
  splittable?: boolean;
  spread?: boolean;
  /** How many times the job runs, each time on its last output. */
  rounds?: number;
  /** "GROUP:COUNTER". The job runs again while a round leaves this counter above zero. */
  "repeat-while"?: string;
  "max-rounds"?: number;
  /** For a step: "step://NAME", "step://NAME/OUTPUT" or "step://input". */
  input?: string | readonly string[];
  /** For a step: the output of others, such as "step://Totals", as side files. */
  file?: string | readonly string[];
}

/**
 * Override the methods that the job needs. Each task makes an instance of its own.
 *
 * Integers arrive as numbers, or as bigints past `Number.MAX_SAFE_INTEGER`. Floats arrive as
 * numbers, tuples and lists as arrays, structs as objects, maps as Maps, dates and times as Dates,
 * and nothing as `null`.
 *
 * A job brings its own reader as a generator: `*read(file: InputFile)`, which yields `[key, value]`
 * for `map`. It runs in an instance of its own for each file.
 */
export class Job {
  /** The names of the job's inputs. `mapOrders` maps "orders", and `reduce` then joins them. */
  static inputs?: readonly string[];

  /** What `-D` gave. */
  get config(): Readonly<Record<string, string | undefined>>;
  /** The number of this split or partition, from 0. */
  get taskIndex(): number;
  /** How many tasks this phase has. */
  get taskCount(): number;
  /** The number of the step's round, from 1. A job may have a `round` of its own instead. */
  round: number;
  /** The file that a reader reads, or that a mapper's current record came from. */
  get inputPath(): string | null;
  /** The name of a mapper's input. */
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
  /**
   * Runs for each key, in sorted order, with its `Values`. A join gets an array for each input but
   * the last, and then a `LastSide`.
   */
  reduce(key: unknown, ...values: (Values | LastSide | unknown[])[]): void;
  reduceCleanup(): void;
}
