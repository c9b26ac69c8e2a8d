import { shellWord } from "../../../formats/text/shell.js";
import { claudeConfigFolder } from "../../base/folders.js";

/**
 * The shell command that continues a resumed conversation. `tokenSession` is the session that the token is limited to.
 */
export function resumeCommand(project: string, id: string, session: string, tokenSession: string | null): string {
  // The command sets CAIRN_SESSION if the hooks would otherwise save to another session than the one that was resumed.
  const needsSessionVariable = (process.env.CAIRN_SESSION || tokenSession || session) !== session;
  const variables = [
    ...(process.env.CLAUDE_CONFIG_DIR ? [`CLAUDE_CONFIG_DIR=${shellWord(claudeConfigFolder())}`] : []),
    ...(needsSessionVariable ? [`CAIRN_SESSION=${shellWord(session)}`] : []),
  ];
  return ["cd", shellWord(project), "&&", ...variables, "claude --resume", shellWord(id)].join(" ");
}
