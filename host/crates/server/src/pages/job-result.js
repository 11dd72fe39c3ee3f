// The files of a job's result, and a preview of one.

import { linkUrl } from "./api.js";
import { fill, h, href } from "./dom.js";
import { size } from "./format.js";
import { pagedList } from "./paged.js";
import { preview } from "./preview.js";
import { awaited, empty, table } from "./widgets.js";

/**
 * @param {JobDetail} job
 * @param {Route} route
 */
export function resultPanel(job, { session, signal }) {
  if (!job.ended) return empty("No result yet", "It appears here when the job has succeeded.");
  if (job.state !== "succeeded")
    return empty("No result", `The job ${job.state === "failed" ? "failed" : "was cancelled"}.`);
  if (job.output.startsWith("dataset://")) {
    const [name, ...path] = job.output.slice("dataset://".length).split("/");
    const link = h(
      "a",
      { href: href(["datasets", name], { path: path.filter(Boolean).join("/") }) },
      job.output,
    );
    return empty("The result is in a dataset", link);
  }
  if (job.removed) return empty("The result was removed");

  const shown = h("section", { class: "preview", "aria-label": "Preview" });
  /** @param {StoredFile} file */
  const parts = (file) => ["jobs", job.id, "files", ...file.name.split("/")];
  let chosen = "";

  /** @param {StoredFile} file */
  function choose(file) {
    chosen = file.name;
    const format = job.printed ? job.flags["output-format"]?.at(-1) : undefined;
    fill(
      shown,
      h("h2", {}, file.name),
      awaited(signal, () => preview(parts(file), file, format, signal)),
    );
    for (const control of list.element.querySelectorAll("button[value]")) {
      control.ariaPressed = String(control.getAttribute("value") === chosen);
    }
  }

  /** @param {StoredFile} file */
  function name(file) {
    function onclick() {
      choose(file);
      shown.scrollIntoView({ block: "nearest" });
    }
    return h(
      "button",
      {
        type: "button",
        class: "link",
        value: file.name,
        "aria-pressed": String(file.name === chosen),
        onclick,
      },
      file.name,
    );
  }

  /** @param {StoredFile} file */
  function download(file) {
    return h(
      "a",
      { href: linkUrl(parts(file)), download: true, "aria-label": `Download ${file.name}` },
      "Download",
    );
  }

  /** @param {StoredFile[]} files */
  function render(files) {
    const filled = files.filter((file) => file.bytes);
    if (!chosen) choose(filled.find((file) => !file.name.startsWith("_")) ?? filled[0] ?? files[0]);
    return table(
      "Files",
      [
        { title: "File", cell: name, kind: "grow" },
        { title: "Size", cell: (file) => size(file.bytes ?? 0), kind: "number" },
        { title: "", cell: download },
      ],
      files,
    );
  }

  const list = pagedList({
    parts: ["jobs", job.id, "files"],
    query: () => ({ limit: 10 }),
    render,
    none: () => empty("The result has no files"),
    signal,
  });
  const reuse =
    session.tenant === job.tenant &&
    h("a", { class: "button", href: href(["submit"], { input: job.output }) }, "Use as input");
  return [
    h("div", { class: "toolbar spread" }, h("code", {}, job.output), reuse),
    list.element,
    shown,
  ];
}
