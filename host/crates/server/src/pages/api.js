// Requests to the server's API.

import { address } from "./dom.js";

/** A refusal in the form of the API's errors, whether the server or the page made it. */
export class Problem extends Error {
  /**
   * @param {{code: string, message: string, help?: string | null, missing?: string[], flag?: string}} error
   */
  constructor({ code, message, help, missing, flag }) {
    super(message);
    this.code = code;
    this.help = help;
    this.missing = missing ?? [];
    this.flag = flag;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 * @returns {error is Problem}
 */
export function hasCode(error, code) {
  return error instanceof Problem && error.code === code;
}

/** The name under which localStorage keeps X-CSRF-Token. Unlike a cookie, it stays with this port. */
export const CSRF = "mrhost-csrf";

/**
 * The keys of the session that this tab shows, and what to do when the server refuses them.
 * A tab sends only its own, so it gets nothing of a session that another tab has begun since.
 */
export const credentials = { csrf: "", linkKey: "", onExpired() {}, async onForbidden() {} };

/** A server that takes this many milliseconds over a quick request is taken to hang. */
export const PATIENCE = 8000;

/**
 * @param {string[]} parts
 * @param {Query} [query]
 */
function url(parts, query) {
  return address(["v1", ...parts], query);
}

/**
 * The URL of a download or a stream of events, which the browser asks for without our header.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export function linkUrl(parts, query) {
  return url(parts, { ...query, link_key: credentials.linkKey });
}

/**
 * @typedef {{query?: Query, headers?: Record<string, string>, body?: BodyInit, signal?: AbortSignal, timeout?: number, via?: Fetch}} Options
 * @typedef {(url: string, init: RequestInit) => Promise<Response>} Fetch
 */

/**
 * The response, if it is a success.
 * @param {string} method
 * @param {string[]} parts
 * @param {Options} options
 */
export function request(method, parts, options = {}) {
  return send(method, url(parts, options.query), options);
}

/**
 * Like `request`, for a whole URL.
 * @param {string} method
 * @param {string} target
 * @param {Options} options
 */
export async function send(method, target, { headers, body, signal, timeout, via = fetch } = {}) {
  headers = { ...headers, "X-CSRF-Token": credentials.csrf };
  const late = timeout ? AbortSignal.timeout(timeout) : undefined;
  const either = AbortSignal.any([signal, late].filter((each) => each !== undefined));
  const response = await via(target, { method, headers, body, signal: either }).catch((error) => {
    if (signal?.aborted) throw error;
    const message = late?.aborted ? "The server does not answer" : "The server cannot be reached";
    const help = "Check the connection, and that the server is running.";
    throw new Problem({ code: "unreachable", message, help });
  });
  if (response.ok) return response;
  // A proxy's errors are not in the API's form.
  const refusal = await response.json().catch(() => null);
  if (refusal?.error?.code === "unauthorized") credentials.onExpired();
  if (refusal?.error?.code === "forbidden") await credentials.onForbidden();
  if (typeof refusal?.error?.message === "string") throw new Problem(refusal.error);
  throw new Problem({
    code: "unavailable",
    message: `The server answered with status ${response.status}`,
  });
}

/**
 * The response's JSON.
 * @param {string} method
 * @param {string[]} parts
 * @param {Options} [options]
 */
export async function call(method, parts, options) {
  return parse(await (await request(method, parts, options)).text());
}

/**
 * Parses a response or an event. Counters that a float would round become BigInts.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const parsed = JSON.parse(text);
  if (!/\d{16}/.test(text)) return parsed;
  const exact = JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? "")
      : value,
  );
  if (parsed.counters) parsed.counters = exact.counters;
  if (parsed.job) parsed.job.counters = exact.job.counters;
  return parsed;
}

/**
 * Every page of a short list.
 * @param {string[]} parts
 * @param {AbortSignal} signal
 * @returns {Promise<any[]>}
 */
export async function all(parts, signal) {
  const items = [];
  let after = null;
  do {
    /** @type {Page<unknown>} */
    const page = await call("GET", parts, { query: { limit: 1000, after }, signal });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

/** @param {Uint8Array} bytes */
export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** A value for Idempotency-Key. */
export function newKey() {
  return hex(crypto.getRandomValues(new Uint8Array(16)));
}
