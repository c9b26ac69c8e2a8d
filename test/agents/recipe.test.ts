// Runs the Claude Agent SDK's recipe from docs/adapters.md. That SDK starts Claude Code, so it needs this folder's network.
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { useOwners } from "../adapters/helpers.js";
import { programOf } from "../adapters/recipes.js";
import { newMachine } from "../cli/harness.js";
import { startModel, UNSCRIPTED } from "./model/server.js";
import { checkNetworkIsPrivate } from "./sandbox.js";

const { connect } = useOwners();

test("the Claude Agent SDK's recipe resumes a conversation in another home", async () => {
  checkNetworkIsPrivate();
  const [model, { url, token }] = [await startModel(), await connect()];
  const machine = newMachine({
    CAIRN_URL: url,
    CAIRN_TOKEN: token,
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  });
  const project = machine.folder("app");
  const modules = machine.folder("node_modules");
  symlinkSync(resolve("."), join(modules, "cairn-checkpoints"));
  symlinkSync(resolve("node_modules/@anthropic-ai"), join(modules, "@anthropic-ai"));

  async function ask(prompt: string, sessionId?: string) {
    const setUp = `const prompt = "${prompt}", sessionId = ${JSON.stringify(sessionId)};`;
    const args = ["--input-type=module", "--eval", programOf("Claude Agent SDK", setUp, [])];
    const env = { HOME: machine.folder(prompt) };
    const { code, stdout, stderr } = await machine.start(process.execPath, args, { cwd: project, env }).done;
    expect(code, stderr).toBe(0);
    expect(stdout).toContain(UNSCRIPTED);
    return /session_id: '(.+)'/.exec(stdout)[1];
  }
  await ask("second-question", await ask("first-question"));
  expect(model.requestFor("second-question").body).toContain("first-question");
});
