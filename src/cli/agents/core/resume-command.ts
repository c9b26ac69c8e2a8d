import { shellWord } from "../../../formats/text/shell.js";
import type { Agent, Resumed } from "./agent.js";

/** The shell command that continues a resumed conversation. `tokenSession` is the session that the token is limited to. */
export function resumeCommand(
  { resume }: Agent,
  resumed: Resumed,
  transcript: string,
  { session, tokenSession }: { session: string; tokenSession: string | null },
): string {
  const variables = resume.variables();
  // The command sets CAIRN_SESSION if the hooks would otherwise save to another session than the one that was resumed.
  if ((process.env.CAIRN_SESSION || tokenSession || session) !== session) variables.CAIRN_SESSION = session;
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${shellWord(value)}`);
  const words = resume.command(resumed, transcript).map(shellWord);
  return ["cd", shellWord(resumed.project), "&&", ...assignments, ...words].join(" ");
}
