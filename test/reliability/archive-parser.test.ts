import { deflateRawSync, gzipSync } from "node:zlib";
import { checkpointRecord, readArchive, sessionRecord, smallFrames, writeArchive } from "../harness/archive.js";
import { entry, seeded } from "../harness/data.js";
import { expectError } from "../harness/errors.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { useServer } from "../harness/server.js";
import { expectNothingVisible, exported, importing } from "../worker/archive/helpers.js";

const server = useServer();
const MIB = 1 << 20;
const good = writeArchive(smallFrames("run"));

async function reasonFor(owner, archive, message: string | RegExp = "") {
  return expectError(await importing(owner, archive), 400, "BAD_REQUEST", message).details.reason;
}

afterEach(async () => {
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

test("a foreign, newer, cut or damaged archive is refused by name, and leaves nothing", async () => {
  const owner = await server.newOwner();
  const changed = (at, byte) => Buffer.concat([good.subarray(0, at), Buffer.of(byte), good.subarray(at + 1)]);
  expect(await reasonFor(owner, Buffer.alloc(0), "empty")).toBe("not_an_archive");
  expect(await reasonFor(owner, gzipSync(good), "not a Cairn archive")).toBe("not_an_archive");
  expect(await reasonFor(owner, changed(9, 2), "newer version, 2")).toBe("newer_version");
  expect(await reasonFor(owner, Buffer.concat([good, good]), "follow its end")).toBe("damaged");
  const random = seeded(1);
  const places = Array.from({ length: 10 }, () => 10 + Math.floor(random() * (good.length - 10)));
  for (const at of [11, good.length - 45, good.length - 1, ...places]) {
    expect(await reasonFor(owner, good.subarray(0, at), "cut short")).toBe("cut");
    expect(await reasonFor(owner, changed(at, good[at] ^ (1 << (at % 8))), "checksum")).toBe("damaged");
  }
  await expectNothingVisible(owner);
  await server.sweep();
  expect(await leftovers(server)).toEqual({});

  expect((await owner.send("POST", "/v1/imports", gzipSync(good), { "content-encoding": "gzip" })).status).toBe(201);
  expect(await reasonFor(owner, changed(good.length - 1, ~good.at(-1)))).toBe("damaged");
});

test("an archive with sound checksums is checked as a save is", async () => {
  const owner = await server.newOwner();
  const revisions = (...recipes) => ({
    revisions: [{ records: recipes.map((recipe, index) => ({ log: 0, base: index || null, recipe, sha256: null })) }],
  });
  const manifest = (fields) => ({
    manifest: [{ records: [{ session: "run", sessions: 1, checkpoints: 1, ...fields }] }],
  });
  const checkpoints = (...each) => ({
    ...manifest({ checkpoints: each.length }),
    checkpoints: each.map((fields) => ({ records: [checkpointRecord(fields)] })),
  });
  const sessions = (names, parent) => ({
    ...manifest({ sessions: names.length + 1 }),
    sessions: [
      {
        records: [
          sessionRecord({ name: "run" }),
          ...names.map((name, index) => sessionRecord({ name, parent: parent(index) })),
        ],
      },
    ],
  });
  const part = { log: 0, revision: 1, contentType: "a/b" };
  const attachment = { records: [{ session: 0, namespace: "", key: "k", name: "a", ...part }] };
  const repeated = (length, times) => Array.from({ length: times }, () => [-1, length]).flat();
  const bomb = deflateRawSync(Buffer.alloc(64 * MIB), { level: 3 });

  const cases = [
    ["does not decompress", { bytes: [{ stored: bomb, length: MIB }] }],
    ["limit of 4 MiB", { bytes: [{ stored: bomb, length: 64 * MIB }] }],
    ["limit of 50000 pieces", revisions([0, 5], repeated(5, 1000), repeated(5000, 1000))],
    ["limit of 2 GiB", { bytes: [{ log: 0, bytes: Buffer.alloc(MIB) }], ...revisions([0, MIB], repeated(MIB, 2049)) }],
    ["limit of 200000 ranges", revisions([0, 5], repeated(5, 45_000), ...Array(5).fill([-1, 225_000]))],
    ["end of its log", revisions([0, 6])],
    ["end of its base", revisions([0, 5], [-2, 5])],
    ["skips bytes", revisions([1, 4])],
    ["no revision uses", revisions([0, 4])],
    ["pairs", revisions([0, 5, 3, -1])],
    ["before giving it", checkpoints({ parts: { state: { ...part, revision: 2 } } })],
    ["media type", checkpoints({ parts: { a: { ...part, contentType: "a/b\r\nset-cookie: x" } } })],
    ["64 KiB", checkpoints({ metadata: { big: "x".repeat(70_000) } })],
    ["128", checkpoints({ metadata: { deep: JSON.parse(`${"[".repeat(200)}${"]".repeat(200)}`) } })],
    ['Unknown field "owner"', checkpoints({ owner: 1 })],
    ["not newer than its parent", checkpoints({ parent: { id: "first", sequence: 1 } })],
    ["out of order", checkpoints({ sequence: 2 }, { sequence: 2 })],
    ["last sequence", checkpoints({ sequence: 10 })],
    ["key twice", checkpoints({ key: "k" }, { key: "k", sequence: 2 })],
    ["attachment twice", { attachments: [attachment, attachment] }],
    ["fewer", { checkpoints: [] }],
    ["more checkpoints", manifest({ checkpoints: 0 })],
    ["not an earlier session", sessions(["loop"], () => 1)],
    ['name "twin"', sessions(["twin", "twin"], () => 0)],
    ["limit of 16", sessions([..."abcdefghijklmnop"], (index) => index)],
  ];
  for (const [message, changes] of cases)
    expect(await reasonFor(owner, writeArchive(smallFrames("run", changes)), message)).toBe("invalid");
  expectError(
    await importing(owner, writeArchive(smallFrames("run", manifest({ checkpoints: 1e6 })))),
    413,
    "TOO_LARGE",
    "100000 checkpoints",
  );
  await expectNothingVisible(owner);
});

test("fuzzed records give a session that reads and exports, or a clear refusal", async () => {
  const owner = await server.newOwner();
  await owner.save({
    session: "run",
    key: "k",
    tags: ["t"],
    parts: { history: { text: entry(0, 50) }, state: { json: 1 } },
  });
  await owner.save({ session: "run", vars: { a: 1 }, parts: { history: { text: entry(1, 50), append: true } } });
  await owner.ok("POST", "/v1/sessions/run/attachments", { key: "k", attachments: { a: { text: "a" } } });
  await owner.save({ session: "run/sub", parentSession: "run" });
  const archive = await exported(owner, "run");

  const VALUES = [0, 1, 2, 3, -1, -7, 0.5, 2 ** 48, 2 ** 53, null, true, "", "k", "\0", "\ud800", [], {}, undefined];
  const places = (value) =>
    value && typeof value === "object"
      ? Object.keys(value).flatMap((key) => [[value, key], ...places(value[key])])
      : [];
  const outcomes = new Set();
  for (let seed = 0; seed < Number(process.env.FUZZ_RUNS ?? 50); seed++) {
    const random = seeded(seed);
    const pick = (list) => list[Math.floor(random() * list.length)];
    const frames = readArchive(archive);
    const somewhere = () => Math.floor(random() * frames.length);
    if (seed % 5 === 0) frames.splice(somewhere(), Math.round(random()), ...(random() < 0.7 ? [pick(frames)] : []));
    else {
      const [holder, key] = pick(
        places(frames.flatMap(({ records }) => records ?? [])).filter(([holder]) => !holder[0]?.session),
      );
      holder[key] = pick(random() < 0.7 ? VALUES.filter((value) => typeof value === typeof holder[key]) : VALUES);
    }
    const { status, text, body } = await importing(owner, writeArchive(frames), `?session=${seed}`);
    expect([201, 400, 413], `seed ${seed}: ${text}`).toContain(status);
    outcomes.add(status);
    if (status === 201) {
      await owner.list(`/v1/checkpoints?session=${seed}&include=parts,attachments`);
      await owner.save({ session: body.session, parts: { history: { text: "more" } } });
      expect((await importing(owner, await exported(owner, body.session))).status, `seed ${seed}`).toBe(200);
    } else expectError(await owner.send("GET", `/v1/sessions/${seed}`), 404, "NOT_FOUND");
  }
  expect([...outcomes]).toEqual(expect.arrayContaining([201, 400]));
});
