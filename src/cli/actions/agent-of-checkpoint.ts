import type { Cairn, Checkpoint } from "../../client/index.js";
import type { Agent } from "../agents/core/agent.js";
import type { TranscriptLine } from "../agents/core/lines.js";
import { AGENTS, FIRST_AGENT, findAgent } from "../agents/index.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";

/** How many of a transcript's first lines are searched for one in a known format. */
const MOST_LINES_SEARCHED = 1000;

/**
 * The agent whose transcript a checkpoint holds. A hook records that. For any other checkpoint the transcript's format
 * tells, and failing that the session's `agent`.
 */
export async function agentOfCheckpoint(
  cairn: Cairn,
  checkpoint: Checkpoint,
  lines: Iterable<TranscriptLine>,
): Promise<Agent> {
  const { metadata, session } = checkpoint;
  const agent =
    findAgent(metadata.agent) ??
    agentOfTranscript(lines) ??
    findAgent((await undefinedOn(cairn.sessions.get(session), "NOT_FOUND", "FORBIDDEN"))?.agent) ??
    (metadata.sandbox && !metadata.agent ? FIRST_AGENT : undefined);
  if (agent) return agent;
  throw new CliError(
    "USAGE",
    `The history of ${describeCheckpoint(checkpoint)} is no transcript of ${AGENTS.map(({ title }) => title).join(", ")}`,
    "`cairn restore` brings back what it has. If it is one all the same, name the agent with --agent.",
  );
}

function agentOfTranscript(lines: Iterable<TranscriptLine>): Agent | undefined {
  let searched = 0;
  for (const { record } of lines) {
    const agent = AGENTS.find(({ transcript }) => transcript.recognises(record));
    if (agent || ++searched === MOST_LINES_SEARCHED) return agent;
  }
  return undefined;
}
