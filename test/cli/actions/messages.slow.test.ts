import { join } from "node:path";
import { expect, it } from "vitest";
import { startAgent } from "../agents/agent.js";
import { prose, read, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const setUp = useWorkspaces();

it("goes back to any message, with the files of that time, and sends none of the conversation again", async () => {
  const { another, wire, cairn, ...machine } = await setUp();
  const app = machine.folder("app");
  const agent = await startAgent(machine, app);
  const sizes = [];
  for (const turn of ["1", "2", "3"]) {
    await agent.turn(`Task ${turn}`, () => {
      agent.useTool("Bash", { command: "make" }, prose(Number(turn), 30_000));
      sizes.push(Buffer.byteLength(read(agent.transcript, "")));
      write(app, { "a.txt": turn });
      write(agent.companions, { "tool-results/long.txt": "long" });
    });
  }
  const upToResult = (turn: number) => read(agent.transcript, "").slice(0, sizes[turn - 1]);
  const prompts = await machine.json(["messages"]);
  expect(prompts.map(({ message, text, files }) => [message, text, files?.name])).toEqual([
    ["1", "Task 1", undefined],
    ["2", "Task 2", "turn-1"],
    ["3", "Task 3", "turn-2"],
  ]);

  const other = another();
  wire.up = 0;
  const { stdout, stderr } = await other.ok(["--json", "resume", "--at-message", "2.1", "--workspace", "copy"]);
  expect(wire.up).toBeLessThan(3000);
  expect(stderr).toContain("The files are those of turn-1");
  const { transcript } = JSON.parse(stdout);
  expect([read(transcript, ""), read(join(other.root, "copy"), "a.txt")]).toEqual([upToResult(2), "1"]);
  expect(read(transcript.replace(".jsonl", ""), "tool-results/long.txt")).toBe("long");

  const count = async () => (await cairn.sessions.get("run")).checkpointCount;
  const before = await count();
  await other.ok(["resume", "turn-3", "--at-message", "1", "--workspace", "look", "--dry-run"]);
  expect((await other.run(["resume", "turn-3", "--at-message", "9", "--workspace", "look"])).code).toBe(3);
  expect(await count()).toBe(before);

  const cat = async (id: string, name: string) => (await other.ok(["cat", id, name])).stdout;
  const fork = await other.json(["fork", "turn-3", "again", "--at-message", prompts[2].id]);
  expect(fork).toMatchObject({ name: "message-3", step: 3, messageId: prompts[2].id });
  expect(await cat(fork.id, "a.txt")).toBe("2");
  expect(await cat(fork.id, "history")).toMatch(/Task 3.*\n$/);
  const bare = await other.json(["fork", "turn-3", "first", "--at-message", "1"]);
  expect([Object.keys(bare.parts).sort(), bare.volumes]).toEqual([["history", "history-files.tar"], []]);
  // A fork's earlier files are in the session that it came from.
  await other.ok(["resume", "--session", "again", "--at-message", "2", "--workspace", "from-fork"]);
  expect(read(join(other.root, "from-fork"), "a.txt")).toBe("1");
});

it("names an earlier message of the running conversation, and leaves the head", async () => {
  const { cairn, ...machine } = await setUp();
  const cwd = write(machine.folder("app"), { "a.txt": "1" });
  const agent = await startAgent(machine, cwd);
  await agent.turn("One");
  agent.add("user", "Two, which no hook has saved");
  const history = read(agent.transcript, "");
  agent.say("Spoilt it");
  write(cwd, { "a.txt": "spoilt" });
  const { id, name } = await machine.json(["checkpoint", "create", "early", "--at-message", "2"], { cwd });
  const cat = async (path: string) => (await machine.ok(["cat", id, path])).stdout;
  expect([name, await cat("history"), await cat("a.txt")]).toEqual(["early", history, "1"]);
  expect((await cairn.sessions.latest("run")).name).toBe("turn-2-flush");
});

it("finds the folder's conversation when no session is selected, as `cairn messages` does", async () => {
  const { cairn, ...machine } = await setUp();
  delete machine.env.CAIRN_SESSION;
  const cwd = write(machine.folder("app"), { "a.txt": "1" });
  const agent = await startAgent(machine, cwd);
  await agent.turn("One");
  await agent.turn("Two", () => write(cwd, { "a.txt": "2" }));
  const fork = await machine.json(["fork", "latest", "again", "--at-message", "2"], { cwd });
  expect(await machine.json(["messages", fork.id.slice(0, 12)], { cwd })).toHaveLength(2);
  await machine.ok(["resume", "--at-message", "2"], { cwd });
  expect([read(cwd, "a.txt"), (await cairn.sessions.latest(agent.id)).name]).toEqual(["1", "turn-2-resumed"]);
});
