import assert from "node:assert/strict";
import { test } from "node:test";

import { runMap } from "#mrhost/testing";

import WordCount from "./job.js";

test("each word counts once", () => {
  const { pairs } = runMap(WordCount, ["to be\tor", "", " to "]);
  assert.deepEqual(pairs, [["to", 1], ["be", 1], ["or", 1], ["to", 1]]);
});
