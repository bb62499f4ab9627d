// Taking a file, and showing how the service read it.

import { uploadFile } from "./api.js";
import { attempt, byId, element, pairs, shortTable, shown, warnings } from "./dom.js";
import { editor } from "./editors.js";
import { querySchema } from "./schema.js";

const FIRST_COLUMNS = 200;
const FIRST_LEVELS = 4;
const DAY_MILLISECONDS = 86_400_000;

const asDate = (days) =>
  new Date(Math.round(days * DAY_MILLISECONDS)).toISOString().replace(/(T00:00:00)?\.000Z$/, "");

function valuesIn({ type, minimum, maximum, levels, distinct }) {
  if (Number.isFinite(minimum)) return [minimum, maximum].map(type === "date" ? asDate : shown).join(" to ");
  if (!levels) return `${distinct} different`;
  const more = levels.length - FIRST_LEVELS;
  return levels.slice(0, FIRST_LEVELS).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function facts(dataset) {
  const rows = dataset.columns.map((each) => ({
    column: each.name, type: each.type, missing: each.missing, values: valuesIn(each),
  }));
  const choices = Object.entries(dataset.read_as).map(([name, value]) => [name, JSON.stringify(value)]);
  const columns = shortTable("Columns", rows, rows.slice(0, FIRST_COLUMNS));
  const doubts = dataset.columns.filter((each) => each.doubt).map(({ name, doubt }) => ({ code: name, detail: doubt }));
  const notices = element("div", { className: "scroll" }, warnings([...dataset.warnings, ...doubts]));
  return element("div", {}, pairs(Object.fromEntries(choices)), notices, columns);
}

/** Calls `onDataset` with each table that is read, and with null while there is none. */
export function takeFiles(onDataset) {
  const reading = editor(querySchema("post", "/v1/datasets"), { pointer: "", columns: [] });
  byId("reading-fields").append(reading.node);
  let file, sending;

  const upload = () =>
    attempt(byId("table-problem"), async () => {
      sending?.abort();
      const { signal } = (sending = new AbortController());
      onDataset(null);
      byId("table-facts").replaceChildren();
      byId("table-status").textContent = `Reading ${file.name}…`;
      byId("reading").hidden = false;
      try {
        const dataset = await uploadFile(file, reading.value(), signal);
        const size = `${dataset.rows.toLocaleString("en")} rows, ${dataset.columns.length.toLocaleString("en")} columns`;
        byId("table-status").textContent = `${file.name}: ${size}`;
        byId("table-facts").replaceChildren(facts(dataset));
        onDataset(dataset);
      } catch (error) {
        if (signal.aborted) return;
        byId("table-status").textContent = `${file.name} was not read.`;
        byId("reading").open = true;
        throw error;
      }
    });

  function take(chosen) {
    if (!chosen) return;
    file = chosen;
    byId("reading-form").reset(); // one file's delimiter would misread the next
    byId("reading-form").querySelectorAll("select").forEach((select) => select.onchange?.());
    upload();
  }

  byId("file").onchange = ({ target }) => take(target.files[0]);
  // Otherwise choosing the same file again, after mending it, would be no change.
  byId("file").onclick = ({ target }) => (target.value = "");
  byId("reading-form").onsubmit = (event) => {
    event.preventDefault();
    upload();
  };
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      if (name !== "drop") return;
      byId("file").files = event.dataTransfer.files;
      take(event.dataTransfer.files[0]);
    });
  }
}
