// The pipeline of ../python-steps/job.py.

import { readFileSync } from "node:fs";

import { Job, date, decimal, float } from "#mrhost";

export class Numbers extends Job {
  defaults() {
    return { reducer: "sum" };
  }

  map(offset, line) {
    const [word, number] = line.split(" ");
    this.write(word, Number(number));
  }
}

class Halve extends Job {
  defaults() {
    return { "repeat-while": "numbers:halved", "max-rounds": 6 };
  }

  map(word, number) {
    if (number > 9) {
      this.increment("numbers", "halved");
      this.writeNamed("halved", word, this.round);
    }
    this.write(word, number > 9 ? number >> 1 : number);
  }
}

class Add extends Job {
  defaults() {
    return { rounds: 2, input: ["step://Add", "step://Numbers"], reducer: "sum" };
  }

  map(word, number) {
    this.write(word, number * (this.inputName === "Numbers" ? 100 : 1));
  }
}

class Types extends Job {
  reduce() {}

  reduceCleanup() {
    const at = new Date("2024-03-01T12:00:00.500Z");
    const floats = [1, 1e-7, 0.00002, 12345678.5, 1e21, Infinity];
    this.write(['"é\n', Uint8Array.of(0, 255), null], { floats, at, map: new Map([[7, true]]) });
    const more = [date("2024-03-01"), decimal("-0.50"), float(1e7), float(0.00099)];
    this.writeNamed("more", null, more);
  }
}

class Show extends Job {
  defaults() {
    const files = ["Types", "Types.jsonl", "Types/more", "Types/more.jsonl"];
    return { input: "step://Add", file: files.map((it) => `step://${it}`), "sort-by": "1:desc" };
  }

  reduce(word, numbers) {
    this.write(word, String([...numbers].reduce((sum, number) => sum + number)));
  }

  reduceCleanup() {
    for (const name of ["Types", "Types.jsonl", "more", "more.jsonl"]) {
      this.write(name, readFileSync(name, "utf8"));
    }
  }
}

export class Reads extends Job {
  map(offset, line) {
    const answers = {
      index: () => this.taskIndex,
      count: () => this.taskCount,
      path: () => this.inputPath,
      random: Math.random,
      round: () => this.round,
    };
    this.write(line, String(answers[this.config.read]()));
  }
}

export class Meet extends Job {
  static inputs = ["counts", "words", "line_items"];

  mapCounts(offset, line) {
    this.write(...line.split(" ").map(Number));
  }

  mapWords(offset, line) {
    const [key, word] = line.split(" ");
    this.write(Number(key), [word, true]);
  }

  mapLineItems(offset, line) {
    const [key, cents] = line.split(" ").map(Number);
    this.write(key, { cents });
  }

  reduce(key, counts, words, items) {
    let hash = 0;
    for (const item of items) hash = (hash * 31 + item.cents) % 1_000_003;
    const total = counts.reduce((sum, count) => sum + count, 0);
    this.write(key, [total, words.map(([word]) => word).join(""), !items.isEmpty, hash]);
  }
}

export const steps = [Numbers, Halve, Add, Types, Show];
