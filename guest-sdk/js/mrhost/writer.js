// Gathers the pairs of one output into batches, checking each as it comes.

import { Float, describe, kindOf, shapeOf, show } from "./fields.js";

/** @import { Kind, Shape } from "./fields.js" */
/** @typedef {{ kind: Kind, items: any[] }} Column */
/** @typedef {{ length: number, keys: Column[], values: Column[] }} Batch */

const BATCH_BYTES = 64 * 1024;
const FIELD_BYTES = 8;

/** The keys, or the values, of a batch in the making. */
class Side {
  /**
   * @param {string} name
   * @param {Shape} shape
   */
  constructor(name, shape) {
    this.name = name;
    this.shape = shape;
    /** @type {Column[]} */
    this.columns = [shape ?? []].flat().map((kind) => ({ kind, items: [] }));
  }

  /**
   * Stores by position, so that a refused pair leaves nothing which the next does not replace.
   * @param {number} row
   * @param {unknown} item
   * @returns {number} about how many bytes the item takes
   */
  set(row, item) {
    const shape = this.shape;
    // The commonest cases come first, since a call costs much in an interpreter.
    if (shape === "text" && typeof item === "string" && item.isWellFormed()) {
      this.columns[0].items[row] = item;
      return FIELD_BYTES + item.length;
    }
    if (shape === "integer" && Number.isSafeInteger(item)) {
      this.columns[0].items[row] = item;
      return FIELD_BYTES;
    }
    if (shape === null && item === null) return FIELD_BYTES;
    const isTuple = Array.isArray(item);
    const fields = isTuple ? item : [item];
    const columns = this.columns;
    if (item === null || isTuple !== Array.isArray(shape) || fields.length !== columns.length) {
      throw this.changed(item);
    }
    let size = FIELD_BYTES;
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index];
      const { kind, items } = columns[index];
      if (kindOf(field) !== kind) throw this.changed(item);
      // Bytes are copied, as the job may use its buffer again.
      if (kind === "bytes") items[row] = new Uint8Array(field);
      else items[row] = field instanceof Float ? field.value : field;
      size += FIELD_BYTES + (field.length ?? 0);
    }
    return size;
  }

  /** @param {unknown} item */
  changed(item) {
    return new TypeError(
      `the ${this.name} ${show(item)} is ${describe(shapeOf(item))}, but earlier ` +
        `${this.name}s were ${describe(this.shape)}: one output keeps one type`,
    );
  }

  /** @param {number} length */
  take(length) {
    const columns = this.columns;
    this.columns = columns.map(({ kind }) => ({ kind, items: [] }));
    for (const { items } of columns) items.length = length;
    return columns;
  }
}

export class Writer {
  /** @param {(batch: Batch) => void} send */
  constructor(send) {
    this.send = send;
    this.length = 0;
    this.size = 0;
    /** @type {{ keys: Side, values: Side } | null} Set by the first good pair. */
    this.sides = null;
  }

  /**
   * @param {unknown} key
   * @param {unknown} value
   */
  write(key, value) {
    const sides = (this.sides ??= {
      keys: new Side("key", shapeOf(key)),
      values: new Side("value", shapeOf(value)),
    });
    const row = this.length;
    this.size += sides.keys.set(row, key) + sides.values.set(row, value);
    this.length = row + 1;
    if (this.size >= BATCH_BYTES) this.flush();
  }

  flush() {
    const { length, sides } = this;
    if (length === 0 || !sides) return;
    this.length = this.size = 0;
    this.send({ length, keys: sides.keys.take(length), values: sides.values.take(length) });
  }
}
