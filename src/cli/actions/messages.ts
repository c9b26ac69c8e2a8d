// Lists the messages of a stored conversation, and plans a checkpoint that goes back to one of them.
import type { Cairn, Checkpoint, CheckpointFields, PartInput } from "../../client/index.js";
import { isWorkspacePart, workspaceVolumes } from "../../formats/workspace/parts.js";
import type { Agent } from "../agents/core/agent.js";
import { findPlace, type Place, type Places, placesOf } from "../agents/core/cut.js";
import { transcriptLines } from "../agents/core/lines.js";
import { PARTS } from "../agents/core/parts.js";
import { checkHasConversation } from "../agents/core/resume.js";
import { isNamedByHook, settleName } from "../agents/queue/names.js";
import { hashOf } from "../base/disk.js";
import { undefinedOn } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Reporter } from "../base/reporter.js";
import { agentOfCheckpoint } from "./agent-of-checkpoint.js";
import { PAGE } from "./list.js";

export interface ListedMessage extends Place {
  /** The checkpoint whose files go with the message. */
  files: Checkpoint | undefined;
}

interface StoredConversation extends Places {
  agent: Agent;
  transcript: Buffer;
  /** The checkpoint and its ancestors, nearest first, as far as they hold files. */
  withFiles: Checkpoint[];
  /** Whether the transcript starts with a checkpoint's, by the checkpoint's id. It is filled as that is asked. */
  startsWith: Map<string, boolean>;
}

/** The prompts of a checkpoint's conversation, or all its messages. */
export async function listMessages(
  cairn: Cairn,
  checkpoint: Checkpoint,
  { all, agent }: { all?: boolean; agent?: Agent },
): Promise<ListedMessage[]> {
  const conversation = await readConversation(cairn, checkpoint, agent);
  const places = conversation.places.filter(({ kind }) => all || kind === "prompt");
  return places.map((place) => ({ ...place, files: filesAt(conversation, place) }));
}

/** What makes a checkpoint of a conversation up to one of its messages. It names stored bytes, and sends none. */
export interface Cut {
  message: ListedMessage;
  /** The checkpoint that the new one takes its other parts from. */
  base: Checkpoint;
  fields: CheckpointFields;
  parts: Record<string, PartInput | null>;
}

export async function planCut(
  cairn: Cairn,
  reporter: Reporter,
  source: Checkpoint,
  { atMessage, agent }: { atMessage: string; agent?: Agent },
): Promise<Cut> {
  const conversation = await readConversation(cairn, source, agent);
  const place = findPlace(conversation.places, atMessage);
  const files = filesAt(conversation, place);
  reporter.note(
    files
      ? `The conversation is cut after message ${place.label}. The files are those of ${describeCheckpoint(files)}.`
      : `The conversation is cut after message ${place.label}. No checkpoint has the files of that time.`,
  );

  const base = files ?? source;
  const parts: Cut["parts"] = {};
  for (const name of Object.keys(base.parts))
    if (name === PARTS.turn || name === PARTS.companions || (!files && isWorkspacePart(base, name))) parts[name] = null;
  const startOf = (name: string, size: number, sha256: string | undefined): PartInput => ({
    text: "",
    contentType: source.parts[name]?.contentType,
    delta: { base: source.id, ops: [[0, size]] },
    sha256,
  });
  parts[PARTS.history] = startOf(PARTS.history, place.size, hashOf(conversation.transcript.subarray(0, place.size)));
  const companions = source.parts[PARTS.companions];
  if (companions) parts[PARTS.companions] = startOf(PARTS.companions, companions.size, companions.sha256);

  const { agentSessionId, redacted } = source.metadata;
  const metadata = {
    ...{ agent: conversation.agent.name, agentSessionId, redacted, project: files?.metadata.project },
    ...{ trigger: "at-message", lastMessageId: place.lastId, cutFrom: source.id },
  };
  const fields = { step: place.turn, messageId: place.lastId ?? null, volumes: files?.volumes ?? [], metadata };
  return { message: { ...place, files }, base, fields: { ...fields, name: `message-${place.label}` }, parts };
}

/** Saves a cut as a child of the checkpoint that has its files. The head stays where it is. */
export async function saveCut(cairn: Cairn, { session, namespace }: Checkpoint, cut: Cut): Promise<Checkpoint> {
  const { files } = cut.message;
  // After a fork, the files may be those of a checkpoint in another session, which cannot be a parent.
  const parent = files?.session === session ? files : undefined;
  const inherited = files && !parent ? Object.keys(files.parts).filter((name) => isWorkspacePart(files, name)) : [];
  const copies = inherited.flatMap((name): [string, PartInput][] => {
    const { size = 0, contentType, sha256 } = files?.parts[name] ?? {};
    return [[name, { text: "", contentType, sha256, delta: { base: cut.base.id, ops: [[0, size]] } }]];
  });
  const own = Object.entries(cut.parts).filter(([, part]) => part !== null || parent);
  const parts = Object.fromEntries([...copies, ...own]);
  const request = { ...cut.fields, session, namespace, parts, parent: parent?.id ?? null, moveHead: false };
  const saved = await cairn.checkpoints.save(request);
  return isNamedByHook(saved.metadata) ? settleName(cairn, saved, false) : saved;
}

async function readConversation(cairn: Cairn, checkpoint: Checkpoint, named?: Agent): Promise<StoredConversation> {
  checkHasConversation(checkpoint);
  const { sha256 } = checkpoint.parts[PARTS.history] ?? {};
  const [bytes, lineage] = await Promise.all([
    cairn.checkpoints.readPart(checkpoint.id, PARTS.history, { sha256 }),
    lineageOf(cairn, checkpoint),
  ]);
  const transcript = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const agent = named ?? (await agentOfCheckpoint(cairn, checkpoint, transcriptLines([transcript])));
  const withFiles = lineage.filter((one) => one.volumes.length + workspaceVolumes(one).length > 0);
  return { agent, transcript, withFiles, startsWith: new Map(), ...placesOf(agent, transcript) };
}

/** A checkpoint and its ancestors, nearest first. Those of a fork go on in the session that it was forked from. */
async function lineageOf(cairn: Cairn, checkpoint: Checkpoint): Promise<Checkpoint[]> {
  const own = [checkpoint, ...(await cairn.checkpoints.ancestors(checkpoint.id, PAGE).toArray())];
  const { forkedFrom } = await cairn.sessions.get(checkpoint.session);
  const source =
    forkedFrom && (await undefinedOn(cairn.checkpoints.get(forkedFrom.checkpoint), "NOT_FOUND", "FORBIDDEN"));
  return source ? [...own, ...(await lineageOf(cairn, source))] : own;
}

/**
 * The nearest checkpoint whose conversation ends at or before a place. If the transcript has only grown since a
 * checkpoint, that one's size tells where it ended. If it was rewritten, the id of its last message does.
 */
function filesAt(conversation: StoredConversation, { size }: Place): Checkpoint | undefined {
  const { transcript, startOf, startsWith } = conversation;
  return conversation.withFiles.find(({ id, parts, messageId }) => {
    const history = parts[PARTS.history];
    if (!history) return false;
    const bySize = history.size <= size;
    const byId = messageId !== null && (startOf(messageId) ?? size) < size;
    if (bySize === byId) return bySize;
    if (!startsWith.has(id)) startsWith.set(id, hashOf(transcript.subarray(0, history.size)) === history.sha256);
    return startsWith.get(id) ? bySize : byId;
  });
}
