// Timers that stop when the user leaves their view.
/* global document */

/**
 * Repeats an action while the tab is in sight, and never twice at once.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @param {() => unknown} action
 */
export function every(milliseconds, signal, action) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden) await action();
    every(milliseconds, signal, action);
  }, milliseconds);
}

/**
 * A function that runs the action soon, once for all the calls until then.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @param {() => unknown} action
 */
export function batched(milliseconds, signal, action) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      if (!signal.aborted) action();
    }, milliseconds);
  };
}
