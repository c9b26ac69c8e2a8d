import { SCOPES } from "../../../src/protocol/tokens.js";
import { smallFrames, writeArchive } from "../../harness/archive.js";
import { expectError } from "../../harness/errors.js";
import { move } from "../../harness/moves.js";
import { useServer } from "../../harness/server.js";

const server = useServer({}, { databases: 3 });

/**
 * One row for every route. `request` gives a path and a body that act on the victim's data, `needs` the scopes.
 * `limited` and `stranger` are the answers to a token for another session, and to another owner's. A 2xx there
 * means that the route serves the caller its own data, and must show and change none of the victim's.
 */
const byId = (needs, suffix = "", body = undefined) => ({
  needs,
  request: (v) => [`/v1/checkpoints/${v.checkpoint}${suffix}`, body],
  limited: 404,
  stranger: 404,
});
const byName = (needs, suffix = "", body = undefined, stranger = 404) => ({
  needs,
  request: () => [`/v1/sessions/victim${suffix}`, body],
  limited: 403,
  stranger,
});
const own = (needs, path, body = undefined, status = 200) => ({
  needs,
  request: () => [path, body],
  limited: status,
  stranger: status,
});
const admin = (request) => ({ needs: "admin", request, limited: 403, stranger: 403 });
const shared = (path) => ({ needs: "share", request: () => [path], limited: 401, stranger: 401 });
const open = { needs: "none" };

const TABLE = {
  "POST /v1/checkpoints": {
    needs: ["write"],
    request: () => ["/v1/checkpoints", { session: "victim" }],
    limited: 403,
    stranger: 201,
  },
  "POST /v1/checkpoints/{id}/fork": byId(["read", "write"], "/fork", { session: "forked" }),
  "POST /v1/uploads": own(["write"], "/v1/uploads", "bytes", 201),
  "GET /v1/checkpoints": own(["read"], "/v1/checkpoints?include=parts"),
  "GET /v1/checkpoints/{id}": byId(["read"]),
  "PATCH /v1/checkpoints/{id}": byId(["write"], "", { name: "changed" }),
  "DELETE /v1/checkpoints/{id}": byId(["delete"]),
  "POST /v1/checkpoints/{id}/restore": byId(["write"], "/restore"),
  "GET /v1/checkpoints/{id}/parts/{name}": byId(["read"], "/parts/state"),
  "GET /v1/checkpoints/{id}/chunks/{name}": byId(["read"], "/chunks/state"),
  "GET /v1/checkpoints/{id}/attachments/{name}": byId(["read"], "/attachments/note"),
  "GET /v1/checkpoints/{id}/ancestors": byId(["read"], "/ancestors"),
  "PUT /v1/checkpoints/{id}/lease": byId(["write"], "/lease", { holder: "run", seconds: 0 }),
  "GET /v1/checkpoints/{id}/moment": byId(["read"], "/moment"),
  "GET /v1/checkpoints/{id}/children": byId(["read"], "/children"),
  "GET /v1/checkpoints/{id}/diff/{other}": {
    ...byId(["read"]),
    request: (v) => [`/v1/checkpoints/${v.checkpoint}/diff/${v.checkpoint}`],
  },
  "POST /v1/shares": { ...byId(["manage", "read"]), request: (v) => ["/v1/shares", { checkpoint: v.checkpoint }] },
  "GET /v1/shares": own(["manage"], "/v1/shares"),
  "DELETE /v1/shares/{id}": { ...byId(["manage"]), request: (v) => [`/v1/shares/${v.share}`] },
  "GET /v1/shared": shared("/v1/shared"),
  "GET /v1/shared/parts/{name}": shared("/v1/shared/parts/state"),
  "GET /v1/sessions": own(["read"], "/v1/sessions"),
  "DELETE /v1/sessions": own(["read", "delete"], '/v1/sessions?labels={"user":"victim"}'),
  "PUT /v1/sessions/{session}": byName(["write"], "", { status: "failed" }, 200),
  "GET /v1/sessions/{session}": byName(["read"]),
  "DELETE /v1/sessions/{session}": byName(["delete"]),
  "GET /v1/sessions/{session}/latest": byName(["read"], "/latest"),
  "POST /v1/sessions/{session}/attachments": byName(
    ["write"],
    "/attachments",
    { key: "k", attachments: { note: { text: "x" } } },
    200,
  ),
  "GET /v1/sessions/{session}/attachments": byName(["read"], "/attachments?key=k"),
  "GET /v1/checkpoints/{id}/export": byId(["read"], "/export"),
  "GET /v1/sessions/{session}/export": byName(["read"], "/export"),
  "POST /v1/imports": { ...own(["write"], "/v1/imports", writeArchive(smallFrames("imported")), 201), limited: 403 },
  "GET /v1/me": own([], "/v1/me"),
  "POST /v1/tokens": {
    needs: ["manage"],
    request: () => ["/v1/tokens", { scopes: ["manage"], session: "victim" }],
    limited: 403,
    stranger: 201,
  },
  "GET /v1/tokens": own(["manage"], "/v1/tokens"),
  "DELETE /v1/tokens/{id}": {
    needs: ["manage"],
    request: (v) => [`/v1/tokens/${v.token}`],
    limited: 404,
    stranger: 404,
  },
  "GET /v1/usage/expiring": { ...own(["manage"], "/v1/usage/expiring"), limited: 403 },
  "GET /v1/usage": { ...own(["manage"], "/v1/usage"), limited: 403 },
  "POST /v1/verify": { ...own(["manage"], "/v1/verify"), limited: 403 },
  "GET /v1/admin/status": admin(() => ["/v1/admin/status"]),
  "POST /v1/admin/owners": admin(() => ["/v1/admin/owners", { name: "new" }]),
  "GET /v1/admin/owners": admin(() => ["/v1/admin/owners"]),
  "GET /v1/admin/owners/{id}": admin((v) => [`/v1/admin/owners/${v.owner}`]),
  "PATCH /v1/admin/owners/{id}": admin((v) => [`/v1/admin/owners/${v.owner}`, { name: "changed" }]),
  "DELETE /v1/admin/owners/{id}": admin((v) => [`/v1/admin/owners/${v.owner}`]),
  "POST /v1/admin/owners/{id}/tokens": admin((v) => [`/v1/admin/owners/${v.owner}/tokens`]),
  "POST /v1/admin/owners/{id}/move": admin((v) => [`/v1/admin/owners/${v.owner}/move`, { database: 3 }]),
  "POST /v1/admin/claim": admin(() => ["/v1/admin/claim", { database: 1 }]),
  "POST /v1/admin/sweep": admin(() => ["/v1/admin/sweep"]),
  "POST /api/webhooks/agent/checkpoints": {
    needs: ["write"],
    request: () => [
      "/api/webhooks/agent/checkpoints",
      { runId: "victim", sessionId: "s", sessionHistory: "h", volumeSnapshots: [] },
    ],
    limited: 404,
    stranger: 404,
  },
  "GET /health": open,
  "GET /openapi.json": open,
  "GET /docs": open,
  "GET /docs/start.js": open,
  "GET /docs/swagger-ui-bundle.js": open,
  "GET /docs/swagger-ui.css": open,
  "GET /": open,
  "GET /timeline.js": open,
  "GET /timeline.css": open,
  "GET /icon.svg": open,
};

