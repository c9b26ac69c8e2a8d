import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import { CliError } from "../../frame/errors.js";
import { isRecord, replaceFile } from "../../frame/files.js";
import type { Progress } from "../../frame/output.js";
import { hashOf, hashOfFile, inspect, readChunks } from "../../workspace/disk.js";
import { linesOf } from "../lines.js";
import { newPosition, writePosition } from "../queue/position.js";
import type { Queue, Sent } from "../queue/queue.js";
import { unpackCompanions } from "./companions.js";
import type { Conversation } from "./conversation.js";
import { PARTS } from "./parts.js";
import { companionFolder, isConversationId, transcriptPath } from "./paths.js";
import { destinationOf, withConversation } from "./record.js";

/** A checkpoint's conversation, downloaded and verified. */
export interface Download {
  checkpoint: Checkpoint;
  /** Claude's own id. */
  id: string;
  /** A temporary file with the transcript. */
  file: string;
  tar?: Uint8Array;
  companions: [path: string, content: Uint8Array][];
}

export function checkHasConversation(checkpoint: Checkpoint): void {
  if (Object.hasOwn(checkpoint.parts, PARTS.history)) return;
  const message = `The checkpoint ${checkpoint.id} has no part "${PARTS.history}", so no conversation`;
  throw new CliError("NOT_FOUND", message, "`cairn restore` brings back what it has.");
}

export async function downloadConversation(
  cairn: Cairn,
  checkpoint: Checkpoint,
  scratch: string,
  progress: Progress,
): Promise<Download> {
  const { id, parts, metadata } = checkpoint;
  const file = join(scratch, "transcript");
  const stream = await cairn.checkpoints.streamPart(id, PARTS.history, {
    sha256: parts[PARTS.history]?.sha256,
    onProgress: ({ bytes, total }) => progress(bytes, total),
  });
  await replaceFile(file, stream);
  const packed = parts[PARTS.companions];
  const tar = packed && (await cairn.checkpoints.readPart(id, PARTS.companions, { sha256: packed.sha256 }));
  return {
    checkpoint,
    id: isConversationId(metadata.agentSessionId) ? metadata.agentSessionId : (idInTranscript(file) ?? randomUUID()),
    file,
    tar,
    companions: tar ? await unpackCompanions(tar) : [],
  };
}

const chunksOf = (path: string): Generator<Buffer, void> => readChunks(path, inspect(path)?.size ?? 0);

/** For a checkpoint that no hook saved. A forked transcript starts with another's entries, so the last id counts. */
function idInTranscript(file: string): string | undefined {
  let id: string | undefined;
  for (const line of linesOf(chunksOf(file))) {
    try {
      const entry: unknown = JSON.parse(line.toString().trim());
      if (isRecord(entry) && isConversationId(entry.sessionId)) id = entry.sessionId;
    } catch {
      // A broken line names no conversation.
    }
  }
  return id;
}

export interface Placed {
  transcript: string;
  /** Files that were there with other content, under their new names. */
  setAside: string[];
}

/** Puts the conversation where Claude Code looks for it in `project`, and tells the hooks that it is saved. */
export function placeConversation(
  queue: Queue,
  download: Download,
  project: string,
  credential: string,
): Promise<Placed> {
  const { checkpoint, id, file, tar } = download;
  const folder = queue.conversation(id);
  const transcript = transcriptPath(project, id);
  const setAside: string[] = [];
  const suffix = `.before-resume-${new Date().toISOString().replace(/\D/g, "")}`;
  /** What is there may be in no checkpoint, so it is never overwritten. */
  const place = async (
    path: string,
    read: () => Iterable<Uint8Array>,
    sha256: string,
    aside: string,
  ): Promise<void> => {
    const present = inspect(path);
    if (present?.isFile() && hashOfFile(path, present.size) === sha256) return;
    if (present) {
      mkdirSync(dirname(aside), { recursive: true, mode: 0o700 });
      renameSync(path, aside);
      setAside.push(aside);
    }
    await replaceFile(path, read());
  };

  return withConversation(folder, async () => {
    const history = folder.copies.take(() => chunksOf(file));
    const companions = companionFolder(transcript);
    for (const [path, content] of download.companions) {
      await place(join(companions, path), () => [content], hashOf(content), join(companions + suffix, path));
    }
    await place(transcript, () => chunksOf(file), history.sha256, transcript + suffix);

    const copy = tar && folder.copies.take(() => [tar]);
    const digests = workspaceVolumes(checkpoint).map((name) => [
      name,
      checkpoint.parts[workspacePartNames(name).index]?.sha256,
    ]);
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    const parts = { [PARTS.history]: history, ...(copy && { [PARTS.companions]: copy }) };
    await folder.write("sent", { checkpoint: checkpoint.id, parts } satisfies Sent);
    await folder.write("gap", undefined);
    await folder.write("missed", undefined);
    await folder.write("state", {
      id,
      transcript,
      project,
      options: known?.options ?? { redact: checkpoint.metadata.redacted === true },
      activeAt: Date.now(),
      resumedSession: checkpoint.session,
      last: {
        destination: destinationOf(credential),
        history,
        companions: copy && { signature: "", copy },
        digests: Object.fromEntries(digests),
        changed: [],
      },
    } satisfies Conversation);
    return { transcript, setAside };
  });
}

/**
 * Makes this machine the session's writer, by saving a child of `checkpoint` that adds no bytes. Moving the head to
 * `checkpoint` is not enough: where it already is the head, the sandbox that saved it would notice nothing.
 */
export async function takeOver(
  cairn: Cairn,
  queue: Queue,
  checkpoint: Checkpoint,
  agentSessionId: string,
): Promise<void> {
  const { id, session, namespace, step, messageId, traceId, stateVersion, vars, volumes, metadata } = checkpoint;
  const { sandbox } = newPosition();
  const { project, redacted } = metadata;
  const base = await cairn.checkpoints.save({
    ...{ session, namespace, step, messageId, traceId, stateVersion, vars, volumes },
    parent: id,
    name: step === null ? `resumed-${checkpoint.sequence}` : `turn-${step}-resumed`,
    metadata: { agentSessionId, trigger: "resume", project, redacted, sandbox },
  });
  await writePosition(queue, session, { sandbox, base });
}

/** Makes this machine's hooks save to a side branch from `checkpoint`, even if that is the head. */
export function standAside(queue: Queue, checkpoint: Checkpoint): Promise<void> {
  return writePosition(queue, checkpoint.session, { ...newPosition(), base: checkpoint, aside: true });
}
