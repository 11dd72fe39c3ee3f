import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Job } from "#mrhost";
import { runMap } from "#mrhost/testing";

import { Module } from "../mrhost/module.js";

const JOBS = new URL("../../../tests/languages/jobs/", import.meta.url);
const source = readFileSync(new URL("js-steps/job.js", JOBS), "utf8");
const resolved = source.replace("#mrhost", import.meta.resolve("#mrhost"));
const { Numbers } = await import(`data:text/javascript,${encodeURIComponent(resolved)}`);

class Copy extends Job {
  map(key, value) {
    this.write(key, value);
  }
}

class Groups extends Job {
  reduce(key, values) {
    this.write(String(key), [...values].join());
  }
}

test("a module's jobs are its exports and its steps", () => {
  const pipeline = new Module({ Copy, steps: [Numbers, Groups, Numbers], other: 1 });
  assert.deepEqual(Object.fromEntries(pipeline.settings()), {
    jobs: "Copy,Numbers,Groups",
    steps: "Numbers,Groups,Numbers",
  });
  assert.deepEqual(
    [null, "Groups", "other"].map((it) => pipeline.job(it)),
    [undefined, Groups, undefined],
  );
  assert.equal(new Module({ default: Copy, Groups, steps: [1] }).job(null), Copy);
  assert.equal(new Module({ Copy, Groups }).job(null), undefined);
  assert.throws(() => new Module({ steps: [Copy, "Groups"] }), /not "Groups"/);
  assert.throws(() => new Module({ steps: [Copy, class Copy extends Groups {}] }), /two classes/);
});

test("a job keeps a round of its own", () => {
  class Assigns extends Job {
    map() {
      const before = this.round;
      this.round = 7;
      this.write(before, this.round);
    }
  }
  assert.deepEqual(runMap(Assigns, [""]).pairs, [[1, 7]]);
});
