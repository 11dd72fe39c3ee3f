// Makes what is on the page equal to a fresh copy, and touches only the nodes that differ.
/* global Element */

/**
 * A row's `data-key` lets it keep its element while others come and go.
 * @param {Node} node
 */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchAttributes(shown, fresh) {
  // It is the user who opens and closes a <details>.
  const names = new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }
}

/**
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patchNode(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const isAlike = shown instanceof Element && fresh instanceof Element;
  // A button that has changed needs its new listener too.
  if (!isAlike || shown.tagName !== fresh.tagName || shown.matches("button")) {
    shown.replaceWith(fresh);
    return;
  }
  patchAttributes(shown, fresh);
  patchChildren(shown, fresh);
}

/**
 * @param {Element} shown
 * @param {Element} fresh It may lose its children.
 */
export function patchChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set([null, ...wanted.map(keyOf)]);
  for (const child of [...shown.childNodes]) if (!keys.has(keyOf(child))) child.remove();
  for (const [at, child] of wanted.entries()) {
    const present = shown.childNodes[at] ?? null;
    if (present && keyOf(present) === keyOf(child)) patchNode(present, child);
    else shown.insertBefore(child, present);
  }
  while (shown.childNodes.length > wanted.length) shown.lastChild?.remove();
}
