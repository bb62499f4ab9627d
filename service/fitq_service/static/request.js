// The form for a job on the current table.

import { asCurl, submit } from "./api.js";
import { attempt, byId, capitalised, element, offerCommand } from "./dom.js";
import { field, fieldsOf, folded, pointAt, valuesOf } from "./editors.js";
import { tagOf, tasks } from "./schema.js";

// In this order above the fold, where a task has them.
const PROMINENT = ["response", "predictors", "model", "models", "repetitions", "vary", "cv", "measure"];
// Options of the job rather than of its mathematics.
const LAST = ["labels", "time_limit", "retention", "webhook"];

/** Builds the fields, and returns a function that reads them. */
function build(columns) {
  const all = tasks().filter((task) => "response" in task.properties);
  const select = element("select", { id: "task" }, all.map((task) => new Option(capitalised(tagOf(task)))));
  const label = element("label", { className: "name", htmlFor: "task" }, "Task");
  const [about, prominent, others] = [element("small"), element("div"), element("div")];
  const task = element("div", { className: "field" }, label, about, select);
  byId("request-fields").replaceChildren(task, prominent, folded("More options", others));

  // Tasks share their like fields, so that a change of task keeps what was chosen.
  const shared = new Map();
  const sharedField = (schema, place) => {
    const key = JSON.stringify([place.name, schema]);
    if (!shared.has(key)) shared.set(key, field(schema, place));
    return shared.get(key);
  };
  let fields;
  select.onchange = () => {
    const schema = all[select.selectedIndex];
    fields = fieldsOf(schema, { pointer: "", columns }, sharedField);
    const nodes = (names) => names.map((name) => fields.get(name)?.node).filter(Boolean);
    about.textContent = schema.description ?? "";
    prominent.replaceChildren(...nodes(PROMINENT));
    const rest = [...fields.keys()].filter((name) => !PROMINENT.includes(name) && !LAST.includes(name));
    others.replaceChildren(...nodes([...rest, ...LAST]));
  };
  select.onchange();
  return () => valuesOf(fields);
}

/** Calls `onJob` with each job that is accepted. Returns the function that sets the table. */
export function offerRequests(onJob) {
  const form = byId("request-form");
  let dataset, builtFor, read, sending;
  const request = () => ({ data: { dataset: dataset.id }, ...read() });

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (sending) return;
    sending = true;
    await attempt(byId("request-problem"), async () => {
      pointAt(form, null);
      const job = await submit(request()).catch((error) => {
        pointAt(form, error.pointer);
        throw error;
      });
      onJob(job);
    });
    sending = false;
  };
  form.oninput = () => byId("request-command").replaceChildren();
  byId("request-curl").onclick = () => offerCommand(byId("request-command"), asCurl(request()));

  return (chosen) => {
    dataset = chosen;
    byId("request").hidden = !dataset;
    for (const id of ["request-problem", "request-command"]) byId(id).replaceChildren();
    const columns = dataset?.columns.map((column) => column.name);
    if (!columns || JSON.stringify(columns) === builtFor) return;
    builtFor = JSON.stringify(columns);
    read = build(columns);
  };
}
