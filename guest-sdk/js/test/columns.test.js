import assert from "node:assert/strict";
import { Buffer, isUtf8 } from "node:buffer";
import { test } from "node:test";

import { date, decimal, float, list, timestamp } from "#mrhost";

import { liftBatch, lowerBatch } from "../mrhost/wire.js";
import { decode, encode } from "../mrhost/text.js";
import { rows } from "../mrhost/column.js";
import { Writer } from "../mrhost/writer.js";

test("any bytes survive as text, and UTF-8 reads as Node reads it", () => {
  const edges = [0x25, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc2, 0xe0, 0xed, 0xf0, 0xf4, 0xff];
  for (let number = 0; number < edges.length ** 4; number++) {
    const digit = (place) => edges[Math.floor(number / edges.length ** place) % edges.length];
    const bytes = Uint8Array.from([0, 1, 2, 3], digit);
    assert.deepEqual(encode(decode(bytes)), bytes);
    if (isUtf8(bytes)) assert.equal(decode(bytes), Buffer.from(bytes).toString());
  }
});

test("a stray byte leaves its neighbours alone", () => {
  const bytes = Uint8Array.of(...Buffer.from("é💩"), 0xa9, 0x61);
  assert.equal(decode(bytes), "é💩\udca9a");
  assert.deepEqual(encode("é💩\udca9a"), bytes);
});

/** What the next stage reads, after each value has crossed the contract. */
function carried(values) {
  const read = [];
  const writer = new Writer((batch) => {
    const { length, values } = liftBatch(lowerBatch(batch));
    read.push(...rows(values, length));
  });
  for (const value of values) writer.write(null, value);
  writer.flush();
  return read;
}

test("every scalar comes back as it went, with or without nulls", () => {
  const columns = [
    ["é", "\udcc3", "\udca9😀"],
    [Uint8Array.of(), Uint8Array.of(1, 255), Uint8Array.of(0)],
    [-(2n ** 63n), 2 ** 53 - 1, 2n ** 53n],
    [true, false],
    [date("0001-01-01"), date("9999-12-31")],
    [timestamp("1969-12-31 23:59:59.999999"), timestamp("9999-12-31T23:59:59.000001")],
    [new Date(-1), new Date(1e12)],
    [decimal(`-${"9".repeat(36)}.99`), decimal("18446744073709551616.00"), decimal("-0.01")],
  ];
  for (const column of columns) {
    for (const values of [column, [null, ...column, null]]) {
      assert.deepEqual(carried(values), values);
      assert.deepEqual(carried(values).map(String), values.map(String));
    }
  }
  assert.deepEqual(carried([-0, NaN, 1].map(float)), [-0, NaN, 1]);
});

test("random nested values come back as they went, and again", () => {
  let state = 13;
  const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
  const some = (make) => Array.from({ length: below(4) }, make);
  const scalars = [
    () => `t${below(9)}`,
    () => below(9) / 2,
    () => below(2) > 0,
    () => new Date(below(1e9)),
  ];
  /** A random type, as a function that makes its values. */
  function type(depth) {
    const inner = depth > 0 && type(depth - 1);
    const fields = depth > 0 ? ["a", "7", "__proto__"].map((name) => [name, type(depth - 1)]) : [];
    const nested = [
      () => some(inner),
      () => new Map(some(() => [below(9), inner()])),
      () => Object.fromEntries(fields.filter(() => below(4)).map(([name, make]) => [name, make()])),
    ];
    const make = depth > 0 && below(4) ? nested[below(3)] : scalars[below(4)];
    return () => (below(5) ? make() : null);
  }
  for (let round = 0; round < 200; round++) {
    const make = type(3);
    const values = Array.from({ length: round % 50 ? 8 : 3000 }, () => ({ value: make() }));
    assert.deepEqual(carried(carried(values)), values);
  }
});

test("a list that was read is still a list when it is written", () => {
  const lists = [[1], [], null, [2, 3]];
  assert.deepEqual(carried(carried(lists.map((items) => items && list(items)))), lists);
  assert.throws(() => carried([[1], [2, 3]]), /list\(array\) a list/);
});
