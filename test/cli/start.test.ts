import { expect, it } from "vitest";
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
