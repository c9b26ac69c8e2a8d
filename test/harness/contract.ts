// Holds every response that a test gets against the OpenAPI document that the Worker serves.
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

/** Written by the global setup, so that no test's server sees a request for it. */
export const OPENAPI_FILE = ".wrangler/test/openapi.json";

/** The document lets later versions add fields. This version must send none that it leaves out. */
function closed(node, open = false) {
  if (Array.isArray(node)) return node.map((item) => closed(item, open));
  if (typeof node !== "object" || node === null) return node;
  const copy = Object.fromEntries(Object.entries(node).map(([name, value]) => [name, closed(value, name === "allOf")]));
  const isObject = node.type === "object" && node.properties && node.additionalProperties === undefined;
  return !open && (isObject || node.allOf) ? { ...copy, unevaluatedProperties: false } : copy;
}

/** A schema that another extends must stay open there, so it is copied in. */
function withBasesInlined(text: string) {
  const { schemas } = JSON.parse(text).components;
  const resolved = (item) => (item.$ref ? schemas[item.$ref.split("/").at(-1)] : item);
  const flat = (item) => resolved(item).allOf?.flatMap(flat) ?? [resolved(item)];
  return JSON.parse(text, (name, value) => (name === "allOf" ? value.flatMap(flat) : value));
}

function load(documentText: string) {
  const document = closed(withBasesInlined(documentText));
  const ajv = addFormats(new Ajv2020({ strict: false, validateSchema: false, inlineRefs: false }));
  ajv.addSchema({ components: document.components }, "api");
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { responses }]) => ({
      name: `${method.toUpperCase()} ${path}`,
      pattern: new RegExp(
        `^${method.toUpperCase()} ${path.replace(/\{name\}$/, ".+").replace(/\{\w+\}/g, "[^/]+")}/?$`,
      ),
      responses,
    })),
  );
  const validators = new Map();
  const faultsOf = (schema, value) => {
    const text = JSON.stringify(schema).replaceAll('"#/components/', '"api#/components/');
    if (!validators.has(text)) validators.set(text, ajv.compile(JSON.parse(text)));
    const validate = validators.get(text);
    return validate(value) ? undefined : JSON.stringify(validate.errors.slice(0, 5));
  };
  return { operations, faultsOf };
}

let contract: ReturnType<typeof load>;

/** During `work`, holds responses against the document of another release. */
export async function withContract<Result>(documentText: string, work: () => Promise<Result>): Promise<Result> {
  const before = contract;
  contract = load(documentText);
  try {
    return await work();
  } finally {
    contract = before;
  }
}

/** Throws unless the document describes this response: its status, its error code and every field of its JSON. */
export function checkResponse(method: string, url: string, status: number, headers: Headers, bytes: Buffer) {
  const { pathname } = new URL(url);
  if (pathname.startsWith("/__test/") || method === "HEAD" || method === "OPTIONS") return;
  contract ??= load(readFileSync(OPENAPI_FILE, "utf8"));
  const operation = contract.operations.find(({ pattern }) => pattern.test(`${method} ${pathname}`));
  const fail = (fault: string) => {
    const answer = `${operation?.name ?? `${method} ${pathname}`} answering ${status}`;
    throw new Error(`The OpenAPI document does not describe ${answer}: ${fault}\n${bytes.subarray(0, 500)}`);
  };
  if (!operation) return status === 404 || fail("there is no such route");
  const { description, content } = operation.responses[status] ?? fail("add the status or the error to the route");
  const schema = content?.["application/json"]?.schema;
  if (!schema) return;
  if (!headers.get("content-type")?.startsWith("application/json")) {
    return Object.keys(content).length > 1 || fail("it is not JSON");
  }
  const body = JSON.parse(bytes.toString());
  const faults = contract.faultsOf(schema, body);
  if (faults) fail(faults);
  if (status >= 400 && !description.split(/\W+/).includes(body.error.code)) {
    fail(`add ${body.error.code} to the route's errors`);
  }
}
