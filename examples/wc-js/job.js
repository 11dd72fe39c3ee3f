import { Job } from "#mrhost";

// As Hadoop's word count splits. `\S` would also cut at Unicode spaces.
const WORD = /[^ \t\n\r\f]+/g;

export default class WordCount extends Job {
  /** @returns {import("#mrhost").Defaults} */
  defaults() {
    return { reducer: "sum" };
  }

  /**
   * @param {number} offset
   * @param {string} line
   */
  map(offset, line) {
    for (const word of line.match(WORD) ?? []) {
      this.write(word, 1);
    }
  }
}
