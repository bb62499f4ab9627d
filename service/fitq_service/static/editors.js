// Form controls for any JSON schema. An editor is {node, value()}, and a value of undefined leaves the field out.
// Nothing is validated here: the service judges the request, and its message points at the field.

import { button, capitalised, element } from "./dom.js";
import { alternatives, resolved, tagOf } from "./schema.js";

// The schema calls these plain text, but they name columns.
const COLUMN_FIELDS = new Set([
  "response", "predictors", "exclude", "categorical", "weights", "group", "column", "time", "mixture", "terms", "mean",
]);
const COLUMN_KEYS = new Set(["where", "length_scale"]);
const MOST_TICKS = 40;
// With more columns than this, menus are slow to build and to use, so names are typed.
const MOST_IN_MENU = 500;
const TYPE_NAMES = {
  null: "none", integer: "a number", number: "a number", string: "text", array: "a list", object: "a value for each",
};

let made = 0;
const newId = () => `control-${++made}`;
const unlessEmpty = (list) => (list.length ? list : undefined);
const asNumber = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
const isNumeric = (schema) => ["number", "integer"].includes(schema.type);
const isPlain = (value) => value !== undefined && typeof value !== "object";

/** `place` is {name, pointer, required, columns}. */
export function editor(given, place) {
  const schema = resolved(given);
  if ("const" in schema) return { value: () => schema.const };
  if (schema.oneOf ?? schema.anyOf ?? schema.enum) return choice(schema, place);
  if (schema.type === "null") return { value: () => null };
  // A default that depends on other options needs a third state.
  if (schema.type === "boolean") return "default" in schema ? tick(schema) : choice(schema, place);
  if (schema.type === "array") return list(schema, place);
  if (schema.type === "object") return schema.properties ? record(schema, place) : mapping(schema, place);
  if (isNumeric(schema)) return typed(schema, asNumber);
  return COLUMN_FIELDS.has(place.name) ? column(place) : typed(schema, String);
}

function typed(schema, read, placeholder = isPlain(schema.default) ? schema.default : "") {
  const node = element("input", { type: "text", placeholder, spellcheck: false });
  return { node, value: () => (node.value.trim() ? read(node.value) : undefined) };
}

function tick(schema) {
  const node = element("input", { type: "checkbox", checked: schema.default === true });
  return { node, value: () => (node.checked === schema.default ? undefined : node.checked) };
}

const options = (labels) => labels.map((label) => new Option(label));

function column({ columns, required }) {
  if (columns.length > MOST_IN_MENU) return typed({}, String, "a column's name");
  const node = element("select", {}, options([required ? "(choose a column)" : "(none)", ...columns]));
  return { node, value: () => columns[node.selectedIndex - 1] };
}

function several(values) {
  if (values.length > MOST_TICKS) {
    const control = element("select", { multiple: true, size: 8 }, options(values));
    const node = element("div", {}, control, element("small", {}, "Hold Ctrl, ⌘ or Shift to choose several."));
    const value = () => unlessEmpty(Array.from(control.selectedOptions, (option) => values[option.index]));
    return { node, control, value };
  }
  const boxes = values.map(() => element("input", { type: "checkbox" }));
  const labels = boxes.map((box, place) => element("label", {}, box, " ", values[place]));
  const node = element("div", { className: "ticks" }, labels);
  return { node, value: () => unlessEmpty(values.filter((_, place) => boxes[place].checked)) };
}

function nameOf(schema) {
  if ("const" in schema) return schema.const === " " ? '" "' : String(schema.const ?? "(default)");
  if (schema.properties) return tagOf(schema) ?? schema.title.replace(/\B[A-Z]/g, " $&").toLowerCase();
  return TYPE_NAMES[schema.type];
}

function choice(schema, place) {
  const fallback = schema.default ?? null;
  const leftOutIsNone = !place.required && fallback === null;
  let members = alternatives(schema).filter((member) => !(member.type === "null" && leftOutIsNone));
  const isTyped = (member) => !("const" in member) && ["string", "number", "boolean"].includes(member.type);
  if (members.length > 1 && members.every(isTyped) && members.some((member) => member.type === "string")) {
    return editor({ type: "string" }, place); // a cell's value, which the service matches by its spelling
  }
  const [only] = members;
  if (members.length === 1 && !only.properties && only.type !== "boolean" && !("const" in only)) {
    return editor(only, place);
  }
  members = members.flatMap((member) => (member.type === "boolean" ? [{ const: true }, { const: false }] : member));

  const isDefault = (member) => {
    if ("const" in member) return member.const === fallback;
    if (member.properties && fallback) return Object.keys(fallback).every((name) => name in member.properties);
    return typeof fallback === "number" && isNumeric(member);
  };
  let first = members.findIndex(isDefault);
  if (first < 0 && !place.required) members.unshift({ const: undefined });
  first = Math.max(first, 0);

  const names = members.map(nameOf);
  const select = element("select", {}, options(names));
  const holder = element("div");
  const built = [];
  const show = () => {
    const at = select.selectedIndex;
    const member = at === first && isPlain(fallback) ? { ...members[at], default: fallback } : members[at];
    built[at] ??= editor(member, { ...place, required: true });
    if (built[at].node?.matches("input, select")) built[at].node.ariaLabel = `${capitalised(place.name)}: ${names[at]}`;
    holder.replaceChildren(built[at].node ?? "");
  };
  select.selectedIndex = first;
  select.onchange = show;
  show();
  const value = () => {
    const chosen = built[select.selectedIndex].value();
    const size = chosen instanceof Object ? Object.keys(chosen).length : null;
    const untouched = chosen === fallback || size === (tagOf(members[first]) ? 1 : 0);
    return !place.required && select.selectedIndex === first && untouched ? undefined : chosen;
  };
  return { node: element("div", { className: "choice" }, select, holder), control: select, value };
}

