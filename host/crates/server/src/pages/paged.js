// Long lists, one page at a time.

import { call, PATIENCE } from "./api.js";
import { fill, h, refresh } from "./dom.js";
import { count } from "./format.js";
import { every } from "./timers.js";
import { button, loading, problem } from "./widgets.js";

/**
 * Previous and Next. They are never truly disabled, because that would drop the focus.
 * @param {(step: number) => unknown} turn
 */
export function pager(turn) {
  const label = h("span", { class: "muted" });
  const [previous, next] = [-1, 1].map((step) => {
    const control = button(
      step < 0 ? "Previous" : "Next",
      () => control.ariaDisabled === "true" || turn(step),
    );
    return control;
  });
  const element = h("div", { class: "pager", hidden: true }, label, previous, next);
  /**
   * @param {string} text
   * @param {boolean} hasPrevious
   * @param {boolean} hasNext
   */
  function show(text, hasPrevious, hasNext) {
    fill(label, text);
    previous.ariaDisabled = String(!hasPrevious);
    next.ariaDisabled = String(!hasNext);
    element.hidden = !hasPrevious && !hasNext;
  }
  return { element, show };
}

/**
 * One of the API's lists. Call `restart` when its query has changed.
 * @template Item
 * @param {object} list
 * @param {string[]} list.parts
 * @param {() => Query} [list.query]
 * @param {(items: Item[], page: any) => Child} list.render
 * @param {() => Child} list.none
 * @param {AbortSignal} list.signal
 * @param {number} [list.poll] Milliseconds between updates.
 * @param {string | null} [list.place] The page to start at, as `onTurn` gave it.
 * @param {(place: string) => void} [list.onTurn] Only for a list whose cursors have no dot.
 */
export function pagedList(list) {
  const { parts, query = () => ({}), render, none, signal, poll, place, onTurn } = list;
  /** @type {(string | null)[]} The `after` of each page that is known. */
  let cursors = [null, ...(place ? place.split(".") : [])];
  let shown = cursors.length - 1;
  let pending = new AbortController();
  const alert = h("div");
  const body = h("div", {}, loading());
  const controls = pager(async (step) => {
    await load(shown + step);
    if (signal.aborted) return;
    onTurn?.(cursors.slice(1, shown + 1).join("."));
    element.scrollIntoView({ block: "start" });
  });
  const element = h("div", { class: "list" }, alert, body, controls.element);

  /**
   * @param {number} number
   * @param {boolean} isUpdate Whether what is shown is still the right list.
   */
  async function load(number, isUpdate = false) {
    pending.abort();
    pending = new AbortController();
    const mine = AbortSignal.any([signal, pending.signal]);
    if (!isUpdate) element.ariaBusy = "true";
    try {
      /** @type {Page<Item>} */
      const page = await call("GET", parts, {
        query: { ...query(), after: cursors[number] },
        signal: mine,
        timeout: poll && PATIENCE,
      });
      shown = number;
      cursors[number + 1] = page.next;
      fill(alert);
      (isUpdate ? refresh : fill)(body, page.items.length > 0 ? render(page.items, page) : none());
      controls.show(`Page ${count(number + 1)}`, number > 0, page.next !== null);
    } catch (error) {
      if (mine.aborted) return;
      refresh(
        alert,
        problem(error, () => load(shown)),
      );
      if (!isUpdate) {
        shown = number;
        fill(body);
        controls.show("", false, false);
      }
    }
    element.ariaBusy = null;
  }

  function restart() {
    cursors = [null];
    return load(0);
  }

  const update = () => load(shown, true);
  if (poll) every(poll, signal, () => element.ariaBusy || update());
  return { element, restart, update, loaded: load(shown) };
}
