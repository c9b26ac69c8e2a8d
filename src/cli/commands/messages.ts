import { oneLine } from "../../formats/text/one-line.js";
import { resolveInConversation } from "../actions/conversation.js";
import { listMessages } from "../actions/messages.js";
import type { Agent } from "../agents/core/agent.js";
import { formatTime } from "../base/text.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { agentOption } from "./shared/hook-options.js";
import { printItems } from "./shared/lists.js";
import { REF_HELP, sessionOption } from "./shared/options.js";

export const messages: Definition = (command) => {
  command
    .description("List the prompts of a coding agent's conversation, as --at-message takes them.")
    .argument("[ref]", REF_HELP, "latest")
    .addOption(sessionOption())
    .option("--all", "also list replies, tool calls and their results")
    .addOption(agentOption())
    .action(withContext(run));
  addExamples(command, ["cairn messages --session run-42", "cairn messages turn-12 --session run-42 --all"]);
};

async function run(context: Context, options: { all?: boolean; agent?: Agent }, ref: string): Promise<void> {
  const listed = await listMessages(await context.client(), await resolveInConversation(context, ref), options);
  const items = listed.map(({ label, id, time, kind, text, files }) => ({
    message: label,
    id: id ?? null,
    time: time ? new Date(time).toISOString() : null,
    kind,
    text,
    files: files ? { id: files.id, sequence: files.sequence, name: files.name } : null,
  }));
  printItems(context.out, items, {
    MESSAGE: ({ message }) => message,
    TIME: ({ time }) => (time ? formatTime(time) : "-"),
    FILES: ({ files }) => (files ? (files.name ?? `#${files.sequence}`) : "-"),
    ...(options.all && { KIND: ({ kind }) => kind }),
    TEXT: ({ text }) => oneLine(text, 80),
  });
}
