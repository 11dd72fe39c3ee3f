// The foot of the form: it submits the job, shows how far that is, and can cancel it.

import { Problem } from "./api.js";
import { fill, h, navigate } from "./dom.js";
import { askBeforeLeaving } from "./leaving.js";
import { clearRemark, refuse } from "./submit-remarks.js";
import { submitter } from "./upload.js";
import { button, confirm, problem } from "./widgets.js";

function askToLeave() {
  const effect = "The job has not been submitted yet. The form keeps its values.";
  return confirm("Stop the upload and leave?", effect, "Leave", "Stay");
}

/**
 * @param {Route} route
 * @param {object} form
 * @param {() => Draft} form.draft
 * @param {(flag: string) => HTMLElement | undefined} form.fieldOf
 * @param {(job: JobDetail) => void} form.onSent
 * @param {() => void} form.clear
 */
export function sendBar({ session, signal }, { draft, fieldOf, onSent, clear }) {
  /** @type {AbortController | null} */
  let sending = null;
  /** @type {HTMLElement | undefined} */
  let refused;
  const alert = h("div", { tabindex: -1 });
  const bar = h("progress", { "aria-label": "Upload" });
  const status = h("p", { class: "muted", role: "status" });
  // It is never truly disabled, because that would drop the focus.
  const submit = h("button", { class: "primary" }, "Submit job");
  const cancel = button("Cancel", () => sending?.abort(), "danger");
  const reset = button("Clear", clear, "quiet");
  const send = submitter(session, report);

  /** @type {OnStatus} */
  function report(text, done) {
    fill(status, text);
    // A screen reader would otherwise read out every step of an upload.
    status.ariaBusy = String(Boolean(done));
    bar.value = done ?? 0;
    // Once the server is asked to take the job, only the job's own page can cancel it.
    if (done === undefined && cancel.matches(":focus")) submit.focus();
    bar.hidden = cancel.hidden = done === undefined;
    reset.hidden = sending !== null;
    submit.ariaDisabled = String(sending !== null);
  }

  /** @param {unknown} error */
  function explain(error) {
    refused = error instanceof Problem && error.flag ? fieldOf(error.flag) : undefined;
    if (refused) return refuse(refused, /** @type {Problem} */ (error));
    fill(alert, problem(error));
    alert.focus();
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    const attempt = (sending = new AbortController());
    const until = AbortSignal.any([signal, attempt.signal]);
    fill(alert);
    if (refused) clearRemark(refused);
    askBeforeLeaving(askToLeave, until);
    try {
      const job = await send(draft(), until);
      onSent(job);
      navigate(["jobs", job.id]);
    } catch (error) {
      sending = null;
      report(until.aborted ? "Cancelled. No job was submitted." : "");
      if (!until.aborted) explain(error);
    }
    attempt.abort();
  }

  report("");
  const row = h("div", { class: "row" }, submit, cancel, reset);
  return { element: h("div", { class: "send" }, alert, status, bar, row), onsubmit };
}
