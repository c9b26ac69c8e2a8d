import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Driver } from "./driver.js";

const CONTEXT_LIMIT = 100_000;

const config = (project: string, modelUrl: string) => `
model = "gpt-5.5"
model_provider = "scripted"
model_auto_compact_token_limit = ${CONTEXT_LIMIT}
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "${modelUrl}/v1"
env_key = "OPENAI_API_KEY"

[projects.${JSON.stringify(project)}]
trust_level = "trusted"
`;

/** With nobody there to trust the hooks, Codex runs them only with this flag. */
export const EXEC = "codex exec --dangerously-bypass-hook-trust";
const next = (prompt: string) => `${EXEC} resume --last ${prompt}`;
const shell = (cmd: string) => ({ name: "exec_command", input: { cmd, login: false, yield_time_ms: 30_000 } });

export const CODEX: Driver = {
  name: "codex",
  program: "@openai/codex/bin/codex.js",
  configure({ home, project, modelUrl }) {
    mkdirSync(join(home, ".codex"));
    writeFileSync(join(home, ".codex", "config.toml"), config(project, modelUrl));
    return { OPENAI_API_KEY: "dummy" };
  },

  first: (prompt) => `${EXEC} ${prompt}`,
  next,
  resumed: (line, prompt) => `${line.replace(/codex (resume \S+) (--cd \S+)/, `${EXEC} $2 $1`)} ${prompt}`,
  shell,
  write: (path, content) => ({
    name: "apply_patch",
    input: `*** Begin Patch\n*** Add File: ${path}\n${content.replace(/^(?=.)/gm, "+")}*** End Patch\n`,
  }),
  mcp: (tool, input) => ({ namespace: "mcp__cairn", name: tool, input }),
  subagent: (message) => [
    { call: { namespace: "multi_agent_v1", name: "spawn_agent", input: { message } } },
    ({ messages }) => {
      // If the subagent is quick, the notice of its answer follows the call's result.
      const targets = [JSON.parse(messages.findLast(({ role }) => role === "tool").text).agent_id];
      return { call: { namespace: "multi_agent_v1", name: "wait_agent", input: { targets, timeout_ms: 120_000 } } };
    },
  ],
  tokensThatCompact: CONTEXT_LIMIT + 1,
  compactAndRun: (sandbox, prompt) => sandbox.run(next(prompt)),
  slashCommand: (args) => next(`'$checkpoint ${args}'`),
};
