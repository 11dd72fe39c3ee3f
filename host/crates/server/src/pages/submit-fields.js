// Fields that take files from the user's disk, or paths on the server.

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { size } from "./format.js";
import { clearRemark, refuse, remark } from "./submit-remarks.js";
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
  const title = h("label", { for: control.id }, label);
  const element = h("div", { class: "field" }, title, content, note);
  control.addEventListener("input", () => clearRemark(element));
  return element;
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

/** @param {string | File} item */
function nameOf(item) {
  return typeof item === "string" ? item : item.name;
}

/**
 * Whether a file that has just been chosen is a new version of the item, which may be an earlier
 * job's upload.
 * @param {File} file
 * @param {string | File} item
 */
function replaces(file, item) {
  return !nameOf(item).includes("://") && nameOf(item).split("/").at(-1) === file.name;
}

/**
 * The server would refuse any other file too, but only after its upload.
 * @param {File} file
 */
async function isModule(file) {
  return file.name.endsWith(".py") || (await file.slice(0, 4).text()) === "\0asm";
}

/**
 * @param {string | File} item
 * @param {() => void} remove
 */
function chip(item, remove) {
  const name = nameOf(item);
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
 * @param {(string | File)[]} initial
 * @param {string} help
 */
export function moduleField(id, label, builtIns, initial, help) {
  /** @type {File | null} */
  let file = null;
  const input = pathInput(id, builtIns.join(", "));
  const chosen = h("div", { hidden: true });
  const controls = h("div", { class: "picker" }, input, chosen, chooser(label, false, choose));
  const element = field(label, input, [controls, suggestions(input, builtIns)], help);

  /** @param {string | File} item */
  function set(item) {
    file = typeof item === "string" ? null : item;
    input.value = file ? "" : nameOf(item);
    input.hidden = file !== null;
    chosen.hidden = file === null;
    fill(chosen, file && chip(file, remove));
    clearRemark(element);
  }

  function remove() {
    set("");
    input.focus();
  }

  /** @param {File[]} files */
  async function choose([picked]) {
    set(picked);
    // A file that cannot be read is reported when the job is submitted.
    if ((await isModule(picked).catch(() => true)) || file !== picked) return;
    const message = `${picked.name} is neither a .py file nor a .wasm module`;
    refuse(element, new Problem({ code: "invalid", message, help: "Data goes under Inputs." }));
  }

  set(initial.at(-1) ?? "");
  return { element, value: () => [file ?? input.value.trim()].filter(Boolean) };
}

/**
 * Any number of files and paths.
 * @param {string} id
 * @param {string} label
 * @param {string[]} choices
 * @param {(string | File)[]} initial
 * @param {string} help
 */
export function pathsField(id, label, choices, initial, help) {
  /** @type {(string | File)[]} */
  let items = [];
  const input = pathInput(id, "Add a path");
  const list = h("div", { class: "chips" });
  const controls = h("div", { class: "picker" }, input, chooser(label, true, choose));
  const element = field(label, input, [controls, suggestions(input, choices), list], help);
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
    clearRemark(element);
  }

  /** @param {File[]} files */
  function choose(files) {
    const [fresh, replaced] = [[...files], new Set()];
    // A new version takes the old one's place, since inputs are read in order.
    const kept = items.flatMap((item) => {
      if (!files.some((file) => replaces(file, item))) return [item];
      replaced.add(nameOf(item));
      const at = fresh.findIndex((file) => replaces(file, item));
      return at < 0 ? [] : fresh.splice(at, 1);
    });
    set([...kept, ...fresh]);
    if (replaced.size > 0) remark(element, `Replaced ${[...replaced].join(", ")}.`);
  }

  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    set([...items, ...typed()]);
    input.value = "";
  });
  set(initial);
  return { element, value: () => [...items, ...typed()] };
}

/**
 * One line of text.
 * @param {string} label
 * @param {Attributes} attributes
 * @param {string[]} choices
 * @param {string} help
 */
export function textField(label, attributes, choices, help) {
  const input = h("input", { ...attributes, autocomplete: "off" });
  if (choices.length > 0) input.setAttribute("list", `${input.id}-choices`);
  return {
    element: field(label, input, [input, suggestions(input, choices)], help),
    value: () => [input.value.trim()].filter(Boolean),
  };
}
