import { type Checkpoint, workspaceVolumes } from "../../client/index.js";
import { HEADER, isLangGraphCheckpoint, typeOfPart } from "../../formats/langgraph/parts.js";
import type { StoppedTask } from "../../formats/langgraph/tasks.js";
import { isAgentConversation } from "./resume-command.js";

/** The savers store an id that is not allowed as a name as a JSON string, which is then its own literal. */
function literalOf(name: string): string {
  return name.startsWith('"') ? name : JSON.stringify(name);
}

interface Where {
  session: string;
  /** The key of a checkpoint to replay from. The default is to go on from the head. */
  key?: string | null;
  /** The questions at which the thread waits. */
  questions?: StoppedTask["questions"];
}

/** The answer to resume with, as both languages write it. LangGraph needs the answers to several questions by id. */
function answerTo(questions: StoppedTask["questions"]): string {
  if (questions.length === 1) return "answer";
  return `{${questions.map(({ id = "" }, index) => `${JSON.stringify(id)}: answers[${index}]`).join(", ")}}`;
}

/** The call that runs a LangGraph thread on, in the language whose saver wrote this checkpoint. */
export function invokeLine({ parts }: Checkpoint, { session, key, questions = [] }: Where): string {
  const answer = questions.length > 0 && answerTo(questions);
  const ids = Object.entries({ thread_id: session, ...(key && { checkpoint_id: key }) });
  if (typeOfPart(parts[HEADER]?.contentType ?? "")?.startsWith("msgpack")) {
    const configurable = ids.map(([name, id]) => `"${name}": ${literalOf(id)}`).join(", ");
    return `graph.invoke(${answer ? `Command(resume=${answer})` : "None"}, {"configurable": {${configurable}}})`;
  }
  const configurable = ids.map(([name, id]) => `${name}: ${literalOf(id)}`).join(", ");
  return `await graph.invoke(${answer ? `new Command({ resume: ${answer} })` : "null"}, { configurable: { ${configurable} } })`;
}

/**
 * The line of code that runs a fork of this checkpoint which is named `session`. It is undefined for one with files or
 * a coding agent's conversation, which `resumeCommand` runs by the fork's id.
 */
export function forkLine(checkpoint: Checkpoint, session: string): string | undefined {
  if (isLangGraphCheckpoint(checkpoint)) return invokeLine(checkpoint, { session });
  if (isAgentConversation(checkpoint) || workspaceVolumes(checkpoint).length > 0) return undefined;
  return `await cairn.session(${JSON.stringify(session)}).load()`;
}
