import { checkpointRecord, readArchive, sessionRecord, smallFrames, writeArchive } from "../harness/archive.js";
import { noise, sha256 } from "../harness/data.js";
import { expectError } from "../harness/errors.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { useServer } from "../harness/server.js";
import { expectNothingVisible, exported, importing, seed, snapshot } from "../worker/archive/helpers.js";

const server = useServer();
const MIB = 1 << 20;
const DAY = 86_400;
beforeEach(() => emptyStore(server));

describe("an import of more than one request's work", () => {
  const bytes = Array.from({ length: 70 }, (_, index) => ({ log: 0, bytes: Buffer.alloc(2 * MIB, index) }));
  const revisions = [{ records: [{ log: 0, base: null, recipe: [0, 140 * MIB], sha256: null }] }];
  const archive = writeArchive(smallFrames("large", { bytes, revisions }));

  test("is hidden until its end, and goes on through a fault and a sweep", async () => {
    const owner = await server.newOwner();
    const uploads = [await owner.upload(archive.subarray(0, 5)), await owner.upload(archive.subarray(5))];
    const { status, body } = await importing(owner, { uploads });
    expect([status, body]).toMatchObject([202, { status: "pending", head: null, uploads, bytesTotal: archive.length }]);
    await expectNothingVisible(owner);
    await server.sweep();
    await server.inject({ name: "import-checkpoints", times: 9 });
    expectError(await importing(owner, { uploads }), 503, "UNAVAILABLE");
    await server.inject();
    await expectNothingVisible(owner);

    await server.calls();
    const twins = await Promise.all([1, 2].map(() => importing(owner, { uploads })));
    expect(twins.map((twin) => twin.body.checkpoints)).toEqual([1, 1]);
    expect((await server.calls()).filter(({ op }) => op === "put")).toEqual([]);
    const range = { range: `bytes=${138 * MIB - 1}-${138 * MIB}` };
    expect([
      ...(await owner.send("GET", `/v1/checkpoints/${twins[0].body.head}/parts/state`, undefined, range)).bytes,
    ]).toEqual([68, 69]);
    expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ sessions: 1, checkpoints: 1 });
  });

  test("leaves nothing behind if it is abandoned", async () => {
    const owner = await server.newOwner();
    expect((await importing(owner, archive)).body).toMatchObject({ status: "pending", uploads: [expect.any(String)] });
    await server.advance(DAY + 1);
    await server.sweep();
    expect(await leftovers(server)).toEqual({});
  });
});

test("a fault at any call leaves all or nothing, a retry makes one copy, and the sweep leaves no garbage", async () => {
  const owner = await server.newOwner();
  const attachments = [
    { records: [{ session: 0, namespace: "", key: "k", name: "a", log: 1, revision: 1, contentType: "a/b" }] },
  ];
  const revisions = [
    {
      records: [
        { log: 0, base: null, recipe: [0, 5], sha256: null },
        { log: 1, base: null, recipe: [], sha256: null },
      ],
    },
  ];
  const archive = writeArchive(smallFrames("run", { revisions, attachments }));
  await server.calls();
  await importing(owner, archive);
  const calls = await server.calls();
  const expected = await snapshot(owner, "run");

  let copies = 1;
  for (const [skip, { writes }] of calls.entries()) {
    for (const fault of [{ times: 1000 }, ...(writes ? [{ mode: "lose" }] : [])]) {
      const name = `run-${copies++}`;
      await server.inject({ skip, ...fault });
      const { status } = await importing(owner, archive, `?session=${name}`);
      await server.idle();
      await server.inject();
      expect(status, name).toBe(fault.times ? 503 : 201);
      if (status === 503) expect((await importing(owner, archive, `?session=${name}`)).status, name).toBe(201);
      expect(await snapshot(owner, name)).toEqual(expected);
    }
  }
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({
    sessions: copies,
    checkpoints: copies,
    logicalBytes: 5 * copies,
  });
  await server.advance(61 * DAY);
  await server.sweep();
  await server.advance(31 * DAY);
  await server.sweep();
  expect(await leftovers(server)).toEqual({});
});

test("a name that is taken, or an owner who is deleted, just before the end stops the import", async () => {
  const archive = writeArchive(smallFrames("run"));
  for (const [rival, status] of [
    [(owner) => owner.save({ session: "run" }), 409],
    [(owner) => server.admin.ok("DELETE", `/v1/admin/owners/${owner.id}`), 401],
  ]) {
    const owner = await server.newOwner();
    await server.inject({ mode: "pause", name: "publish-import" });
    const answer = importing(owner, archive);
    await server.paused();
    await rival(owner);
    await server.inject();
    expect((await answer).status).toBe(status);
  }
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
  expect(await server.sql("SELECT id FROM owners")).toEqual([]);
});

