import { readFileSync } from "node:fs";

test("the lock file names no registry", () => {
  expect(readFileSync("test/agents/package-lock.json", "utf8")).not.toContain('"resolved"');
});
