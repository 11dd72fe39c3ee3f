// A field for each flag that the server lists, by section.

import { fill, h } from "./dom.js";
import { field } from "./submit-fields.js";
import { empty, search } from "./widgets.js";

/** These are in sight without opening a section. */
const COMMON = ["input-format", "output-format", "reducers", "timeout"];

/**
 * @param {Flag} flag
 * @param {string | undefined} ceiling
 */
function flagField(flag, ceiling) {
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
  // A job that names no limit gets the ceiling, whatever the flag's own default is.
  const text = ceiling ? flag.help.replace(/ \[default: .*\]$/, "") : flag.help;
  const help = [
    ceiling && h("span", { class: "ceiling" }, `At most ${ceiling}`),
    text.replace(/; repeats\b/, "; one on each line"),
  ];
  const element = field(h("code", {}, `--${flag.name}`), control, control, help);
  element.classList.toggle("switch", box !== null);

  // Nothing is trimmed, because a space can be a separator.
  function value() {
    if (box) return box.checked;
    return flag.repeats ? control.value.split("\n").filter(Boolean) : control.value;
  }
  return { flag, element, value, isSet: () => (box ? box.checked : control.value !== "") };
}

/**
 * @param {Flag[]} flags
 * @param {Record<string, string>} ceilings
 */
export function flagFields(flags, ceilings) {
  const fields = flags.map((flag) => flagField(flag, ceilings[flag.name]));
  const common = COMMON.flatMap((name) => fields.filter(({ flag }) => flag.name === name));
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
    /** @returns {FormFlags} */
    values: () => Object.fromEntries(fields.map(({ flag, value }) => [flag.name, value()])),
  };
}
