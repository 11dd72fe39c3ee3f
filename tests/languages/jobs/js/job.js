import { readFileSync } from "node:fs";

import { Job, float } from "#mrhost";

const bytesOf = (word) => new TextEncoder().encode(word);

function keyOf(word, number) {
  const bytes = bytesOf(word);
  return [word, number, float(bytes.length / 2), bytes.slice(0, 2)];
}

export default class Conformance extends Job {
  seen = 0;

  defaults() {
    const { fold } = this.config;
    return fold ? { reducer: fold, combiner: fold } : { "group-by": "1", "sort-by": "1,2:desc" };
  }

  mapSetup() {
    if (this.config.fail === "setup") throw new Error("bad setup");
    this.write(keyOf(`setup:${this.config.tag ?? ""}`, this.taskIndex), 0);
  }

  map(offset, line) {
    this.seen++;
    if (line === "fail") {
      throw new Error("bad record");
    } else if (line === "where") {
      this.writeNamed("where", this.inputPath, [this.inputName ?? "-", offset, this.taskCount]);
    } else if (line === "side") {
      this.writeNamed("side", null, readFileSync("side.txt", "utf8"));
    } else {
      const cut = line.lastIndexOf(" ");
      this.write(keyOf(line.slice(0, cut), BigInt(line.slice(cut + 1))), this.seen);
      this.increment("conformance", "lines");
      this.status("mapping");
    }
  }

  mapCleanup() {
    console.error("mapper cleanup");
    this.write(keyOf("cleanup", this.taskIndex), this.seen);
  }

  combine([word, number, half, bytes], values) {
    const total = values.reduce((sum, value) => sum + value);
    this.write([word, number, float(half), bytes], total);
    this.increment("conformance", "combined");
  }

  partition([word], partitions) {
    return bytesOf(word).length % partitions;
  }

  reduceSetup() {
    this.write("setup", [this.taskIndex, 0, 0, 0]);
  }

  reduce(word, values) {
    this.seen++;
    if (word === "boom") throw new Error("bad group");
    let [count, hash, first, last] = [0, 0];
    for (const [key, value] of values.withKeys()) {
      count++;
      hash = (hash * 31 + value) % 1000003;
      last = key[1];
      first ??= last;
      if (word === "skip") break;
    }
    this.write(word, [count, hash, first, last]);
    this.increment("conformance", "groups");
  }

  reduceCleanup() {
    this.write("cleanup", [this.seen, 0, 0, 0]);
  }
}
