// Calling the service, with the key if it needs one. Addresses are relative, so a proxy may add a prefix.

import { byId, problem } from "./dom.js";

// Kept for this tab alone, and gone when it closes.
const KEY = "fitq-key";

export class Refusal extends Error {
  constructor(status, { detail, errors = [] }) {
    const lines = errors.map(({ pointer, detail }) => (pointer ? `${pointer.slice(1)}: ${detail}` : detail));
    super(lines.join("; ") || detail);
    Object.assign(this, { status, pointer: errors[0]?.pointer });
  }
}

let asking = null;

/** Resolves once a key has been typed. Calls that wait together share one question. */
export function askForKey(why) {
  asking ??= new Promise((resolve) => {
    const form = byId("key-form");
    byId("key-problem").replaceChildren(why ? problem(why) : "");
    form.hidden = false;
    byId("key").focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, byId("key").value.trim());
      form.reset();
      form.hidden = true;
      asking = null;
      resolve();
    };
  });
  return asking;
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export async function send(path, options = {}) {
  const headers = { ...options.headers, ...(hasKey() && { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` }) };
  const reply = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service does not answer. Is it running?");
  });
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => ({ detail: `The answer was ${reply.status} ${reply.statusText}.` }));
  if (reply.status !== 401) throw new Refusal(reply.status, said);
  await askForKey(hasKey() && said.detail);
  return send(path, options);
}

export const call = async (path, options) => (await send(path, options)).json();

export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

export const cancel = (job) => call(`${jobPath(job.id)}/cancel`, { method: "POST" });

export const hasEnded = (job) => !["queued", "running"].includes(job.status);

export const submit = (request) =>
  call("v1/jobs", { method: "POST", body: JSON.stringify(request), headers: { "Content-Type": "application/json" } });

export function uploadFile(file, parameters, signal) {
  const body = new FormData();
  body.append("file", file);
  return call(`v1/datasets?${new URLSearchParams(parameters)}`, { method: "POST", body, signal });
}

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function asCurl(request) {
  return [
    `curl -s ${forShell(new URL("v1/jobs", location).href)}`,
    ...(hasKey() ? ['-H "Authorization: Bearer $FITQ_API_KEY"'] : []),
    "-H 'Prefer: wait=60' -H 'Content-Type: application/json'",
    `--data-binary ${forShell(JSON.stringify(request))}`,
  ].join(" \\\n  ");
}
