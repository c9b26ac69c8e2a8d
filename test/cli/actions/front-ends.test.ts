import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";

it("leaves commander and printing to the commands, so that another front end can call the actions", () => {
  const usesTerminal = readdirSync("src/cli", { recursive: true, encoding: "utf8" }).filter(
    (file) =>
      file.endsWith(".ts") &&
      /"commander"|process\.(stdout|stderr|exit)|console\./.test(readFileSync(`src/cli/${file}`, "utf8")),
  );
  expect(usesTerminal).toContain("commands/shared/output.ts");
  // The plugin runs inside opencode, and no action imports it.
  const frontEnds = /^(commands\/|main\.ts|program\.ts|agents\/opencode\/plugin\/main\.ts)/;
  expect(usesTerminal.filter((file) => !frontEnds.test(file))).toEqual([]);
});
