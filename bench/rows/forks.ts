import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { base64, noise } from "../../test/harness/data.js";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { growthOf, sum } from "../measures.js";
import { bytes, number, type Row } from "../report.js";
import { withCairn } from "../servers.js";
import { line4k, realText } from "../text.js";

const FORKS = 16;
const SANDBOXES = 20;
const FILE_BYTES = 100_000;
const CLI = resolve("dist/cli.js");

/**
 * Forks one checkpoint, and appends to the forks in turn. Then it reads each, before a sweep and after it, and returns
 * the most that a read fetched and decoded. Every block that the read's query finds counts as decoded.
 */
export async function readForks(server: TestServer, rounds: number) {
  const owner = await server.newOwner();
  const text = realText();
  const first = line4k(text, 0);
  const { id } = await owner.save({ session: "source", parts: { history: { base64: base64(first) } } });
  const forks = Array.from({ length: FORKS }, (_, index) => ({ session: `fork-${index}`, id, lines: [first] }));
  for (const { session } of forks) await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session });

  const most = { size: 0, fetched: 0, decoded: 0, gets: 0 };
  const readEach = async (): Promise<void> => {
    await server.idle();
    for (const fork of forks) {
      await server.calls();
      const read = await owner.part(fork.id, "history");
      assert.ok(read.equals(Buffer.concat(fork.lines)), "A fork came back changed");
      const calls = await server.calls();
      const blocks = calls.flatMap((call) => call.blocks ?? []);
      const gets = calls.filter(({ op }) => op === "get");
      const tails = blocks.filter(({ key }) => key === null);
      const fetched = sum(gets.map((get) => get.bytes)) + sum(tails.map(({ size }) => size));
      const counts = {
        size: read.length,
        fetched,
        decoded: sum(blocks.map(({ length }) => length)),
        gets: gets.length,
      };
      for (const [name, count] of Object.entries(counts)) most[name] = Math.max(most[name], count);
    }
  };
  const stored = await growthOf(server, async () => {
    for (let round = 1; round <= rounds; round++) {
      for (const fork of forks) {
        fork.lines.push(line4k(text, round));
        const history = { base64: base64(fork.lines[round]), append: true };
        fork.id = (await owner.save({ session: fork.session, parts: { history } })).id;
      }
    }
    await readEach();
    await server.sweep();
  });
  await readEach();
  return { ...most, storedEach: stored.total / (rounds * FORKS) };
}

export const forkRead: Row = async function* ({ scaled }) {
  const rounds = Math.max(5, scaled(20));
  const { size, fetched, decoded, gets, storedEach } = await withCairn((server) => readForks(server, rounds));
  yield {
    work: `${FORKS} forks, each extended in turn by ${rounds} saves of 4 KB: reading one (${bytes(size)})`,
    result: `${bytes(fetched)} fetched, with ${gets} R2 GETs; ${bytes(decoded)} decoded. A save stores ${number(storedEach)} B`,
    target: "Twice its bytes",
    met: Math.max(fetched, decoded) <= 2 * size,
  };
};

/** The recipe "Starting many sandboxes", by the CLI. Each sandbox has a home of its own, and edits one file. */
async function startSandboxes(server: TestServer, root: string, files: number) {
  const { token } = await server.newOwner();
  const cairn = (home: string, ...args: string[]) => {
    mkdirSync(join(root, home), { recursive: true });
    const env = { PATH: process.env.PATH, HOME: join(root, home), CAIRN_URL: server.url, CAIRN_TOKEN: token };
    return promisify(execFile)(process.execPath, [CLI, ...args], { cwd: root, env });
  };
  mkdirSync(join(root, "template"));
  for (let index = 0; index < files; index++)
    writeFileSync(join(root, "template", `${index}.bin`), noise(index, FILE_BYTES));
  const first = await growthOf(server, () =>
    cairn("home", "save", "--session", "base", "--workspace", "template", "--name", "template"),
  );
  const text = realText();
  const all = await growthOf(server, async () => {
    for (let index = 0; index < SANDBOXES; index++) {
      const [session, path] = [`task-${index}`, `${index}.bin`];
      const inSandbox = (...args: string[]) => cairn(`home-${index}`, ...args, "--session", session);
      await cairn("home", "fork", "template", session, "--session", "base");
      await inSandbox("restore", "latest", "--workspace", session);
      const old = readFileSync(join(root, session, path));
      assert.ok(old.equals(noise(index, FILE_BYTES)), "A sandbox got a changed file");
      const edited = Buffer.concat([old.subarray(0, 50_000), Buffer.from(text(1000)), old.subarray(50_000)]);
      writeFileSync(join(root, session, path), edited);
      await inSandbox("save", "--workspace", session);
      const saved = await inSandbox("cat", "latest", "--file", path);
      assert.equal(saved.stdout, edited.toString(), "A sandbox's edit was lost");
      rmSync(join(root, session), { recursive: true });
    }
  });
  return { first: first.total, all: all.total };
}

export const forkWorkspace: Row = async function* ({ scaled }) {
  const files = Math.max(SANDBOXES, scaled(500));
  const { first, all } = await withCairn((server) => withFolder((root) => startSandboxes(server, root, files)));
  yield {
    work: `${SANDBOXES} sessions forked from a workspace of ${bytes(files * FILE_BYTES)}, each restored, edited by 1 KB and saved`,
    result: `${bytes(first)} stored for the workspace, and ${bytes(all)} more for all the forks`,
    target: "The workspace once: a tenth more at most",
    met: all <= first / 10,
  };
};
