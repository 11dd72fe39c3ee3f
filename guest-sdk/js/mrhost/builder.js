// Builds one column from a job's values, whose type it learns from them.

import { ABSENT, NULL, PRESENT } from "./column.js";
import { decimal, unitsAt } from "./decimal.js";
import { Float, LAYOUT, kindOf, show } from "./fields.js";
import { daysOf, microsOf } from "./times.js";

/** @import { Column } from "./column.js" */
/** @import { Kind } from "./fields.js" */

export const FIELD_BYTES = 8;
const MAX_DEPTH = 32;
const MAX_FIELDS = 1024;
/** The place of a field in a struct that is null. It does not make the field nullable. */
const FILLER = 3;

/** @type {Partial<Record<Kind, unknown>>} */
const ZEROS = { text: "", bytes: new Uint8Array(), timestamp: 0n, timestamptz: 0n };

/** @param {unknown} integer */
const isExactAsFloat = (integer) =>
  typeof integer !== "bigint" || BigInt(Number(integer)) === integer;

export class Builder {
  /** @type {Kind} */
  kind = "unknown";
  /** @type {any[]} As `Column.items`, but with null in each gap, and a count in place of an end. */
  items = [];
  /** @type {[row: number, presence: number][]} The items that have no value. */
  #gaps = [];
  /** @type {Map<string | number, Builder>} By name in a struct, and else by position. */
  #children = new Map();
  /** Every struct so far was a row as it was read, so the column is written as rows. */
  #isRows = true;
  /** The rows at which the column was added to its struct, and at which it learnt its kind. */
  #addedAt = -1;
  #typedAt = -1;
  #side;
  #path;
  #depth;

  /**
   * @param {string} side "key" or "value"
   * @param {string} path the place in that, for messages
   */
  constructor(side, path = "", depth = 1) {
    this.#side = side;
    this.#path = path;
    this.#depth = depth;
  }

  /**
   * If it throws, `truncate` takes back what it added.
   * @param {any} item
   * @returns {number} about how many bytes the item takes
   */
  push(item) {
    const kind = kindOf(item, this.#depth > 1);
    if (kind === "unknown") return this.pushGap(NULL);
    if (kind !== this.kind) this.#join(kind, item);
    const items = this.items;
    switch (kind) {
      case "text":
      case "bytes":
        // Bytes are copied, as the job may use its buffer again.
        items.push(kind === "text" ? item : new Uint8Array(item));
        return FIELD_BYTES + item.length;
      case "list":
        return this.#pushList(item);
      case "map":
        return this.#pushMap(item);
      case "struct":
        return this.#pushStruct(item);
      case "tuple":
        return this.#pushTuple(item);
      case "date":
        items.push(daysOf(item));
        break;
      case "timestamp":
      case "timestamptz":
        items.push(microsOf(item));
        break;
      default:
        items.push(item instanceof Float ? item.value : item);
    }
    return FIELD_BYTES;
  }

  /** @param {number} presence */
  pushGap(presence) {
    this.#gaps.push([this.items.length, presence]);
    this.items.push(null);
    let size = FIELD_BYTES;
    if (this.#hasFields()) for (const it of this.#children.values()) size += it.pushGap(FILLER);
    return size;
  }

  #hasFields() {
    return this.kind === "struct" || this.kind === "tuple";
  }

  /**
   * Inside a list, a map or an object, integers join floats or decimals.
   * @param {Kind} kind
   * @param {any} item
   */
  #join(kind, item) {
    if (this.kind === "unknown") {
      this.kind = kind;
      this.#typedAt = this.items.length;
      return;
    }
    const wider = kind === "integer" ? this.kind : kind;
    const integers = kind === "integer" ? [item] : this.kind === "integer" ? this.items : null;
    const joins = wider === "decimal" || (wider === "float" && integers?.every(isExactAsFloat));
    if (this.#depth === 1 || !integers || !joins) throw this.#changed(item, kind, this.kind);
    this.kind = wider;
  }

  /** @type {(item: unknown, now: string, before: string) => Error} */
  #changed(item, now, before) {
    const [what, others] = this.#path
      ? [`${show(item)}, at ${this.#path} in the ${this.#side},`, "ones"]
      : [`the ${this.#side} ${show(item)}`, `${this.#side}s`];
    return new TypeError(
      `${what} is ${now}, but earlier ${others} were ${before}: one output keeps one type`,
    );
  }

