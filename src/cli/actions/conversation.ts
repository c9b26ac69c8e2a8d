import type { Cairn, Checkpoint } from "../../client/index.js";
import { workspaceVolumes } from "../../formats/workspace/parts.js";
import { LIMITS } from "../../protocol/limits.js";
import { type Conversation, volumesOf } from "../agents/core/conversation.js";
import { conversationsOfFolder, knownConversations, routeOf } from "../agents/core/known-conversations.js";
import { record } from "../agents/core/record.js";
import { agentOf } from "../agents/index.js";
import { Queue } from "../agents/queue/queue.js";
import { describeSetAside, sendQueuedFor } from "../agents/queue/send.js";
import { tokenHashOf, tokenSessionOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { CliError, hasCode, undefinedOn } from "../base/errors.js";
import { readableName } from "../base/readable-name.js";
import { describeCheckpoint, isOutOfScope, resolveRef } from "../base/refs.js";
import type { VolumeFolder } from "../workspace/capture/capture.js";
import { ActionContext } from "./context.js";
import { folderScope } from "./folder-scope.js";
import { type ListRange, listRange } from "./list.js";
import { planCut, saveCut } from "./messages.js";
import { redactValue } from "./redaction.js";
import { restoreCheckpoint, sendQueuedFirst } from "./restore.js";
import type { RestoreResult } from "./restore-with-undo.js";

export interface ConversationOptions {
  /** The agent's id for the conversation. Without it, the one that was last active in the current folder is meant. */
  conversation?: string;
}

interface FoundConversation {
  cairn: Cairn;
  queue: Queue;
  tokenHash: string;
  conversation: Conversation;
  /** The session, if the user named it. */
  named: string | undefined;
  session: string;
}

/** Finds a conversation that hooks have run for on this machine, and the session that its checkpoints go to. */
export async function findConversation(
  context: ActionContext,
  { conversation: wanted }: ConversationOptions,
): Promise<FoundConversation> {
  const cairn = await context.client();
  const queue = new Queue(cairn.url);
  const tokenHash = tokenHashOf(await connection(context.selection.url));
  const known = await knownConversations(queue);
  const here = realPath(".");
  const [conversation] = wanted ? known.filter(({ id }) => id === wanted) : conversationsOfFolder(known, here);
  if (!conversation) {
    const hint = "Run `cairn init AGENT`, and then start the agent here.";
    throw new CliError("NOT_FOUND", `No hook has run for ${wanted || `a conversation in ${here}`}`, hint);
  }
  const named = process.env.CAIRN_SESSION || routeOf(conversation).session;
  const session = named ?? (await tokenSessionOf(cairn, tokenHash)) ?? conversation.resumedSession ?? conversation.id;
  return { cairn, queue, tokenHash, conversation, named, session };
}

/** Finds a conversation as `findConversation` does, and sends what is queued for its session. */
export async function sendConversation(
  context: ActionContext,
  options: ConversationOptions,
): Promise<FoundConversation> {
  const found = await findConversation(context, options);
  await sendQueuedFor(found.cairn, found.queue, found.session, found.tokenHash);
  return found;
}

/**
 * Resolves a REF in the selected session, once what is queued for that is sent. If none is selected, `latest` and names
 * are those of the folder's conversation.
 */
export async function resolveInConversation(
  context: ActionContext,
  ref: string,
  options: { dryRun?: boolean } = {},
): Promise<Checkpoint> {
  const { url } = await context.client();
  const selected = await context.optionalSession();
  const session = selected ?? (await folderScope(url, undefined)).session;
  const inSession = new ActionContext({ ...context.selection, session }, context.reporter);
  await sendQueuedFirst(inSession, options);
  try {
    return await inSession.resolve(ref);
  } catch (error) {
    // The start of an id, as lists show it, may still be that of another session's checkpoint.
    const mayBeElsewhere = session !== selected && hasCode(error, "NOT_FOUND");
    const elsewhere = mayBeElsewhere && (await undefinedOn(context.resolve(ref), "NOT_FOUND"));
    if (elsewhere) return elsewhere;
    throw error;
  }
}

/** The checkpoints of the conversation's session, without those of other folders' conversations. */
export async function listConversation(
  context: ActionContext,
  options: ConversationOptions & ListRange,
): Promise<Checkpoint[]> {
  const { cairn, conversation, session } = await sendConversation(context, options);
  const scope = await folderScope(cairn.url, session, conversation.id);
  let isShared = false;
  const items = await listRange(cairn, session, options, (item) => {
    const isOwn = !isOutOfScope(item, scope);
    isShared ||= !isOwn;
    return isOwn;
  });
  if (isShared) context.reporter.note("Other conversations share the session. `cairn list` shows theirs.");
  return items;
}

/**
 * Saves a conversation now, changed or not. `saved` is absent if there was nothing to save. `gaps` says what it lacks.
 */
export async function saveConversation(
  context: ActionContext,
  options: ConversationOptions & { notes?: string; atMessage?: string },
  name: string | undefined,
): Promise<{ saved?: Checkpoint; gaps: string[] }> {
  // The name is checked before it is queued, because the server would refuse the checkpoint for good.
  if ([...(name ?? "")].length > LIMITS.nameCharacters)
    throw new CliError("USAGE", `The name is longer than the limit of ${LIMITS.nameCharacters} characters`);
  const { cairn, queue, tokenHash, conversation, named, session } = await findConversation(context, options);
  const { atMessage, notes } = options;
  const { entry, gaps, leftOut } = await record(queue, conversation.id, {
    agent: agentOf(conversation),
    tokenHash,
    session: named,
    // A cut is made from the stored conversation, which is first brought up to date.
    request:
      atMessage === undefined
        ? { trigger: "manual", name: name || readableName(), notes, force: true }
        : { trigger: "flush" },
    update: (known) => known ?? conversation,
  });
  for (const note of leftOut) context.reporter.warn(note);
  for (const setAside of (await sendQueuedFor(cairn, queue, session, tokenHash)).setAside) {
    if (setAside.entry.id === entry?.id) throw new CliError("FAILED", describeSetAside(setAside));
    context.reporter.warn(describeSetAside(setAside));
  }
  if (atMessage !== undefined) {
    const scope = await folderScope(cairn.url, session, conversation.id);
    const source = await resolveRef(cairn, "latest", session, { scope });
    const cut = await planCut(cairn, context.reporter, source, { atMessage });
    if (name) {
      const metadata = { ...cut.fields.metadata, trigger: "manual" };
      cut.fields = { ...cut.fields, ...redactValue(context.reporter, conversation.options, { name }), metadata };
    }
    return { saved: await saveCut(cairn, source, cut), gaps: [] };
  }
  const saved = entry && (await cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first());
  return { saved, gaps };
}

/** Restores only the files of a checkpoint, because an agent holds a running conversation in memory. */
export async function restoreConversationFiles(
  context: ActionContext,
  options: ConversationOptions & { dryRun?: boolean },
  ref: string,
): Promise<{ target: Checkpoint; workspace: VolumeFolder[]; result: RestoreResult }> {
  const { cairn, queue, tokenHash, conversation, session } = await findConversation(context, options);
  if (!options.dryRun) await sendQueuedFor(cairn, queue, session, tokenHash);
  const scope = await folderScope(cairn.url, session, conversation.id);
  const target = await resolveRef(cairn, ref, session, { scope });
  if (ref !== target.id && isOutOfScope(target, scope)) {
    const hint = "Give its whole id to restore its files here all the same.";
    throw new CliError("USAGE", `${describeCheckpoint(target)} belongs to another conversation`, hint);
  }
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
