// Sends a submission, and those of its files that the server lacks.
/* global XMLHttpRequest */

import { call, hasCode, hex, newKey, Problem, request } from "./api.js";
import { size } from "./format.js";

/** A larger upload asks first, since a refusal during its body looks like a lost connection. */
const ASKS_ABOVE_BYTES = 1024 * 1024;

/**
 * Gives each file a path of its own that ends in its name, and leaves out the flags with no value.
 * @param {FormFlags} given
 */
function nameFiles(given) {
  /** @type {Map<string, {file: File, flag: string}>} */
  const files = new Map();
  /**
   * @param {string | File} item
   * @param {string} flag
   */
  function name(item, flag) {
    if (typeof item === "string") return item;
    let path = item.name;
    for (let folder = 2; files.has(path) || path === "-"; folder++) path = `${folder}/${item.name}`;
    files.set(path, { file: item, flag });
    return path;
  }
  const filled = Object.entries(given).filter(([, items]) => items.length > 0);
  const flags = filled.map(([flag, items]) => [flag, items.map((item) => name(item, flag))]);
  return { flags: Object.fromEntries(flags), files };
}

/**
 * The first flag that names the upload, its folder, or one of its jobs.
 * @param {Submission["flags"]} flags
 * @param {string} path
 */
function flagOf(flags, path) {
  /** @param {unknown} value */
  const namesIt = (value) =>
    `${path}/`.startsWith(String(value).replace(/\/?$/, "/")) ||
    String(value).startsWith(`${path}:`);
  return Object.keys(flags).find((flag) => [flags[flag]].flat().some(namesIt));
}

/**
 * The earlier job's uploads, without those that the user has since removed from the form.
 * @param {Submission} earlier
 * @param {Submission["flags"]} flags
 */
function stillUsed(earlier, flags) {
  return earlier.files.filter(({ path }) => !flagOf(earlier.flags, path) || flagOf(flags, path));
}

/**
 * @param {File} file
 * @param {string} flag
 * @param {number} maxBytes
 */
async function hash(file, flag, maxBytes) {
  if (file.size > maxBytes) {
    const message = `${file.name} has ${size(file.size)}, and an upload may have ${size(maxBytes)}`;
    throw new Problem({
      code: "too-large",
      message,
      help: "Ask the operator to put it in a dataset.",
      flag,
    });
  }
  if (!crypto.subtle) {
    throw new Problem({
      code: "invalid",
      message: "The browser hashes files only on an https page",
      help: "Open this page over https.",
    });
  }
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Problem({
      code: "invalid",
      message: `${file.name} cannot be read`,
      help: "If it has changed since you chose it, choose it again.",
      flag,
    });
  });
  return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}

/**
 * A stand-in for `fetch`, which cannot tell how much of a body it has sent.
 * @param {(bytes: number) => void} onProgress
 * @returns {import("./api.js").Fetch}
 */
function withProgress(onProgress) {
  return (url, { method = "PUT", headers, body, signal }) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const sent = new XMLHttpRequest();
      sent.open(method, url);
      new Headers(headers).forEach((value, name) => sent.setRequestHeader(name, value));
      sent.upload.onprogress = (event) => onProgress(event.loaded);
      sent.onload = () => resolve(new Response(sent.response || null, { status: sent.status }));
      sent.onerror = sent.onabort = () => reject(new Error("The upload broke off"));
      signal?.addEventListener("abort", () => sent.abort());
      sent.send(/** @type {Blob} */ (body));
    });
}

/**
 * @param {[string, File][]} files Each with its hash.
 * @param {AbortSignal} signal
 * @param {OnStatus} report
 */
async function upload(files, signal, report) {
  const total = files.reduce((sum, [, file]) => sum + file.size, 0);
  let before = 0;
  for (const [sha256, file] of files) {
    /** @param {number} bytes */
    function onProgress(bytes) {
      const done = before + bytes;
      report(`Uploading ${file.name}: ${size(done)} of ${size(total)}`, done / (total || 1));
    }
    onProgress(0);
    if (file.size > ASKS_ABOVE_BYTES) {
      await request("GET", ["uploads", sha256], { query: { bytes: file.size }, signal }).catch(
        (error) => hasCode(error, "not-found") || Promise.reject(error),
      );
    }
    await request("PUT", ["uploads", sha256], {
      headers: { "Content-Type": "application/octet-stream" },
      body: file,
      signal,
      via: withProgress(onProgress),
    });
    before += file.size;
  }
}

/**
 * A function that submits the form. Sending the same again, after a lost answer, starts no second job.
 * @param {Session} session
 * @param {OnStatus} report
 * @returns {(draft: Draft, signal: AbortSignal) => Promise<JobDetail>}
 */
export function submitter(session, report) {
  let last = { body: "", key: "" };
  return async ({ name, flags: given, earlier }, signal) => {
    const { flags, files } = nameFiles(given);
    if (!flags.input && !earlier?.job_file) {
      const help = "Choose a file, or give a path.";
      throw new Problem({ code: "invalid", message: "The job has no input", help, flag: "input" });
    }
    const listed = earlier ? stillUsed(earlier, flags).filter(({ path }) => !files.has(path)) : [];
    /** @type {Map<string, File>} */
    const byHash = new Map();
    for (const [path, { file, flag }] of files) {
      report(`Reading ${file.name}…`, 0);
      const sha256 = await hash(file, flag, session.max_upload_bytes);
      signal.throwIfAborted();
      listed.push({ path, sha256 });
      byHash.set(sha256, file);
    }
    const job_file = earlier?.job_file;
    const body = JSON.stringify({ name: name || null, flags, job_file, files: listed });
    if (body !== last.body) last = { body, key: newKey() };

    function post() {
      report("Submitting…");
      return call("POST", ["jobs"], {
        query: { check: "true" },
        headers: { "Content-Type": "application/json", "Idempotency-Key": last.key },
        body,
        signal,
      });
    }
    try {
      return await post();
    } catch (error) {
      if (!hasCode(error, "missing-uploads")) throw error;
      const missing = new Set(error.missing);
      const gone = listed.find(({ sha256: it }) => it && missing.has(it) && !byHash.has(it));
      if (gone) {
        const message = `The server no longer has ${gone.path}`;
        const flag = flagOf(flags, gone.path);
        throw new Problem({ code: "invalid", message, help: "Choose the file again.", flag });
      }
      await upload(
        [...byHash].filter(([sha256]) => missing.has(sha256)),
        signal,
        report,
      );
      return post();
    }
  };
}
