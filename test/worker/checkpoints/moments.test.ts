import { describe, expect, test } from "vitest";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const DAY = 86_400;

/** A session with roles, by plain HTTP. It has left `k1` and stands at `k4`, which has made the call `k5`. */
async function newRun() {
  const owner = await server.newOwner();
  const save = (key, fields) => owner.save({ session: "s", key, parts: { state: { text: key } }, ...fields });
  const attach = (key, name) =>
    owner.ok("POST", "/v1/sessions/s/attachments", { key, attachments: { [name]: { text: name } } });
  const first = await save("k1", { role: "main" });
  await attach("k1", "done");
  await save("k2", { role: "call", namespace: "old", caller: "k1" });
  await save("k3", { role: "companion", namespace: "memory", caller: "k1" });
  const head = await save("k4", { role: "main" });
  const call = await save("k5", { role: "call", namespace: "new", caller: "k4" });
  await attach("k4", "pending");
  const contents = async (session) =>
    (await owner.list(`/v1/checkpoints?session=${session}&include=attachments`))
      .map(({ key, attachments }) => [key, ...Object.keys(attachments)].join(" "))
      .sort();
  const post = (checkpoint, action, body = {}, headers = {}) =>
    owner.send("POST", `/v1/checkpoints/${checkpoint.id}/${action}`, body, headers);
  const pin = (checkpoint) => owner.ok("PATCH", `/v1/checkpoints/${checkpoint.id}`, { pinned: true });
  return { owner, first, head, call, save, attach, contents, post, pin };
}

/** Holds `request` at the named statement while `meanwhile` runs. */
async function race(name, request, meanwhile) {
  await server.inject({ mode: "pause", name });
  const racing = request();
  await server.paused();
  await meanwhile();
  await server.inject();
  return racing;
}

test("a moment is listed, forked and exported whole, and without the work that came after it", async () => {
  const { owner, first, head, contents, post } = await newRun();
  for (const [checkpoint, stands, expected] of [
    [head, true, ["k3", "k4 pending", "k5"]],
    [first, false, ["k1"]],
  ]) {
    const path = `/v1/checkpoints/${checkpoint.id}`;
    expect(await owner.ok("GET", `${path}/moment`)).toMatchObject({ stands, checkpoints: { length: expected.length } });
    const fork = await post(checkpoint, "fork", { session: `fork-${stands}` });
    expect(fork.body.replayOf).toBe(stands ? undefined : first.id);
    expect(await contents(`fork-${stands}`)).toEqual(expected);
    await owner.ok("POST", `/v1/imports?session=import-${stands}`, (await owner.send("GET", `${path}/export`)).bytes);
    expect(await contents(`import-${stands}`)).toEqual(expected);
  }
  const sessions = await owner.list("/v1/sessions");
  const logicalBytes = sessions.reduce((total, session) => total + session.logicalBytes, 0);
  expect(sessions.find(({ id }) => id === "fork-true")).toMatchObject({ checkpointCount: 3, logicalBytes: 13 });
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ checkpoints: 13, logicalBytes });
});

test("a restore of what was left makes one copy, however often it is retried", async () => {
  const { owner, first, contents, post } = await newRun();
  const restore = async () => (await post(first, "restore", {}, { "idempotency-key": "once" })).body;
  const copy = await restore();
  expect(copy).toMatchObject({ replayOf: first.id, role: "main", key: expect.stringMatching(/^k5~/) });
  expect((await restore()).id).toBe(copy.id);
  expect(await contents("s")).toEqual(["k1 done", "k2", "k3", "k4 pending", "k5", copy.key]);
  expectError(await owner.send("GET", "/v1/sessions/s/latest?namespace=memory"), 404, "NOT_FOUND");
});

test("a pin on a call holds its caller and what is called later, against deletes too", async () => {
  const { owner, head, call, save, contents, pin } = await newRun();
  await pin(call);
  await save("k7", { role: "call", namespace: "saved before its caller", caller: "k6" });
  await save("k6", { role: "call", namespace: "deeper", caller: "k5" });
  expect(await owner.ok("GET", `/v1/checkpoints/${head.id}`)).toMatchObject({
    pinned: false,
    held: true,
    expiresAt: null,
  });
  expect(await owner.list("/v1/checkpoints?pinned=true")).toHaveLength(1);
  expectError(await owner.send("DELETE", `/v1/checkpoints/${head.id}`), 409, "PINNED");
  await server.advance(31 * DAY);
  await server.sweep();
  expect(await contents("s")).toEqual(["k3", "k4 pending", "k5", "k6", "k7"]);

  await owner.ok("DELETE", `/v1/checkpoints/${call.id}?force=true`);
  await server.sweep();
  expect(await contents("s")).toEqual([]);
});

