import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { readChunks, realPath } from "../../base/disk.js";
import type { Copies, Copy } from "../queue/copies.js";
import type { Agent } from "./agent.js";
import { findCompanions, packCompanions } from "./companions.js";
import type { Conversation, LastSnapshot } from "./conversation.js";
import { wholeLines } from "./lines.js";
import { redactBytes, redactText } from "./redact.js";
import type { Turn } from "./turn.js";

/**
 * Waits until `deadline` for `reply` to appear in the transcript, and copies it. Undefined if there is no transcript.
 */
export async function copyTranscript(
  agent: Agent,
  { transcript, options, last }: Conversation,
  copies: Copies,
  reply: string | undefined,
  deadline: number,
): Promise<{ copy: Copy; turn: Turn } | undefined> {
  let copied: { copy: Copy; turn: Turn } | undefined;
  for (let seen = -1; ; await sleep(40)) {
    const size = (transcript && statSync(transcript, { throwIfNoEntry: false })?.size) || 0;
    if (size > 0 && size !== seen) {
      const read = function* (): Generator<Buffer> {
        const chunks = readChunks(realPath(transcript), size);
        if (!options.redact) return yield* chunks;
        for (const lines of wholeLines(chunks)) yield redactBytes(lines);
      };
      const previous = copied?.copy ?? last?.history;
      const copy = copies.add(read, previous);
      const from = copy.file === previous?.file ? (copied?.turn ?? last?.turn) : undefined;
      copied = { copy, turn: agent.readTurn(copies.read(copy, from?.offset), from) };
    }
    seen = size;
    const written = copied?.turn.reply.trim();
    const expected = reply !== undefined && options.redact ? redactText(reply) : reply;
    if (expected === undefined || (written && expected.endsWith(written)) || Date.now() > deadline) return copied;
  }
}

/** Copies the companion files as one tar. If none of them has changed, the last copy is used again. */
export async function copyCompanions(
  agent: Agent,
  { transcript, options, last }: Conversation,
  copies: Copies,
): Promise<LastSnapshot["companions"]> {
  const found = transcript ? findCompanions(agent, transcript) : undefined;
  if (!found?.paths.length) return undefined;
  const signature = `${found.signature}${options.redact ? " redacted" : ""}`;
  if (last?.companions?.signature === signature && copies.has(last.companions.copy)) return last.companions;
  const tar = await packCompanions(found, options.redact === true);
  return { signature, copy: copies.add(() => [tar], last?.companions?.copy) };
}
