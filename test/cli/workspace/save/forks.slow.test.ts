// The recipe "Starting many sandboxes" of docs/workspaces.md.
import { noise } from "../../../harness/data.js";
import { read, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";

const setUp = useWorkspaces();

test("sandboxes that are forked from one workspace, and then edited, store it once", async () => {
  const { folder, save, ok, another, cairn } = await setUp();
  const files = Array.from({ length: 20 }, (_, n) => [`file-${n}.txt`, noise(n, 25_000).toString("hex")]);
  await save(write(folder("template"), Object.fromEntries(files)), "--name", "template");
  const before = (await cairn.usage()).storedBytes;

  for (const session of ["task-1", "task-2"]) {
    await ok(["fork", "template", session]);
    const sandbox = another();
    const work = sandbox.folder("work");
    await sandbox.ok(["restore", "latest", "--session", session, "--workspace", work]);
    write(work, { "file-7.txt": `${session}\n${read(work, "file-7.txt")}` });
    await sandbox.ok(["save", "--session", session, "--workspace", work]);
    await ok(["restore", "latest", "--session", session, "--workspace", folder(session)]);
    expect(tree(folder(session))).toEqual(tree(work));
  }
  expect(before).toBeGreaterThan(500_000);
  expect((await cairn.usage()).storedBytes - before).toBeLessThan(2 * 2000);
});
