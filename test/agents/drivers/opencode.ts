import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Driver } from "./driver.js";

const CONTEXT_LIMIT = 100_000;

const config = (modelUrl: string) => ({
  model: "scripted/model",
  autoupdate: false,
  share: "disabled",
  permission: "allow",
  provider: {
    scripted: {
      npm: "@ai-sdk/anthropic",
      options: { baseURL: `${modelUrl}/v1`, apiKey: "dummy" },
      models: { model: { limit: { context: CONTEXT_LIMIT, output: 4000 } } },
    },
  },
});

/** `opencode run` puts quotes around an argument that has a space, so each word is given as one. */
const words = (prompt: string) => `$(echo ${prompt})`;
const next = (prompt: string) => `opencode run --continue ${words(prompt)}`;

export const OPENCODE: Driver = {
  name: "opencode",
  program: "opencode-linux-x64-baseline/bin/opencode",
  configure({ home, modelUrl }) {
    mkdirSync(join(home, ".config", "opencode"), { recursive: true });
    writeFileSync(join(home, ".config", "opencode", "opencode.json"), JSON.stringify(config(modelUrl)));
    return {
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      // opencode tries to install a package for plugins, and would wait for the registry.
      npm_config_offline: "true",
    };
  },

  first: (prompt) => `opencode run ${words(prompt)}`,
  next,
  resumed: (line, prompt) => `${line.replace("opencode --session", "opencode run --session")} ${words(prompt)}`,

  shell: (command) => ({ name: "bash", input: { command, description: "Runs a command" } }),
  write: (filePath, content) => ({ name: "write", input: { filePath, content } }),
  mcp: (tool, input) => ({ name: `cairn_${tool}`, input }),
  subagent: (prompt) => [{ call: { name: "task", input: { description: "Help", prompt, subagent_type: "general" } } }],
  tokensThatCompact: CONTEXT_LIMIT + 1,
  compactAndRun: (sandbox, prompt) => sandbox.run(next(prompt)),
  slashCommand: (args) => `opencode run --continue --command checkpoint ${args}`,
  longResultPath: /Full output saved to: (.+)/,
};
