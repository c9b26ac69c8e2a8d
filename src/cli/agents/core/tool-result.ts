// An agent runs the hook after a tool call before it writes that call's result to the transcript. The hook captures the
// files, which the next call may change. The result is added to the queued entry just before that is sent.
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ConversationFolder } from "../queue/conversation-folder.js";
import type { Copy } from "../queue/copies.js";
import type { AwaitedResult, Entry, Queue, Snapshot } from "../queue/queue.js";
import type { Agent } from "./agent.js";
import type { Conversation } from "./conversation.js";
import { copyCompanions, copyTranscript } from "./copy-conversation.js";
import { PARTS, transcriptParts } from "./parts.js";
import { withConversationLock } from "./record.js";
import { messagesByTurn } from "./turn.js";

/** How long after the hook the result is waited for. */
const WAIT_MS = 3000;

/** Gives an entry that awaits a tool's result the transcript up to that result. Without one in time, it stays as it is. */
export async function addToolResult(agent: Agent, queue: Queue, entry: Entry): Promise<void> {
  const { snapshot } = entry;
  const awaited = snapshot?.awaited;
  if (!awaited) return;
  const folder = queue.conversation(entry.conversation);
  const deadline = Math.min(Date.now(), Date.parse(entry.queuedAt)) + WAIT_MS;

  /** Returns whether there is nothing more to wait for. */
  const attempt = async (): Promise<boolean> => {
    const conversation = await folder.read<Conversation>("state");
    const last = conversation?.last;
    if (!last || !queue.has(entry)) return true;
    // After a later hook, the transcript that it copied is used: the present one may be ahead of both.
    const isLast = last.entry === entry.id;
    const history = isLast ? (await copyTranscript(agent, conversation, folder.copies))?.copy : last.history;
    const found = history && findResult(agent, folder, history, awaited, snapshot);
    if (!found) {
      // The copy's file has grown, and only its newest version can be extended.
      if (isLast && history && history.sha256 !== last.history?.sha256)
        await folder.write("state", { ...conversation, last: { ...last, history, isPartlySaved: true } });
      return !isLast;
    }

    const companions = isLast ? await copyCompanions(agent, conversation, folder.copies) : last.companions;
    Object.assign(snapshot.parts, transcriptParts(folder.copies.prefix(history, found.end), companions?.copy));
    const messageId = found.messageId ?? snapshot.fields.messageId;
    const metadata = { ...snapshot.fields.metadata, lastMessageId: messageId };
    Object.assign(snapshot, { awaited: undefined, fields: { ...snapshot.fields, messageId, metadata } });
    await queue.rewrite(entry);
    const isPartlySaved = found.end < history.size;
    if (isLast) await folder.write("state", { ...conversation, last: { ...last, history, companions, isPartlySaved } });
    return true;
  };

  const { transcript = "" } = (await folder.read<Conversation>("state")) ?? {};
  for (let seen: number | undefined = -1; ; await sleep(40)) {
    const changedAt = statSync(transcript, { throwIfNoEntry: false })?.ctimeMs;
    if (changedAt !== seen && (await withConversationLock(folder, attempt))) break;
    if (Date.now() > deadline) break;
    seen = changedAt;
  }
  // Once sending has begun, the entry must not change: the server may have it already.
  if (snapshot.awaited && queue.has(entry)) {
    snapshot.awaited = undefined;
    await queue.rewrite(entry);
  }
}

/** The message that holds the result, and the offset at which the next message starts. */
function findResult(
  agent: Agent,
  { copies }: ConversationFolder,
  history: Copy,
  { turn, call, earlierResults }: AwaitedResult,
  snapshot: Snapshot,
): { messageId: string | undefined; end: number } | undefined {
  const hasOnlyGrown = history.file === snapshot.parts[PARTS.history]?.copy.file;
  const messages = messagesByTurn(agent, (offset) => copies.read(history, offset), hasOnlyGrown ? turn : undefined);
  let found: { messageId: string | undefined; end: number } | undefined;
  let results = 0;
  for (const message of messages) {
    if (found) return { ...found, end: message.start };
    if (message.turn < turn.number) continue;
    for (const item of message.items) {
      if (item.kind === "result" && (call === undefined ? ++results > earlierResults : item.id === call))
        found = { messageId: message.id, end: history.size };
    }
  }
  return found;
}
