// Asks before the user leaves a view whose work would then be lost.
/* global window, history */

/** @type {{ask: () => Promise<boolean>, state: unknown} | null} */
let guard = null;

/**
 * Until `signal` is aborted, every way of leaving needs a yes.
 * @param {() => Promise<boolean>} ask
 * @param {AbortSignal} signal
 */
export function askBeforeLeaving(ask, signal) {
  guard = { ask, state: history.state };
  signal.addEventListener("abort", () => (guard = null));
  // The browser asks for itself about closing or reloading the tab.
  window.addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
}

/** Whether the user may leave the view, which may take asking them. */
export async function mayLeave() {
  return guard ? guard.ask() : true;
}

// A change of address cannot be stopped, so it is undone. The router imports this module, and so
// listens after it.
window.addEventListener("hashchange", async (event) => {
  if (!guard) return;
  event.stopImmediatePropagation();
  history.pushState(guard.state, "", event.oldURL);
  if (!(await mayLeave())) return;
  guard = null;
  history.back();
});
