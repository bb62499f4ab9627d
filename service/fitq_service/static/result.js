// A job's result: warnings, numbers, tables and plots. It goes by the shape of each part, so any kind is shown.

import { jobPath, send } from "./api.js";
import { attempt, button, capitalised, element, pairs, save, shortTable, warnings } from "./dom.js";

const FIRST_ROWS = 100;
const MOST_ROWS_WITH_ZEROS = 20;
const LEADING = ["summary", "ranking", "statistics", "coefficients"];
// Long lists, which the plots and the JSON show better.
const UNLISTED = new Set(["warnings", "plots", "path", "search", "cv", "residuals", "values", "fold_errors"]);

const isObject = (value) => value instanceof Object && !Array.isArray(value);

function listed(name, whole) {
  const rows = whole.map((row) => Object.fromEntries(Object.entries(row).filter(([key]) => !UNLISTED.has(key))));
  const nonzero = rows.length > MOST_ROWS_WITH_ZEROS ? rows.filter((row) => row.estimate !== 0) : rows;
  const zeros = rows.length - nonzero.length;
  const note = zeros > 0 && element("small", {}, `${zeros} of ${rows.length} are 0.`);
  return element("div", {}, note, shortTable(capitalised(name), rows, nonzero.slice(0, FIRST_ROWS)));
}

function firstRows(name, lists) {
  const columns = Object.entries(lists).filter(([, list]) => !Array.isArray(list[0]));
  const count = columns[0][1].length;
  const row = (_, place) => Object.fromEntries([["row", place + 1], ...columns.map(([key, list]) => [key, list[place]])]);
  const note = count > FIRST_ROWS && element("small", {}, `The first ${FIRST_ROWS} of ${count}. The JSON has all.`);
  return element("div", {}, note, listed(name, Array.from({ length: Math.min(count, FIRST_ROWS) }, row)));
}

function part(name, value) {
  const items = Object.values(value);
  if (Array.isArray(value)) return items.every(isObject) ? listed(name, value) : pairs({ [name]: value });
  if (items.every(Array.isArray)) return firstRows(name, value);
  if (!items.every(isObject)) return pairs(value);
  return listed(name, Object.entries(value).map(([key, row]) => ({ name: key, ...row })));
}

/** An image's own address cannot carry the key, so the plot is fetched. */
function plot(job, name, signal) {
  const drawn = async (format) => (await send(`${jobPath(job.id)}/plots/${name}.${format}`, { signal })).blob();
  const [image, trouble] = [element("img", { alt: `Plot: ${capitalised(name)}`, hidden: true }), element("div")];
  const saving = (format) => {
    const action = async () => save(await drawn(format), `${name}.${format}`);
    const ariaLabel = `Save ${name} as ${format.toUpperCase()}`;
    return Object.assign(button(format.toUpperCase(), () => attempt(trouble, action)), { ariaLabel });
  };
  const waiting = element("small", {}, "Drawing…");
  const load = async () => {
    Object.assign(image, { src: URL.createObjectURL(await drawn("svg")), hidden: false });
    signal.addEventListener("abort", () => URL.revokeObjectURL(image.src));
  };
  const node = element("figure", {}, waiting, image, trouble, element("figcaption", {}, name, saving("svg"), saving("png")));
  return { node, load: () => attempt(trouble, load).then(() => waiting.remove()) };
}

/** One at a time, so that a page takes only one of the processes that also answer predictions. */
async function loadInTurn(plots) {
  for (const { load } of plots) await load();
}

/** `signal` aborts when the result leaves the page. */
export function resultView(job, signal) {
  const { result } = job;
  const names = [...new Set([...LEADING, ...Object.keys(result)])].filter((name) => name in result && !UNLISTED.has(name));
  const section = (name) => [element("h3", {}, capitalised(name)), part(name, result[name])];
  const filled = names.filter((name) => result[name] instanceof Object && Object.keys(result[name]).length);
  const counts = names.filter((name) => name !== "kind" && typeof result[name] !== "object").map((name) => [name, result[name]]);
  const plots = (result.plots ?? []).map((name) => plot(job, name, signal));
  loadInTurn(plots);
  return element(
    "div",
    {},
    warnings(result.warnings ?? []),
    counts.length > 0 && pairs(Object.fromEntries(counts)),
    filled.flatMap(section),
    plots.length > 0 && [element("h3", {}, "Plots"), ...plots.map(({ node }) => node)],
  );
}
