// What QuickJS lacks and jobs expect. This runs before the job's own modules do.

import { getStderr } from "wasi:cli/stderr@0.2.12";
import { getRandomBytes } from "wasi:random/random@0.2.12";

import { inspect } from "./inspect.js";
import { decode, encode } from "../mrhost/text.js";

// The most that one blocking write may take.
const WRITE_BYTES = 4096;

/** @param {unknown[]} items */
function log(...items) {
  const bytes = encode(`${items.map((item) => inspect(item)).join(" ")}\n`);
  const stream = getStderr();
  try {
    for (let start = 0; start < bytes.length; start += WRITE_BYTES) {
      stream.blockingWriteAndFlush(bytes.slice(start, start + WRITE_BYTES));
    }
  } finally {
    stream[Symbol.dispose]();
  }
}

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return encode(text);
  }
}

class TextDecoder {
  encoding = "utf-8";
  #options;

  /** @param {{ fatal?: boolean, ignoreBOM?: boolean }} options */
  constructor(label = "utf-8", options = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`a job can decode only UTF-8, not ${label}`);
    this.#options = options;
  }

  /** @type {(input?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }) => string} */
  decode(input = new Uint8Array(), { stream } = {}) {
    if (stream) throw new RangeError("a job's TextDecoder has no stream option");
    const text = decode(
      ArrayBuffer.isView(input)
        ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
        : new Uint8Array(input),
    );
    if (this.#options.fatal && !text.isWellFormed()) throw new TypeError("the data is not UTF-8");
    return text.startsWith("\ufeff") && !this.#options.ignoreBOM ? text.slice(1) : text;
  }
}

// The engine's own generator cannot be seeded, and the snapshot would freeze its state.
const state = Int32Array.of(0x9e3779b9, 0x243f6a88, 0xb7e15162, 1);

/** The generator sfc32. */
function next() {
  const word = (state[0] + state[1] + state[3]++) | 0;
  state[0] = state[1] ^ (state[1] >>> 9);
  state[1] = state[2] + (state[2] << 3);
  state[2] = ((state[2] << 21) | (state[2] >>> 11)) + word;
  return word;
}

let isSeedDue = false;
let hasUsedTimeOrChance = false;

/** Seeded at once, every task would count for `--incremental` as one that draws random numbers. */
export function seedOnFirstUse() {
  isSeedDue = true;
}

Math.random = () => {
  hasUsedTimeOrChance = true;
  if (isSeedDue) {
    isSeedDue = false;
    new Uint8Array(state.buffer).set(getRandomBytes(BigInt(state.byteLength)));
  }
  return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
};

const plainDate = Date;
const plainNow = Date.now;
Date.now = () => ((hasUsedTimeOrChance = true), plainNow());
globalThis.Date = new Proxy(plainDate, {
  apply: () => ((hasUsedTimeOrChance = true), plainDate()),
  construct(target, fields, subclass) {
    hasUsedTimeOrChance ||= fields.length === 0;
    return Reflect.construct(target, fields, subclass);
  },
});

/** Says whether the code that has run at build time has read the clock or drawn a random number. */
export function endBuild() {
  Date.now = plainNow;
  globalThis.Date = plainDate;
  return hasUsedTimeOrChance;
}

// The SDK's own frames count against the limit, although they are not shown.
Error.stackTraceLimit = 32;
Object.assign(globalThis, {
  console: { log, debug: log, info: log, warn: log, error: log },
  TextDecoder,
  TextEncoder,
});
