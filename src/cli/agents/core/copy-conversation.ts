import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { readChunks, realPath } from "../../base/disk.js";
import type { Copies } from "../queue/copies.js";
import type { Agent } from "./agent.js";
import { findCompanions, packCompanions } from "./companions.js";
import type { Conversation, LastSnapshot } from "./conversation.js";
import { redactorOf } from "./conversation-secrets.js";
import { addRedacted, type RedactedCopy } from "./redacted-copy.js";
import { readTurn, type Turn } from "./turn.js";

/**
 * Waits until `deadline` for `reply` to appear in the transcript, and copies it. Undefined if there is no transcript.
 */
export async function copyTranscript(
  agent: Agent,
  conversation: Conversation,
  copies: Copies,
  reply?: string,
  deadline = 0,
): Promise<{ copy: RedactedCopy; turn: Turn } | undefined> {
  const { transcript, last } = conversation;
  const redactor = redactorOf(conversation);
  const expected = reply && redactor.text(reply);
  let copied: { copy: RedactedCopy; turn: Turn } | undefined;
  for (let seen = ""; ; await sleep(40)) {
    const stats = transcript ? statSync(transcript, { throwIfNoEntry: false }) : undefined;
    const size = stats?.size ?? 0;
    // A transcript that is rewritten may change without growing.
    const version = `${size} ${stats?.mtimeMs}`;
    if (size > 0 && version !== seen) {
      const read = (): Iterable<Buffer> => (agent.transcript.read ?? readChunks)(realPath(transcript), size);
      const previous = copied?.copy ?? last?.history;
      const copy = addRedacted(copies, read, redactor, previous);
      const from = copy.file === previous?.file ? (copied?.turn ?? last?.turn) : undefined;
      copied = { copy, turn: readTurn(agent, (offset) => copies.read(copy, offset), from) };
    }
    seen = version;
    const written = copied?.turn.reply.trim();
    if (expected === undefined || (written && expected.endsWith(written)) || Date.now() > deadline) return copied;
  }
}

/** Copies the companion files as one tar. If none of them has changed, the last copy is used again. */
export async function copyCompanions(
  agent: Agent,
  conversation: Conversation,
  copies: Copies,
): Promise<LastSnapshot["companions"]> {
  const { transcript, last } = conversation;
  if (transcript) await agent.transcript.companions?.gather?.(transcript, conversation.id);
  const found = transcript ? findCompanions(agent, transcript, conversation.id) : undefined;
  if (!found?.paths.length) return undefined;
  const redactor = redactorOf(conversation);
  const signature = `${found.signature} ${redactor.digest}`;
  if (last?.companions?.signature === signature && copies.has(last.companions.copy)) return last.companions;
  const tar = await packCompanions(found, redactor);
  return { signature, copy: copies.add(() => [tar], last?.companions?.copy) };
}
