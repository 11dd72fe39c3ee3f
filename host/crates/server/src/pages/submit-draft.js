// The form's values while the user is elsewhere, and what a link to the form changes in them.
/* global history */

import { call } from "./api.js";
import { readingFlags } from "./preview.js";

/**
 * Only memory can hold the files that were chosen. Signing in again does not clear it.
 * @type {Map<string | null, Draft>} By tenant.
 */
const drafts = new Map();

/**
 * @param {Route} route
 * @param {Draft} draft
 */
export function keepDraft({ session }, draft) {
  drafts.set(session.tenant, draft);
}

/**
 * The values that the form starts with.
 * @param {Route} route
 */
export async function openDraft(route) {
  const { session, query, signal } = route;
  const kept = drafts.get(session.tenant);
  // Coming back to a link that has been followed must not undo the edits since.
  if (kept && history.state?.isInDraft) return kept;
  const edited = query.get("edit");
  let draft = edited ? await ofJob(edited, signal) : (kept ?? { name: "", flags: {} });
  for (const input of query.getAll("input")) draft = await withInput(draft, input, signal);
  signal.throwIfAborted();
  history.replaceState({ isInDraft: true }, "");
  keepDraft(route, draft);
  return draft;
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<Draft>}
 */
async function ofJob(id, signal) {
  /** @type {Submission} */
  const earlier = await call("GET", ["jobs", id, "submission"], { signal });
  /** @type {FormFlags} */
  const flags = {};
  for (const [flag, value] of Object.entries(earlier.flags))
    flags[flag] = [value].flat().map(String);
  // A page has nowhere to print a result.
  if (flags.output?.at(-1) === "-") delete flags.output;
  return { name: earlier.name ?? "", flags, earlier };
}

/**
 * What "Use as input" starts from. After a job that has failed, the input is taken to be its mend.
 * @param {Draft} draft
 * @param {AbortSignal} signal
 * @returns {Promise<Draft>}
 */
async function unsent(draft, signal) {
  if (!draft.sentAs) return draft;
  const job = await call("GET", ["jobs", draft.sentAs], { signal }).catch(() => null);
  if (job?.state !== "failed") return { name: "", flags: {} };
  return { ...draft, flags: { ...draft.flags, input: [] }, sentAs: undefined };
}

/**
 * Adds the input. The first one also sets its format, unless the user has typed one.
 * @param {Draft} before
 * @param {string} input
 * @param {AbortSignal} signal
 * @returns {Promise<Draft>}
 */
async function withInput(before, input, signal) {
  const draft = await unsent(before, signal);
  const others = (draft.flags.input ?? []).filter((item) => item !== input);
  /** @type {FormFlags} */
  const flags = { ...draft.flags, input: [...others, input] };
  if (others.length > 0) return { ...draft, flags };
  for (const [flag, value] of Object.entries(draft.suggested ?? {}))
    if (flags[flag]?.join() === value) delete flags[flag];
  const suggested = flags["input-format"]?.length ? {} : await readingFlags(input, signal);
  for (const [flag, value] of Object.entries(suggested))
    if (!flags[flag]?.length) flags[flag] = [value];
  return { ...draft, flags, suggested };
}
