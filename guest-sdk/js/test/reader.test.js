import assert from "node:assert/strict";
import { test } from "node:test";

import { Job } from "#mrhost";
import { checkSplits, runRead } from "#mrhost/testing";

import { rolesOf } from "../mrhost/driver.js";

/** Lines with their offsets. `-D fault=...` gives it one of the usual faults. */
class Lines extends Job {
  *read(file) {
    const { fault } = this.config;
    const { start, end } = file.split;
    if (start > 0) {
      file.seek(fault === "loses" ? start : start - 1);
      file.readLine();
    }
    if (fault === "seeks" && start === 0) file.seek(0);
    if (fault === "writes") this.write(0, "");
    while (file.position < end + (fault === "repeats" ? 1 : 0) && file.peek().length > 0) {
      this.increment("reader", "lines");
      yield fault === "single" ? "a" : [file.position, file.readLine()];
    }
  }
}

test("lines of any length go on across reads and batches", () => {
  const long = "é".repeat(50_000);
  const { pairs, counters } = runRead(Lines, `a\r\n\n${long}\n${"b\n".repeat(20_000)}\rc`);
  assert.deepEqual(pairs.slice(0, 4), [[0, "a"], [3, ""], [4, long], [100_005, "b"]]);
  assert.deepEqual([pairs.at(-1), counters.reader.lines], [[140_005, "\rc"], 20_004]);
});

test("seeking keeps the position right", () => {
  class Hops extends Job {
    *read(file) {
      for (const offset of [24, 1, 2, 12, 6, 31]) {
        file.seek(offset);
        yield [new TextDecoder().decode(file.read(3)), file.position];
      }
      file.seek(10);
      yield ["rest", file.read().length];
    }
  }
  const hops = [["yz", 26], ["bcd", 4], ["cde", 5], ["mno", 15], ["ghi", 9], ["", 31], ["rest", 16]];
  assert.deepEqual(runRead(Hops, "abcdefghijklmnopqrstuvwxyz").pairs, hops);
});

test("the check of splits finds the usual faults", () => {
  const check = (fault) => checkSplits(Lines, "one\ntwo\n\nthree", { config: { fault } });
  check("none");
  assert.throws(() => check("loses"), /splits of 1 bytes: record 2 is nothing, but .* \[ 4, 'two' \]/);
  assert.throws(() => check("repeats"), /splits of 1 bytes: record 3 is \[ 4, 'two' \]/);
  assert.throws(() => check("seeks"), /with no seeking: Error: this file cannot seek/);
  assert.throws(() => check("writes"), /read cannot write/);
  assert.throws(() => check("single"), /must yield \[key, value\], not "a"/);
});

test("a plain method named read is the job's own affair", () => {
  class Mapper extends Job {
    read() {}
    map() {}
  }
  assert.deepEqual([rolesOf(Lines), rolesOf(Mapper)], [["reader"], ["mapper"]]);
});
