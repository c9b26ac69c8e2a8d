// A write that follows another of the same token is planned from memory. A second token has a memory of its own, so it
// stands for another isolate here.
import { noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let other: Awaited<ReturnType<typeof server.newOwner>>;
let writer = server.client();
let tokenId = "";
async function useToken(options = {}) {
  const made = await other.ok("POST", "/v1/tokens", { scopes: ["read", "write"], ...options });
  [writer, tokenId] = [server.client(made.token), made.id];
}
beforeEach(async () => {
  other = await server.newOwner();
  await useToken();
});

const append = (text, fields = {}, part = {}) => ({
  session: "s",
  ...fields,
  parts: { p: { text, append: true, ...part } },
});
const textOf = async ({ id }, name = "p") => String(await other.part(id, name));

/** A write's response, with the number of its D1 calls and the guards that aborted one. */
async function watch(body, path = "/v1/checkpoints") {
  await server.logLines();
  const response = await writer.send("POST", path, body);
  const {
    queries,
    failedGuards = [],
    objectCalls,
  } = (await server.logLines()).find(({ event }) => event === "request");
  return { response, calls: queries, failedGuards, objectCalls };
}

test("an append, a delta, a part that grew, an attachment and pieces each take one D1 call", async () => {
  const inOneCall = async (body, path?) => {
    const { response, calls } = await watch(body, path);
    expect([response.status < 300, calls], response.text).toEqual([true, 1]);
    return response.body;
  };
  const long = "x".repeat(300);
  await writer.save({ session: "s", parts: { p: { text: long } } });
  await inOneCall({ session: "s", parts: { p: { text: `${long}a` } } });
  const appended = await inOneCall(append("b"));
  const delta = { base: appended.id, ops: [[300, 2], 1] };
  expect(await textOf(await inOneCall({ session: "s", parts: { p: { text: "c", delta } } }))).toBe("abc");

  const first = await writer.save({ session: "t", key: "k", parts: { p: { text: "one ", pieces: [4] } } });
  const write = { text: "two", pieces: [3], sha256: sha256("two") };
  await inOneCall({ key: "k", attachments: { write } }, "/v1/sessions/t/attachments");
  const second = await inOneCall({
    session: "t",
    parentKey: "k",
    sources: [
      { checkpoint: first.id, part: "p" },
      { key: "k", attachment: "write", sha256: write.sha256 },
    ],
    parts: {
      p: {
        text: "",
        pieces: [
          [0, 0, 4],
          [1, 0, 3],
        ],
      },
    },
  });
  expect(await textOf(second)).toBe("one two");
});

test("what is not remembered costs no third call", async () => {
  await writer.save(append("a"));
  const elsewhere = await other.save(append("b"));
  const { response, calls } = await watch(append("c", { expectedHead: elsewhere.id }));
  expect([await textOf(response.body), calls]).toEqual(["abc", 2]);
  await server.advance(301);
  expect((await watch(append("d"))).calls).toBe(2);
});

test("an append follows the true head, and after a lost race looks it up for a minute", async () => {
  await writer.save(append("a"));
  await other.save(append("b", {}, { contentType: "text/markdown" }));
  const { response, failedGuards } = await watch(append("c"));
  expect(failedGuards).toEqual(["head-as-expected"]);
  expect([await textOf(response.body), response.body.parts.p.contentType]).toEqual(["abc", "text/markdown"]);
  await other.save(append("d"));
  expect(await watch(append("e"))).toMatchObject({ calls: 2, failedGuards: [] });
  await server.advance(61);
  expect((await watch(append("f"))).calls).toBe(1);
});

const setQuota = (quota) => server.admin.ok("PATCH", `/v1/admin/owners/${other.id}`, { quota });
const revoke = () => other.ok("DELETE", `/v1/tokens/${tokenId}`);
const CHANGES = {
  "the token was revoked": [revoke, 401, "UNAUTHORIZED"],
  "the token expired": [() => server.advance(101), 401, "UNAUTHORIZED"],
  "the owner was deleted": [() => server.admin.ok("DELETE", `/v1/admin/owners/${other.id}`), 401, "UNAUTHORIZED"],
  "the session left the token's limit": [
    () => other.ok("PUT", "/v1/sessions/run%2Fs", { parentSession: null }),
    403,
    "FORBIDDEN",
  ],
  "the session was deleted": [() => other.ok("DELETE", "/v1/sessions/run%2Fs"), 404, "NOT_FOUND"],
  "the parent was deleted": [({ id }) => other.ok("DELETE", `/v1/checkpoints/${id}`), 404, "NOT_FOUND"],
  "the key was taken": [() => other.save({ session: "run/s", key: "next" }), 409, "CONFLICT"],
  "a quota was set": [() => setQuota({ checkpoints: 1 }), 403, "QUOTA_EXCEEDED"],
  "damage was found": [() => server.sql("UPDATE logs SET damaged = 1, label = NULL"), 409, "BASE_GONE"],
} as const;

test.for(Object.entries(CHANGES))("a save is refused if, since the last, %s", async ([, [change, status, code]]) => {
  await other.ok("PUT", "/v1/sessions/run");
  await useToken({ session: "run", ttlSeconds: 100 });
  const place = { session: "run/s", parentSession: "run" };
  const parent = await writer.save(append("a", place));
  await change(parent);
  const { response, failedGuards } = await watch(
    append("b", { ...place, parent: parent.id, key: "next", name: "refused" }),
  );
  expectError(response, status, code);
  expect(failedGuards).toHaveLength(1);
  expect(await server.sql("SELECT id FROM checkpoints WHERE fields LIKE '%refused%'")).toEqual([]);
});

test("a revoked token learns nothing from memory, and cannot make the Worker read a part", async () => {
  await writer.save({ session: "s", parts: { p: { text: "x".repeat(300) } } });
  await server.sweep();
  await revoke();
  for (const body of [append("b", {}, { offset: 1 }), { session: "s", parts: { p: { text: "y".repeat(300) } } }]) {
    const { response, calls, objectCalls } = await watch(body);
    expectError(response, 401, "UNAUTHORIZED");
    expect([calls, objectCalls]).toEqual([1, 0]);
  }
});

test("a quota that has been raised no longer refuses", async () => {
  await setQuota({ checkpoints: 5, bytes: 100 });
  await writer.save(append("a"));
  await setQuota({ checkpoints: null, bytes: 1000 });
  const long = noise(1, 200).toString("hex");
  expect(await textOf(await writer.save(append(long)))).toBe(`a${long}`);
});

test("an attachment is not added to a checkpoint that has expired since, and keeps a first value from elsewhere", async () => {
  const attach = (client, name, text) =>
    client.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { [name]: { text, keep: "first" } } });
  const attached = async () => (await other.ok("GET", "/v1/sessions/s/attachments?key=k")).attachments;
  await writer.save({ session: "s", key: "k", ttlSeconds: 60 });
  await attach(other, "a", "first");
  await attach(writer, "a", "second");
  expect(await attached()).toMatchObject({ a: { text: "first" } });
  await server.advance(61);
  await attach(writer, "b", "waits for a new checkpoint");
  expect(Object.keys(await attached())).toEqual(["b"]);
});

test("pieces are not planned from recipes that the sweep has since rewritten, nor from a replaced attachment", async () => {
  const write = (text) => ({ text, pieces: [text.length], sha256: sha256(text) });
  const dropped = await writer.save({ session: "s", parts: { p: write("dropped") } });
  const { id } = await writer.save({
    session: "s",
    key: "k",
    parts: { p: write("kept") },
    attachments: { k: { w: write("old") } },
  });
  const copy = (source, length) => ({
    session: "s",
    sources: [source],
    parts: { q: { text: "", pieces: [[0, 1, length]] } },
  });
  await other.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { w: write("new") } });
  const replaced = await watch(copy({ key: "k", attachment: "w", sha256: sha256("old") }, 2));
  expectError(replaced.response, 409, "BASE_GONE");
  expect(replaced.failedGuards).toEqual(["sources-live"]);

  const last = await writer.save(copy({ checkpoint: id, part: "p" }, 3));
  await other.ok("DELETE", `/v1/checkpoints/${dropped.id}`);
  await server.sweep();
  const { response, failedGuards } = await watch(copy({ checkpoint: last.id, part: "q" }, 2));
  expect([await textOf(response.body, "q"), failedGuards]).toEqual(["pt", ["log-epoch-unchanged"]]);
});
