import assert from "node:assert/strict";
import { test } from "node:test";

import { Job, float } from "#mrhost";
import { runCombine, runMap, runReduce } from "#mrhost/testing";

import { rolesOf, settingsOf } from "../mrhost/driver.js";
import { Task } from "../mrhost/task.js";

const INFO = { index: 0, count: 1, config: [], tracing: true };

function jobWith(methods) {
  class Test extends Job {}
  Object.assign(Test.prototype, methods);
  return Test;
}

function written(...pairs) {
  const job = jobWith({
    map() {
      for (const [key, value] of pairs) this.write(key, value);
    },
  });
  return runMap(job, ["line"]).pairs;
}

class Totals extends Job {
  scale = Number(this.config.scale ?? 1);

  mapSetup() {
    this.write("first", 0);
  }

  map(offset, line) {
    this.increment("lines", "constructor");
    this.status(`in ${this.inputPath}`);
    if (/^\d+$/.test(line)) this.write(this.inputName, line * this.scale);
    else this.writeNamed("bad", offset, line);
  }

  mapCleanup() {
    this.write("last", 0);
  }

  combine(key, values) {
    this.write(key, [...values].length);
  }

  reduce(key, values) {
    values.next();
    for (const [fullKey, value] of values.withKeys()) this.write(fullKey, value);
  }
}

test("a mapper runs in a unit test", () => {
  const options = { config: { scale: "5" }, inputPath: "p", inputName: "n" };
  assert.deepEqual(runMap(Totals, ["1", "é", "x"], options), {
    pairs: [["first", 0], ["n", 5], ["last", 0]],
    named: { bad: [[2, "é"], [5, "x"]] },
    counters: { lines: { constructor: 3 } },
    status: "in p",
  });
});

test("values and full keys share one position", () => {
  assert.deepEqual(runReduce(Totals, [["a", [1, 2]]]).pairs, [["a", 2]]);
  const fullKeys = [["a", 7], ["a", 8]];
  assert.deepEqual(runReduce(Totals, [["a", [1, 2], fullKeys]]).pairs, [[["a", 8], 2]]);
});

test("a group may span batches", () => {
  const groups = [["a", new Array(50_000).fill(1)], ["b", [1]]];
  assert.deepEqual(runCombine(Totals, groups).pairs, [["a", 50_000], ["b", 1]]);
});

test("a number's type never depends on its value", () => {
  assert.deepEqual(written([1, float(1)], [2n, float(0.5)]), [[1, 1], [2n, 0.5]]);
  assert.throws(() => written(["a", 0.5]), /cannot write 0.5 as an integer.*float/);
});

for (const [good, bad, message] of [
  [1, float(1), /the value float\(1\) is float, but earlier values were integer/],
  [float(1), 1, /the value 1 is integer, but earlier values were float/],
  [1, 2 ** 53, /or a bigint/],
  [1, NaN, /cannot write NaN as an integer/],
  [1, 2n ** 63n, /have 64 bits/],
  [1, true, /the value true is boolean, but earlier values were integer/],
  [1, undefined, /cannot write undefined/],
  [1, new Set(), /cannot write an instance of Set/],
  [1, new Date(NaN), /a Date that is invalid/],
  [["a", 1], null, /is null, but earlier values were \[text, integer\]/],
  [null, ["a", 1], /is \[text, integer\], but earlier values were null/],
  ["a", "\ud83d", /half of a surrogate pair/],
  [{ a: [{ b: 1 }] }, { a: [{ b: "x" }] }, /"x", at a\[\].b in the value, is text, but earlier/],
  [{ a: 0.5 }, { a: 2n ** 53n + 1n }, /at a in the value, is integer, but earlier ones were float/],
  [new Map(), new Map([[null, 1]]), /the key of a Map cannot be null/],
  [["a", 1], ["a", 1, 2], /is \[text, integer, integer\], but earlier values were \[text, int/],
  [["a", 1], ["a", "b"], /"b", at \[1\] in the value, is text, but earlier ones were integer/],
]) {
  test(`refuses a pair with ${message}`, () => {
    assert.throws(() => written(["key", good], ["key", bad]), message);
  });
}

test("a refused pair leaves nothing behind, and written ones do not change", () => {
  const job = jobWith({
    map() {
      const bytes = Uint8Array.of(1);
      this.write("a", [bytes, 1]);
      bytes[0] = 2;
      assert.throws(() => this.write("b", [bytes, 0.5]));
    },
  });
  assert.deepEqual(runMap(job, ["line"]).pairs, [["a", [Uint8Array.of(1), 1]]]);
});

test("one record's output leaves in batches", () => {
  const lengths = [];
  const job = jobWith({
    mapSetup() {
      for (let number = 0; number < 100_000; number++) this.write(number, null);
    },
  });
  new Task(job, "map", { write: ({ length }) => lengths.push(length), trace() {} }, INFO).setup();
  assert.equal(lengths.reduce((sum, length) => sum + length), 100_000);
  assert.ok(Math.max(...lengths) < 10_000);
});

test("a partition out of range is blamed on its key", () => {
  const traced = [];
  const job = jobWith({ partition: (key) => key });
  const task = new Task(job, "partition", { trace: (index) => traced.push(index) }, INFO);
  const keys = [{ kind: "integer", items: [0, 2, 3, 1] }];
  assert.throws(() => task.partition(keys, 4, 3), /gave 3, not a whole number from 0 to 2/);
  assert.equal(task.current, 2);
  assert.deepEqual(traced, [0, 1, 2]);
});

test("kept values cannot read another group", () => {
  let kept;
  runReduce(jobWith({ reduce: (key, values) => (kept = values) }), [["a", [1]]]);
  assert.throws(() => [...kept], /values are gone/);
});

test("defaults name only the roles that the job has", () => {
  const job = jobWith({ reduce() {}, defaults: () => ({ reducers: 2, "sort-values": true }) });
  assert.deepEqual(Object.fromEntries(settingsOf(new Task(job, "defaults", {}, INFO).job)), {
    roles: "reducer",
    reducers: "2",
    "sort-values": "true",
  });
});

test("a mistaken class is refused", () => {
  assert.throws(() => rolesOf(undefined), /default export/);
  assert.throws(() => rolesOf(jobWith({})), /has no map/);
  assert.throws(() => rolesOf(jobWith({ mapper() {} })), /calls the method map/);
  assert.throws(() => rolesOf(jobWith({ *map() {} })), /neither async nor a generator/);
  assert.throws(() => rolesOf(jobWith({ async map() {} })), /neither async nor a generator/);
  assert.throws(() => rolesOf(jobWith({ reduceSetup() {} })), /has reduceSetup but no reduce/);
});
