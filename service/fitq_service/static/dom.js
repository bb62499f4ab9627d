// Building elements. Text is only ever appended as text, so no name or message can become markup.

const DIGITS = 5;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

export const button = (text, onclick) => element("button", { type: "button", onclick }, text);

const TITLES = { cv: "Cross-validation", gcv: "GCV", monte_carlo: "Monte Carlo" };

export const capitalised = (name) => TITLES[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function shown(value) {
  if (value === null || value === undefined) return "–";
  if (value instanceof Node) return value;
  if (Array.isArray(value)) return value.map(shown).join(", ");
  if (typeof value !== "number") return typeof value === "object" ? JSON.stringify(value) : String(value);
  if (Number.isSafeInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(DIGITS));
  return Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
}

/** A table of objects, with a column for each of their keys. */
export function table(label, rows) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  const classes = names.map((name) => (rows.some((row) => typeof row[name] === "number") ? "number" : ""));
  const line = (tag, cell) =>
    element("tr", {}, names.map((name, place) => element(tag, { className: classes[place] }, cell(name))));
  const body = element("tbody", {}, rows.map((row) => line("td", (name) => shown(row[name]))));
  const whole = element("table", { ariaLabel: label }, element("thead", {}, line("th", String)), body);
  return element("div", { className: "scroll", tabIndex: 0, role: "group", ariaLabel: label }, whole);
}

/** The table of the `first` rows, and a button for all of them. */
export function shortTable(label, rows, first) {
  const holder = element("div", {}, table(label, first));
  const showAll = () => {
    holder.replaceChildren(table(label, rows));
    holder.firstChild.focus();
  };
  if (first.length < rows.length) holder.append(button(`Show all ${rows.length}`, showAll));
  return holder;
}

export function pairs(values) {
  const pair = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, shown(value)));
  return element("dl", {}, Object.entries(values).map(pair));
}

export const warnings = (notices) =>
  notices.map(({ code, detail }) => element("p", { className: "warning" }, element("b", {}, code), ": ", detail));

export const problem = (text) => element("p", { className: "problem" }, text);

/** Run an action, and show in `place` why it failed if it does. */
export async function attempt(place, action) {
  place.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") place.replaceChildren(problem(error.message));
  }
}

export function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Show a command, selected. Browsers give the clipboard only to pages on HTTPS or loopback. */
export function offerCommand(place, command) {
  const box = element("textarea", { readOnly: true, rows: 6, value: command, ariaLabel: "The request as curl" });
  const note = element("small", { role: "status" }, "Selected, ready to copy.");
  place.replaceChildren(box, note);
  box.select();
  navigator.clipboard?.writeText(command).then(() => note.replaceChildren("Copied."), console.info);
}
