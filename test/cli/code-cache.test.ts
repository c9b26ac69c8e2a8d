import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { loadWithCodeCache } from "../../src/cli/base/code-cache.js";
import { newMachine } from "./harness.js";
import { write } from "./workspace/files.js";

test("a hook keeps its compiled code, and replaces it when it is damaged", async () => {
  const machine = newMachine();
  const cwd = write(machine.folder("app"), { "a.txt": "1" });
  const input = JSON.stringify({ hook_event_name: "PostToolUse", session_id: "one", cwd, tool_name: "Edit" });
  const hook = async () => expect((await machine.ok(["hook", "claude"], { cwd, input })).stderr).toBe("");
  await hook();
  const state = join(machine.home, ".local/state/cairn");
  const path = join(state, "compiled", readdirSync(join(state, "compiled"))[0]);
  const [intact, written] = [readFileSync(path), statSync(path).mtimeMs];
  await hook();
  expect(statSync(path).mtimeMs).toBe(written);

  for (const damaged of [intact.subarray(0, 1000), Buffer.from(intact).fill(0, 4096, intact.length - 4096)]) {
    writeFileSync(path, damaged);
    await hook();
    expect(readFileSync(path).equals(damaged)).toBe(false);
  }
});

test("compiled code serves only the installation that made it, and need not be writable", async () => {
  const { folder } = newMachine();
  vi.stubEnv("XDG_STATE_HOME", folder("state"));
  const cache = join(folder("state"), "cairn/compiled", `${process.version}-${process.arch}`);
  async function installAndRun(version: number) {
    await sleep(20);
    write(folder("dist"), { "hook.cjs": `module.exports = ${version};` });
    const { exports, keepCode } = loadWithCodeCache(join(folder("dist"), "hook.cjs"), require);
    keepCode();
    return exports;
  }
  expect([await installAndRun(1), await installAndRun(2)]).toEqual([1, 2]);
  const ofAnother = readFileSync(cache);
  await installAndRun(2);
  expect(readFileSync(cache).equals(ofAnother)).toBe(false);
  vi.stubEnv("XDG_STATE_HOME", cache);
  expect(await installAndRun(3)).toBe(3);
});
