import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import { hashOf, hashOfFile, readChunks, realPath, statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";
import type { Progress } from "../../base/reporter.js";
import { LocalStore } from "../../workspace/local/store.js";
import { copyIntoStore, keepCopy } from "../../workspace/restore/local-copy.js";
import type { RestoreTarget } from "../../workspace/restore/target.js";
import type { SentParts } from "../queue/conversation-folder.js";
import type { Queue } from "../queue/queue.js";
import type { Agent } from "./agent.js";
import { unpackCompanions } from "./companions.js";
import type { Conversation } from "./conversation.js";
import { PARTS } from "./parts.js";
import { destinationOf, withConversationLock } from "./record.js";

/** A checkpoint's conversation, downloaded and verified. */
export interface Download {
  checkpoint: Checkpoint;
  /** The agent's own id for the conversation. */
  id: string;
  /** A temporary file with the transcript. */
  file: string;
  tar?: Uint8Array;
  companions: [path: string, content: Uint8Array][];
  /** Added to the name of a different transcript, or folder of companion files, that is already there. */
  suffix: string;
}

export function checkHasConversation(checkpoint: Checkpoint): void {
  if (Object.hasOwn(checkpoint.parts, PARTS.history)) return;
  const message = `The checkpoint ${checkpoint.id} has no part "${PARTS.history}", so no conversation`;
  throw new CliError("NOT_FOUND", message, "`cairn restore` brings back what it has.");
}

export async function downloadConversation(
  agent: Agent,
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
    id: agent.conversationId(metadata.agentSessionId, chunksOf(file)) ?? randomUUID(),
    file,
    tar,
    companions: tar ? await unpackCompanions(agent, tar) : [],
    suffix: `.before-resume-${new Date().toISOString().replace(/\D/g, "")}`,
  };
}

const chunksOf = (path: string): Generator<Buffer, void> => readChunks(path, statIfPresent(path)?.size ?? 0);

/** Copies, on this machine, what is at each path that `writeConversation` may write. The target puts that back. */
export function conversationUndoTarget(agent: Agent, download: Download, project: string): RestoreTarget {
  const { id, companions, suffix } = download;
  const transcript = agent.transcriptPath(project, id);
  const only = ["", suffix]
    .flatMap((end) => [
      transcript + end,
      ...companions.map(([path]) => join(agent.companionFolder(transcript) + end, path)),
    ])
    .map((path) => relative(dirname(transcript), path));
  const store = new LocalStore(realPath(dirname(transcript)));
  return { name: "transcript", folder: store.folder, only, copy: keepCopy(store, copyIntoStore(store, only)) };
}

export interface WrittenConversation {
  transcript: string;
  /** The new paths of files that were already there with other content, and so were renamed. */
  renamed: string[];
}

/**
 * Writes the transcript and its companion files where the agent looks for them in `project`. It also stores them as the
 * last snapshot, so that the next hook sends only what is added.
 */
export function writeConversation(
  agent: Agent,
  queue: Queue,
  download: Download,
  project: string,
  tokenHash: string,
): Promise<WrittenConversation> {
  const { checkpoint, id, file, tar, suffix } = download;
  const folder = queue.conversation(id);
  const transcript = agent.transcriptPath(project, id);
  const renamed: string[] = [];
  /**
   * Writes a file. A different file at that path is renamed and never overwritten, because it may be in no checkpoint.
   */
  const writeKeepingOld = async (
    path: string,
    read: () => Iterable<Uint8Array>,
    sha256: string,
    newName: string,
  ): Promise<void> => {
    const present = statIfPresent(path);
    if (present?.isFile() && hashOfFile(path, present.size) === sha256) return;
    if (present) {
      mkdirSync(dirname(newName), { recursive: true, mode: 0o700 });
      renameSync(path, newName);
      renamed.push(newName);
    }
    await replaceFile(path, read());
  };

  return withConversationLock(folder, async () => {
    const history = folder.copies.add(() => chunksOf(file));
    const companions = agent.companionFolder(transcript);
    for (const [path, content] of download.companions) {
      await writeKeepingOld(join(companions, path), () => [content], hashOf(content), join(companions + suffix, path));
    }
    await writeKeepingOld(transcript, () => chunksOf(file), history.sha256, transcript + suffix);

    const copy = tar && folder.copies.add(() => [tar]);
    const digests = workspaceVolumes(checkpoint).map((name) => [
      name,
      checkpoint.parts[workspacePartNames(name).index]?.sha256,
    ]);
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    const parts = { [PARTS.history]: history, ...(copy && { [PARTS.companions]: copy }) };
    await folder.write("sent", { checkpoint: checkpoint.id, parts } satisfies SentParts);
    await folder.write("state", {
      id,
      transcript,
      project,
      options: known?.options ?? {},
      activeAt: Date.now(),
      resumedSession: checkpoint.session,
      last: {
        destination: destinationOf(tokenHash),
        history,
        companions: copy && { signature: "", copy },
        digests: Object.fromEntries(digests),
        changed: [],
      },
    } satisfies Conversation);
    return { transcript, renamed };
  });
}
