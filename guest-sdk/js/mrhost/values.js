// The values of one key, which may go on past the batch that they start in.

/** @typedef {{ keys: unknown[] | null, values: unknown[] }} Items `keys` are the full keys. */

// Gives Values the iterator helpers, such as `reduce` and `toArray`, where the engine has them.
const ITERATOR = Object.getPrototypeOf(Object.getPrototypeOf([].values()));

export class Values {
  #key;
  #items;
  #position;
  #end;
  #more;

  /**
   * @param {unknown} key
   * @param {Items} items
   * @param {number} start
   * @param {number} end
   * @param {(() => Items | null) | null} more
   */
  constructor(key, items, start, end, more) {
    this.#key = key;
    this.#items = items;
    this.#position = start;
    this.#end = end;
    this.#more = more;
  }

  [Symbol.iterator]() {
    return this;
  }

  /** @returns {IteratorResult<unknown, undefined>} */
  next() {
    while (this.#position === this.#end) {
      const items = this.#more?.();
      if (!items) {
        this.#more = null;
        return { done: true, value: undefined };
      }
      this.#items = items;
      this.#position = 0;
      this.#end = items.values.length;
    }
    return { done: false, value: this.#items.values[this.#position++] };
  }

  *withKeys() {
    for (const value of this) {
      const fullKeys = this.#items.keys;
      yield [fullKeys ? fullKeys[this.#position - 1] : this.#key, value];
    }
  }
}

Object.setPrototypeOf(Values.prototype, ITERATOR);
