// Checks the requests on standard input against GitHub's OpenAPI description, which lets unknown fields pass.
const fs = require("node:fs");
const { URL } = require("node:url");
const Ajv = require("ajv");
const description = require("@octokit/openapi/generated/api.github.com.deref.json");

const options = { strict: false, validateFormats: false };
const [ajv, forText] = [new Ajv(options), new Ajv({ ...options, coerceTypes: true })];
const closed = (schema) => {
  if (schema.oneOf) return { ...schema, oneOf: schema.oneOf.map(closed) };
  return schema.properties ? { ...schema, additionalProperties: false } : schema;
};
const literals = (template) => template.split("/").filter((part) => !part.startsWith("{")).length;
const templates = Object.keys(description.paths).sort((one, other) => literals(other) - literals(one));

const [faults, used] = [[], new Set()];
for (const { method, path, body } of JSON.parse(fs.readFileSync(0, "utf8"))) {
  const url = new URL(path, "http://localhost");
  const fits = (template) => new RegExp(`^${template.replace(/\{[^}]+\}/g, "[^/]+")}$`).test(url.pathname);
  const operation = description.paths[templates.find(fits)]?.[method.toLowerCase()];
  const fault = (what) => faults.push(`${method} ${path}: ${what}`);
  if (!operation) {
    fault("no such operation");
    continue;
  }
  used.add(operation.operationId);
  for (const [name, value] of url.searchParams) {
    const parameter = operation.parameters?.find((known) => known.in === "query" && known.name === name);
    if (!parameter || !forText.validate(parameter.schema, value)) fault(`the parameter ${name}`);
  }
  const schema = operation.requestBody?.content["application/json"].schema;
  if (body === null ? operation.requestBody?.required : !schema || !ajv.validate(closed(schema), body)) {
    fault(`the body: ${ajv.errorsText()}`);
  }
}
console.log(faults.length ? faults.join("\n") : `${used.size} operations were used`);
process.exitCode = faults.length ? 1 : 0;
