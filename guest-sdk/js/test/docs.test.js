// The jobs in docs/javascript.md.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { date, timestamp } from "#mrhost";
import { checkSplits, row, runMap, runRead } from "#mrhost/testing";

const page = readFileSync(new URL("../../../docs/javascript.md", import.meta.url), "utf8");

async function job(name) {
  const code = page.split(/```(?:js)?\n/).find((block) => block.includes(`class ${name} `));
  const source = code.replace("#mrhost", import.meta.resolve("#mrhost"));
  return (await import(`data:text/javascript,${encodeURIComponent(source)}`)).default;
}

test("the table", async () => {
  const upload = row({ size: 5, path: "a/b", time: timestamp("2024-03-01 12:00") });
  const described = { folders: ["a", "b"], day: date("2024-03-01"), large: false };
  assert.deepEqual(runMap(await job("Describe"), [[0, upload]]).pairs, [[null, described]]);
});

test("the reader", async () => {
  const [headers, file] = [await job("Headers"), ">b\nGATTACA\n>a\n"];
  assert.deepEqual(runRead(headers, file).pairs, [["b", null], ["a", null]]);
  checkSplits(headers, file);
});
