import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { Copies } from "../../../../src/cli/agents/queue/copies.js";
import { MOST_QUEUED, Queue } from "../../../../src/cli/agents/queue/queue.js";
import { takeLock } from "../../../../src/cli/base/lock.js";
import { newMachine } from "../../harness.js";
import { write } from "../../workspace/files.js";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

const chunks =
  (...texts: string[]) =>
  () =>
    texts.map((text) => Buffer.from(text));

it("keeps a version that only grew in the same file, and any other in a new one", () => {
  const copies = new Copies(newMachine().folder("copies"));
  const first = copies.add(chunks("abc"));
  const grown = copies.add(chunks("ab", "cd", "e"), first);
  const others = [chunks("abcd"), chunks("aXcde", "f"), chunks()].map((read) => copies.add(read, grown));
  // The file has grown past `first`, and must not be written over from there.
  const branched = copies.add(chunks("abcZ"), first);
  const all = [first, grown, ...others, branched];
  expect(all.map((copy) => Buffer.concat([...copies.read(copy)]).toString())).toEqual([
    "abc",
    "abcde",
    "abcd",
    "aXcdef",
    "",
    "abcZ",
  ]);
  expect(all.map(({ file }) => file === first.file)).toEqual([true, true, false, false, false, false]);
});

it("refuses to send a damaged copy, and does not build the next version on it", () => {
  const folder = newMachine().folder("copies");
  const copies = new Copies(folder);
  const copy = copies.add(chunks("abc"));
  writeFileSync(join(folder, copy.file), "aXc");
  expect(() => [...copies.read(copy, 2)]).toThrow("damaged");
  expect(Buffer.concat([...copies.read(copies.add(chunks("abcd"), copy))]).toString()).toBe("abcd");
});

function newQueue() {
  const state = newMachine().folder("state");
  vi.stubEnv("XDG_STATE_HOME", state);
  const queue = new Queue("http://127.0.0.1:1");
  const add = (name: string, status?: string) =>
    queue.add({ conversation: "c", snapshot: { fields: { name }, parts: {}, captures: [] }, status });
  return { queue, add, entries: join(state, "cairn", "queues", encodeURIComponent(queue.url), "entries") };
}

it("keeps its order when the clock is set back", async () => {
  const { queue, add } = newQueue();
  await add("first");
  vi.setSystemTime(Date.now() - 3_600_000);
  await add("second");
  expect((await queue.entries()).map(({ snapshot }) => snapshot.fields.name)).toEqual(["first", "second"]);
});

it("lets a new checkpoint take the newest one's place when it is full", async () => {
  const { queue, add, entries } = newQueue();
  const { id } = await add("newest", "failed");
  const older = Array.from({ length: MOST_QUEUED - 1 }, (_, at) => [
    id.replace(/^\d+/, `${at}`.padStart(15, "0")),
    "{}",
  ]);
  write(entries, Object.fromEntries(older));
  await add("newer");
  expect(readdirSync(entries)).toHaveLength(MOST_QUEUED);
  expect((await queue.entries()).slice(-2)).toMatchObject([
    {},
    { snapshot: { fields: { name: "newer" } }, status: "failed" },
  ]);
});

it("gives up a tool call's checkpoint before a turn's when it is full", async () => {
  const { queue, add, entries } = newQueue();
  const { id, ...turn } = await add("turn-1");
  const call = { ...turn, snapshot: { ...turn.snapshot, fields: { metadata: { trigger: "tool" } } } };
  const ids = Array.from({ length: MOST_QUEUED - 1 }, (_, at) => id.replace(/^\d+/, `${at}`.padStart(15, "0")));
  write(entries, Object.fromEntries(ids.map((older) => [older, JSON.stringify({ ...call, id: older })])));
  await add("turn-2");
  const names = (await queue.entries()).map(({ snapshot }) => snapshot.fields.name);
  expect([names.length, ...names.slice(-2)]).toEqual([MOST_QUEUED, "turn-1", "turn-2"]);
});

it("gives a lock to one holder at a time, and takes it from one that has died", async () => {
  const folder = write(newMachine().folder("lock"), { [`${spawnSync("true").pid}-ticket`]: "" });
  const held = await takeLock(folder, 0);
  expect(await takeLock(folder, 50)).toBeUndefined();
  held.release();
  (await takeLock(folder, 0)).release();
  expect(readdirSync(folder)).toEqual([]);
});

it("takes a lock from a holder that has died, and that its parent does not collect", async () => {
  const machine = newMachine();
  const { child } = machine.start("sh", ["-c", "sleep 0.2 & echo $!; exec sleep 100"]);
  const pid = Number(String(await once(child.stdout, "data")));
  await expect.poll(() => readFileSync(`/proc/${pid}/status`, "utf8"), { timeout: 20_000 }).toContain("zombie");
  const held = await takeLock(write(machine.folder("lock"), { [`${pid}-ticket`]: "" }), 0);
  expect(held).toBeDefined();
  held.release();
});

it("fails flush where no hook can have queued anything", async () => {
  const { run, root } = newMachine({ CAIRN_URL: "https://cairn.invalid" });
  const env = { XDG_STATE_HOME: join(write(root, { file: "" }), "file") };
  for (const flags of [[], ["--dry-run"]]) {
    expect(await run(["flush", ...flags], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("cannot be queued"),
    });
  }
});
