import { CLAUDE } from "./drivers/claude.js";
import { testAgent } from "./scenario.js";

const setUp = testAgent(CLAUDE);
const shell = (command: string) => ({ call: CLAUDE.shell(command) });

test("it creates and restores a checkpoint over MCP, and resumes at a call before a compaction", async () => {
  const { model, sandbox, turn, resumeElsewhere, checkpoints } = await setUp();
  await sandbox.run("cairn init claude --mcp");
  const mcp = (tool: string, input: object) => ({ call: { name: `mcp__cairn__${tool}_checkpoint`, input } });
  const steps = [
    shell("echo good > a.txt"),
    mcp("create", { name: "good", reason: "It works" }),
    shell("echo spoilt-$((40 + 2)) | tee a.txt"),
    mcp("restore", { ref: "good" }),
  ];
  await sandbox.run(CLAUDE.first(turn("Try it.", ...steps, { text: "Tried it." })));
  expect(model.requests.at(-1).body).toContain("To take this back");
  expect(sandbox.read("a.txt")).toBe("good\n");
  expect(await checkpoints()).toContainEqual(expect.objectContaining({ name: "good", notes: "It works" }));

  await CLAUDE.compactAndRun(sandbox, turn("Tidy up.", shell("rm a.txt"), { text: "Tidied up." }), model);
  expect((await sandbox.cairn("messages")).map(({ text }) => text)).toEqual(["Try it.", "Tidy up."]);
  const { message } = (await sandbox.cairn("messages", "--all")).find(({ text }) => text.includes("tee a.txt"));
  const { other, request } = await resumeElsewhere(["latest", "--at-message", message]);
  expect(other.read("a.txt")).toBe("spoilt-42\n");
  expect(request.body).toContain("spoilt-42");
  for (const text of ["To take this back", "Tried it.", "Tidy up."]) expect(request.body).not.toContain(text);
});

test("work in a worktree that it enters is saved, and resumes", async () => {
  const { sandbox, turn, resumeElsewhere } = await setUp();
  await sandbox.run(
    "echo .claude/worktrees > .gitignore && git add -A && git -c user.name=T -c user.email=t@example.com commit -qm Hooks",
  );
  const enter = { call: { name: "EnterWorktree", input: { name: "try" } } };
  await sandbox.run(CLAUDE.first(turn("Work apart.", enter, shell("echo apart > a.txt"), { text: "Worked apart." })));
  expect(sandbox.read(".claude/worktrees/try/a.txt")).toBe("apart\n");
  await sandbox.run("cairn flush");

  const { other, request } = await resumeElsewhere("turn-1", shell("git branch --show-current >> a.txt"));
  expect(request.body).toContain("Worked apart.");
  expect(other.read("a.txt")).toBe("apart\nworktree-try\n");
});
