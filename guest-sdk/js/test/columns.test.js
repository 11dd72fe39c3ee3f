import assert from "node:assert/strict";
import { Buffer, isUtf8 } from "node:buffer";
import { test } from "node:test";

import { liftBatch, lowerBatch } from "../component/columns.js";
import { decode, encode } from "../component/text.js";

// QuickJS has these, and Node has them from version 25.
Uint8Array.fromBase64 ??= (text) => new Uint8Array(Buffer.from(text, "base64"));
Uint8Array.prototype.toBase64 ??= function () {
  return Buffer.from(this).toString("base64");
};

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

test("columns come back as they went", () => {
  const batch = {
    length: 3,
    keys: [
      { kind: "text", items: ["a", "", "bc"] },
      { kind: "text", items: ["é", "\udcc3", "\udca9😀"] },
      { kind: "bytes", items: [Uint8Array.of(), Uint8Array.of(1, 255), Uint8Array.of(0)] },
    ],
    values: [
      { kind: "integer", items: [-(2n ** 63n), 2 ** 53 - 1, 2n ** 53n] },
      { kind: "float", items: [-0, NaN, 1] },
    ],
  };
  const lowered = lowerBatch(batch);
  assert.deepEqual([...lowered.keys[1].val.ends], [2, 3, 8]);
  assert.deepEqual(liftBatch(lowered), batch);
});
