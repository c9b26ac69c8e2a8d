import { fileURLToPath } from "node:url";
import { shellWord } from "../../src/formats/text/shell.js";
import { useServer } from "../harness/server.js";
import { CLAUDE } from "./drivers/claude.js";
import { startModel } from "./model/server.js";
import { newSandbox } from "./sandbox.js";

const server = useServer();

/** `runElsewhere` runs a program in a process, folder and home of its own, and then deletes those. */
async function setUp(program: string) {
  const [model, owner] = await Promise.all([startModel(), server.newOwner()]);
  const path = fileURLToPath(new URL(`programs/${program}`, import.meta.url));
  async function runElsewhere(...args: string[]) {
    const sandbox = newSandbox(CLAUDE, model, {
      ...{ CAIRN_URL: server.url, CAIRN_TOKEN: owner.token, CAIRN_SESSION: "run-42" },
      ...{ OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: "dummy", OPENAI_AGENTS_DISABLE_TRACING: "1" },
    });
    const output = await sandbox.run(["node", path, ...args].map(shellWord).join(" "));
    sandbox.destroy();
    return output.trim().split("\n").at(-1);
  }
  return { model, owner, runElsewhere };
}

test("the Claude Agent SDK's query resumes by id from CairnSessionStore, each time in a new folder and home", async () => {
  const { model, owner, runElsewhere } = await setUp("claude-query.mjs");
  model.script("Help out.", { text: "Helped." });
  model.script("Count.", { call: CLAUDE.shell("echo got-$((40 + 2))") }, ...CLAUDE.subagent("Help out."), {
    text: "Counted.",
  });
  model.script("Go on.", { text: "Went on." });
  const id = await runElsewhere("Count.");
  expect(await runElsewhere("Go on.", id)).toBe(id);
  await runElsewhere("Finish.", id);

  for (const text of ["Count.", "got-42", "Counted.", "Go on.", "Went on."])
    expect(model.requestFor("Finish.").body).toContain(text);
  const sessions = await owner.list("/v1/sessions");
  expect(sessions.filter((session) => session.id.endsWith(id))).toHaveLength(1);
});

test("the OpenAI Agents runner goes on from CairnSession in another process", async () => {
  const { model, runElsewhere } = await setUp("openai-run.mjs");
  model.script("Find order 7.", { call: { name: "look_up", input: {} } }, { text: "Found it." });
  model.script("Refund it.", { text: "Refunded." });
  expect(await runElsewhere("Find order 7.")).toBe("Found it.");
  expect(await runElsewhere("Refund it.")).toBe("Refunded.");
  expect(model.requestFor("Refund it.").messages).toEqual([
    { role: "user", text: "Find order 7." },
    { role: "tool", text: "Order 7 costs 12 euros." },
    { role: "assistant", text: "Found it." },
    { role: "user", text: "Refund it." },
  ]);
});
