import { join } from "node:path";
import { claudeConfigFolder } from "../../base/agent-folders.js";

const LONGEST_PROJECT_NAME = 200;

/**
 * The name of the folder in which Claude Code keeps the transcripts of a working directory. `directory` is a real path.
 */
export function projectName(directory: string): string {
  const path = process.platform === "darwin" ? directory.normalize("NFC") : directory;
  const name = path.replace(/[^A-Za-z0-9]/g, "-");
  if (name.length <= LONGEST_PROJECT_NAME) return name;
  let hash = 0;
  for (let at = 0; at < path.length; at++) hash = (Math.imul(hash, 31) + path.charCodeAt(at)) | 0;
  return `${name.slice(0, LONGEST_PROJECT_NAME)}-${Math.abs(hash).toString(36)}`;
}

/** The file in which `claude --resume ID`, run in `directory`, looks for the transcript. */
export function transcriptPath(directory: string, id: string): string {
  const fixed = process.env.CLAUDE_CONFIG_DIR && process.env.CLAUDE_CODE_PROJECT_DIR_NAME;
  return join(claudeConfigFolder(), "projects", fixed || projectName(directory), `${id}.jsonl`);
}

/** The folder beside a transcript that holds its subagents and tool results. */
export const companionFolder = (transcript: string): string => transcript.replace(/(\.jsonl)?$/, "");
