// What the form says at a field, about the value that it has.

import { h } from "./dom.js";
import { problem } from "./widgets.js";

/** @param {HTMLElement} field */
export function clearRemark(field) {
  field.querySelector(".notice")?.remove();
  field.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

/**
 * @param {HTMLElement} field
 * @param {HTMLElement} notice
 */
function show(field, notice) {
  clearRemark(field);
  field.querySelector(".help")?.before(notice);
}

/**
 * @param {HTMLElement} field
 * @param {string} text
 */
export function remark(field, text) {
  show(field, h("div", { class: "notice warning", role: "status" }, text));
  field.scrollIntoView({ block: "nearest" });
}

/**
 * Says why the value will not do, and takes the user to it.
 * @param {HTMLElement} field
 * @param {Error} error
 */
export function refuse(field, error) {
  show(field, problem(error));
  // The search for a flag may have hidden it.
  const section = field.closest("details");
  if (section) Object.assign(section, { open: true, hidden: false });
  field.hidden = false;
  field.querySelector("input, textarea")?.setAttribute("aria-invalid", "true");
  /** @type {HTMLElement | null} */
  const control = field.querySelector("input:not([hidden]), textarea, .picker > button");
  control?.focus({ preventScroll: true });
  field.scrollIntoView({ block: "center" });
}
