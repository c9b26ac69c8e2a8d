import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { prepareSpareShells, runInSpareShell } from "../../../src/cli/base/spare-shells.js";
import { newMachine } from "../harness.js";

const ODD = 'it\'s $(touch made) `touch made` "a" \\ ; * ~ ü\nnext line';

function prepare() {
  prepareSpareShells();
  onTestFinished(() => {
    while (runInSpareShell(["true"], "/", {}));
  });
}

test("a spare shell gives a program its arguments, folder and variables as they are, and no input", async () => {
  const cwd = newMachine().folder(ODD);
  vi.stubEnv("KEPT", ODD);
  vi.stubEnv("REMOVED", "1");
  prepare();
  const { REMOVED: _, ...rest } = process.env;
  const code = `const { KEPT, REMOVED, ADDED } = process.env;
    const input = fs.readFileSync(0, "utf8");
    console.log(JSON.stringify({ args: process.argv.slice(1), cwd: process.cwd(), KEPT, REMOVED, ADDED, input }));
    process.exitCode = 7;`;
  const child = runInSpareShell([process.execPath, "-e", code, ODD, ""], cwd, { ...rest, ADDED: ODD });
  const [printed, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  expect(JSON.parse(printed)).toEqual({ args: [ODD, ""], cwd, KEPT: ODD, ADDED: ODD, input: "" });
  expect(status).toBe(7);
});

test("a program is not run if its folder is gone", async () => {
  prepare();
  const child = runInSpareShell(["echo", "ran"], `${newMachine().root}/gone`, { ...process.env });
  const [printed, [status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  expect([printed, status > 0]).toEqual(["", true]);
});
