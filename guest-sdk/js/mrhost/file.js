// The file that a job's own reader is given. index.d.ts documents it.

import { show } from "./fields.js";

/**
 * The contract's `split-input`.
 * @typedef {{ read(max: number): Uint8Array, seek(offset: bigint): void }} Source
 */

const BUFFER_BYTES = 64 * 1024;
const LF = 10;
const CR = 13;

export class InputFile {
  #source;
  /** @type {Uint8Array} */
  #buffer = new Uint8Array();
  /** The bytes of `#buffer` that come before the position. */
  #consumed = 0;
  /** The offset of `#buffer` in the file. */
  #offset;
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  /**
   * @param {Source} source
   * @param {number} start
   * @param {number} end
   * @param {number | null} length
   */
  constructor(source, start, end, length) {
    this.#source = source;
    this.#offset = start;
    this.split = Object.freeze({ start, end: length === null ? Infinity : end });
    this.length = length;
  }

  get position() {
    return this.#offset + this.#consumed;
  }

  read(count = Infinity) {
    const bytes = this.peek(count);
    this.#consumed += bytes.length;
    return bytes;
  }

  peek(count = 1) {
    if (!(count >= 0)) throw new RangeError(`cannot read ${show(count)} bytes`);
    if (this.#buffer.length - this.#consumed < count) this.#fill(count);
    return this.#buffer.slice(this.#consumed, this.#consumed + count);
  }

  readLine() {
    let end = this.#buffer.indexOf(LF, this.#consumed);
    while (end < 0) {
      const searched = this.#buffer.length - this.#consumed;
      // Twice as much each time, so that a long line is not copied over and over.
      this.#fill(2 * searched + 1);
      if (this.#buffer.length === searched) break;
      end = this.#buffer.indexOf(LF, searched);
    }
    const [buffer, start] = [this.#buffer, this.#consumed];
    if (start === buffer.length) return null;
    this.#consumed = end < 0 ? buffer.length : end + 1;
    if (end < 0) end = buffer.length;
    else if (end > start && buffer[end - 1] === CR) end--;
    return this.#decoder.decode(buffer.subarray(start, end));
  }

  /** @param {number} offset */
  seek(offset) {
    if (this.length === null) {
      throw new Error("this file cannot seek, since it is compressed or a stream");
    }
    if (!Number.isSafeInteger(offset) || offset < 0) {
      throw new RangeError(`cannot seek to ${show(offset)}`);
    }
    // What is still in the buffer is not read again, since rereading counts against the limits.
    if (offset < this.#offset || offset > this.#offset + this.#buffer.length) {
      this.#source.seek(BigInt(offset));
      this.#buffer = new Uint8Array();
      this.#offset = offset;
    }
    this.#consumed = offset - this.#offset;
  }

  /**
   * Starts the buffer at the position, with `count` bytes or more, or else all that the file has.
   * @param {number} count
   */
  #fill(count) {
    const parts = [this.#buffer.subarray(this.#consumed)];
    let size = parts[0].length;
    while (size < count) {
      const part = this.#source.read(BUFFER_BYTES);
      if (part.length === 0) break;
      parts.push(part);
      size += part.length;
    }
    this.#offset = this.position;
    this.#consumed = 0;
    this.#buffer = new Uint8Array(size);
    parts.reduce((at, part) => (this.#buffer.set(part, at), at + part.length), 0);
  }
}
