// Starts downloads. A browser shows nothing of a refused one, so each is first tried here.
/* global Element */

import { send } from "./api.js";
import { h } from "./dom.js";

/**
 * Takes over a click, if it is on a link to one of the API's files.
 * @param {MouseEvent} event
 */
export async function downloadClicked(event) {
  const link = event.target instanceof Element && event.target.closest("a[download]");
  const href = link && link.getAttribute("href");
  if (!href || !href.startsWith("/v1/")) return;
  event.preventDefault();
  await (await send("GET", href)).body?.cancel();
  h("a", { href, download: true }).click();
}
