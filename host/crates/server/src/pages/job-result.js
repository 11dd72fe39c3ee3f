// A job's result: its first rows, its files, and their downloads.

import { linkUrl } from "./api.js";
import { fill, h, href } from "./dom.js";
import { counted, size } from "./format.js";
import { pagedList } from "./paged.js";
import { preview } from "./preview.js";
import { button, empty, table } from "./widgets.js";

/**
 * @param {JobDetail} job
 * @param {Route} route
 */
export function resultPanel(job, { session, signal }) {
  if (!job.ended) return empty("No result yet", "It appears here when the job has succeeded.");
  if (job.state !== "succeeded")
    return empty("No result", `The job ${job.state === "failed" ? "failed" : "was cancelled"}.`);
  const isKept = job.output.startsWith("job://");
  if (job.removed && isKept) return empty("The result was removed");

  const owner = ["jobs", job.id];
  const shown = h("section", { class: "preview", "aria-label": "Preview" });
  const total = h("div", { class: "note" });
  const actions = h("div", { class: "row" });

  /** @param {string} path A file's name, or nothing for the whole result. */
  function show(path) {
    const title = h("h2", { tabindex: -1 }, path || "First rows");
    const back = path && button("Show the whole result", () => show("").focus(), "link");
    fill(shown, h("div", { class: "toolbar spread" }, title, back), preview(owner, path, signal));
    return title;
  }

  /** @type {Column<StoredFile>[]} */
  const columns = [
    {
      title: "File",
      cell: ({ name, bytes }) => (bytes ? button(name, () => show(name).focus(), "link") : name),
      kind: "grow",
    },
    { title: "Size", cell: ({ bytes }) => size(bytes ?? 0), kind: "number" },
    {
      title: "",
      cell: ({ name }) => {
        const url = linkUrl([...owner, "files", ...name.split("/")]);
        return h("a", { href: url, download: true, "aria-label": `Download ${name}` }, "Download");
      },
    },
  ];

  /**
   * @param {StoredFile[]} files
   * @param {ResultPage} page
   */
  function render(files, { total_files, total_bytes }) {
    if (!shown.hasChildNodes()) {
      show("");
      const now = !isKept && ", as the dataset has them now";
      fill(total, `${counted(total_files, "file")}, ${size(total_bytes)}`, now);
      const url = linkUrl([...owner, "archive"]);
      const reuse = href(["submit"], { input: job.output });
      fill(
        actions,
        h("a", { class: "button", href: url, download: true }, "Download all as zip"),
        session.tenant === job.tenant && h("a", { class: "button", href: reuse }, "Use as input"),
      );
    }
    return table("Files", columns, files);
  }

  const list = pagedList({
    parts: [...owner, "files"],
    query: () => ({ limit: 10 }),
    render,
    none: () => empty("The result has no files"),
    signal,
  });
  const place = h("div", {}, isKept ? h("code", {}, job.output) : datasetLink(job.output), total);
  return [h("div", { class: "toolbar spread" }, place, actions), shown, list.element];
}

/** @param {string} output */
function datasetLink(output) {
  const [name, ...path] = output.slice("dataset://".length).split("/").filter(Boolean);
  return h("a", { href: href(["datasets", name], { path: path.join("/") }) }, output);
}
