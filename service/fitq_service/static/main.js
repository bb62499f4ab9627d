// Wiring the parts together. The address names the open job, so that it can be shared and reloaded.

import { askForKey, hasKey } from "./api.js";
import { attempt, byId } from "./dom.js";
import { follow } from "./job.js";
import { listJobs } from "./jobs.js";
import { offerRequests } from "./request.js";
import { loadDescription, needsKey } from "./schema.js";
import { takeFiles } from "./upload.js";

const main = document.querySelector("main");

attempt(byId("page-problem"), async () => {
  await loadDescription();
  if (needsKey() && !hasKey()) await askForKey();
  const refresh = listJobs();
  takeFiles(offerRequests((job) => (location.hash = `job=${job.id}`)));
  const open = () => follow(new URLSearchParams(location.hash.slice(1)).get("job"), refresh);
  addEventListener("hashchange", () => location.hash !== "#jobs" && open());
  main.hidden = false;
  open();
  refresh();
});