const SECRET = "the victim's secret";

/** The victim lives in the second database. With `from`, it was made in that one, and moved. */
async function makeVictim(from = 2) {
  const owner = await server.newOwner({ database: from });
  const mint = (request) => owner.ok("POST", "/v1/tokens", { scopes: SCOPES, ...request });
  await owner.ok("PUT", "/v1/sessions/victim", { vars: { SECRET }, labels: { user: "victim" } });
  await owner.ok("POST", "/v1/sessions/victim/attachments", { key: "k", attachments: { note: { text: SECRET } } });
  const checkpoint = await owner.save({ session: "victim", key: "k", parts: { state: { text: SECRET } } });
  const token = await mint({ name: SECRET });
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: checkpoint.id, name: SECRET });
  if (from !== 2) await move(server, owner.id, 2);
  const snapshot = async () => [
    await owner.ok("GET", "/v1/shares"),
    await owner.ok("GET", "/v1/sessions/victim"),
    await owner.ok("GET", "/v1/checkpoints?session=victim&include=parts,attachments"),
    await server.client(token.token).ok("GET", "/v1/me"),
  ];
  const ids = { owner: owner.id, checkpoint: checkpoint.id, token: token.id, share: share.id };
  return { client: owner, mint, snapshot, ids, secret: share.secret };
}

test("the table has every route, and no other", async () => {
  const { paths } = await server.client().ok("GET", "/openapi.json");
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  expect(Object.keys(TABLE).sort()).toEqual(routes.sort());
});

