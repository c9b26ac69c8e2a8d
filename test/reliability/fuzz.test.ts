import fc from "fast-check";
import { sha256 } from "../harness/data.js";
import { useServer } from "../harness/server.js";

const server = useServer();
fc.configureGlobal({ seed: 1, endOnFailure: true });

const odd = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(
    "",
    "s",
    "k",
    "\0",
    "\ud83d",
    "__proto__",
    "x".repeat(600),
    -1,
    0,
    1.5,
    2 ** 53,
    1e308,
    null,
    true,
    [],
    {},
    [[0, 1]],
    ["read"],
  ),
);

/** The value with one of its members replaced, or for `undefined` removed. */
function spoil(value, steps, replacement) {
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
  if (keys.length === 0 || steps.length === 0) return replacement;
  const key = keys[steps[0] % keys.length];
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: spoil(value[key], steps.slice(1), replacement),
  });
}

async function expectNoFault(response) {
  if (response.status >= 500) throw new Error(JSON.stringify((await server.logLines()).at(-1)));
  if (response.status >= 400) expect(response.body.error.message).not.toBe("");
}

test("a spoiled request body is served or refused, and what was served reads back", async () => {
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "base", key: "k", parts: { p: { json: { a: [1, 2] }, version: "1" } } });
  const fields = {
    name: "n",
    notes: "n",
    tags: ["t"],
    step: 1,
    stateVersion: 1,
    metadata: { a: 1 },
    vars: { b: 2 },
    ttlSeconds: 999,
    volumes: [{ name: "v", driver: "git", mountPath: "/", snapshot: { branch: "b" } }],
  };
  const parts = {
    p: { text: "x", delta: { base: id, ops: [[0, 2], 1] }, contentType: "a/b" },
    q: { base64: "YQ==", append: true, offset: 0 },
  };
  const requests = fc.constantFrom(
    ["POST", "/v1/checkpoints", { session: "s", parent: null, namespace: "", moveHead: true, ...fields }],
    ["POST", "/v1/checkpoints", { session: "base", parentKey: "k", parts }],
    [
      "POST",
      `/v1/checkpoints/${id}/fork`,
      { session: "f", parts: { r: { json: 1 } }, patch: { p: { a: null, b: { c: 1 } } } },
    ],
    ["PATCH", `/v1/checkpoints/${id}`, { name: "n", tags: ["t"], pinned: true }],
    [
      "PUT",
      "/v1/sessions/s",
      {
        agent: "a",
        status: "failed",
        vars: {},
        metadata: {},
        parentSession: "base",
        retention: { maxAgeSeconds: 9999, maxCount: 99 },
      },
    ],
    [
      "POST",
      "/v1/sessions/base/attachments",
      { key: "k", namespace: "", attachments: { a: { text: "x", keep: "first" } } },
    ],
    ["POST", "/v1/tokens", { name: "n", scopes: ["read"], session: "s", ttlSeconds: 5 }],
    [
      "POST",
      "/api/webhooks/agent/checkpoints",
      { runId: "s", sessionId: "s", sessionHistory: "h", volumeSnapshots: fields.volumes },
    ],
  );
  await fc.assert(
    fc.asyncProperty(
      requests,
      fc.array(fc.nat(), { minLength: 1, maxLength: 5 }),
      fc.option(odd, { nil: undefined }),
      async ([method, path, body], steps, replacement) => {
        await expectNoFault(await owner.send(method, path, spoil(body, steps, replacement)));
      },
    ),
    { numRuns: 400 },
  );
  const saved = await owner.list("/v1/checkpoints?include=parts,attachments");
  expect(saved.length).toBeGreaterThan(10);
  for (const checkpoint of saved) {
    for (const [name, part] of Object.entries(checkpoint.parts)) {
      const bytes = await owner.part(checkpoint.id, name);
      expect(part).toMatchObject({ size: bytes.length, ...(part.sha256 && { sha256: sha256(bytes) }) });
    }
  }
  await owner.list("/v1/sessions");
});

test("a body with a byte changed or cut off is served or refused", async () => {
  const owner = await server.newOwner();
  const json =
    '{"session":"s","metadata":{"n":1.50},"parts":{"a":{"text":"\\u00e9\\n"},"b":{"json":[1,{"c":null}]},"c":{"base64":"YQ=="}}}';
  const field = (headers, content) => `--b\r\nContent-Disposition: form-data; ${headers}\r\n\r\n${content}\r\n`;
  const form = `${field('name="checkpoint"', json)}${field('name="step"', "1")}${field('name="f"; filename="f"\r\nContent-Type: a/b', "x")}--b--\r\n`;
  const bodies = fc.constantFrom([json, "application/json"], [form, "multipart/form-data; boundary=b"]);
  await fc.assert(
    fc.asyncProperty(
      bodies,
      fc.nat(),
      fc.option(fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[\r\n;='))), { freq: 8 }),
      async ([text, type], place, byte) => {
        const bytes = Buffer.from(text);
        bytes[place % bytes.length] = byte;
        await expectNoFault(
          await owner.send("POST", "/v1/checkpoints", byte === null ? bytes.subarray(0, place % bytes.length) : bytes, {
            "content-type": type,
          }),
        );
      },
    ),
    { numRuns: 300 },
  );
});

test("odd path and query parameters are served or refused", async () => {
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "s", parts: { p: { text: "x" } } });
  const { paths } = await owner.ok("GET", "/openapi.json");
  const reads = Object.entries(paths).flatMap(([path, { get }]) =>
    (get?.parameters ?? []).filter((one) => one.in !== "header").map(({ name }) => [path, name]),
  );
  const text = fc.oneof(
    odd.map((value) => encodeURIComponent(JSON.stringify(value).replace(/^"(.*)"$/, "$1"))),
    fc.constantFrom("%", "%ff", "%00", "%ED%A0%BD", "%2F"),
  );
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...reads), text, async ([pattern, name], value) => {
      const spoiled = pattern.includes(`{${name}}`)
        ? pattern.replace(`{${name}}`, () => value)
        : `${pattern}?${name}=${value}`;
      await expectNoFault(
        await owner.send(
          "GET",
          spoiled
            .replace(/\{(id|other)\}/g, id)
            .replace("{session}", "s")
            .replace("{name}", "p"),
        ),
      );
    }),
    { numRuns: 400 },
  );
});
