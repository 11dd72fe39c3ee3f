// Shows the start of a result's file.

import { request } from "./api.js";
import { h } from "./dom.js";
import { clip, count, size } from "./format.js";
import { csvTable, jsonTable, lines, tabTable } from "./records.js";
import { empty, table } from "./widgets.js";

const MAX_BYTES = 64 * 1024;
const MAX_ROWS = 100;
const MAX_COLUMNS = 40;
const MAX_CELL_LENGTH = 500;

/** @type {[RegExp, string][]} */
const BINARY_NAMES = [
  [/\.parquet$/, "This is a Parquet file"],
  [/\.avro$/, "This is an Avro file"],
  [/\.arrows?$/, "This is an Arrow file"],
  [/\.(bz2|zst|xz|snappy|lz4|deflate)$/, "This file is compressed with a codec other than gzip"],
];

/** @param {string} what */
function binary(what) {
  return empty(what, "It has no preview. Download it, or use it as the input of another job.");
}

/**
 * The start of what gzip data holds. It stops early, so a file that expands enormously costs nothing.
 * @param {Uint8Array<ArrayBuffer>} packed
 * @param {boolean} isWhole Whether that is all of the file.
 */
async function gunzip(packed, isWhole) {
  // An error drops what is unread, so the data goes in small pieces and only as it is asked for.
  const pieces = Array.from({ length: Math.ceil(packed.length / 256) }, (_, at) =>
    packed.subarray(at * 256, at * 256 + 256),
  );
  const source = new ReadableStream({
    pull: (stream) => (pieces.length > 0 ? stream.enqueue(pieces.shift()) : stream.close()),
  });
  const reader = source.pipeThrough(new DecompressionStream("gzip")).getReader();
  const bytes = new Uint8Array(MAX_BYTES);
  let length = 0;
  try {
    while (length < MAX_BYTES) {
      const { done, value } = await reader.read();
      if (done) return { bytes: bytes.subarray(0, length), isWhole };
      const piece = value.subarray(0, MAX_BYTES - length);
      bytes.set(piece, length);
      length += piece.length;
    }
    await reader.cancel();
  } catch {
    // The range ends in the middle of the stream, or another gzip member follows.
    if (length === 0) throw new Error("The file is not valid gzip");
  }
  return { bytes: bytes.subarray(0, length), isWhole: false };
}

/**
 * @param {string[]} parts The file's place in the API.
 * @param {StoredFile} file
 * @param {string | undefined} format The job's output format, if the name cannot tell it.
 * @param {AbortSignal} signal
 * @returns {Promise<Child>}
 */
export async function preview(parts, file, format, signal) {
  if (!file.bytes) return empty("This file is empty");
  const name = format ? `${file.name}.${format}` : file.name;
  const known = BINARY_NAMES.find(([pattern]) => pattern.test(name));
  if (known) return binary(known[1]);

  const headers = { Range: `bytes=0-${Math.min(file.bytes, MAX_BYTES) - 1}` };
  let bytes = new Uint8Array(
    await (await request("GET", parts, { headers, signal })).arrayBuffer(),
  );
  let isWhole = bytes.length >= file.bytes;
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) ({ bytes, isWhole } = await gunzip(bytes, isWhole));
  if (bytes.length === 0) return empty("This file is empty");
  const text = new TextDecoder().decode(bytes, { stream: !isWhole });
  if (text.startsWith("SEQ\x06")) return binary("This is a SequenceFile");
  if (bytes.includes(0) || text.split("\ufffd").length > 1 + text.length / 10)
    return binary("This file is not text");

  const all = lines(text, isWhole);
  let records;
  if (/\.csv(\.gz)?$/.test(name)) records = csvTable(text, isWhole);
  else if (/\.jsonl(\.gz)?$/.test(name)) records = jsonTable(all);
  else records = tabTable(all);

  const length = records?.rows.length ?? all.length;
  const isCut = !isWhole || length > MAX_ROWS;
  const shown = Math.min(length, MAX_ROWS);
  const extent = `${isCut ? "The first " : ""}${count(shown)} ${records ? "row" : "line"}${shown === 1 ? "" : "s"}`;
  const columns =
    records && records.titles.length > MAX_COLUMNS
      ? `, and ${MAX_COLUMNS} of ${count(records.titles.length)} columns`
      : "";
  return [
    records ? grid(records) : h("pre", {}, all.slice(0, MAX_ROWS).join("\n")),
    h("p", { class: "pager muted" }, `${extent}${columns}. The file has ${size(file.bytes)}.`),
  ];
}

/** @param {import("./records.js").Records} records */
function grid({ titles, rows }) {
  const shown = rows.slice(0, MAX_ROWS);
  const columns = titles.slice(0, MAX_COLUMNS).map((title, at) => ({
    title: clip(title, 100),
    cell: (/** @type {string[]} */ row) => clip(row[at] ?? "", MAX_CELL_LENGTH),
    kind: shown.every((row) => /^(-?[\d.]+)?$/.test(row[at] ?? "")) ? "number" : "text",
  }));
  return table("Records", columns, shown);
}
