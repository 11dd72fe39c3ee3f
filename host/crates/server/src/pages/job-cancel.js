// Cancels a job, asks again until the server answers, and says what came of it.

import { call, hasCode, PATIENCE } from "./api.js";
import { h, refresh } from "./dom.js";
import { sentence } from "./format.js";
import { confirm, notice } from "./widgets.js";

const RETRY_MILLISECONDS = 1000;
const PASSING = ["unreachable", "unavailable", "rate"];
const STAGES = {
  sent: "Asking the server to cancel the job…",
  unanswered:
    "The server has not answered, so the job may still run. This page keeps asking it to cancel.",
  confirmed: "The job is stopping…",
};

/**
 * @param {JobDetail} job
 * @param {AbortSignal} signal
 * @param {(job: JobDetail) => void} update
 */
export function canceller(job, signal, update) {
  const element = h("div", { role: "status", "aria-label": "Cancellation" });
  /** @type {keyof typeof STAGES | null} */
  let stage = null;

  function message() {
    if (job.state === "cancelled") return notice("", sentence(job.error ?? "it was cancelled"));
    if (!stage) return null;
    if (job.ended) return notice("warning", `The job ${job.state} before it could be cancelled.`);
    return notice(stage === "unanswered" ? "warning" : "", STAGES[stage]);
  }

  /** @param {JobDetail} [latest] */
  function draw(latest = job) {
    job = latest;
    refresh(element, message());
  }

  /** @param {typeof stage} next */
  function enter(next) {
    stage = next;
    draw();
  }

  async function cancel() {
    const question = () =>
      confirm("Cancel this job?", "It stops and leaves no result.", "Cancel the job");
    if (stage || !(await question())) return;
    enter("sent");
    while (!signal.aborted && !job.ended) {
      try {
        update(await call("POST", ["jobs", job.id, "cancel"], { signal, timeout: PATIENCE }));
        return enter("confirmed");
      } catch (error) {
        const mayPass = PASSING.some((code) => hasCode(error, code));
        enter(mayPass ? "unanswered" : null);
        if (!mayPass) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      }
    }
  }

  return { element, cancel, draw };
}
