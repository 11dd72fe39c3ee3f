// Tabs, which the arrow keys move between.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

/**
 * @param {Record<string, HTMLElement>} contents By the tab's name.
 * @param {string} first
 * @param {(name: string) => void} onChoose
 */
export function tabs(contents, first, onChoose) {
  const names = Object.keys(contents);
  const parts = names.map((name) => {
    const number = h("span", { class: "count" });
    const attributes = {
      type: "button",
      role: "tab",
      id: `tab-${name}`,
      "aria-controls": `panel-${name}`,
    };
    const tab = h(
      "button",
      { ...attributes, onclick: () => choose(name) },
      name[0].toUpperCase() + name.slice(1),
      number,
    );
    const panel = h(
      "div",
      { role: "tabpanel", id: `panel-${name}`, "aria-labelledby": tab.id },
      contents[name],
    );
    return { name, number, tab, panel };
  });

  /** @param {string} chosen */
  function show(chosen) {
    for (const { name, tab, panel } of parts) {
      tab.ariaSelected = String(name === chosen);
      tab.tabIndex = name === chosen ? 0 : -1;
      panel.hidden = name !== chosen;
    }
  }

  /** @param {string} name */
  function choose(name) {
    show(name);
    parts[names.indexOf(name)].tab.focus();
    onChoose(name);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const offered = parts.filter(({ tab }) => !tab.hidden);
    const at = offered.findIndex(({ tab }) => tab === event.target);
    const target = { ArrowLeft: at - 1, ArrowRight: (at + 1) % offered.length, Home: 0, End: -1 }[
      event.key
    ];
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(offered.at(target)?.name ?? first);
  }

  show(names.includes(first) ? first : names[0]);
  const list = h(
    "div",
    { role: "tablist", onkeydown },
    parts.map(({ tab }) => tab),
  );
  return {
    element: h(
      "div",
      { class: "card" },
      list,
      parts.map(({ panel }) => panel),
    ),
    show,
    /**
     * Hides a tab that is of no use, unless it is the chosen one.
     * @param {string} name
     * @param {boolean} isOfUse
     */
    offer(name, isOfUse) {
      const { tab, panel } = parts[names.indexOf(name)];
      tab.hidden = !isOfUse && Boolean(panel.hidden);
    },
    /** @param {Record<string, number>} numbers What to show beside each name. */
    count(numbers) {
      for (const { name, number } of parts) fill(number, numbers[name] > 0 && count(numbers[name]));
    },
  };
}
