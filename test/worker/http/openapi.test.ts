import { ERROR_STATUS } from "../../../src/protocol/errors.js";
import { checkResponse } from "../../harness/contract.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const fetchDocument = () => server.client().ok("GET", "/openapi.json");

function everyNode(value) {
  return typeof value === "object" && value !== null ? [value, ...Object.values(value).flatMap(everyNode)] : [];
}

test("every operation has a summary, a result and its path's parameters, and every error code is described", async () => {
  const described = new Set();
  for (const [path, methods] of Object.entries((await fetchDocument()).paths)) {
    for (const { summary, responses, parameters = [] } of Object.values(methods)) {
      expect(summary, path).toMatch(/\w/);
      expect(Object.keys(responses)[0], path).toMatch(/^2/);
      const inPath = parameters.filter((parameter) => parameter.in === "path").map(({ name }) => `{${name}}`);
      expect(inPath, path).toEqual(path.match(/\{\w+\}/g) ?? []);
      for (const [status, { description }] of Object.entries(responses))
        for (const code of description.split(", ")) if (ERROR_STATUS[code] === Number(status)) described.add(code);
    }
  }
  expect([...described].sort()).toEqual(Object.keys(ERROR_STATUS).sort());
});

test("every reference resolves, and none is made nullable in a way that refuses null", async () => {
  const document = await fetchDocument();
  const nodes = everyNode(document);
  const names = nodes.flatMap(({ $ref }) => $ref?.replace("#/components/schemas/", "") ?? []);
  expect(names).toContain("Checkpoint");
  expect(names.filter((name) => !document.components.schemas[name])).toEqual([]);
  expect(nodes.filter(({ allOf }) => allOf?.some(({ type }) => type?.includes("null")))).toEqual([]);
});

describe("the check that every test's responses pass", () => {
  const json = new Headers({ "content-type": "application/json" });
  const check = (path, status, body) => () =>
    checkResponse("GET", server.url + path, status, json, Buffer.from(JSON.stringify(body)));

  test("refuses a field that is missing, mistyped or not described", async () => {
    const saved = await (await server.newOwner()).save({ session: "s", parts: { p: { text: "x" } } });
    const path = `/v1/checkpoints/${saved.id}`;
    expect(check(path, 200, saved)).not.toThrow();
    expect(check(path, 200, { ...saved, sequence: undefined })).toThrow("sequence");
    expect(check(path, 200, { ...saved, createdAt: "today" })).toThrow("date-time");
    expect(check(path, 200, { ...saved, extra: 1 })).toThrow("extra");
    expect(check(path, 200, { ...saved, parts: { p: { ...saved.parts.p, log: 1 } } })).toThrow('"log"');
  });

  test("refuses a route, a status or an error code that is not described", () => {
    const error = (code) => ({ error: { code, message: "", requestId: "" } });
    expect(check("/v1/nothing", 200, {})).toThrow("no such route");
    expect(check("/v1/usage", 409, error("CONFLICT"))).toThrow("add the status");
    expect(check("/v1/usage", 403, error("QUOTA_EXCEEDED"))).toThrow("add QUOTA_EXCEEDED");
  });
});

test("/docs loads all that it needs from the service itself", async () => {
  const page = await server.client().send("GET", "/docs");
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'self';/);
  const links = [...page.text.matchAll(/(?:src|href)="(?!data:)([^"]*)"/g)].map(([, link]) => link);
  expect(links).toContain("/docs/swagger-ui-bundle.js");
  for (const link of links) expect([link, (await server.client().send("GET", link)).status]).toEqual([link, 200]);
});
