// Runs a job's own reader, and gathers its records into batches.

import { show } from "./fields.js";
import { Writer } from "./writer.js";

/** @import { Batch } from "./column.js" */
/** @import { InputFile } from "./file.js" */
/** @import { Task } from "./task.js" */

/** A batch ends once its records have taken this much of the file. */
const BATCH_BYTES = 32 * 1024;

export class Reader {
  #task;
  /** @type {Iterator<unknown>} */
  #records;
  /** @type {Batch | null} */
  #batch = null;
  #writer = new Writer((batch) => (this.#batch = batch));
  /** @type {{ error: unknown } | null} Held back until the records before it have been given. */
  #failure = null;

  /**
   * @param {Task} task
   * @param {InputFile} file
   */
  constructor(task, file) {
    task.output.write = task.named = () => {
      throw new TypeError("read cannot write: it gives a record by `yield [key, value]`");
    };
    this.#task = task;
    this.file = file;
    this.#records = task.job.read(file);
  }

  /**
   * Each record comes with the offset that the reader had reached before it.
   * @returns {{ batch: Batch, offsets: number[] } | null}
   */
  next() {
    /** @type {number[]} */
    const offsets = [];
    try {
      if (!this.#failure) this.#task.run(() => this.#read(offsets));
    } catch (error) {
      this.#failure = { error };
    }
    this.#writer.flush();
    const batch = this.#batch;
    this.#batch = null;
    if (batch) return { batch, offsets };
    if (this.#failure) throw this.#failure.error;
    return null;
  }

  /** @param {number[]} offsets */
  #read(offsets) {
    const start = this.file.position;
    for (let offset = start; !this.#batch && Math.abs(offset - start) < BATCH_BYTES; ) {
      const { done, value: record } = this.#records.next();
      if (done) return;
      if (!Array.isArray(record) || record.length !== 2) {
        throw new TypeError(`read must yield [key, value], not ${show(record)}`);
      }
      this.#writer.write(record[0], record[1]);
      offsets.push(offset);
      offset = this.file.position;
    }
  }
}