test("a share gives the moment as it was when the share was made, and a fork's share gives only the fork", async () => {
  const { owner, head, save, attach, post } = await newRun();
  const share = async (checkpoint, more = {}) =>
    server.client((await owner.ok("POST", "/v1/shares", { checkpoint: checkpoint.id, ...more })).secret);
  const names = async (reader) => Object.keys((await reader.ok("GET", "/v1/shared")).parts).sort();
  const reader = await share(head);
  expect(await names(await share(head, { moment: false }))).toEqual(["state"]);
  expect(await names(await share((await post(head, "fork", { session: "less" })).body))).toEqual(["state"]);
  await attach("k4", "later");
  await save("k6", { role: "call", namespace: "new", caller: "k4" });
  expect(await names(reader)).toEqual([
    "moment/3/parts/state",
    "moment/4/attachments/pending",
    "moment/5/parts/state",
    "state",
  ]);
  expect((await reader.send("GET", "/v1/shared/parts/moment/5/parts/state")).text).toBe("k5");
  expectError(await reader.send("GET", "/v1/shared/parts/moment/4/attachments/later"), 404, "NOT_FOUND");
});

test("fields of a moment that do not fit together are refused", async () => {
  const owner = await server.newOwner();
  for (const fields of [
    { role: "main" },
    { role: "main", key: "k", namespace: "n" },
    { role: "call", key: "k" },
    { key: "k", caller: "c" },
    { role: "call", key: "k", namespace: "n", asOf: "a" },
  ])
    expectError(await owner.send("POST", "/v1/checkpoints", { session: "s", ...fields }), 400, "BAD_REQUEST");
});

test("a save's retention reaches a session with checkpoints only from a token that may delete", async () => {
  const { owner } = await newRun();
  const writer = server.client((await owner.ok("POST", "/v1/tokens", { scopes: ["write"] })).token);
  const maxCountAfter = async (client, session, maxCount) => {
    await client.save({ session, retention: { maxCount } });
    return (await owner.ok("GET", `/v1/sessions/${session}`)).retention.maxCount;
  };
  expect(await maxCountAfter(writer, "new", 7)).toBe(7);
  expect(await maxCountAfter(writer, "s", 7)).toBe(null);
  expect(await maxCountAfter(owner, "s", 7)).toBe(7);
  expect(await maxCountAfter(owner, "s", 3)).toBe(7);
});

describe("in a race", () => {
  test("a fork of a head that the session leaves meanwhile takes none of the later work", async () => {
    const { head, save, contents, post } = await newRun();
    await race(
      "copy-checkpoints",
      () => post(head, "fork", { session: "f" }),
      () => save("k6", { role: "main" }),
    );
    expect(await contents("f")).toEqual(["k3", "k4"]);
  });

  test("a restore of a head that the session leaves meanwhile makes a copy", async () => {
    const { head, save, post } = await newRun();
    const restored = await race(
      "moment-unchanged",
      () => post(head, "restore"),
      () => save("k6", { role: "main" }),
    );
    expect(restored.body.replayOf).toBe(head.id);
  });

  test("the sweep leaves a call whose caller is pinned meanwhile", async () => {
    const { owner, first, contents, pin } = await newRun();
    await owner.ok("PUT", "/v1/sessions/s", { retention: { maxCount: 1 } });
    await race(
      "checkpoints-still-due",
      () => server.sweep(),
      () => pin(first),
    );
    expect(await contents("s")).toEqual(["k1 done", "k2", "k3", "k4 pending", "k5"]);
  });

  test("only one caller gets a lease, and only on a head", async () => {
    const { owner, first, head } = await newRun();
    const lease = ({ id }, holder) => owner.send("PUT", `/v1/checkpoints/${id}/lease`, { holder, seconds: 30 });
    expectError(
      await race(
        "lease-checkpoint",
        () => lease(head, "slow"),
        () => lease(head, "quick"),
      ),
      409,
      "HEAD_MOVED",
    );
    expect((await lease(head, "quick")).body.version).toBe(1);
    expectError(await lease(first, "quick"), 409, "HEAD_MOVED");
  });
});
