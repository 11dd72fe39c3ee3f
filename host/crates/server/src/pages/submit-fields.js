// Fields that take files from the user's disk, or paths on the server.

import { fill, h } from "./dom.js";
import { size } from "./format.js";
import { button } from "./widgets.js";

/**
 * @param {Child} label
 * @param {HTMLElement} control
 * @param {Child} content The control, and what goes with it.
 * @param {Child} help
 */
export function field(label, control, content, help) {
  const note = h("div", { class: "help", id: `${control.id}-help` }, help);
  control.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), content, note);
}

/**
 * @param {HTMLInputElement} input
 * @param {string[]} values
 */
export function suggestions(input, values) {
  return h(
    "datalist",
    { id: `${input.id}-choices` },
    values.map((value) => h("option", { value })),
  );
}

/**
 * @param {string} id
 * @param {string} placeholder
 */
function pathInput(id, placeholder) {
  return h("input", {
    id,
    list: `${id}-choices`,
    placeholder,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
}

/**
 * A button that opens the browser's file chooser.
 * @param {string} label
 * @param {boolean} multiple
 * @param {(files: File[]) => void} onChoose
 */
function chooser(label, multiple, onChoose) {
  function onchange() {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (files.length > 0) onChoose(files);
  }
  const input = h("input", { type: "file", hidden: true, multiple, onchange });
  const opener = button(multiple ? "Choose files…" : "Choose file…", () => input.click());
  opener.ariaLabel = `Choose ${multiple ? "files" : "file"} for ${label.toLowerCase()}`;
  return [opener, input];
}

/**
 * @param {string | File} item
 * @param {() => void} remove
 */
function chip(item, remove) {
  const name = typeof item === "string" ? item : item.name;
  return h(
    "div",
    { class: "chip" },
    h("code", {}, name),
    typeof item !== "string" && h("span", { class: "muted" }, size(item.size)),
    h(
      "button",
      { type: "button", class: "quiet", "aria-label": `Remove ${name}`, onclick: remove },
      "×",
    ),
  );
}

/**
 * One module: a file, a built-in's name or a path.
 * @param {string} id
 * @param {string} label
 * @param {string[]} builtIns
 * @param {string} help
 */
export function moduleField(id, label, builtIns, help) {
  /** @type {File | null} */
  let file = null;
  const input = pathInput(id, builtIns.join(", "));
  const chosen = h("div", { hidden: true });

  /** @param {File | null} picked */
  function set(picked) {
    file = picked;
    input.hidden = file !== null;
    chosen.hidden = file === null;
    fill(chosen, file && chip(file, () => set(null)));
    if (!file) input.focus();
  }

  input.addEventListener("input", () => set(null));
  const controls = h(
    "div",
    { class: "picker" },
    input,
    chosen,
    chooser(label, false, ([picked]) => set(picked)),
  );
  return {
    element: field(label, input, [controls, suggestions(input, builtIns)], help),
    value: () => file ?? input.value.trim(),
  };
}

/**
 * Any number of files and paths.
 * @param {string} id
 * @param {string} label
 * @param {string[]} choices
 * @param {string[]} initial
 * @param {string} help
 */
export function pathsField(id, label, choices, initial, help) {
  /** @type {(string | File)[]} */
  let items = [];
  const input = pathInput(id, "Add a path");
  const list = h("div", { class: "chips" });
  const typed = () => [input.value.trim()].filter(Boolean);

  /** @param {(string | File)[]} changed */
  function set(changed) {
    items = changed;
    /** @param {number} at */
    const remover = (at) => () => {
      set(items.toSpliced(at, 1));
      input.focus();
    };
    fill(
      list,
      items.map((item, at) => chip(item, remover(at))),
    );
  }

  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    set([...items, ...typed()]);
    input.value = "";
  });
  set(initial);
  const controls = h(
    "div",
    { class: "picker" },
    input,
    chooser(label, true, (files) => set([...items, ...files])),
  );
  return {
    element: field(label, input, [controls, suggestions(input, choices), list], help),
    value: () => [...items, ...typed()],
  };
}
