import { expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { newMachine } from "./harness.js";

const preloading = (code) => ({ NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` });

it("fails when a command is left waiting for something that can never come", async () => {
  const machine = newMachine(
    preloading(`import fs from "node:fs/promises";
      const { readFile } = fs;
      fs.readFile = (path, ...rest) => (/config.json$/.test(path) ? new Promise(() => {}) : readFile(path, ...rest));`),
  );
  const { code, stderr } = await machine.run(["logout"]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: "error: The command stopped before it had finished\n" });
});

it("starts without process.getBuiltinModule, which Node lacks from 21.0 to 22.2", async () => {
  const { stdout } = await newMachine(preloading("delete process.getBuiltinModule;")).ok(["--version"]);
  expect(stdout).toBe(`${manifest.version}\n`);
});