/** Rows that can be added and removed. `make(place)` gives a row's editors. */
function rows({ name, required }, make) {
  const all = new Set();
  const adding = button("Add", () => add().querySelector("input, select")?.focus());
  adding.ariaLabel = `Add to ${name}`;
  const node = element("div", {}, adding);
  function add() {
    const parts = make(all.size);
    for (const [place, part] of parts.entries()) {
      const role = place < parts.length - 1 ? "name" : "value";
      (part.control ?? part.node).ariaLabel = `${capitalised(name)} ${all.size + 1}: ${role}`;
    }
    const row = element("div", { className: "row" }, parts.map((part) => part.node));
    const remove = () => {
      all.delete(parts);
      row.remove();
      adding.focus();
    };
    row.append(button("Remove", remove));
    all.add(parts);
    adding.before(row);
    return row;
  }
  if (required) add();
  return { node, values: () => Array.from(all, (parts) => parts.map((part) => part.value())) };
}

function list(schema, place) {
  const item = resolved(schema.items);
  if (item.enum ?? item.const) return several(item.enum ?? [item.const]);
  // A comma without a space may be a decimal comma, so it parts nothing and the service refuses it.
  if (isNumeric(item)) return typed(schema, (text) => text.trim().split(/\s*,?\s+/).map(asNumber), "0.1, 0.2, …");
  // A product may name one column twice, which ticks cannot say.
  const isSetOfColumns = item.type === "string" && COLUMN_FIELDS.has(place.name) && place.name !== "terms";
  if (isSetOfColumns && place.columns.length <= MOST_IN_MENU) return several(place.columns);
  const inner = (index) => [editor(item, { ...place, pointer: `${place.pointer}/${index}`, required: true })];
  const { node, values } = rows(place, inner);
  return { node, value: () => unlessEmpty(values().flat().filter((value) => value !== undefined)) };
}

function mapping(schema, place) {
  const item = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
  const { node, values } = rows(place, () => [
    COLUMN_KEYS.has(place.name) ? column({ ...place, required: true }) : typed({}, String, "name"),
    editor(item, { ...place, name: "value", required: true }),
  ]);
  const value = () => {
    const entries = new Map();
    for (const [name, each] of values().filter(([, each]) => each !== undefined)) {
      const wanted = name ?? each?.kind ?? ""; // a model without a name goes by its kind
      entries.set(entries.has(wanted) && each?.kind ? `${wanted} ${entries.size + 1}` : wanted, each);
    }
    return entries.size ? Object.fromEntries(entries) : undefined;
  };
  return { node, value };
}

/** Backticks mark code in descriptions. */
const help = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));

/** An editor with its label and description. */
export function field(schema, place) {
  const inner = editor(schema, place);
  if (!inner.node) return inner;
  const control = inner.control ?? inner.node;
  const isSingle = control.matches("input, select");
  control.id = newId();
  const label = element(isSingle ? "label" : "span", { className: "name", id: newId() }, capitalised(place.name));
  if (isSingle) label.htmlFor = control.id;
  else Object.assign(control, { role: "group" }).setAttribute("aria-labelledby", label.id);
  const node = element("div", { className: "field" }, label);
  node.dataset.pointer = place.pointer;
  if (schema.description) {
    const about = element("small", { id: newId() }, help(schema.description));
    control.setAttribute("aria-describedby", about.id);
    node.append(about);
  }
  if (control.type === "checkbox") label.prepend(control, " ");
  else node.append(inner.node);
  return { node, value: inner.value };
}

/** The fields of an object, by name. A table is never typed into a form. */
export function fieldsOf(schema, { pointer, columns }, make = field) {
  const isIdle = (each) => "const" in each && "default" in each && each.const !== tagOf(schema);
  const wanted = Object.entries(schema.properties).filter(([name, each]) => name !== "data" && !isIdle(each));
  const placeOf = (name) => ({ name, columns, pointer: `${pointer}/${name}`, required: schema.required?.includes(name) });
  return new Map(wanted.map(([name, each]) => [name, make(each, placeOf(name))]));
}

export function valuesOf(fields) {
  const entries = Array.from(fields, ([name, each]) => [name, each.value()]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export const folded = (title, nodes) => element("details", {}, element("summary", {}, title), nodes);

function record(schema, place) {
  const fields = fieldsOf(schema, place);
  const nodes = Array.from(fields.values(), (each) => each.node).filter(Boolean);
  const about = tagOf(schema) && schema.description && element("small", {}, help(schema.description.split("\n\n")[0]));
  const node = element("div", {}, about, "kind" in schema.properties ? folded(`Options of ${tagOf(schema)}`, nodes) : nodes);
  return { node, value: () => valuesOf(fields) };
}

/** Mark and focus the field nearest to a JSON pointer, or clear the mark if there is none. */
export function pointAt(form, pointer) {
  for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  const holds = (each) => `${pointer}/`.startsWith(`${each.dataset.pointer}/`);
  const control = [...form.querySelectorAll(".field")].findLast(holds)?.querySelector("input, select, button");
  if (!control) return;
  for (let fold = control.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  (control.closest(".ticks") ?? control).ariaInvalid = "true"; // the first tick is no more at fault than the others
  control.focus();
}
