// The form that submits a job.

import { all } from "./api.js";
import { fill, h, navigate } from "./dom.js";
import { flagFields } from "./submit-flags.js";
import { field, moduleField, pathsField, suggestions } from "./submit-fields.js";
import { submitter } from "./upload.js";
import { awaited, heading, problem } from "./widgets.js";

/** Flags that have a field of their own, and `job`, whose file only `mrhost submit` reads. */
const OWN_FIELDS = [
  "input",
  "file",
  "mapper",
  "reducer",
  "combiner",
  "partitioner",
  "output",
  "job",
];

/** @param {Route} route */
export function submitView(route) {
  const { signal } = route;
  const lists = () => Promise.all([all(["flags"], signal), all(["datasets"], signal)]);
  return [heading("Submit a job"), awaited(signal, async () => form(route, ...(await lists())))];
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
 * @param {Route} route
 * @param {Flag[]} flags
 * @param {Dataset[]} datasets
 */
function form({ session, query, signal }, flags, datasets) {
  const places = (/** @type {Dataset[]} */ some) => some.map(({ name }) => `dataset://${name}/`);
  const writable = places(datasets.filter((dataset) => dataset.writable));
  const own = {
    mapper: moduleField("mapper", "Mapper", ["identity"], mapperHelp(session.python_packages)),
    reducer: moduleField(
      "reducer",
      "Reducer",
      ["identity", "sum", "min", "max", "first"],
      "Without one, the mapper's own is used.",
    ),
    combiner: moduleField(
      "combiner",
      "Combiner",
      ["none", "sum", "min", "max", "first"],
      "Without one, the mapper's own is used, unless you give a reducer.",
    ),
    partitioner: moduleField(
      "partitioner",
      "Partitioner",
      ["hash"],
      "Without one, the mapper's own is used, or a hash.",
    ),
    input: pathsField(
      "input",
      "Inputs",
      places(datasets),
      query.getAll("input"),
      "Files of yours, dataset://NAME/PATH or job://ID. A path may be a glob.",
    ),
    file: pathsField(
      "file",
      "Side files",
      places(datasets),
      [],
      "Guests may read each under its own name.",
    ),
  };
  const name = h("input", { id: "name", maxlength: 200, autocomplete: "off" });
  const output = h("input", {
    id: "output",
    list: "output-choices",
    placeholder: "Kept on the server",
    autocomplete: "off",
  });
  const others = flagFields(
    flags.filter((flag) => !OWN_FIELDS.includes(flag.name)),
    session.limits,
  );
  const alert = h("div", { tabindex: -1 });
  const status = h("span", { class: "muted", role: "status" });
  const submit = h("button", { class: "primary" }, "Submit job");
  const send = submitter(session, signal, (text) => fill(status, text));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    fill(alert);
    try {
      const values = Object.entries(own).map(([flag, control]) => [flag, control.value()]);
      const job = await send(name.value.trim(), {
        ...Object.fromEntries(values),
        output: output.value.trim(),
        ...others.values(),
      });
      navigate(["jobs", job.id]);
    } catch (error) {
      fill(alert, problem(error));
      fill(status);
      submit.disabled = false;
      alert.focus();
    }
  }

  const outputField = field(
    "Output",
    output,
    [output, suggestions(output, writable)],
    "Optional: a new folder in a writable dataset.",
  );
  return h(
    "form",
    { class: "submit", onsubmit },
    section("Data", h("div", { class: "fields" }, own.input.element, own.file.element)),
    section(
      "Code",
      h(
        "div",
        { class: "fields" },
        own.mapper.element,
        own.reducer.element,
        own.combiner.element,
        own.partitioner.element,
      ),
    ),
    section(
      "Job",
      h(
        "div",
        { class: "fields" },
        field("Name", name, name, "Optional: what the list of jobs calls it."),
        writable.length > 0 && outputField,
      ),
    ),
    section("Flags", others.element),
    h("div", { class: "send" }, alert, h("div", { class: "row" }, submit, status)),
  );
}
