// The parts that the views share.
/* global document, matchMedia */

import { Problem } from "./api.js";
import { fill, h, setTitle, svg } from "./dom.js";

/**
 * A view's title, which gets the focus on arrival, and its controls.
 * @param {string} title
 * @param {Child[]} controls
 */
export function heading(title, ...controls) {
  setTitle(title);
  return h(
    "div",
    { class: "heading" },
    h("h1", { tabindex: -1 }, title),
    h("div", { class: "row" }, controls),
  );
}

/** @param {Child[]} children */
export function card(...children) {
  return h("div", { class: "card" }, children);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [kind]
 */
export function button(label, onclick, kind) {
  return h("button", { type: "button", class: kind, onclick }, label);
}

/**
 * @param {string} label
 * @param {Record<string, string>} choices Labels by value.
 * @param {string | null} chosen
 * @param {() => unknown} onchange
 */
export function select(label, choices, chosen, onchange) {
  const options = Object.entries(choices).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", { "aria-label": label, onchange }, options);
}

/**
 * The box that `/` goes to.
 * @param {string} label
 * @param {string | null} value
 * @param {() => unknown} oninput
 */
export function search(label, value, oninput) {
  const attributes = {
    type: "search",
    placeholder: matchMedia("(hover: hover)").matches ? `${label} (press /)` : label,
    "aria-keyshortcuts": "/",
    spellcheck: "false",
  };
  return h("input", { ...attributes, "aria-label": label, value, oninput });
}

/**
 * @param {URLSearchParams} query
 * @param {() => unknown} oninput
 */
export function tenantFilter(query, oninput) {
  const attributes = { placeholder: "Any tenant", autocapitalize: "off", spellcheck: "false" };
  return h("input", { ...attributes, "aria-label": "Tenant", value: query.get("tenant"), oninput });
}

/** @param {string} state */
export function badge(state) {
  return h("span", { class: "badge", "data-state": state }, state);
}

/**
 * @param {string} label
 * @param {number} used
 * @param {number} most
 */
export function meter(label, used, most) {
  const share = most > 0 ? Math.min(used / most, 1) : 0;
  return svg(
    "svg",
    {
      class: share >= 0.9 ? "meter full" : "meter",
      role: "meter",
      "aria-label": label,
      "aria-valuenow": Math.round(share * 100),
    },
    svg("rect", { width: `${share * 100}%`, height: "100%" }),
  );
}

/**
 * Figures side by side.
 * @param {Record<string, Child>} values By label. Empty ones are left out.
 */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    given.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  );
}

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} [key] Tells rows apart, in a table that changes by itself.
 */
export function table(label, columns, rows, key) {
  const titles = columns.map((column) =>
    h("th", { class: column.kind, scope: "col" }, column.title),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      { "data-key": key?.(row) },
      columns.map((column) => h("td", { class: column.kind }, column.cell(row))),
    ),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
  );
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
  return h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    advice.length > 0 && h("p", {}, advice),
  );
}

export function loading() {
  return h(
    "div",
    { class: "loading", role: "status", "aria-label": "Loading" },
    h("i"),
    h("i"),
    h("i"),
  );
}

/**
 * @param {"" | "hint" | "warning"} kind
 * @param {Child[]} children
 */
export function notice(kind, ...children) {
  return h("div", { class: `notice ${kind}` }, h("div", {}, children));
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function problem(error, retry) {
  const message = error instanceof Error ? error.message : String(error);
  const help = error instanceof Problem && error.help;
  return h(
    "div",
    { class: "notice bad", role: "alert" },
    h("div", {}, h("strong", {}, message), help && h("p", {}, help)),
    retry && button("Try again", retry),
  );
}

/**
 * An element that shows that it is loading, and then the content or the error.
 * @param {AbortSignal} signal
 * @param {() => Promise<Child>} load
 */
export function awaited(signal, load) {
  const element = h("div");
  async function attempt() {
    fill(element, loading());
    try {
      fill(element, await load());
    } catch (error) {
      if (!signal.aborted) fill(element, problem(error, attempt));
    }
  }
  attempt();
  return element;
}

/**
 * Asks before something that cannot be undone.
 * @param {string} question
 * @param {string} effect
 * @param {string} yes
 * @param {string} [no]
 * @returns {Promise<boolean>}
 */
export function confirm(question, effect, yes, no = "Keep it") {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", {}, question),
    h("p", {}, effect),
    h(
      "div",
      { class: "row" },
      button(no, () => dialog.close()),
      button(yes, () => dialog.close("yes"), "danger"),
    ),
  );
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
