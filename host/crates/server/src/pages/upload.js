// Sends a submission, and those of its files that the server lacks.

import { call, hasCode, hex, newKey, Problem, request } from "./api.js";
import { size } from "./format.js";

/**
 * Gives each file a path of its own that ends in its name, and leaves out the flags with no value.
 * @param {FormFlags} given
 */
function nameFiles(given) {
  /** @type {Map<string, File>} */
  const files = new Map();
  /** @param {string | File} item */
  function name(item) {
    if (typeof item === "string") return item;
    let path = item.name;
    for (let folder = 2; files.has(path) || path === "-"; folder++) path = `${folder}/${item.name}`;
    files.set(path, item);
    return path;
  }
  /** @type {Record<string, true | string | string[]>} */
  const flags = {};
  for (const [flag, value] of Object.entries(given)) {
    if (!value || (Array.isArray(value) && value.length === 0)) continue;
    flags[flag] = Array.isArray(value) ? value.map(name) : value === true || name(value);
  }
  return { flags, files };
}

/**
 * @param {File} file
 * @param {number} maxBytes
 */
async function hash(file, maxBytes) {
  if (file.size > maxBytes) {
    const message = `${file.name} has ${size(file.size)}, and an upload may have ${size(maxBytes)}`;
    throw new Problem({
      code: "too-large",
      message,
      help: "Ask the operator to put it in a dataset.",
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
    });
  });
  return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}

/**
 * A function that submits the form. Sending the same again, after a lost answer, starts no second job.
 * @param {Session} session
 * @param {AbortSignal} signal
 * @param {(text: string) => void} say
 * @returns {(name: string, given: FormFlags) => Promise<JobDetail>}
 */
export function submitter(session, signal, say) {
  let last = { body: "", key: "" };
  return async (name, given) => {
    const { flags, files } = nameFiles(given);
    if (!flags.input) {
      throw new Problem({
        code: "invalid",
        message: "The job has no input",
        help: "Under Inputs, choose a file or give a path.",
      });
    }
    const listed = [];
    /** @type {Map<string, File>} */
    const byHash = new Map();
    for (const [path, file] of files) {
      say(`Reading ${file.name}…`);
      const sha256 = await hash(file, session.max_upload_bytes);
      listed.push({ path, sha256 });
      byHash.set(sha256, file);
    }
    const body = JSON.stringify({ name: name || null, flags, files: listed });
    if (body !== last.body) last = { body, key: newKey() };

    function post() {
      say("Submitting…");
      return call("POST", ["jobs"], {
        headers: { "Content-Type": "application/json", "Idempotency-Key": last.key },
        body,
        signal,
      });
    }
    try {
      return await post();
    } catch (error) {
      if (!hasCode(error, "missing-uploads")) throw error;
      const missing = [...byHash].filter(([sha256]) => error.missing.includes(sha256));
      for (const [at, [sha256, file]] of missing.entries()) {
        say(`Uploading ${at + 1} of ${missing.length}: ${file.name} (${size(file.size)})…`);
        await request("PUT", ["uploads", sha256], {
          headers: { "Content-Type": "application/octet-stream" },
          body: file,
          signal,
        });
      }
      return post();
    }
  };
}
