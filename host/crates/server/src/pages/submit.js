// The form that submits a job.

import { all } from "./api.js";
import { fill, h } from "./dom.js";
import { keepDraft, openDraft } from "./submit-draft.js";
import { moduleField, pathsField, textField } from "./submit-fields.js";
import { flagFields } from "./submit-flags.js";
import { sendBar } from "./submit-send.js";
import { awaited, heading, notice } from "./widgets.js";

/** @param {Route} route */
export function submitView(route) {
  const { signal } = route;
  async function load() {
    const [flags, datasets, draft] = await Promise.all([
      all(["flags"], signal),
      all(["datasets"], signal),
      openDraft(route),
    ]);
    const holder = h("div");
    let shown = form(route, flags, datasets, draft, clear);

    function clear() {
      shown = form(route, flags, datasets, { name: "", flags: {} }, clear);
      fill(holder, shown.element);
      holder.querySelector("input")?.focus();
    }
    signal.addEventListener("abort", () => keepDraft(route, shown.draft()));
    fill(holder, shown.element);
    return holder;
  }
  return [heading("Submit a job"), awaited(signal, load)];
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function section(title, ...children) {
  return h("section", { class: "card padded" }, h("h2", {}, title), children);
}

/** @param {Session["python_packages"]} sets */
function mapperHelp(sets) {
  if (!sets) return "A .wasm module. Without one, records pass through.";
  const listed = sets.map((set) => set.join(", ")).join("; ");
  const packages = listed && ` and one of these sets of packages: ${listed}`;
  return `A .py file or a .wasm module. Without one, records pass through. Python has its standard
    library${packages}. Give your own modules as side files.`;
}

/**
 * The flags that have a field of their own.
 * @param {Session} session
 * @param {Dataset[]} datasets
 * @param {FormFlags} given
 */
function ownFields(session, datasets, given) {
  const places = (/** @type {Dataset[]} */ some) => some.map(({ name }) => `dataset://${name}/`);
  const writable = places(datasets.filter((dataset) => dataset.writable));
  const folds = ["sum", "min", "max", "first"];
  const { input = [], file = [], output = [] } = given;
  const { mapper = [], reducer = [], combiner = [], partitioner = [] } = given;
  const own = {
    input: pathsField(
      "input",
      "Inputs",
      places(datasets),
      input,
      "Files of yours, dataset://NAME/PATH or job://ID. A path may be a glob.",
    ),
    file: pathsField(
      "file",
      "Side files",
      places(datasets),
      file,
      "Guests may read each under its own name.",
    ),
    mapper: moduleField(
      "mapper",
      "Mapper",
      ["identity"],
      mapper,
      mapperHelp(session.python_packages),
    ),
    reducer: moduleField(
      "reducer",
      "Reducer",
      ["identity", ...folds],
      reducer,
      "Without one, the mapper's own is used.",
    ),
    combiner: moduleField(
      "combiner",
      "Combiner",
      ["none", ...folds],
      combiner,
      "Without one, the mapper's own is used, unless you give a reducer.",
    ),
    partitioner: moduleField(
      "partitioner",
      "Partitioner",
      ["hash"],
      partitioner,
      "Without one, the mapper's own is used, or a hash.",
    ),
    output: textField(
      "Output",
      { id: "output", placeholder: "Kept on the server", value: output.map(String).at(-1) },
      writable,
      "Optional: a new folder in a writable dataset.",
    ),
  };
  own.output.element.hidden = writable.length === 0 && output.length === 0;
  return own;
}

/** @param {Submission} earlier */
function earlierNotice({ files, job_file }) {
  const sentences = [
    files.length > 0 && "The earlier job's files are on the server. Choose a file to replace one.",
    job_file && "The settings and inputs of its job file are kept, and these flags override them.",
  ].filter(Boolean);
  return sentences.length > 0 && notice("", sentences.join(" "));
}

/**
 * @param {Route} route
 * @param {Flag[]} flags
 * @param {Dataset[]} datasets
 * @param {Draft} initial
 * @param {() => void} clear
 */
function form(route, flags, datasets, initial, clear) {
  const own = ownFields(route.session, datasets, initial.flags);
  const others = flagFields(
    flags.filter((flag) => !(flag.name in own)),
    route.session.limits,
    initial.flags,
  );
  const name = textField(
    "Name",
    { id: "name", maxlength: 200, value: initial.name },
    [],
    "Optional: what the list of jobs calls it.",
  );
  /** @type {Record<string, {element: HTMLElement, value: () => FormFlags[string]}>} */
  const fields = { ...own, ...others.byName };
  let { sentAs } = initial;

  /** @returns {Draft} */
  function draft() {
    const values = Object.entries(fields).map(([flag, { value }]) => [flag, value()]);
    return { ...initial, name: name.value().join(), flags: Object.fromEntries(values), sentAs };
  }

  const bar = sendBar(route, {
    draft,
    fieldOf: (flag) => fields[flag]?.element,
    onSent: (job) => (sentAs = job.id),
    clear,
  });
  /** @param {{element: HTMLElement}[]} some */
  const grid = (...some) =>
    h(
      "div",
      { class: "fields" },
      some.map(({ element }) => element),
    );
  const element = h(
    "form",
    { class: "submit", onsubmit: bar.onsubmit, oninput: () => (sentAs = undefined) },
    initial.earlier && earlierNotice(initial.earlier),
    section("Data", grid(own.input, own.file)),
    section("Code", grid(own.mapper, own.reducer, own.combiner, own.partitioner)),
    section("Job", grid(name, own.output)),
    section("Flags", others.element),
    bar.element,
  );
  return { element, draft };
}
