// Restores the session, and shows the view that the address's hash names.
/* global document, window, location, HTMLElement */

import { call, credentials, CSRF, hasCode, PATIENCE, request } from "./api.js";
import { auditView } from "./audit.js";
import { datasetsView } from "./datasets.js";
import { fill, h, href } from "./dom.js";
import { downloadClicked } from "./download.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { mayLeave } from "./leaving.js";
import { queueView } from "./queue.js";
import { signInView } from "./sign-in.js";
import { submitView } from "./submit.js";
import { usageView } from "./usage.js";
import { button, card, empty, heading, loading, problem } from "./widgets.js";

/** @type {{path: string, title: string, view: (route: Route) => Child, needs?: "tenant" | "operator"}[]} */
const SECTIONS = [
  { path: "jobs", title: "Jobs", view: (route) => (route.id ? jobView(route) : jobsView(route)) },
  { path: "submit", title: "Submit", view: submitView, needs: "tenant" },
  { path: "datasets", title: "Datasets", view: datasetsView },
  { path: "queue", title: "Queue", view: queueView, needs: "operator" },
  { path: "usage", title: "Usage", view: usageView },
  { path: "audit", title: "Audit", view: auditView, needs: "operator" },
];

const REFUSALS = {
  tenant: "This token has no tenant, so it cannot submit jobs.",
  operator: "This page needs an operator's token.",
};

/** @type {Session | null} */
let session = null;
let currentView = new AbortController();
let isChecking = false;
/** It shows the failure of something that belongs to no view. */
const alert = h("div");

/** @param {Session} started */
function enter(started) {
  session = started;
  if (started.csrf) {
    credentials.csrf = started.csrf;
    localStorage.setItem(CSRF, started.csrf);
  }
  credentials.linkKey = started.link_key ?? "";
  route();
}

/** @param {string} [reason] */
function leave(reason) {
  session = null;
  credentials.linkKey = "";
  currentView.abort();
  fill(document.body, signInView(enter, reason));
  document.querySelector("input")?.focus();
}

/** @param {unknown} error */
function report(error) {
  fill(alert, problem(error));
  alert.scrollIntoView({ block: "nearest" });
}

async function signOut() {
  if (!(await mayLeave())) return;
  try {
    await request("DELETE", ["session"], { timeout: PATIENCE });
    localStorage.removeItem(CSRF);
    leave();
  } catch (error) {
    report(error);
  }
}

/**
 * @param {Session} user
 * @param {string} current
 */
function navigation(user, current) {
  const links = SECTIONS.filter(({ needs }) => !needs || user[needs]).map(({ path, title }) =>
    h("a", { href: href([path]), "aria-current": path === current && "page" }, title),
  );
  const who = [user.tenant, user.operator && "operator"].filter(Boolean).join(" · ");
  return h(
    "header",
    {},
    h(
      "a",
      { class: "brand", href: href(["jobs"]) },
      h("img", { src: "/pages/icon.svg", alt: "" }),
      "mrhost",
    ),
    h("nav", { "aria-label": "Sections" }, links),
    h("div", { class: "account" }, h("span", {}, who), button("Sign out", signOut, "quiet")),
  );
}

/** The hash's path in parts, or null if it is not one of ours. */
function parseHash() {
  const [path, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  try {
    const [section, id = "", ...rest] = path.split("/").map(decodeURIComponent);
    return rest.length > 0
      ? null
      : { section: section || "jobs", id, query: new URLSearchParams(search.join("?")) };
  } catch {
    return null;
  }
}

function route() {
  if (!session) return;
  currentView.abort();
  currentView = new AbortController();
  const place = parseHash();
  const section = SECTIONS.find(({ path }) => path === place?.section);
  const back = h("a", { href: href(["jobs"]) }, "Go to the jobs");
  let content;
  if (!place || !section)
    content = [heading("Not found"), card(empty("There is no such page.", back))];
  else if (section.needs && !session[section.needs])
    content = [heading(section.title), card(empty(REFUSALS[section.needs], back))];
  else
    content = section.view({
      session,
      id: place.id,
      query: place.query,
      signal: currentView.signal,
    });

  fill(alert);
  fill(document.body, navigation(session, section?.path ?? ""), h("main", {}, alert, content));
  window.scrollTo(0, 0);
  document.querySelector("h1")?.focus({ preventScroll: true });
}

/** Shows the browser's latest session, whichever tab began it. */
async function restore() {
  session = null;
  currentView.abort();
  currentView = new AbortController();
  const { signal } = currentView;
  credentials.csrf = localStorage.getItem(CSRF) ?? "";
  fill(document.body, h("main", {}, loading()));
  try {
    enter(await call("GET", ["session"], { signal, timeout: PATIENCE }));
  } catch (error) {
    if (signal.aborted) return;
    if (hasCode(error, "unauthorized") || hasCode(error, "forbidden")) leave();
    else fill(document.body, h("main", {}, problem(error, restore)));
  }
}

credentials.onExpired = () => {
  if (session) leave("Your session has ended. Sign in again to go on.");
};
// A tab that was asleep may have missed that another has signed in.
credentials.onForbidden = async () => {
  if (!session || isChecking) return;
  isChecking = true;
  await request("GET", ["session"]).catch((error) => {
    if (hasCode(error, "forbidden")) restore();
  });
  isChecking = false;
};
window.addEventListener("hashchange", route);
// Another tab has signed in or out.
window.addEventListener("storage", ({ key }) => (key === CSRF || key === null) && restore());
document.addEventListener("click", (event) => downloadClicked(event).catch(report));
document.addEventListener("keydown", (event) => {
  const isTyping =
    event.target instanceof HTMLElement && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const box = [...document.querySelectorAll("input")].find(
    (input) => input.type === "search" && input.offsetParent,
  );
  if (!box) return;
  event.preventDefault();
  box.focus();
  box.select();
});
restore();
