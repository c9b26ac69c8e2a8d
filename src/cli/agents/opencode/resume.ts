import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { opencodeDataFolder } from "../../base/agent-folders.js";
import { namesIn } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";
import type { AgentResume } from "../core/agent.js";
import { conversationIdOf, importDocument, newId, renamer } from "./import-document.js";
import { companionFolder, SUBAGENTS, TOOL_RESULTS, transcriptPath } from "./plugin/paths.js";

const TIME_LIMIT_MS = 300_000;

export const RESUME: AgentResume = {
  // An import only adds messages, so it cannot take a conversation back.
  idFor: (savedId) => (hasConversation(savedId) ? newId(savedId) : savedId),
  transcriptPath: ({ id }) => transcriptPath(id),

  async register({ id, project }, transcript) {
    const companions = companionFolder(id);
    const results = join(opencodeDataFolder(), TOOL_RESULTS);
    mkdirSync(results, { recursive: true });
    for (const name of namesIn(join(companions, TOOL_RESULTS)))
      copyFileSync(join(companions, TOOL_RESULTS, name), join(results, name));

    const rename = renamer(conversationIdOf(transcript), id);
    const subagents = namesIn(join(companions, SUBAGENTS)).map((name) => join(companions, SUBAGENTS, name));
    const document = `${transcript}.import`;
    try {
      for (const path of [transcript, ...subagents]) {
        await replaceFile(document, importDocument(path, rename, results));
        const failure = runOpencode(["import", document], project);
        if (failure !== undefined) throw new CliError("FAILED", `\`opencode import\` failed: ${failure.slice(-1000)}`);
      }
    } finally {
      rmSync(document, { force: true });
    }
  },

  variables(): Record<string, string> {
    const { XDG_DATA_HOME } = process.env;
    return XDG_DATA_HOME ? { XDG_DATA_HOME } : {};
  },
  command: ({ id }) => ["opencode", "--session", id],
};

/** In doubt this says yes, which costs only the id. opencode takes seconds to start, and is not asked if it never ran. */
function hasConversation(id: string): boolean {
  if (namesIn(opencodeDataFolder()).length === 0) return false;
  return !runOpencode(["export", id], tmpdir())?.includes("Session not found");
}

/** Returns what went wrong, if anything did. */
function runOpencode(args: string[], folder: string): string | undefined {
  // Each start of opencode installs packages into its settings' folder, in the background. A short command would leave
  // that half done and locked, and the next start would wait a minute. So it gets folders that are thrown away.
  const scratch = mkdtempSync(join(tmpdir(), "cairn-opencode-"));
  const apart = {
    XDG_CONFIG_HOME: scratch,
    XDG_STATE_HOME: scratch,
    OPENCODE_CONFIG_DIR: undefined,
    npm_config_offline: "true",
  };
  // No plugin runs and no project's settings are read, because those may have come with the checkpoint.
  const { error, status, stderr } = spawnSync("opencode", [...args, "--pure"], {
    cwd: folder,
    env: { ...process.env, ...apart, PWD: folder, OPENCODE_DISABLE_PROJECT_CONFIG: "1" },
    stdio: ["ignore", "ignore", "pipe"],
    encoding: "utf8",
    timeout: TIME_LIMIT_MS,
  });
  rmSync(scratch, { recursive: true, force: true });
  if (hasCode(error, "ENOENT")) {
    const message = "opencode is not on the PATH, and only it can take the conversation in";
    throw new CliError("FAILED", message, "Install it, and resume again.");
  }
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}
