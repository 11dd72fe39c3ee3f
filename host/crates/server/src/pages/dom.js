// Builds elements. Every string becomes a text node, so a guest's text cannot become markup.
/* global document, Node, history, location */

import { patchChildren } from "./patch.js";

/** Control characters, and those that reorder the text around them. */
const UNSEEN = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child ? [visible(child)] : [];
}

/**
 * Replaces what an element holds.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Like `fill`, for content that changes by itself. It keeps the user's focus, selection and scrolling.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const fresh = /** @type {Element} */ (parent.cloneNode());
  fill(fresh, children);
  patchChildren(parent, fresh);
}

/**
 * An element. A function under `onclick` is a listener, and a false or missing value sets nothing.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  build(element, attributes, children);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  build(element, attributes, children);
  return element;
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined)
      element.setAttribute(name, String(value));
  }
  fill(element, children);
}

/**
 * A path and a query, without the query's empty values.
 * @param {string[]} parts
 * @param {Query} query
 */
export function address(parts, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value ? [[name, String(value)]] : [],
  );
  const search = String(new URLSearchParams(given));
  return `/${parts.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

/**
 * The link to a view.
 * @param {string[]} parts
 * @param {Query} [query]
 */
export function href(parts, query) {
  return `#${address(parts, query)}`;
}

/** @param {string[]} parts */
export function navigate(parts) {
  location.hash = href(parts);
}

/**
 * Puts a view's filters in the address, so that reloading or coming back shows the same.
 * @param {string[]} parts
 * @param {Query} query
 */
export function remember(parts, query) {
  history.replaceState(null, "", href(parts, query));
}

/** @param {string} title */
export function setTitle(title) {
  document.title = `${visible(title)} · mrhost`;
}
