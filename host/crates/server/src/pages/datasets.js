// The datasets that a user may read, with their folders and files.

import { call, hasCode, linkUrl } from "./api.js";
import { fill, h, href } from "./dom.js";
import { size } from "./format.js";
import { pagedList } from "./paged.js";
import { preview } from "./preview.js";
import { awaited, card, empty, heading, table } from "./widgets.js";

/** @param {Route} route */
export function datasetsView(route) {
  return route.id ? placeView(route) : listView(route);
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

/**
 * @param {string} dataset
 * @param {string[]} path
 */
function browse(dataset, path) {
  return href(["datasets", dataset], { path: path.join("/") });
}

/**
 * @param {string} dataset
 * @param {string[]} path
 */
function use(dataset, path) {
  return href(["submit"], { input: `dataset://${[dataset, ...path].join("/")}` });
}

/**
 * A folder or a file. Only the server can tell which one a path names.
 * @param {Route} route
 */
function placeView(route) {
  const { session, id, query, signal } = route;
  const path = (query.get("path") ?? "").split("/").filter(Boolean);
  const [owner, joined] = [["datasets", id], path.join("/")];
  const actions = h("div", { class: "row" });

  async function load() {
    const isFolder = await call("GET", [...owner, "files"], {
      query: { path: joined, limit: 1 },
      signal,
    }).then(
      () => true,
      (error) => (hasCode(error, "conflict") ? false : Promise.reject(error)),
    );
    const [url, label] = isFolder
      ? [linkUrl([...owner, "archive"], { path: joined }), "Download as zip"]
      : [linkUrl([...owner, "files", ...path]), "Download"];
    const reuse = `Use ${isFolder ? "folder " : ""}as input`;
    fill(
      actions,
      h("a", { class: "button", href: url, download: true }, label),
      session.tenant && h("a", { class: "button", href: use(id, path) }, reuse),
    );
    return [
      isFolder && card(folderList(route, path)),
      h(
        "section",
        { class: "card preview", "aria-label": "Preview" },
        isFolder && h("div", { class: "toolbar" }, h("h2", {}, "First rows")),
        preview(owner, joined, signal),
      ),
    ];
  }

  const trail = [id, ...path];
  const parents = trail
    .slice(0, -1)
    .map((name, depth) => [" / ", h("a", { href: browse(id, path.slice(0, depth)) }, name)]);
  return [
    h(
      "nav",
      { class: "back", "aria-label": "Folders above" },
      h("a", { href: href(["datasets"]) }, "Datasets"),
      parents,
      " /",
    ),
    heading(trail[trail.length - 1], actions),
    awaited(signal, load),
  ];
}

/**
 * @param {Route} route
 * @param {string[]} folders
 */
function folderList({ session, id, signal }, folders) {
  /** @type {Column<StoredFile>[]} */
  const columns = [
    {
      title: "Name",
      cell: ({ name, bytes }) =>
        bytes === null
          ? h("a", { class: "name", href: browse(id, [...folders, name]) }, `${name}/`)
          : h("a", { href: browse(id, [...folders, name]) }, name),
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
          { href: use(id, [...folders, name]), "aria-label": `Use as input: ${name}` },
          "Use as input",
        ),
    });
  }
  return pagedList({
    parts: ["datasets", id, "files"],
    query: () => ({ path: folders.join("/"), limit: 100 }),
    render: (/** @type {StoredFile[]} */ files) => table("Files", columns, files),
    none: () => empty("This folder is empty"),
    signal,
  }).element;
}
