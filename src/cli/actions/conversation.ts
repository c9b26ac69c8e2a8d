import type { Cairn, Checkpoint } from "../../client/index.js";
import { workspaceVolumes } from "../../formats/workspace/parts.js";
import { LIMITS } from "../../protocol/limits.js";
import { CLAUDE_CODE } from "../agents/claude/agent.js";
import { type Conversation, volumesOf } from "../agents/core/conversation.js";
import { record } from "../agents/core/record.js";
import { Queue } from "../agents/queue/queue.js";
import { sendQueuedFor } from "../agents/queue/send.js";
import { tokenHashOf, tokenSessionOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { pathWithin, realPath } from "../base/disk.js";
import { CliError } from "../base/errors.js";
import { readableName } from "../base/readable-name.js";
import { describeCheckpoint, resolveRef } from "../base/refs.js";
import type { VolumeFolder } from "../workspace/capture/capture.js";
import type { ActionContext } from "./context.js";
import { restoreCheckpoint } from "./restore.js";
import type { RestoreResult } from "./restore-with-undo.js";

export interface ConversationOptions {
  /** Claude Code's id for the conversation. Without it, the one that was last active in the current folder is meant. */
  claudeSession?: string;
}

interface FoundConversation {
  cairn: Cairn;
  queue: Queue;
  tokenHash: string;
  conversation: Conversation;
  session: string;
}

/** Finds a conversation that hooks have run for on this machine, and the session that its checkpoints go to. */
export async function findConversation(
  context: ActionContext,
  { claudeSession }: ConversationOptions,
): Promise<FoundConversation> {
  const cairn = await context.client();
  const queue = new Queue(cairn.url);
  const tokenHash = tokenHashOf(await connection(context.selection.url));
  const folders = claudeSession ? [queue.conversation(claudeSession)] : queue.conversations();
  const known = await Promise.all(folders.map((folder) => folder.read<Conversation>("state").catch(() => undefined)));
  const here = realPath(".");
  const [conversation] = known
    .filter(
      (state): state is Conversation => !!state && (!!claudeSession || pathWithin(state.project, here) !== undefined),
    )
    .sort((a, b) => b.activeAt - a.activeAt);
  if (!conversation) {
    const hint = "Run `cairn init claude`, and then start Claude Code here.";
    throw new CliError("NOT_FOUND", `No hook has run for ${claudeSession || `a conversation in ${here}`}`, hint);
  }
  const session =
    process.env.CAIRN_SESSION ||
    ((await tokenSessionOf(cairn, tokenHash)) ?? conversation.resumedSession ?? conversation.id);
  return { cairn, queue, tokenHash, conversation, session };
}

/**
 * Saves a conversation now, changed or not. `saved` is absent if there was nothing to save. `gaps` says what it lacks.
 */
export async function saveConversation(
  context: ActionContext,
  options: ConversationOptions,
  name: string | undefined,
): Promise<{ saved?: Checkpoint; gaps: string[] }> {
  // The name is checked before it is queued, because a queued checkpoint that the server refuses blocks all later ones.
  if ([...(name ?? "")].length > LIMITS.nameCharacters)
    throw new CliError("USAGE", `The name is longer than the limit of ${LIMITS.nameCharacters} characters`);
  const { cairn, queue, tokenHash, conversation, session } = await findConversation(context, options);
  const { entry, gaps, leftOut } = await record(queue, conversation.id, {
    agent: CLAUDE_CODE,
    tokenHash,
    request: { trigger: "manual", name: name || readableName() },
    update: (known) => known ?? conversation,
  });
  for (const note of leftOut) context.reporter.warn(note);
  await sendQueuedFor(cairn, queue, session, tokenHash);
  const saved = entry && (await cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first());
  return { saved, gaps };
}

/** Restores only the files of a checkpoint, because Claude Code holds a running conversation in memory. */
export async function restoreConversationFiles(
  context: ActionContext,
  options: ConversationOptions & { dryRun?: boolean },
  ref: string,
): Promise<{ target: Checkpoint; workspace: VolumeFolder[]; result: RestoreResult }> {
  const { cairn, queue, tokenHash, conversation, session } = await findConversation(context, options);
  if (!options.dryRun) await sendQueuedFor(cairn, queue, session, tokenHash);
  const target = await resolveRef(cairn, ref, session);
  const workspace = volumesOf(conversation).filter(({ name }) => workspaceVolumes(target).includes(name));
  if (workspace.length === 0)
    throw new CliError("NOT_FOUND", `${describeCheckpoint(target)} holds no files of this project`);
  const { maxFileSize, allowSecret } = conversation.options;
  const result = await restoreCheckpoint(context, target, {
    workspace,
    maxFileSize,
    allowSecret,
    filesOnly: true,
    dryRun: options.dryRun,
  });
  return { target, workspace, result };
}
