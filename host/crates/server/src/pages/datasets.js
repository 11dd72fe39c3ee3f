// The datasets that a user may read, and their folders.

import { h, href } from "./dom.js";
import { size } from "./format.js";
import { pagedList } from "./paged.js";
import { card, empty, heading, table } from "./widgets.js";

/** @param {Route} route */
export function datasetsView(route) {
  return route.id ? folderView(route) : listView(route);
}

/** @param {Route} route */
function listView({ signal }) {
  /** @type {Column<Dataset>[]} */
  const columns = [
    {
      title: "Dataset",
      cell: ({ name }) => h("a", { class: "name", href: href(["datasets", name]) }, name),
      kind: "grow",
    },
    { title: "Path", cell: ({ name }) => h("code", {}, `dataset://${name}`), kind: "wide muted" },
    { title: "Access", cell: ({ writable }) => (writable ? "Read and write" : "Read only") },
  ];
  const list = pagedList({
    parts: ["datasets"],
    render: (/** @type {Dataset[]} */ datasets) => table("Datasets", columns, datasets),
    none: () =>
      empty(
        "No datasets",
        "The operator gives them to tenants in the server's configuration. A job can also read files that you upload.",
      ),
    signal,
  });
  return [heading("Datasets"), card(list.element)];
}

/** @param {Route} route */
function folderView({ session, id, query, signal }) {
  const folders = (query.get("path") ?? "").split("/").filter(Boolean);
  /** @param {string[]} path */
  const browse = (path) => href(["datasets", id], { path: path.join("/") });
  /** @param {string[]} path */
  const use = (path) => href(["submit"], { input: `dataset://${[id, ...path].join("/")}` });

  /** @type {Column<StoredFile>[]} */
  const columns = [
    {
      title: "Name",
      cell: ({ name, bytes }) =>
        bytes === null
          ? h("a", { class: "name", href: browse([...folders, name]) }, `${name}/`)
          : name,
      kind: "grow",
    },
    { title: "Size", cell: ({ bytes }) => (bytes === null ? "–" : size(bytes)), kind: "number" },
  ];
  if (session.tenant) {
    columns.push({
      title: "",
      cell: ({ name }) =>
        h(
          "a",
          { href: use([...folders, name]), "aria-label": `Use as input: ${name}` },
          "Use as input",
        ),
    });
  }
  const list = pagedList({
    parts: ["datasets", id, "files"],
    query: () => ({ path: folders.join("/"), limit: 100 }),
    render: (/** @type {StoredFile[]} */ files) => table("Files", columns, files),
    none: () => empty("This folder is empty"),
    signal,
  });

  const trail = [id, ...folders];
  const parents = trail
    .slice(0, -1)
    .map((name, depth) => [" / ", h("a", { href: browse(folders.slice(0, depth)) }, name)]);
  return [
    h(
      "nav",
      { class: "back", "aria-label": "Folders above" },
      h("a", { href: href(["datasets"]) }, "Datasets"),
      parents,
      " /",
    ),
    heading(
      trail[trail.length - 1],
      session.tenant && h("a", { class: "button", href: use(folders) }, "Use folder as input"),
    ),
    card(list.element),
  ];
}
