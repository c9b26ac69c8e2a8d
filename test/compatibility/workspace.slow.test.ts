import { readlinkSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { git, read } from "../cli/workspace/files.js";
import { useWorkspaces } from "../cli/workspace/fixture.js";
import { FIXTURES } from "./stored.js";

const start = useWorkspaces();

/** The first release's CLI saved and exported a repository with two branches, no remote, and uncommitted changes. */
const WORKSPACE = resolve(FIXTURES, "workspace-0.1.0.cairn");

test("a workspace that the first release saved is restored, and can be saved and restored again", async () => {
  const { ok, save, restore, folder } = await start();
  await ok(["import", WORKSPACE]);
  const [first, second] = [folder("first"), folder("second")];
  await restore("latest", first);
  await restore((await save(first)).id, second);

  for (const work of [first, second]) {
    expect(git(work, "status", "--short", "--branch")).toBe("## main\n M a.txt\n D gone.txt\n?? new.txt");
    expect(git(work, "log", "--format=%h %s", "main")).toBe("8523f87 Second\n91129fc First");
    expect(git(work, "show", "side:é side.txt")).toBe("side");
    expect([read(work, "a.txt"), readlinkSync(join(work, "link"))]).toEqual(["three\n", "a.txt"]);
    expect(statSync(join(work, "bin/run")).mode & 0o777).toBe(0o755);
  }
});
