// The part of `node:fs` that reads side files.

import { getDirectories } from "wasi:filesystem/preopens@0.2.12";

import { decode } from "../mrhost/text.js";

const READ_BYTES = 1n << 16n;

/** @param {string} path */
function open(path) {
  const [folder] = getDirectories().map(([descriptor]) => descriptor);
  try {
    if (!folder) throw new Error("no-entry");
    return folder.openAt({}, path.replace(/^\/+/, ""), {}, { read: true });
  } catch {
    const message = `ENOENT: cannot open '${path}': give it with --file, and read it in a method`;
    throw Object.assign(new Error(message), { code: "ENOENT", path });
  } finally {
    folder?.[Symbol.dispose]();
  }
}

/** @param {string} path */
export function existsSync(path) {
  try {
    open(path)[Symbol.dispose]();
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} path
 * @param {string | { encoding?: string | null } | null} [options]
 */
export function readFileSync(path, options) {
  const encoding = typeof options === "string" ? options : options?.encoding;
  if (encoding && !/^utf-?8$/i.test(encoding)) {
    throw new RangeError(`a job can decode only UTF-8, not ${encoding}`);
  }
  const file = open(path);
  const chunks = [];
  let length = 0;
  try {
    for (let atEnd = false, chunk; !atEnd; length += chunk.length) {
      [chunk, atEnd] = file.read(READ_BYTES, BigInt(length));
      chunks.push({ chunk, start: length });
    }
  } finally {
    file[Symbol.dispose]();
  }
  const bytes = new Uint8Array(length);
  for (const { chunk, start } of chunks) bytes.set(chunk, start);
  return encoding ? decode(bytes) : bytes;
}

export default { existsSync, readFileSync };
