// A resident captures a folder many times in one process, and remembers its entries and its ignored paths.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { captureWorkspace, indexOfCapture } from "../../../../src/cli/workspace/capture/capture.js";
import { seeded } from "../../../harness/data.js";
import { newMachine } from "../../harness.js";
import { git, repository, write } from "../files.js";

const PASSWORD = "kP3vX9qLm2Tz8Rw4Yb7N";
const FOLDERS = ["", "src/", "src/deep/", "logs/", "logs/old/"];
const PATTERNS = ["*.log", "logs/", "deep", "*", "!a.txt", ""];

function setUp(files: Record<string, string>) {
  const machine = newMachine();
  vi.stubEnv("HOME", machine.home);
  const folder = repository(machine.folder("work"), files);
  async function capture(queued: boolean) {
    vi.stubEnv("XDG_STATE_HOME", machine.folder(`state-${queued}`));
    return indexOfCapture(await captureWorkspace({ name: "work", folder }, { queued }));
  }
  return { folder, capture };
}

/** Nothing is remembered of a folder or an index that has only just changed. */
const letChangesAge = () => sleep(30);

test.each([38, 54, 124])("seed %i: a hook's capture equals a save's after every change", async (seed) => {
  const { folder, capture } = setUp({ ".gitignore": "*.log\n", "src/a.txt": "" });
  const random = seeded(seed);
  const pick = <Item>(items: Item[]) => items[Math.floor(random() * items.length)];
  const file = () => pick(FOLDERS) + pick(["a.txt", "b.log", "c.log"]);
  const changes = [
    () => write(folder, { [file()]: String(random()) }),
    () => write(folder, { [file()]: String(random()) }),
    () => rmSync(join(folder, file()), { force: true }),
    () => mkdirSync(join(folder, pick(FOLDERS)), { recursive: true }),
    () => rmSync(join(folder, pick(FOLDERS.slice(1))), { recursive: true, force: true }),
    () => write(folder, { [`${pick(FOLDERS)}.gitignore`]: `${pick(PATTERNS)}\n${pick(PATTERNS)}\n` }),
    () => write(folder, { ".git/info/exclude": pick(PATTERNS) }),
    () => git(folder, "add", "-A"),
    () => git(folder, "rm", "-qrf", "--cached", "--ignore-unmatch", file()),
  ];
  for (let step = 0; step < 30; step++) {
    pick(changes)();
    await letChangesAge();
    const [hooks, saves] = [await capture(true), await capture(false)];
    expect({ step, ...hooks }).toEqual({ step, ...saves });
  }
});

test("a folder of empty folders is named only while an ignored file is in it", async () => {
  const { folder, capture } = setUp({ ".gitignore": "*.log\n" });
  mkdirSync(join(folder, "logs/old"), { recursive: true });
  expect((await capture(true)).ignored).toBeUndefined();
  write(folder, { "logs/old/a.log": "" });
  expect((await capture(true)).ignored).toEqual(["logs/"]);
  rmSync(join(folder, "logs/old/a.log"));
  expect((await capture(true)).ignored).toBeUndefined();
});

test("a new file of secrets is found in a folder that was searched before", async () => {
  const { folder, capture } = setUp({ ".gitignore": "local/\n", "local/deep/x": "", notes: `It is ${PASSWORD}` });
  await letChangesAge();
  expect((await capture(true)).skipped).toEqual([]);
  write(folder, { "local/deep/.env": `DB_PASSWORD=${PASSWORD}\n` });
  expect((await capture(true)).skipped).toEqual([{ path: "notes", reason: "secret" }]);
});

test("files of secrets are found on a file system that does not tell its kind", async () => {
  const machine = newMachine();
  const cwd = write(machine.folder("app"), { ".env": `DB_PASSWORD=${PASSWORD}\n`, notes: `It is ${PASSWORD}` });
  write(machine.root, { "fault.cjs": 'require("node:fs").statfsSync = () => { throw new Error("ENOSYS"); };' });
  await letChangesAge();
  const input = JSON.stringify({ hook_event_name: "PostToolUse", session_id: "one", cwd });
  const env = { NODE_OPTIONS: `--require ${machine.root}/fault.cjs` };
  expect((await machine.ok(["hook", "claude"], { cwd, input, env })).stderr).toContain("skipped notes (secret)");
});
