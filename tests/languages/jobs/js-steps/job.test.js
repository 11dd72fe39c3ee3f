// test_kits.py runs this in a new project, whose job.js is the one beside this file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Job, decimal, float } from "#mrhost";
import { row, runJob } from "#mrhost/testing";

import { steps } from "./job.js";
import { Spending, Where } from "./more.js";

test("steps have their loops, named outputs and counters", () => {
  const { pairs, named, counters } = runJob(steps, ["a 30", "b 3", "a 10", "c 12"]);
  const printed = pairs.map((pair) => `${pair.join("\t")}\n`).join("");
  assert.equal(printed, readFileSync("steps-output.txt", "utf8"));
  assert.equal(named["Halve-halved"].join(" "), "a,1 c,1 a,2 a,3");
  assert.deepEqual(counters, { numbers: { halved: 4 } });
  assert.throws(() => runJob(steps, ["a 1000"]), /max-rounds/);
});

test("records keep their types, and a job sees its input and the folder's files", () => {
  const value = { tags: ["é\udcff", null], price: decimal("0.25"), rate: float(2) };
  const options = { inputPath: "logs/a", inputName: "logs", flags: { "sort-by": "1:desc" } };
  const { pairs, status } = runJob(Where, [1, 2].map((key) => [key, value]), options);
  const seen = [{ ...value, rate: 2 }, "logs/a logs 1"];
  assert.deepEqual([pairs, status], [[[2, seen], [1, seen]], "mapped"]);
  const failure = { kind: "guest", record: "!", message: /at map \(more\.js:9:/ };
  assert.throws(() => runJob(Where, Uint8Array.of(33)), failure);
});

test("a join takes records for each side", () => {
  const orders = [[0, row({ id: 1, customer: "ada" })]];
  const items = [2, 3].map((cents) => [0, row({ order: 1, cents })]);
  assert.deepEqual(runJob(Spending, { orders, items }).pairs, [["ada", 5]]);
});

test("a class that only the test has is refused", () => {
  class Local extends Job {
    map() {}
  }
  assert.throws(() => runJob(Local, []), /export it from a file that is no test/);
});