test.for(Object.entries(TABLE))(
  "%s admits only those who may use it",
  async ([route, { needs, request, limited, stranger }]) => {
    const [method, pattern] = route.split(" ");
    if (needs === "none") {
      expect((await server.client().send(method, request?.()[0] ?? pattern)).status).toBe(200);
      return;
    }
    const victim = await makeVictim();
    const call = (token) => server.client(token).send(method, ...request(victim.ids));
    const expired = await victim.mint({ ttlSeconds: 1 });
    const revoked = await victim.mint({});
    await victim.client.ok("DELETE", `/v1/tokens/${revoked.id}`);
    await server.advance(2);
    const before = await victim.snapshot();

    const forged = victim.client.token.replace(/.(?=2$)/, (last) => (last === "a" ? "b" : "a"));
    const elsewhere = victim.client.token.replace(/2$/, "3");
    for (const token of [undefined, "nonsense", forged, elsewhere, expired.token, revoked.token])
      expectError(await call(token), 401, "UNAUTHORIZED");
    if (needs !== "share") expectError(await call(victim.secret), 401, "UNAUTHORIZED");
    if (needs === "admin") expectError(await call(victim.client.token), 403, "FORBIDDEN", "admin");
    else if (needs === "share") {
      for (const token of [server.adminToken, victim.client.token]) expectError(await call(token), 401, "UNAUTHORIZED");
    } else {
      expectError(await call(server.adminToken), 401, "UNAUTHORIZED");
      for (const scope of needs) {
        const { token } = await victim.mint({ scopes: SCOPES.filter((other) => other !== scope) });
        expectError(await call(token), 403, "FORBIDDEN", scope);
      }
    }
    for (const [token, status] of [
      [(await victim.mint({ session: "other" })).token, limited],
      [(await server.newOwner({ database: 2 })).token, stranger],
      [(await server.newOwner({ database: 1 })).token, stranger],
    ]) {
      const response = await call(token);
      expect(response.status, response.text).toBe(status);
      expect(response.text).not.toContain(SECRET);
      if (status < 300)
        for (const id of [victim.ids.checkpoint, victim.ids.token]) expect(response.text).not.toContain(id);
    }
    expect(await victim.snapshot()).toEqual(before);

    // The refusals mean something only if the same request works for the least that it needs.
    const enough =
      typeof needs === "string"
        ? { admin: server.adminToken, share: victim.secret }[needs]
        : (await victim.mint({ scopes: needs.length > 0 ? needs : ["read"] })).token;
    const response = await call(enough);
    expect(response.status, response.text).toBeLessThan(300);
  },
);

describe("ids inside a request are authorised like the path", () => {
  const STRANGERS = { "another owner": 2, "an owner in the database that the victim has left": 1 };
  test.for([...Object.keys(STRANGERS), "another session"])("for %s", async (who) => {
    const victim = await makeVictim(1);
    const upload = await victim.client.upload(SECRET);
    const caller =
      who in STRANGERS
        ? await server.newOwner({ database: STRANGERS[who] })
        : server.client((await victim.mint({ session: "other" })).token);
    const own = await caller.save({ session: "other", parts: { state: { text: "mine" } } });
    const save = (fields) => caller.send("POST", "/v1/checkpoints", { session: "other", ...fields });
    const { checkpoint } = victim.ids;

    expectError(await save({ parent: checkpoint }), 404, "NOT_FOUND");
    expectError(
      await save({ parts: { state: { text: "", delta: { base: checkpoint, ops: [[0, 5]] } } } }),
      409,
      "BASE_GONE",
    );
    expectError(await save({ parts: { state: { uploads: [upload] } } }), 404, "NOT_FOUND");
    expect(
      (await caller.ok("GET", `/v1/checkpoints/${own.id}?include=deltas&have=${checkpoint}`)).parts.state.delta,
    ).toBeUndefined();
    for (const pair of [`${own.id}/diff/${checkpoint}`, `${checkpoint}/diff/${own.id}`])
      expectError(await caller.send("GET", `/v1/checkpoints/${pair}`), 404, "NOT_FOUND", checkpoint);
    expect(await caller.list(`/v1/checkpoints?idPrefix=${checkpoint}`)).toEqual([]);
    expect(await caller.list("/v1/checkpoints")).toEqual([own]);
  });
});

test("a caller without a token learns nothing from a bad request", async () => {
  const { token } = await server.newOwner({ database: 1 });
  const forged = server.client(`${token.slice(0, -32)}${"a".repeat(32)}`);
  for (const body of ["{", { sesion: "x" }, Buffer.alloc(17 << 20)])
    expectError(await forged.send("POST", "/v1/checkpoints", body), 401, "UNAUTHORIZED");
});

test("with no admin token set, the admin routes are closed", async () => {
  await server.configure({ CAIRN_ADMIN_TOKEN: "" });
  for (const token of [server.adminToken, "undefined", '""']) {
    expectError(
      await server.client(token).send("POST", "/v1/admin/owners", { name: "x" }),
      401,
      "UNAUTHORIZED",
      "closed",
    );
  }
  await server.configure({ CAIRN_ADMIN_TOKEN: server.adminToken });
});
