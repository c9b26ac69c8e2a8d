import { CODEX, EXEC } from "./drivers/codex.js";
import { testAgent } from "./scenario.js";

const setUp = testAgent(CODEX);

test("a fork resumes elsewhere with the turns that it inherited, and with a subagent that remembers", async () => {
  const { model, sandbox, turn, resumeElsewhere } = await setUp();
  await sandbox.run(CODEX.first(turn("Begin.", { text: "Began." })));
  await sandbox.run("cairn flush");
  expect((await sandbox.cairn("resume", "turn-1", "--dry-run")).newer).toEqual([]);
  const { agentSessionId } = (await sandbox.cairn("show", "turn-1")).metadata;
  turn("Think of a word.", { text: "Heather." });
  await sandbox.run(
    `${EXEC} fork ${agentSessionId} ${turn("Branch.", ...CODEX.subagent("Think of a word."), { text: "Branched." })}`,
  );
  await sandbox.run("cairn flush");
  expect((await sandbox.cairn("messages")).map(({ text }) => text)).toEqual(["Begin.", "Branch."]);

  const [, id] = /"agent_id\\":\\"([\w-]+)/.exec(model.requests.at(-1).body);
  const agents = (name: string, input: object) => ({ call: { namespace: "multi_agent_v1", name, input } });
  turn("Which word?", { text: "The same." });
  const { request } = await resumeElsewhere(
    "latest",
    agents("resume_agent", { id }),
    agents("send_input", { target: id, message: "Which word?" }),
    agents("wait_agent", { targets: [id], timeout_ms: 120_000 }),
  );
  for (const text of ["Begin.", "Began.", "Branch.", "Branched."]) expect(request.body).toContain(text);
  expect(model.requestFor("Which word?").body).toContain("Heather.");
});
