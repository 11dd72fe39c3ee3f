// Word count as a plain Node script, with the regular expression of examples/wc-js.

import { createReadStream } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const WORD = /[^ \t\n\r\f]+/g;

const counts = new Map();
for await (const line of createInterface(createReadStream(process.argv[2]))) {
  for (const word of line.match(WORD) ?? []) counts.set(word, (counts.get(word) ?? 0) + 1);
}
const words = [...counts.keys()].sort();
process.stdout.write(words.map((word) => `${word}\t${counts.get(word)}\n`).join(""));
