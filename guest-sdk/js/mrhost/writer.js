// Gathers the pairs of one output into batches, checking each as it comes.

import { Builder, FIELD_BYTES } from "./builder.js";
import { NULL } from "./column.js";
import { ARRAY_KINDS, kindOf, show } from "./fields.js";

/** @import { Batch } from "./column.js" */

const BATCH_BYTES = 64 * 1024;

/** The keys, or the values, of a batch in the making. */
class Side {
  /** @type {Builder[]} None while every item has been null. */
  columns = [];
  /** Those of the only column, if there is just one, where they are quick to reach. */
  kind = "";
  /** @type {unknown[]} */
  items = [];
  /** A batch has been taken. */
  hasHistory = false;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /**
   * @param {number} row
   * @param {any} item
   * @returns {number} about how many bytes the item takes
   */
  push(row, item) {
    // The commonest cases come first, since a call costs much in an interpreter.
    const kind = this.kind;
    if (kind === "text" && typeof item === "string" && item.isWellFormed()) {
      this.items[row] = item;
      return FIELD_BYTES + item.length;
    }
    if (kind === "integer" && Number.isSafeInteger(item)) {
      this.items[row] = item;
      return FIELD_BYTES;
    }
    const columns = this.columns;
    if (item === null && columns.length === 0) return FIELD_BYTES;
    const isTuple = Array.isArray(item) && ARRAY_KINDS.get(item) !== "list";
    const fields = isTuple ? item : [item];
    if (fields.length !== columns.length) this.#addColumns(row, fields, item);
    let size = FIELD_BYTES;
    for (let index = 0; index < fields.length; index++) size += columns[index].push(fields[index]);
    if (columns.length === 1) ({ kind: this.kind, items: this.items } = columns[0]);
    return size;
  }

  /**
   * One field may follow nulls, but a tuple may follow only its like.
   * @type {(row: number, fields: unknown[], item: unknown) => void}
   */
  #addColumns(row, fields, item) {
    const { name, columns } = this;
    if (columns.length > 0 || (fields.length > 1 && (row > 0 || this.hasHistory))) {
      const now = describe(fields.map((field) => kindOf(field, true)));
      const before = describe(columns.map(({ kind }) => kind));
      const hint = Array.isArray(item) ? "; an array is a tuple here, and list(array) a list" : "";
      throw new TypeError(
        `the ${name} ${show(item)} is ${now}, but earlier ${name}s were ${before}: ` +
          `one output keeps one type${hint}`,
      );
    }
    for (let index = 0; index < fields.length; index++) {
      columns.push(new Builder(name, fields.length > 1 ? `[${index}]` : ""));
    }
    for (let earlier = 0; earlier < row; earlier++) columns[0].pushGap(NULL);
  }

  /** @param {number} length */
  truncate(length) {
    this.kind = "";
    if (length === 0 && !this.hasHistory) this.columns = [];
    for (const column of this.columns) column.truncate(length);
  }

  take() {
    const columns = this.columns;
    this.columns = columns.map((column) => column.next());
    this.kind = "";
    this.hasHistory = true;
    return columns.map((column) => column.finish());
  }
}

/** @param {string[]} kinds */
function describe(kinds) {
  const names = kinds.join(", ").replaceAll("unknown", "null");
  return kinds.length > 1 ? `[${names}]` : names || "null";
}

export class Writer {
  length = 0;
  size = 0;
  keys = new Side("key");
  values = new Side("value");

  /** @param {(batch: Batch) => void} send */
  constructor(send) {
    this.send = send;
  }

  /**
   * A pair that is refused leaves nothing behind.
   * @param {unknown} key
   * @param {unknown} value
   */
  write(key, value) {
    const row = this.length;
    try {
      this.size += this.keys.push(row, key) + this.values.push(row, value);
    } catch (error) {
      this.keys.truncate(row);
      this.values.truncate(row);
      throw error;
    }
    this.length = row + 1;
    if (this.size >= BATCH_BYTES) this.flush();
  }

  flush() {
    const length = this.length;
    if (length === 0) return;
    this.length = this.size = 0;
    this.send({ length, keys: this.keys.take(), values: this.values.take() });
  }
}
