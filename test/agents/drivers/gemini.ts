import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Driver } from "./driver.js";

const SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: "gemini-api-key" } },
  model: { name: "gemini-2.5-pro" },
  tools: { useRipgrep: false },
};

const writeSettings = (home: string, settings: object) =>
  writeFileSync(join(home, ".gemini", "settings.json"), JSON.stringify(settings));
const next = (prompt: string) => `gemini --yolo --resume latest -p ${prompt}`;

export const GEMINI_CLI: Driver = {
  name: "gemini",
  program: "@google/gemini-cli/bundle/gemini.js",
  configure({ home, project, modelUrl }) {
    mkdirSync(join(home, ".gemini"));
    writeSettings(home, SETTINGS);
    writeFileSync(join(home, ".gemini", "trustedFolders.json"), JSON.stringify({ [project]: "TRUST_FOLDER" }));
    return { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_CLI_NO_RELAUNCH: "true" };
  },

  first: (prompt) => `gemini --yolo -p ${prompt}`,
  next,
  resumed: (line, prompt) => `${line} --yolo -p ${prompt}`,

  shell: (command) => ({ name: "run_shell_command", input: { command } }),
  write: (file_path, content) => ({ name: "write_file", input: { file_path, content } }),
  mcp: (tool, input) => ({ name: `mcp_cairn_${tool}`, input }),
  subagent: (prompt) => [{ call: { name: "invoke_agent", input: { agent_name: "generalist", prompt } } }],
  subagentReply: (response) => ({ call: { name: "complete_task", input: { result: { response } } } }),
  async compactAndRun(sandbox, prompt) {
    writeSettings(sandbox.home, { ...SETTINGS, model: { ...SETTINGS.model, compressionThreshold: 0.00001 } });
    await sandbox.run(next(prompt));
    writeSettings(sandbox.home, SETTINGS);
  },
  compactsUnannounced: true,
  failsUnannounced: true,
  slashCommand: (args) => next(`'/checkpoint ${args}'`),
  longResultPath: /For full output see: (.+)/,
};
