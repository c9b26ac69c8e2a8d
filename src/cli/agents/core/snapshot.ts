import { failureOf } from "../../base/errors.js";
import { type Capture, captureWorkspace, releaseCapture } from "../../workspace/capture/capture.js";
import type { Copies, Copy } from "../queue/copies.js";
import type { AwaitedResult, Snapshot } from "../queue/queue.js";
import type { Agent } from "./agent.js";
import { changedFiles } from "./changed-files.js";
import { checkpointFields } from "./checkpoint-fields.js";
import { type Conversation, type LastSnapshot, volumesOf, whyFilesAreNotSaved } from "./conversation.js";
import { redactorOf, secretsOf } from "./conversation-secrets.js";
import { copyCompanions, copyTranscript } from "./copy-conversation.js";
import type { SnapshotRequest, ToolCall } from "./event.js";
import { PARTS, transcriptParts } from "./parts.js";
import { emptyTurn, readTurn, type Turn } from "./turn.js";

/**
 * How long to wait for the turn's reply to reach the transcript. Claude Code can run its `Stop` hook about two seconds
 * before it writes the last message.
 */
const REPLY_WAIT_MS = 2500;

export interface SnapshotResult {
  /** Absent if nothing has changed. */
  snapshot?: Snapshot;
  /** What the next snapshot is compared with. */
  summary: LastSnapshot;
  /** The workspaces as they are now. Unless they are in `snapshot`, they have been released. */
  captures: Capture[];
  /** The reason for each thing that could not be captured. The rest is saved all the same. */
  gaps: string[];
  /** The transcript's last turn, if it was read. */
  turn?: Turn;
}

/**
 * Copies a conversation and captures its workspaces on this machine, so that they can be sent later. It needs no
 * server.
 */
export async function takeSnapshot(
  agent: Agent,
  conversation: Conversation,
  copies: Copies,
  request: SnapshotRequest,
  destination: string,
): Promise<SnapshotResult> {
  const { last, options } = conversation;
  const startedAt = Date.now();
  const gaps: string[] = [];
  const attempt = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
    work.catch((error) => void gaps.push(failureOf(error).message));

  if (request.onlyIfTalked && !request.force && !(await hasTalked(agent, conversation, copies)))
    return { summary: last ?? { destination, digests: {}, changed: [] }, captures: [], gaps };

  const volumes = request.withoutFiles ? [] : volumesOf(conversation);
  const captures: Capture[] = [];
  const rules = { maxFileSize: options.maxFileSize, allowSecrets: options.allowSecret, queued: true };
  for (const volume of volumes) {
    const capture = await attempt(captureWorkspace(volume, { ...rules, secrets: secretsOf(conversation) }));
    if (capture) captures.push(capture);
  }
  const transcript = await attempt(
    copyTranscript(agent, conversation, copies, request.reply, startedAt + REPLY_WAIT_MS).then(
      (copied) => copied ?? lastTranscript(agent, conversation, copies),
    ),
  );
  const companions = await attempt(copyCompanions(agent, conversation, copies));
  const turn = transcript?.turn ?? emptyTurn();
  const digests = Object.fromEntries(captures.map(({ name, digest }) => [name, digest]));
  const earlier = last?.turn?.number === turn.number ? last.changed : [];
  const changed = [...new Set([...earlier, ...changedFiles(captures, last, turn, conversation.project)])].sort();
  const leftOut = captures.flatMap(({ name, skipped, warnings }) =>
    [...warnings, ...skipped.map(({ path, reason }) => `skipped ${path} (${reason})`)].map((note) =>
      volumes.length > 1 ? `${name}: ${note}` : note,
    ),
  );
  const whyNoFiles = whyFilesAreNotSaved(agent, conversation);
  if (whyNoFiles) leftOut.push(whyNoFiles);
  const summary: LastSnapshot = transcript
    ? {
        destination,
        history: transcript.copy,
        companions,
        digests,
        turn: { number: turn.number, offset: turn.offset },
        changed,
        leftOut,
      }
    : { ...last, destination, digests, changed, leftOut };

  const isEmpty = !transcript && captures.length === 0;
  // A moment that has a name is saved under it, even if a checkpoint without one holds the same.
  const needsName = last?.isUnnamed && !["tool", "exit", "flush"].includes(request.trigger);
  if (isEmpty || (!request.force && !needsName && last && fingerprintOf(last) === fingerprintOf(summary))) {
    captures.forEach(releaseCapture);
    return { summary: { ...summary, isUnnamed: last?.isUnnamed }, captures, gaps, turn };
  }
  Object.assign(summary, { isUnnamed: request.trigger === "tool", isPartlySaved: false });
  const parts: Snapshot["parts"] = {};
  if (transcript) {
    Object.assign(parts, transcriptParts(transcript.copy, companions?.copy));
  } else if (last?.history || gaps.length > volumes.length - captures.length) {
    // The transcript is gone or could not be copied. The parent's is not kept, because it would seem to be the present one.
    for (const part of Object.values(PARTS)) parts[part] = null;
  }
  if (request.failure) turn.errors.push({ source: request.failure.kind, message: request.failure.message });
  if (transcript || request.failure || request.trigger === "manual") {
    const said = { prompt: turn.prompt, reply: request.reply ?? turn.reply, errors: turn.errors };
    const turnJson = redactorOf(conversation).bytes(Buffer.from(JSON.stringify(said)));
    parts[PARTS.turn] = { copy: copies.add(() => [turnJson]), contentType: "application/json" };
  }
  const sources = [...turn.errors.map(({ source }) => source), ...gaps.map(() => "cairn")];
  const fields = checkpointFields(conversation, request, turn, { changed, sources, captures });
  const inheritable = Object.hasOwn(parts, PARTS.history) ? undefined : Object.values(PARTS);
  const awaited = transcript && awaitedResult(turn, request.finishedCall);
  const snapshot = { fields, parts, captures, inheritable, awaited, whole: request.whole };
  return { snapshot, summary, captures, gaps, turn };
}

function awaitedResult({ number, offset, results }: Turn, call: ToolCall | undefined): AwaitedResult | undefined {
  if (!call || call.inSubagent || (call.id !== undefined && results.includes(call.id))) return undefined;
  return { turn: { number, offset }, call: call.id, earlierResults: results.length };
}

/** The last copy of a transcript that has since been deleted, so that the conversation can still be resumed. */
function lastTranscript(agent: Agent, { last }: Conversation, copies: Copies): { copy: Copy; turn: Turn } | undefined {
  const copy = last?.history;
  if (!copy || !copies.has(copy)) return undefined;
  return { copy, turn: readTurn(agent, (offset) => copies.read(copy, offset)) };
}

/** Whether the transcript or its companion files differ from those of the last snapshot. */
async function hasTalked(agent: Agent, conversation: Conversation, copies: Copies): Promise<boolean> {
  const { last } = conversation;
  const transcript = await copyTranscript(agent, conversation, copies);
  if (!transcript) return false;
  if (transcript.copy.sha256 !== last?.history?.sha256) return true;
  return (await copyCompanions(agent, conversation, copies))?.copy.sha256 !== last.companions?.copy.sha256;
}

const fingerprintOf = ({ destination, history, companions, digests }: LastSnapshot): string =>
  JSON.stringify([destination, history?.sha256, companions?.copy.sha256, Object.entries(digests).sort()]);
