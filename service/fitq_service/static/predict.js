// Predicting a second file from a fit, as a job of its own, and saving predictions.

import { call, submit, uploadFile } from "./api.js";
import { attempt, element } from "./dom.js";
import { editor, fieldsOf, folded, valuesOf } from "./editors.js";
import { querySchema, tagOf, tasks } from "./schema.js";

const OPTIONS = ["interval", "level"];
// The upload parameters that say what cells mean, rather than how one file is laid out.
const MEANINGS = ["gap", "timezone"];

/** Those of the fit's own table, which the fit may have outlived. */
async function meaningsOf({ spec }) {
  const { read_as = {} } = await call(`v1/datasets/${encodeURIComponent(spec.data.dataset)}`).catch(() => ({}));
  return Object.fromEntries(Object.entries(read_as).filter(([name]) => MEANINGS.includes(name)));
}

export function predictionForm(fit) {
  const place = { pointer: "", columns: [] };
  const all = fieldsOf(tasks().find((task) => tagOf(task) === "predict"), place);
  const fields = new Map(OPTIONS.map((name) => [name, all.get(name)]));
  const reading = editor(querySchema("post", "/v1/datasets"), place);
  const file = element("input", { type: "file", required: true });
  const [trouble, go] = [element("div", { role: "alert" }), element("button", {}, "Predict")];
  const onsubmit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    await attempt(trouble, async () => {
      const { id } = await uploadFile(file.files[0], { ...(await meaningsOf(fit)), ...reading.value() });
      const job = await submit({ task: "predict", fit: fit.id, data: { dataset: id }, ...valuesOf(fields) });
      location.hash = `job=${job.id}`;
    });
    go.disabled = false;
  };
  const parts = [
    element("label", { className: "field" }, "A file with the fit's predictors ", file),
    ...Array.from(fields.values(), (each) => each.node),
    folded("Read this file differently", reading.node),
  ];
  return folded("Predict new rows", element("form", { onsubmit }, parts, trouble, go));
}

/** As `fitq predict` writes them. No cell is text, so none needs quotes. */
export function asCsv({ draws = [], ...lists }) {
  const columns = [...Object.entries(lists), ...draws.map((draw, place) => [`draw_${place + 1}`, draw])];
  const line = (_, place) => [place + 1, ...columns.map(([, list]) => list[place])];
  return [["row", ...columns.map(([name]) => name)], ...lists.mean.map(line)].map((cells) => `${cells}\n`).join("");
}
