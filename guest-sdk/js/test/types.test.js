import assert from "node:assert/strict";
import { test } from "node:test";

import { Job, date, decimal, float, timestamp } from "#mrhost";
import { row, runMap } from "#mrhost/testing";

import { Writer } from "../mrhost/writer.js";

/** The column that these values make. */
function column(...values) {
  let made;
  const writer = new Writer((batch) => ([made] = batch.values));
  for (const value of values) {
    if (typeof value === "function") assert.throws(() => writer.write(null, value()));
    else writer.write(null, value);
  }
  writer.flush();
  return made;
}

const kinds = ({ children }) =>
  children.map((it) => `${it.name}:${it.kind}${it.presence ? "?" : ""}`);

test("a row is read by name, and unpacked", () => {
  class Sizes extends Job {
    map(offset, value) {
      const [size, name] = value;
      this.write(name, [size, value.length, { ...value }]);
    }
  }
  const fields = { size: 3, name: "a", length: null };
  assert.deepEqual(runMap(Sizes, [[0, row(fields)]]).pairs, [["a", [3, null, fields]]]);
});

test("a row is written as it was read, and as a struct once it has other fields", () => {
  const read = row({ share: float(1), name: "a" });
  assert.deepEqual([column(read).kind, ...kinds(column(read))], ["tuple", "share:float", "name:text"]);
  read.extra = true;
  assert.deepEqual([column(read).kind, kinds(column(read)).at(-1)], ["struct", "extra:boolean"]);
});

test("only a field that is null or missing is nullable", () => {
  const made = column({ a: 1, b: null }, null, { a: 2, b: "x", c: 0.5, d: undefined });
  assert.deepEqual(kinds(made), ["a:integer", "b:text?", "c:float?"]);
  assert.deepEqual([...made.children[2].presence], [2, 0, 1]);
});

test("nested integers join floats and decimals", () => {
  const [floats, decimals] = column({ a: 1n, b: 2 }, { a: 0.5, b: decimal("0.25") }).children;
  assert.deepEqual([floats.items, decimals.items, decimals.scale], [[1, 0.5], [200n, 25n], 2]);
});

test("a refused value leaves neither items nor types behind", () => {
  const good = [{ a: [1], b: null }, { a: [2], b: true }];
  const refused = () => ({ b: "x", c: 1, a: [3, Symbol()] });
  assert.deepEqual(column(good[0], refused, good[1]), column(...good));
  const endless = () => {
    const loop = {};
    return Object.assign(loop, { loop });
  };
  assert.deepEqual(column(endless, "a").items, ["a"]);
});

test("dates and times are never guessed", () => {
  assert.equal(`${date(new Date("1969-12-31T23:00Z"))}`, "1969-12-31");
  assert.equal(JSON.stringify(timestamp("2024-03-01 12:00")), '"2024-03-01T12:00:00"');
  assert.equal(`${timestamp("1969-12-31T23:59:59.0000079")}`, "1969-12-31T23:59:59.000007");
  assert.equal(timestamp("2024-03-01T00:01") - date("2024-03-01"), 60_000);
  const days = ["2023-02-29", "01/03/2024", "0000-01-01"];
  for (const text of [...days, "2024-03-01T24:00", "2024-03-01T12:00Z", 5]) {
    assert.throws(() => timestamp(text), /timestamp takes a Date or text/);
  }
  assert.throws(() => date("2024-03-01T12:00"), /date takes a Date or text/);
});

test("decimals are exact", () => {
  assert.equal(`${decimal(0.1).plus("0.20").minus(1n).times("-.5")}`, "0.350");
  assert.ok(decimal("9.5") < decimal("10"));
  for (const text of ["", ".", "1e3", "1,5", null]) assert.throws(() => decimal(text), /decimal takes/);
  assert.throws(() => decimal("9".repeat(38)).plus(1), /over 38 digits/);
});
