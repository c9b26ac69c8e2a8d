import { base64, noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers, storedBlocks } from "../../harness/leftovers.js";
import { useServer } from "../../harness/server.js";
import { exported, importing, snapshot } from "../archive/helpers.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  await emptyStore(server);
  owner = await server.newOwner();
});

const whole = (bytes) => ({ base64: base64(bytes), pieces: [Buffer.from(bytes).length], sha256: sha256(bytes) });
const copy = (...pieces) => ({ text: "", pieces });
const post = (body, client = owner) => client.send("POST", "/v1/checkpoints", { session: "s", ...body });
const save = (body) => owner.save({ session: "s", ...body });
const attach = (key, attachments, more = {}) =>
  owner.ok("POST", "/v1/sessions/s/attachments", { key, attachments, ...more });
const text = async (id, name) => (await owner.part(id, name)).toString();
const occurrences = (haystack: Buffer, bytes: Buffer) =>
  haystack.toString("hex").split(bytes.toString("hex")).length - 1;

test("a value copies from parts and attachments of any name and namespace, stored once and independent of them", async () => {
  const [kept, dropped, written] = [1, 2, 3].map((seed) => noise(seed, 500));
  const first = await save({ key: "k", parts: { a: whole(Buffer.concat([kept, dropped])) } });
  await attach("k", { w: whole(written) });
  const second = await save({
    namespace: "sub",
    sources: [
      { checkpoint: first.id, part: "a" },
      { namespace: "", key: "k", attachment: "w", sha256: sha256(written) },
    ],
    parts: { b: { text: "+", pieces: [[1, 0, 500], 1, [0, 0, 500]] } },
  });
  const before = await storedBlocks(server);
  expect([kept, dropped, written].map((bytes) => occurrences(before, bytes))).toEqual([1, 1, 1]);

  await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
  await server.sweep();
  expect(await owner.part(second.id, "b")).toEqual(Buffer.concat([written, Buffer.from("+"), kept]));
  expect(await server.sql("SELECT sum(live) AS live FROM blocks")).toEqual([{ live: 1001 }]);
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test("a save adds attachments in its own commit, and its values copy from one another in any order", async () => {
  const body = {
    key: "two",
    sources: [{ key: "one", attachment: "w" }, { part: "z" }],
    parts: { a: copy([1, 0, 2], [0, 0, 5]), z: { text: "> ", pieces: [2, [0, 6, 5]] } },
    attachments: { one: { w: { text: "hello world" } }, two: { w: copy([1, 2, 5]), json: { json: { n: 1 } } } },
  };
  expectError(await post({ ...body, expectedHead: "0".repeat(20) }), 409, "HEAD_MOVED");
  expectError(await owner.send("GET", "/v1/sessions/s"), 404, "NOT_FOUND");

  const { id } = await save(body);
  expect(await owner.ok("GET", `/v1/checkpoints/${id}?include=parts,attachments`)).toMatchObject({
    parts: { a: { text: "> hello" }, z: { text: "> world" } },
    attachments: { w: { text: "world" }, json: { json: { n: 1 } } },
  });
  expect((await owner.ok("GET", "/v1/sessions/s")).logicalBytes).toBe(7 + 7 + 11 + 5 + 7);
  const waiting = await server.sql("SELECT key FROM attachments WHERE orphan_at IS NOT NULL");
  expect(waiting).toEqual([{ key: "one" }]);
});

test("parts that share a log each take appends, deltas and uploads, and survive an export", async () => {
  const upload = await owner.upload(noise(1, 70_000));
  const first = await save({
    parts: { a: whole("first"), m: { uploads: [upload], pieces: [70_000] }, z: whole("last") },
  });
  const { id } = await save({
    parts: { a: { text: "!", delta: { base: first.id, ops: [[0, 5], 1] } }, z: { text: "?", append: true } },
  });
  expect([await text(id, "a"), await text(id, "z")]).toEqual(["first!", "last?"]);
  expect(await owner.part(id, "m")).toEqual(noise(1, 70_000));

  const other = await server.newOwner();
  expect((await importing(other, await exported(owner, "s"))).status).toBe(201);
  expect(await snapshot(other, "s")).toEqual(await snapshot(owner, "s"));
  const appended = await other.save({ session: "s", parts: { z: { text: "?", append: true } } });
  expect((await other.part(appended.id, "z")).toString()).toBe("last??");
});

test("sources in logs of their own are brought together", async () => {
  const { id } = await save({ parts: { a: { text: "a long source" }, b: { text: "0123456789" } } });
  const sources = ["a", "b"].map((part) => ({ checkpoint: id, part }));
  const joined = await save({ sources, parts: { c: copy([1, 7, 2], [0, 0, 13], [1, 1, 2], [1, 2, 2]) } });
  expect(await text(joined.id, "c")).toBe("78a long source1223");
});

test("a value that keeps growing from other values has short recipes and a short chain", async () => {
  let [last, expected] = [await save({ parts: { list: whole("[") } }), "["];
  for (let round = 0; round < 8; round++) {
    const items = Array.from({ length: 50 }, (_, index) => [0, (index * 7 + round) % 10, 1]);
    last = await save({
      sources: [
        { key: "k", attachment: `w${round}` },
        { checkpoint: last.id, part: "list" },
      ],
      attachments: { k: { [`w${round}`]: { text: "0123456789" } } },
      parts: { list: copy([1, 0, expected.length], ...items) },
    });
    expected += items.map(([, digit]) => digit).join("");
  }
  expect(await text(last.id, "list")).toBe(expected);
  expect(await server.sql("SELECT count(*) AS n FROM revisions WHERE length(recipe) > 800")).toEqual([{ n: 1 }]);
  expect(await server.sql("SELECT count(*) AS n FROM revisions WHERE allowance <= 0")).toEqual([{ n: 0 }]);
});

test("attachments that each repeat a scattered part do not each repeat its ranges in an archive", async () => {
  const comb = Array.from({ length: 100 }, (_, index) => [0, 2 * index, 1]);
  const { id } = await save({ sources: [{ part: "a" }], parts: { a: whole(noise(1, 200)), comb: copy(...comb) } });
  const repeats = [1, 2, 3].flatMap((n) => [
    [`${n}a`, copy([0, 0, 200])],
    [`${n}b`, { text: "x", pieces: [[1, 0, 100], 1] }],
  ]);
  await attach("k", Object.fromEntries(repeats), { sources: ["a", "comb"].map((part) => ({ checkpoint: id, part })) });
  const archive = await exported(owner, "s");
  await emptyStore(server);
  await importing(await server.newOwner(), archive);
  expect(await server.sql("SELECT count(*) AS n FROM revisions WHERE length(recipe) > 300")).toEqual([{ n: 1 }]);
});

test("a source that is gone, replaced, expired or out of the token's reach is refused alike", async () => {
  const secret = await owner.save({ session: "other", parts: { a: whole("secret") } });
  const brief = await save({ key: "brief", ttlSeconds: 1, attachments: { brief: { w: whole("brief") } } });
  await attach("k", { w: whole("before"), first: whole("stays") });
  await attach("k", { w: whole("after!") });
  await server.advance(2);
  const tokenWith = async (request) => server.client((await owner.ok("POST", "/v1/tokens", request)).token);
  const other = { checkpoint: secret.id, part: "a" };

  for (const [source, client] of [
    [{ checkpoint: secret.id, part: "missing" }, owner],
    [{ checkpoint: brief.id, part: "a" }, owner],
    [{ key: "brief", attachment: "w", sha256: sha256("brief") }, owner],
    [{ key: "k", attachment: "w", sha256: sha256("before") }, owner],
    [other, await server.newOwner()],
    [other, await tokenWith({ scopes: ["read", "write"], session: "s" })],
    [other, await tokenWith({ scopes: ["write"] })],
  ]) {
    // The range is past the end of every source, so that a hint of its size would show.
    const refused = await post({ sources: [source], parts: { b: copy([0, 0, 99]) } }, client);
    expect(expectError(refused, 409, "BASE_GONE", "Source 0 is not a live").details.sources).toEqual([0]);
  }
  const unwritten = await post({
    sources: [{ key: "k", attachment: "first" }],
    attachments: { k: { first: { text: "loses", keep: "first" } } },
    parts: { b: copy([0, 0, 5]) },
  });
  expectError(unwritten, 409, "BASE_GONE", "that this request writes");
});

test("pieces that do not fit, go in a circle or describe too much are refused", async () => {
  const { id } = await save({ parts: { a: whole(noise(1, 10_000)) } });
  const sources = [{ checkpoint: id, part: "a" }, { part: "b" }];
  const times = (count, piece) => copy(...Array(count).fill(piece));
  for (const [fields, status, code, message] of [
    [{ parts: { c: copy([0, 9999, 2]) } }, 400, "BAD_REQUEST", "of a source of 10000 bytes"],
    [{ parts: { c: copy([2, 0, 1]) } }, 400, "BAD_REQUEST", "from source 2"],
    [{ parts: { c: copy(3) } }, 400, "BAD_REQUEST", "take 3 new bytes, but 0"],
    [{ parts: { b: copy([1, 0, 1]) } }, 400, "BAD_REQUEST", "from themselves"],
    [{ parts: { c: { ...copy(), append: true } } }, 400, "BAD_REQUEST", "pieces as well as"],
    [{ attachments: { k: { w: { text: "x", sha256: sha256("y") } } } }, 400, "BAD_REQUEST", "SHA-256"],
    [{ attachments: { k: { w: times(2000, [0, 0, 10_000]) } } }, 413, "TOO_LARGE", "16 MiB"],
    [{ parts: { b: times(1000, [0, 0, 1]), c: times(1000, [1, 0, 1000]) } }, 409, "BASE_GONE", "50000 ranges"],
  ]) {
    expectError(await post({ sources, ...fields }), status, code, message);
  }
});

/** Saves a part that repeats a source of so many one-byte ranges, and checks that it reads back. */
async function saveRepeatsOfComb(ranges, repeats) {
  const bytes = noise(1, 2 * ranges);
  const comb = Array.from({ length: ranges }, (_, index) => [0, 2 * index, 1]);
  const first = await save({ sources: [{ part: "a" }], parts: { a: whole(bytes), comb: copy(...comb) } });
  const sources = [{ checkpoint: first.id, part: "comb" }];
  const { id } = await save({ sources, parts: { b: copy(...Array(repeats).fill([0, 0, ranges])) } });
  const even = bytes.filter((_, index) => index % 2 === 0);
  expect(await owner.part(id, "b")).toEqual(Buffer.concat(Array(repeats).fill(even)));
}

test("a scattered source that a value repeats past the limit of ranges is gathered", () => saveRepeatsOfComb(1000, 60));

test("a value that repeats a scattered source keeps a short recipe", async () => {
  await saveRepeatsOfComb(100, 400);
  await server.idle();
  const [{ longest }] = await server.sql("SELECT max(length(recipe)) AS longest FROM revisions");
  expect(longest).toBeLessThan(5000);
});

describe("while a save that copies from a source is under way", () => {
  async function racing(source, piece, meanwhile) {
    await server.inject({ mode: "pause", name: "insert-checkpoint" });
    const slow = post({ sources: [source], parts: { b: copy(piece) }, parent: null });
    await server.paused();
    await meanwhile();
    await server.sweep();
    await server.inject();
    return slow;
  }

  test("the source's checkpoint is deleted, or the attachment is replaced: the save fails cleanly", async () => {
    const { id } = await save({ parts: { a: whole("0123456789") }, attachments: { k: { w: whole("abcdef") } } });
    const remove = () => owner.ok("DELETE", `/v1/checkpoints/${id}`);
    expectError(await racing({ checkpoint: id, part: "a" }, [0, 0, 10], remove), 409, "BASE_GONE");
    const attachment = { key: "k", attachment: "w", sha256: sha256("abcdef") };
    expectError(await racing(attachment, [0, 0, 3], () => attach("k", { w: whole("other") })), 409, "BASE_GONE");
  });

  test("the source is gathered, and its old addresses are scrubbed: the save plans again", async () => {
    const bytes = noise(1, 10_000);
    const first = await save({ parts: { a: whole(bytes) } });
    const comb = Array.from({ length: 4200 }, (_, index) => [0, 2 * index, 1]);
    const { id } = await save({
      replace: true,
      sources: [{ checkpoint: first.id, part: "a" }, { part: "comb" }],
      parts: { comb: copy(...comb), twice: copy([1, 0, 4200], [1, 0, 4200]) },
    });
    const scattered = await save({ parts: { comb: null } });
    const saved = await racing({ checkpoint: scattered.id, part: "twice" }, [0, 1, 2], async () => {
      for (const old of [first.id, id]) await owner.ok("DELETE", `/v1/checkpoints/${old}`);
      await server.sweep();
    });
    expect(await owner.part(saved.body.id, "b")).toEqual(Buffer.of(bytes[2], bytes[4]));
    expect(await server.logLines()).toContainEqual(
      expect.objectContaining({ status: 201, failedGuards: ["log-epoch-unchanged"] }),
    );
  });
});
