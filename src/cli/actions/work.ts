// The work in the current folder, for a caller that does not know whether hooks are saving it.
import type { Checkpoint } from "../../client/index.js";
import type { Agent } from "../agents/core/agent.js";
import { conversationsOfFolder, knownConversations } from "../agents/core/known-conversations.js";
import { agentOf } from "../agents/index.js";
import { Queue } from "../agents/queue/queue.js";
import { realPath } from "../base/disk.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { ActionContext } from "./context.js";
import { listConversation, restoreConversationFiles, saveConversation, sendConversation } from "./conversation.js";
import { type ListRange, listRange } from "./list.js";
import { restoreCheckpoint } from "./restore.js";
import type { RestoreResult } from "./restore-with-undo.js";
import { saveCheckpoint } from "./save.js";

export interface Work {
  /** Has the work's session selected. */
  context: ActionContext;
  save(name: string, notes: string | undefined): Promise<Checkpoint>;
  list(range: ListRange): Promise<Checkpoint[]>;
  /** Restores files and git state only. */
  restore(ref: string, dryRun: boolean): Promise<{ target: Checkpoint; result: RestoreResult }>;
}

/** The folder's last active conversation. If it has none, or a session is named, the folder's files in the selected session. */
export async function findWork(context: ActionContext, agent: Agent | undefined): Promise<Work> {
  const known = await knownConversations(new Queue((await context.client()).url));
  const [conversation] = conversationsOfFolder(
    known.filter((one) => !agent || agentOf(one) === agent),
    realPath("."),
  );
  return conversation && context.selection.session === undefined
    ? workOfConversation(context, conversation.id)
    : workOfFolder(context);
}

async function workOfConversation(general: ActionContext, conversation: string): Promise<Work> {
  const { session } = await sendConversation(general, { conversation });
  const context = new ActionContext({ ...general.selection, session, conversation }, general.reporter);
  return {
    context,
    async save(name, notes) {
      const { saved, gaps } = await saveConversation(context, { conversation, notes }, name);
      if (gaps.length > 0) throw new CliError("FAILED", `The checkpoint is incomplete. ${gaps.join("; ")}`);
      if (!saved) throw new CliError("NOT_FOUND", "There is no transcript and no workspace to save");
      return saved;
    },
    list: (range) => listConversation(context, { conversation, ...range }),
    restore: (ref, dryRun) => restoreConversationFiles(context, { conversation, dryRun }, ref),
  };
}

async function workOfFolder(context: ActionContext): Promise<Work> {
  const [cairn, session] = [await context.client(), await context.session()];
  return {
    context,
    async save(name, notes) {
      const workspace = [{ folder: realPath("."), given: "." }];
      return (await saveCheckpoint(context, { workspace, name, notes })).checkpoint as Checkpoint;
    },
    list: async (range) => (await undefinedOn(listRange(cairn, session, range), "NOT_FOUND")) ?? [],
    async restore(ref, dryRun) {
      const target = await context.resolve(ref);
      return { target, result: await restoreCheckpoint(context, target, { filesOnly: true, dryRun }) };
    },
  };
}