describe("during an export", () => {
  async function exportWhile(owner, moment, meanwhile) {
    await server.inject({ mode: "pause", ...moment });
    const answer = owner.send("GET", "/v1/sessions/run/export");
    await server.paused();
    await meanwhile();
    await server.inject();
    return answer;
  }

  test("saves and packing change nothing in the archive", async () => {
    const owner = await server.newOwner();
    await seed(owner);
    const before = sha256(await exported(owner, "run"));
    const { bytes } = await exportWhile(owner, { name: "find-blocks" }, async () => {
      await owner.save({ session: "run", key: "new", parts: { history: { text: "more", append: true } } });
      await owner.ok("POST", "/v1/sessions/run/attachments", { key: "new", attachments: { a: { text: "a" } } });
      await server.sweep();
    });
    expect(sha256(bytes)).toBe(before);
  });

  test.for([
    ["a checkpoint", { name: "find-blocks" }, "/v1/checkpoints/HEAD"],
    ["a sub-session", { name: "find-blocks" }, "/v1/sessions/run%2Fsub"],
    ["bytes that are being read", { op: "get" }, "/v1/sessions/run"],
  ])("deleting %s fails it, and gives no partial archive", async ([, moment, path]) => {
    const owner = await server.newOwner();
    await seed(owner);
    const { head } = await owner.ok("GET", "/v1/sessions/run");
    const answer = await exportWhile(owner, moment, async () => {
      await owner.ok("DELETE", path.replace("HEAD", head));
      await server.sweep();
    });
    expectError(answer, 503, "UNAVAILABLE", "while it was being exported");
  });

  test("a large archive absorbs a change of labels, and damage that is met midway breaks its transfer", async () => {
    const [owner, other] = [await server.newOwner(), await server.newOwner()];
    const blob = Buffer.concat([noise(1, MIB), Buffer.alloc(16 * MIB)]);
    const { id } = await owner.save({ session: "run", parts: { blob: { uploads: [await owner.upload(blob)] } } });
    await owner.save({ session: "run", parts: { blob: { text: "tail", append: true } } });
    const notes = noise(2, 9000).toString("hex");
    const { bytes } = await exportWhile(owner, { name: "export-sessions", skip: 1 }, () =>
      owner.ok("PATCH", `/v1/checkpoints/${id}`, { notes }),
    );
    const { head } = (await importing(other, bytes)).body;
    expect(sha256(await other.part(head, "blob"))).toBe(sha256(Buffer.concat([blob, Buffer.from("tail")])));
    expect((await other.ok("GET", "/v1/checkpoints?session=run&sequence=1")).items[0].notes).toBe(notes);

    await server.sql("UPDATE tails SET data = 'AAAA'");
    expect(await owner.send("GET", "/v1/sessions/run/export").then(({ status }) => status, String)).toMatch("aborted");
  });
});

test("sessions, attachments and checkpoints that fill several pages come back as they went in", async () => {
  const owner = await server.newOwner();
  const count = 1100;
  const many = (make) => Array.from({ length: count }, (_, index) => make(index, String(index).padStart(4, "0")));
  const inFrames = (records) => [{ records: records.slice(0, 700) }, { records: records.slice(700) }];
  const holding = { revision: 1, contentType: "a/b" };
  const frames = {
    manifest: [{ records: [{ session: "0000", sessions: count, checkpoints: count }] }],
    sessions: inFrames(many((index, name) => sessionRecord({ name, parent: index ? 0 : null, lastSequence: count }))),
    revisions: [
      {
        records: [
          { log: 1, base: null, recipe: [], sha256: null },
          { log: 0, base: null, recipe: [0, 5], sha256: null },
        ],
      },
    ],
    attachments: inFrames(
      many((index, name) => ({ session: Math.floor(index / 600), namespace: "", key: "k", name, log: 1, ...holding })),
    ),
    checkpoints: inFrames(
      many((index, id) =>
        checkpointRecord({
          session: Math.floor(index / 600),
          sequence: index + 1,
          id: id.repeat(5),
          head: false,
          parts: { state: { log: 0, ...holding } },
        }),
      ),
    ),
  };
  await server.calls();
  expect((await importing(owner, writeArchive(smallFrames("0000", frames)))).status).toBe(201);
  const again = readArchive(await exported(owner, "0000"));
  // No query's cost grows with the square of the size.
  const calls = await server.calls();
  expect(Math.max(...calls.map(({ rowsRead }) => rowsRead))).toBeLessThan(50 * count);
  const rows = (ofKind) =>
    JSON.stringify(
      ofKind.flatMap(({ records }) => records),
      (key, value) => (key === "log" ? 0 : value),
    );
  for (const kind of ["sessions", "attachments", "checkpoints"])
    expect(JSON.parse(rows(again.filter((frame) => frame.kind === kind)))).toEqual(JSON.parse(rows(frames[kind])));
});
