// A field for each flag that the server lists, by section.

import { fill, h } from "./dom.js";
import { field } from "./submit-fields.js";
import { remark } from "./submit-remarks.js";
import { empty, search } from "./widgets.js";

/** These are in sight without opening a section, as are those that the form starts with. */
const COMMON = ["input-format", "output-format", "reducers", "timeout"];

/** An example in a flag's help, between the quotes that a shell would need. */
const QUOTED_EXAMPLE = /(?<= )(['"])(\S.*?)\1(?=[,; ]|$)/;
const QUOTED_VALUE = /^(?:'[^']+'|"[^"]+")$/m;

/**
 * A flag's help, for a form in place of a command line.
 * @param {Flag} flag
 * @param {string | undefined} ceiling
 */
function helpOf(flag, ceiling) {
  // A job that names no limit gets the ceiling, whatever the flag's own default is.
  const text = ceiling ? flag.help.replace(/ \[default: .*\]$/, "") : flag.help;
  // Each example leaves two parts: its quote, and its value.
  const parts = text.replace(/; repeats\b/, "; one on each line").split(QUOTED_EXAMPLE);
  return [
    ceiling && h("span", { class: "ceiling" }, `At most ${ceiling}`),
    parts.map((part, at) => [part, null, h("code", {}, part)][at % 3]),
  ];
}

/**
 * @param {Flag} flag
 * @param {string | undefined} ceiling
 * @param {string[]} initial
 */
function flagField(flag, ceiling, initial) {
  const attributes = {
    id: `flag-${flag.name}`,
    placeholder: flag.value,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  };
  const box = flag.value ? null : h("input", { id: attributes.id, type: "checkbox" });
  const control =
    box ?? (flag.repeats ? h("textarea", { ...attributes, rows: 2 }) : h("input", attributes));
  const element = field(h("code", {}, `--${flag.name}`), control, control, helpOf(flag, ceiling));
  element.classList.toggle("switch", box !== null);
  if (box) box.checked = initial.at(-1) === "true";
  else control.value = (flag.repeats ? initial : initial.slice(-1)).join("\n");
  // A control cannot show every value that a job may have had, such as one with a line break.
  let isChanged = false;
  control.addEventListener("input", () => {
    isChanged = true;
    if (!box && QUOTED_VALUE.test(control.value))
      remark(element, "These quotes would be part of the value. Only a shell needs them.");
  });

  // Nothing is trimmed, because a space can be a separator.
  function value() {
    if (!isChanged) return initial;
    if (box) return box.checked ? ["true"] : [];
    return control.value.split("\n").filter(Boolean);
  }
  return { flag, element, value, isSet: () => value().length > 0 };
}

/**
 * @param {Flag[]} flags
 * @param {Record<string, string>} ceilings
 * @param {FormFlags} initial
 */
export function flagFields(flags, ceilings, initial) {
  const fields = flags.map((flag) =>
    flagField(flag, ceilings[flag.name], (initial[flag.name] ?? []).map(String)),
  );
  const inSight = new Set([...COMMON, ...Object.keys(initial).filter((it) => initial[it].length)]);
  const common = [...inSight].flatMap((name) => fields.filter(({ flag }) => flag.name === name));
  const rest = fields.filter((each) => !common.includes(each));
  const sections = [...Map.groupBy(rest, ({ flag }) => flag.section)].map(([title, members]) => {
    const given = h("span", { class: "count" });
    function oninput() {
      const number = members.filter((member) => member.isSet()).length;
      fill(given, number > 0 && `${number} set`);
    }
    const body = h(
      "div",
      { class: "fields" },
      members.map((member) => member.element),
    );
    return { members, element: h("details", { oninput }, h("summary", {}, title, given), body) };
  });
  const none = h("div", { hidden: true }, empty("No flag matches"));

  const filter = search("Find a flag", "", () => {
    const needle = filter.value.trim().toLowerCase();
    for (const { flag, element } of fields)
      element.hidden = !`--${flag.name} ${flag.help}`.toLowerCase().includes(needle);
    for (const { members, element } of sections) {
      element.hidden = members.every((member) => member.element.hidden);
      element.open = needle !== "" || members.some((member) => member.isSet());
    }
    none.hidden = fields.some(({ element }) => !element.hidden);
  });
  filter.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.preventDefault();
  });

  return {
    element: h(
      "div",
      { class: "flags" },
      filter,
      h(
        "div",
        { class: "fields" },
        common.map(({ element }) => element),
      ),
      sections.map(({ element }) => element),
      none,
    ),
    byName: Object.fromEntries(fields.map((each) => [each.flag.name, each])),
  };
}
