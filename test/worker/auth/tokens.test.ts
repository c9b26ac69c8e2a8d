import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { SCOPES } from "../../../src/protocol/tokens.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});
const mint = async (maker, request = {}) => {
  const made = await maker.ok("POST", "/v1/tokens", { scopes: SCOPES, ...request });
  return { ...made, ...server.client(made.token) };
};

test("a token is shown once, and is nowhere in the data folder or the log", async () => {
  const made = await mint(owner, { name: "ci" });
  await made.save({ session: "s", parts: { p: { text: "private content" } } });
  await made.send("POST", "/v1/checkpoints", '{"session":"s","parts":{"p":{"base64":"private content!"}}}');
  await made.send("GET", `/${made.token}?token=${made.token}`);
  expect(JSON.stringify(await owner.list("/v1/tokens"))).not.toContain(made.token);

  const secret = made.token.slice(-32);
  const files = (await readdir(server.data, { recursive: true, withFileTypes: true })).filter((file) => file.isFile());
  const stored = Buffer.concat(await Promise.all(files.map((file) => readFile(join(file.parentPath, file.name)))));
  expect([stored.includes(made.id), stored.includes(secret)]).toEqual([true, false]);
  expect(JSON.stringify([await server.logLines(), server.output])).not.toMatch(new RegExp(`${secret}|private content`));
});

test("each request logs one line, with its id", async () => {
  await server.logLines();
  const responses = [
    await owner.send("POST", "/v1/checkpoints", { session: "s" }),
    await server.client().send("GET", "/v1/sessions/s"),
  ];
  const [first, second] = responses.map((response) => response.headers.get("x-request-id"));
  expect(await server.logLines()).toMatchObject([
    {
      event: "request",
      requestId: first,
      method: "POST",
      route: "/v1/checkpoints",
      status: 201,
      owner: owner.id,
      queries: 2,
    },
    { event: "request", requestId: second, route: "/v1/sessions/{session}", status: 401, code: "UNAUTHORIZED" },
  ]);
});

test("a fault of the server shows its cause in the log, and not to the caller", async () => {
  await server.inject({ store: "d1", message: "D1_ERROR: no such table: internals: SQLITE_ERROR" });
  const response = await owner.send("GET", "/v1/me");
  const { requestId } = expectError(response, 500, "INTERNAL_SERVER_ERROR");
  expect(response.text).not.toContain("internals");
  expect((await server.logLines()).at(-1)).toMatchObject({ requestId, cause: expect.stringContaining("internals") });
});

test("a token makes none that is stronger or longer-lived", async () => {
  const maker = await mint(owner, { scopes: ["read", "manage"], session: "s", ttlSeconds: 100 });
  const make = (request) => maker.send("POST", "/v1/tokens", { scopes: ["read"], ...request });
  expectError(await make({ scopes: ["write"] }), 403, "FORBIDDEN", "write");
  expectError(await make({ ttlSeconds: 101 }), 403, "FORBIDDEN", "ttlSeconds");
  expectError(await make({ session: "other" }), 403, "FORBIDDEN", "other");
  expect((await make({ session: null, ttlSeconds: null })).body).toMatchObject({
    session: "s",
    expiresAt: maker.expiresAt,
    createdBy: maker.id,
  });
});

test("a token for a sub-session stops working if that session leaves its maker's limit", async () => {
  await owner.ok("PUT", "/v1/sessions/s");
  await owner.ok("PUT", "/v1/sessions/sub", { parentSession: "s" });
  const child = await mint(await mint(owner, { session: "s" }), { session: "sub" });
  await child.ok("GET", "/v1/sessions/sub");
  await owner.ok("PUT", "/v1/sessions/sub", { parentSession: null });
  expectError(await child.send("GET", "/v1/sessions/sub"), 403, "FORBIDDEN");
});

test("revoking a token revokes all that descend from it", async () => {
  const parent = await mint(owner);
  const grandchild = await mint(await mint(parent));
  expect(await owner.ok("DELETE", `/v1/tokens/${parent.id}?dryRun=true`)).toEqual({
    id: parent.id,
    dryRun: true,
    tokens: 3,
  });
  await grandchild.ok("GET", "/v1/me");
  await owner.ok("DELETE", `/v1/tokens/${parent.id}`);
  expectError(await grandchild.send("GET", "/v1/me"), 401, "UNAUTHORIZED");
  expect(await owner.list("/v1/tokens")).toHaveLength(1);
});

test("a limited token has its session and sub-sessions, and cannot reach beyond them", async () => {
  const outside = await owner.save({ session: "outside" });
  const limited = await mint(owner, { session: "s", anyName: true });
  const root = await limited.save({ session: "s" });
  const sub = await limited.save({ session: "sub", parentSession: "s" });
  await owner.save({ session: "outside" });
  await limited.ok("PUT", "/v1/sessions/deeper", { parentSession: "sub" });
  expect(await limited.list("/v1/checkpoints")).toEqual([sub, root]);
  expect((await limited.list("/v1/sessions")).map(({ id }) => id)).toEqual(["deeper", "sub", "s"]);

  await owner.ok("POST", `/v1/checkpoints/${root.id}/fork`, { session: "the owner's fork" });
  for (const [method, path, body] of [
    ["GET", "/v1/sessions/nothing"],
    ["GET", "/v1/checkpoints?session=outside"],
    ["GET", "/v1/sessions?parentSession=outside"],
    ["POST", "/v1/checkpoints", { session: "new" }],
    ["POST", "/v1/checkpoints", { session: "outside", parentSession: "s" }],
    ["POST", `/v1/checkpoints/${root.id}/fork`, { session: "new" }],
    ["PUT", "/v1/sessions/outside", { parentSession: "s" }],
    ["PUT", "/v1/sessions/s", { parentSession: "outside" }],
    ["PUT", "/v1/sessions/sub", { parentSession: null }],
    ["DELETE", "/v1/sessions/s?forks=true"],
  ]) {
    expectError(await limited.send(method, path, body), 403, "FORBIDDEN");
  }
  expect(await owner.ok("GET", `/v1/checkpoints/${outside.id}`)).toEqual(outside);
});

test("shortening retention and unpinning need the scope delete", async () => {
  const writer = await mint(owner, { scopes: ["write"] });
  await writer.ok("PUT", "/v1/sessions/s", { retention: { maxAgeSeconds: 90 * 86_400, maxCount: 10 } });
  const { id } = await writer.save({ session: "s", pinned: true });
  for (const retention of [{ maxAgeSeconds: 60 }, { maxCount: 9 }, { maxAgeSeconds: null }]) {
    expectError(await writer.send("PUT", "/v1/sessions/s", { retention }), 403, "FORBIDDEN", "delete");
  }
  expectError(await writer.send("PATCH", `/v1/checkpoints/${id}`, { pinned: false }), 403, "FORBIDDEN", "delete");
  await writer.ok("PUT", "/v1/sessions/s", { retention: { maxAgeSeconds: 91 * 86_400, maxCount: null } });
});
