import type { Driver } from "./driver.js";

const FLAGS = "--permission-mode acceptEdits --allowedTools Bash,Agent,EnterWorktree,mcp__cairn";
const next = (prompt: string) => `exec claude -p ${prompt} --continue ${FLAGS}`;

export const CLAUDE: Driver = {
  name: "claude",
  program: "@anthropic-ai/claude-code-linux-x64/claude",
  configure: ({ modelUrl }) => ({
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_KEY: "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  }),

  first: (prompt) => `exec claude -p ${prompt} ${FLAGS}`,
  next,
  resumed: (line, prompt) => `${line} -p ${prompt} ${FLAGS}`,

  shell: (command) => ({ name: "Bash", input: { command } }),
  write: (file_path, content) => ({ name: "Write", input: { file_path, content } }),
  mcp: (tool, input) => ({ name: `mcp__cairn__${tool}`, input }),
  subagent: (prompt) => [{ call: { name: "Agent", input: { description: "Help", prompt, run_in_background: false } } }],
  async compactAndRun(sandbox, prompt) {
    await sandbox.run(next("/compact"));
    await sandbox.run(next(prompt));
  },
  slashCommand: (args) => next(`'/checkpoint ${args}'`),
  longResultPath: /saved to: (.+\.txt)/,
};
