import { readFileSync } from "node:fs";

import { Job, float } from "#mrhost";

const bytesOf = (word) => new TextEncoder().encode(word);

function keyOf(word, number) {
  const bytes = bytesOf(word);
  return [word, number, float(bytes.length / 2), bytes.slice(0, 2)];
}

/** The lines up to the next that starts with ">", each after a space. */
function bodyIn(file) {
  let body = "";
  while (![undefined, ">".charCodeAt(0)].includes(file.peek()[0])) body += ` ${file.readLine()}`;
  return body;
}

export default class Conformance extends Job {
  seen = 0;
  copiesRows = this.config.mode === "rows";

  defaults() {
    const { fold, mode } = this.config;
    if (mode === "read") return { roles: "reader", splittable: true };
    if (mode === "rows") return { roles: "mapper,reducer", "group-by": "1" };
    const roles = "mapper,combiner,partitioner,reducer";
    if (fold) return { roles, reducer: fold, combiner: fold };
    return { roles, "group-by": "1", "sort-by": "1,2:desc" };
  }

  *read(file) {
    const { start, end } = file.split;
    if (start > 0) {
      file.seek(start - 1);
      file.readLine();
    }
    bodyIn(file);
    while (file.position < end && file.peek().length > 0) {
      const offset = file.position;
      const name = file.readLine().slice(1);
      if (name === "fail") throw new Error("bad entry");
      if (name === "rewind") file.seek(0);
      this.increment("conformance", "entries");
      const body = bodyIn(file);
      yield [offset, [name, body ? bytesOf(body) : null]];
    }
  }

  mapSetup() {
    if (this.copiesRows) return;
    if (this.config.fail === "setup") throw new Error("bad setup");
    this.write(keyOf(`setup:${this.config.tag ?? ""}`, this.taskIndex), 0);
  }

  map(offset, line) {
    this.seen++;
    if (this.copiesRows) {
      const [key] = line;
      this.write([key, line.id], line);
    } else if (line === "fail") {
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
    if (this.copiesRows) return;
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
    if (this.copiesRows) return;
    this.write("setup", [this.taskIndex, 0, 0, 0]);
  }

  reduce(word, values) {
    if (this.copiesRows) return values.forEach((row) => this.write(null, row));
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
    if (this.copiesRows) return;
    this.write("cleanup", [this.seen, 0, 0, 0]);
  }
}
