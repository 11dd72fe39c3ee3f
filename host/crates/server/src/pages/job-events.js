// Follows a job's stream of events to its end.
/* global document, EventSource */

import { linkUrl, parse, request } from "./api.js";

const RETRY_MILLISECONDS = 2000;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {object} listener
 * @param {(event: JobEvent) => void} listener.onEvent
 * @param {(isConnected: boolean) => void} listener.onConnection
 * @param {() => void} listener.onReplay The events are about to come again from the first.
 */
export function follow(id, signal, { onEvent, onConnection, onReplay }) {
  const ended = new AbortController();
  const stopped = AbortSignal.any([signal, ended.signal]);
  /** @type {EventSource | undefined} */
  let source;

  function connect() {
    source?.close();
    // A browser has about six connections to a server, so tabs out of sight must not hold them.
    if (stopped.aborted || document.hidden) return;
    const stream = new EventSource(linkUrl(["jobs", id, "events"]));
    source = stream;
    stream.addEventListener("open", onReplay, { once: true });
    stream.addEventListener("open", () => onConnection(true));
    stream.addEventListener("message", ({ data }) => {
      /** @type {JobEvent} */
      const event = parse(data);
      if (event.type === "end") ended.abort();
      onEvent(event);
    });
    stream.addEventListener("error", async () => {
      onConnection(false);
      // The browser resumes a broken stream itself. It gives up on a refusal, and hides the status.
      if (stream.readyState !== EventSource.CLOSED) return;
      await request("GET", ["session"], { signal }).catch(() => {});
      setTimeout(() => source === stream && connect(), RETRY_MILLISECONDS);
    });
  }

  stopped.addEventListener("abort", () => source?.close());
  document.addEventListener("visibilitychange", connect, { signal: stopped });
  connect();
}
