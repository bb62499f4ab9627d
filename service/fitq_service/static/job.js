// Following one job until it ends.

import { asCurl, call, cancel, hasEnded, jobPath } from "./api.js";
import { attempt, button, byId, offerCommand, problem, save } from "./dom.js";
import { asCsv, predictionForm } from "./predict.js";
import { resultView } from "./result.js";

const PAUSE_MILLISECONDS = 2000;

const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));

let following;

export function titleOf({ task, spec }) {
  const model = spec.model?.kind ?? Object.keys(spec.models ?? {}).join(", ");
  const fit = spec.response === undefined ? `from ${spec.fit}` : `${model} for ${spec.response}`;
  return task === "fit" ? fit : `${task.replace("_", " ")}: ${fit}`;
}

function statusOf(job) {
  const { done, total } = job.progress;
  if (!hasEnded(job)) return total > 1 ? `${job.status}: ${done} of ${total}` : job.status;
  const seconds = (new Date(job.finished_at) - new Date(job.started_at)) / 1000;
  return job.started_at ? `${job.status} after ${seconds} s` : job.status;
}

function actions(job) {
  const copying = button("Copy as curl", () => offerCommand(byId("job-command"), asCurl(job.spec)));
  if (!hasEnded(job)) return [button("Cancel", () => attempt(byId("job-problem"), () => cancel(job))), copying];
  const saving = (label, text, ending) => button(label, () => save(new Blob([text()]), `${job.id}.${ending}`));
  const predictions = job.result?.predictions;
  const csv = predictions ? [saving("Save predictions", () => asCsv(predictions), "csv")] : [];
  return [...csv, saving("Save JSON", () => JSON.stringify(job), "json"), copying];
}

function show(job, signal) {
  const { done, total } = job.progress;
  const [bar, buttons] = [byId("job-progress"), byId("job-actions")];
  byId("job-title").textContent = titleOf(job);
  byId("job-status").textContent = statusOf(job);
  bar.hidden = hasEnded(job);
  if (total > 1) bar.value = done / total;
  else bar.removeAttribute("value");
  if (hasEnded(job) || !buttons.firstChild) {
    if (buttons.contains(document.activeElement)) byId("job-title").focus();
    buttons.replaceChildren(...actions(job));
  }
  if (job.error) byId("job-problem").replaceChildren(problem(`${job.error.code}: ${job.error.detail}`));
  if (job.result) byId("job-result").replaceChildren(resultView(job, signal));
  if (job.result && job.task === "fit") byId("job-result").prepend(predictionForm(job));
}

async function followWebhook(job, signal) {
  for (let { webhook } = job; webhook; { webhook } = await poll(job.id, 0, signal)) {
    const last = webhook.outcome ? ` (attempt ${webhook.attempts}: ${webhook.outcome})` : "";
    byId("job-webhook").textContent = `Webhook ${webhook.status}${last}`;
    if (webhook.status !== "pending") return;
    await pause();
  }
}

/** The job stays safe through a restart of the service, so only a refusal of the call itself ends the wait. */
async function poll(id, seconds, signal) {
  for (let missed = false; ; missed = true) {
    try {
      const job = await call(jobPath(id), { headers: { Prefer: `wait=${seconds}` }, signal });
      if (missed) byId("job-problem").replaceChildren();
      return job;
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      byId("job-problem").replaceChildren(problem(`${error.message} Trying again…`));
      await pause();
    }
  }
}

/** Show this job in place of any other, or none if `id` is null. Calls `onChange` when its status changes. */
export function follow(id, onChange) {
  following?.abort();
  const { signal } = (following = new AbortController());
  for (const part of ["status", "actions", "command", "webhook", "result"]) byId(`job-${part}`).replaceChildren();
  byId("job").hidden = id === null;
  if (id === null) return;
  byId("job-progress").hidden = true;
  byId("job-title").textContent = id;
  byId("job-title").focus();
  attempt(byId("job-problem"), async () => {
    let job;
    do {
      const before = job?.status;
      job = await poll(id, job ? 1 : 0, signal);
      show(job, signal);
      if (job.status !== before) onChange();
    } while (!hasEnded(job));
    await followWebhook(job, signal);
  });
}