  /** @param {string | number} name */
  #child(name) {
    let child = this.#children.get(name);
    if (child) return child;
    if (this.#depth === MAX_DEPTH) {
      throw new RangeError(`cannot write a ${this.#side} that is nested over ${MAX_DEPTH} deep`);
    }
    if (this.#children.size === MAX_FIELDS) {
      throw new RangeError(`cannot write objects with over ${MAX_FIELDS} names: write a Map`);
    }
    const step = this.kind === "struct" ? `.${name}` : this.kind === "tuple" ? `[${name}]` : "[]";
    child = new Builder(this.#side, (this.#path + step).replace(/^\./, ""), this.#depth + 1);
    if (this.#hasFields()) {
      for (const earlier of this.items) child.pushGap(earlier === null ? FILLER : ABSENT);
      child.#addedAt = this.items.length;
    }
    this.#children.set(name, child);
    return child;
  }

  /** @param {unknown[]} list */
  #pushList(list) {
    const child = this.#child(0);
    let size = FIELD_BYTES;
    for (let index = 0; index < list.length; index++) size += child.push(list[index]);
    this.items.push(list.length);
    return size;
  }

  /** @param {Map<unknown, unknown>} map */
  #pushMap(map) {
    const [keys, values] = [this.#child(0), this.#child(1)];
    let size = FIELD_BYTES;
    for (const [key, value] of map) {
      if (["unknown", "list", "map", "struct", "tuple"].includes(kindOf(key, true))) {
        throw new TypeError(`the key of a Map cannot be ${show(key)}`);
      }
      size += keys.push(key) + values.push(value);
    }
    this.items.push(map.size);
    return size;
  }

  /** @param {unknown[]} tuple */
  #pushTuple(tuple) {
    const count = this.#children.size;
    if (count > 0 && count !== tuple.length) {
      throw this.#changed(tuple, `${tuple.length} fields`, `${count} fields`);
    }
    let size = FIELD_BYTES;
    tuple.forEach((field, index) => (size += this.#child(index).push(field)));
    this.items.push(0);
    return size;
  }

  /** @param {any} object */
  #pushStruct(object) {
    const own = Object.keys(object);
    const layout = object[LAYOUT];
    /** @type {string[]} */
    const names = layout ? [...new Set([...layout.names, ...own])] : own;
    let size = FIELD_BYTES;
    let count = 0;
    for (let index = 0; index < names.length; index++) {
      const field = object[names[index]];
      if (field === undefined) continue;
      const isFloat = layout?.floats[index] && typeof field === "number";
      size += this.#child(names[index]).push(isFloat ? new Float(field) : field);
      count++;
    }
    const length = this.items.push(0);
    if (count < this.#children.size) {
      for (const child of this.#children.values()) {
        if (child.items.length < length) size += child.pushGap(ABSENT);
      }
    }
    this.#isRows &&= count === layout?.names.length && count === this.#children.size;
    return size;
  }

  /**
   * Drops the items from `length` on, and the types that only they had shown.
   * @param {number} length
   */
  truncate(length) {
    this.items.length = length;
    this.#gaps = this.#gaps.filter(([row]) => row < length);
    if (this.#typedAt >= length) {
      this.kind = "unknown";
      this.#children.clear();
    }
    const inner = this.#hasFields() ? length : this.items.reduce((sum, count) => sum + count, 0);
    for (const [name, child] of this.#children) {
      if (child.#addedAt >= length) this.#children.delete(name);
      else child.truncate(inner);
    }
  }

  /**
   * The builder is of no use afterwards.
   * @returns {Column}
   */
  finish(name = "") {
    const { kind, items } = this;
    /** @type {Column} */
    const column = { kind, items, name: name.toWellFormed() };
    for (const [row] of this.#gaps) items[row] = ZEROS[kind] ?? 0;
    if (this.#gaps.some(([, presence]) => presence !== FILLER || kind === "unknown")) {
      column.presence = new Uint8Array(items.length).fill(PRESENT);
      for (const [row, it] of this.#gaps) column.presence[row] = it === FILLER ? NULL : it;
    }
    column.children = Array.from(this.#children, ([key, child]) =>
      child.finish(typeof key === "string" ? key : ""),
    );
    if (kind === "struct" && this.#isRows) {
      column.kind = "tuple";
    } else if (kind === "float") {
      column.items = items.map(Number);
    } else if (kind === "decimal") {
      const decimals = items.map(decimal);
      const scale = decimals.reduce((most, it) => Math.max(most, it.scale), 0);
      Object.assign(column, { scale, items: decimals.map((it) => unitsAt(it, scale)) });
    } else if (kind === "list" || kind === "map") {
      for (let row = 1; row < items.length; row++) items[row] += items[row - 1];
    }
    return column;
  }

  /** An empty builder for the next batch, which holds it to the same plain type. */
  next() {
    const next = new Builder(this.#side, this.#path);
    if (this.#children.size === 0 && !this.#hasFields()) next.kind = this.kind;
    return next;
  }
}
