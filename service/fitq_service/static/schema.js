// Reading the service's OpenAPI description, from which every form on the page is built.

import { call } from "./api.js";

let description;

export async function loadDescription() {
  description = await call("openapi.json");
}

export const needsKey = () => "securitySchemes" in description.components;

const operation = (method, path) => description.paths[path][method];

export function resolved({ $ref, ...rest }) {
  return $ref ? { ...resolved(description.components.schemas[$ref.split("/").pop()]), ...rest } : rest;
}

/** The plain schemas that a value may match. Each value of an enum is a constant of its own. */
export function alternatives(schema) {
  const plain = resolved(schema);
  const members = plain.oneOf ?? plain.anyOf;
  if (members) return members.flatMap(alternatives);
  return plain.enum ? plain.enum.map((value) => ({ const: value })) : [plain];
}

/** The schema of each kind of request. */
export const tasks = () => alternatives(operation("post", "/v1/jobs").requestBody.content["application/json"].schema);

/** The constant that tells an object from its alternatives, such as a model's kind. */
export function tagOf(schema) {
  const tag = ["task", "kind", "by", "distribution"].find((name) => schema.properties?.[name]?.const);
  return tag && schema.properties[tag].const;
}

/** A schema for the query parameters of an operation, as one object. */
export function querySchema(method, path) {
  const inQuery = operation(method, path).parameters.filter((parameter) => parameter.in === "query");
  return { type: "object", properties: Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema])) };
}
