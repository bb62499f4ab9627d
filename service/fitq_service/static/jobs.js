// The list of jobs, a page at a time.

import { call, cancel, hasEnded } from "./api.js";
import { attempt, button, byId, element, table } from "./dom.js";
import { titleOf } from "./job.js";
import { alternatives, querySchema } from "./schema.js";

const PAGE = 10;
const REFRESH_MILLISECONDS = 2000;

/** Returns the function that loads the list again. */
export function listJobs() {
  const [filter, list] = [byId("jobs-status"), byId("jobs-list")];
  const statuses = alternatives(querySchema("get", "/v1/jobs").properties.status).filter((each) => each.const);
  filter.append(new Option("any", ""), ...statuses.map((each) => new Option(each.const)));
  let cursors = [];
  let page, listed, timer, loading;

  function row(job) {
    const stop = () => attempt(byId("jobs-problem"), () => cancel(job).then(refresh));
    const stopping = Object.assign(button("Cancel", stop), { id: `cancel-${job.id}`, ariaLabel: `Cancel ${titleOf(job)}` });
    return {
      job: element("a", { id: `open-${job.id}`, href: `#job=${job.id}` }, titleOf(job)),
      created: new Date(job.created_at).toLocaleString(),
      status: element("span", { className: job.status }, `${job.status} `, !hasEnded(job) && stopping),
    };
  }

  function show() {
    const state = JSON.stringify(page.items.map((job) => [job.id, job.status]));
    byId("jobs-newer").hidden = !cursors.length;
    byId("jobs-older").hidden = !page.next;
    if (state === listed) return;
    listed = state;
    const focused = list.contains(document.activeElement) && document.activeElement.id;
    list.replaceChildren(page.items.length ? table("Jobs", page.items.map(row)) : "No jobs.");
    if (focused) (byId(focused) ?? byId(focused.replace("cancel-", "open-")) ?? filter).focus();
  }

  const refresh = () =>
    attempt(byId("jobs-problem"), async () => {
      loading?.abort();
      loading = new AbortController();
      clearTimeout(timer);
      const query = Object.entries({ limit: PAGE, status: filter.value, cursor: cursors.at(-1) });
      const given = new URLSearchParams(query.filter(([, value]) => value));
      page = await call(`v1/jobs?${given}`, { signal: loading.signal });
      show();
      if (!page.items.every(hasEnded)) timer = setTimeout(refresh, REFRESH_MILLISECONDS);
    });

  const turnTo = (wanted) => {
    cursors = wanted;
    refresh();
  };
  filter.onchange = () => turnTo([]);
  byId("jobs-refresh").onclick = refresh;
  byId("jobs-newer").onclick = () => turnTo(cursors.slice(0, -1));
  byId("jobs-older").onclick = () => turnTo([...cursors, page.next]);
  return refresh;
}
