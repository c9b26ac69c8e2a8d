import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});
const at = ({ id }, suffix = "") => `/v1/checkpoints/${id}${suffix}`;
const head = async () => (await owner.ok("GET", "/v1/sessions/s")).head;

test("restore moves the head, counts, and can be conditional", async () => {
  const [a, b] = [await owner.save({ session: "s" }), await owner.save({ session: "s" })];
  expect(
    expectError(await owner.send("POST", at(a, "/restore"), { expectedHead: a.id }), 409, "HEAD_MOVED").details,
  ).toEqual({ head: b.id });
  expect(await owner.ok("POST", at(a, `/restore?expectedHead=${b.id}`))).toMatchObject({ id: a.id, restoreCount: 1 });
  expect((await owner.save({ session: "s" })).parent).toBe(a.id);
});

test("patch changes labels and the pin, and nothing else", async () => {
  const saved = await owner.save({ session: "s", name: "a", notes: "n", tags: ["t"], metadata: { keep: null } });
  await server.advance(1);
  const patch = { name: "b", notes: null, pinned: true };
  expect(await owner.ok("PATCH", at(saved, "?dryRun=true"), patch)).toMatchObject({ ...patch, expiresAt: null });
  expect(await owner.ok("GET", at(saved))).toEqual(saved);
  const patched = await owner.ok("PATCH", at(saved), patch);
  expect(patched).toEqual({ ...saved, ...patch, expiresAt: null, updatedAt: patched.updatedAt });
  expect(patched.updatedAt > saved.updatedAt).toBe(true);
  expectError(await owner.send("PATCH", at(saved), { metadata: {} }), 400, "BAD_REQUEST", "metadata");
});

test("deleting the head moves it to its parent, else to the newest checkpoint", async () => {
  const a = await owner.save({ session: "s" });
  const b = await owner.save({ session: "s" });
  const other = await owner.save({ session: "s", namespace: "other" });
  const c = await owner.save({ session: "s", parent: a.id });

  for (const flag of ["dryRun", "dryRun=true"])
    expect(await owner.ok("DELETE", at(c, `?${flag}`))).toEqual({ id: c.id, dryRun: true, head: a.id });
  expectError(await owner.send("DELETE", at(c, `?expectedHead=${b.id}`)), 409, "HEAD_MOVED");
  expect(await head()).toBe(c.id);
  for (const [doomed, next] of [
    [c, a.id],
    [a, b.id],
    [b, null],
  ]) {
    expect([(await owner.ok("DELETE", at(doomed, `?expectedHead=${doomed.id}`))).head, await head()]).toEqual([
      next,
      next,
    ]);
    expectError(await owner.send("GET", at(doomed)), 404, "NOT_FOUND");
  }
  expect(await owner.list("/v1/checkpoints")).toEqual([other]);
});

describe("sessions", () => {
  const put = (name, body) => owner.ok("PUT", `/v1/sessions/${name}`, body);
  const listed = async (query = "") => (await owner.list(`/v1/sessions?${query}`)).map(({ id }) => id).join(" ");

  test("omitted fields are kept, and null clears one", async () => {
    const fields = {
      agent: "a",
      status: "failed",
      vars: { v: 1 },
      metadata: { m: 1 },
      retention: { maxAgeSeconds: 99, maxCount: 5 },
    };
    await put("s", fields);
    expect(await put("s", {})).toMatchObject(fields);
    expect(await put("s", { agent: null, retention: { maxCount: null } })).toMatchObject({
      ...fields,
      agent: null,
      retention: { maxAgeSeconds: 99, maxCount: null },
    });
  });

  test("are listed by filter", async () => {
    await put("run-1", { agent: "Coder", status: "completed", metadata: { team: { id: 7 } } });
    await put("run_2", { parentSession: "run-1" });
    const since = new Date(await server.advance(10)).toISOString();
    const { id } = await owner.save({ session: "run-1" });
    await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "Élan" });
    for (const [query, expected] of Object.entries({
      "limit=1": "Élan run_2 run-1",
      "order=asc": "run-1 run_2 Élan",
      "status=completed": "run-1",
      "agent=Coder": "Élan run-1",
      'metadata={"team":{"id":7}}': "Élan run-1",
      "parentSession=run-1": "run_2",
      "forkedFrom=run-1": "Élan",
      [`forkedFrom=${id}`]: "Élan",
      "prefix=run_": "run_2",
      "prefix=%25": "",
      "search=éLAN": "Élan",
      "search=CODE": "Élan run-1",
      [`since=${since}`]: "Élan run-1",
      [`until=${since}`]: "run_2",
    })) {
      expect(await listed(query), query).toBe(expected);
    }
  });

  test("cannot form a loop, or nest past the limit", async () => {
    await put("0", {});
    for (let level = 1; level < 16; level++) await put(level, { parentSession: String(level - 1) });
    await put("top", {});
    for (const [name, parentSession, message] of [
      ["16", "15", "limit of 16"],
      ["0", "top", "limit of 16"],
      ["14", "14", /itself|limit/],
      ["top", "top", "itself"],
    ]) {
      expectError(await owner.send("PUT", `/v1/sessions/${name}`, { parentSession }), 400, "BAD_REQUEST", message);
    }
    expectError(await owner.send("PUT", "/v1/sessions/x", { parentSession: "nothing" }), 404, "NOT_FOUND", "nothing");
  });

  test("delete takes sub-sessions, takes forks only when asked, and frees the name at once", async () => {
    const saved = await owner.save({ session: "s", parts: { p: { text: "kept" } } });
    const sub = await owner.save({ session: "sub", parentSession: "s" });
    const fork = await owner.ok("POST", at(saved, "/fork"), { session: "fork" });
    expect(await owner.ok("DELETE", "/v1/sessions/s?dryRun=true&forks=true")).toEqual({
      id: "s",
      dryRun: true,
      sessions: 3,
      checkpoints: 3,
    });
    expect(await owner.ok("DELETE", "/v1/sessions/s")).toEqual({ id: "s", dryRun: false, sessions: 2, checkpoints: 2 });

    for (const gone of [saved, sub]) expectError(await owner.send("GET", at(gone)), 404, "NOT_FOUND");
    expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ sessions: 1, checkpoints: 1, logicalBytes: 4 });
    const reborn = await owner.save({ session: "s" });
    expect(reborn).toMatchObject({ sequence: 1, parent: null, size: 0 });
    await server.sweep();
    expect(await owner.list("/v1/checkpoints")).toEqual([reborn, fork]);
    expect((await owner.part(fork.id, "p")).toString()).toBe("kept");

    await owner.ok("POST", at(fork, "/fork"), { session: "second" });
    await owner.ok("DELETE", "/v1/sessions/fork?forks=true");
    expect(await listed()).toBe("s");
  });
});

test("dryRun in the body, where it does not belong, is refused and destroys nothing", async () => {
  const saved = await owner.save({ session: "s" });
  const token = await owner.ok("POST", "/v1/tokens", { scopes: ["read"] });
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: saved.id });
  for (const [client, method, path] of [
    [owner, "DELETE", at(saved)],
    [owner, "DELETE", "/v1/sessions/s"],
    [owner, "DELETE", `/v1/tokens/${token.id}`],
    [owner, "DELETE", `/v1/shares/${share.id}`],
    [server.admin, "DELETE", `/v1/admin/owners/${owner.id}`],
    [server.admin, "POST", "/v1/admin/sweep"],
  ])
    expectError(await client.send(method, path, { dryRun: true }), 400, "BAD_REQUEST", 'Unknown field "dryRun"');
  expect((await server.client(token.token).ok("GET", "/v1/sessions/s")).head).toBe(saved.id);
  expect((await server.client(share.secret).ok("GET", "/v1/shared")).id).toBe(saved.id);
  expect((await owner.ok("DELETE", "/v1/sessions/s", {})).checkpoints).toBe(1);
});
