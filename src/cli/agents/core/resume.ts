import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { workspacePartNames, workspaceVolumes } from "../../../formats/workspace/parts.js";
import { hashOfFile, pathWithin, realPath, statIfPresent } from "../../base/disk.js";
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
import { isConversationId } from "./event.js";
import { chunksOf, linesOf, linesOfFile, type TranscriptLine, wholeLines } from "./lines.js";
import { PARTS } from "./parts.js";
import { destinationOf, withConversationLock } from "./record.js";

/** A checkpoint's conversation, downloaded and verified. */
export interface Download {
  agent: Agent;
  checkpoint: Checkpoint;
  /** The agent's own id for the conversation. */
  id: string;
  /** A temporary file with the transcript. */
  file: string;
  /** The folder that the agent will be started in. */
  project: string;
  /** Where the transcript belongs. */
  transcript: string;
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

export interface DownloadOptions {
  project: string;
  /** A temporary folder. */
  scratch: string;
  progress: Progress;
  /** Says whose the transcript is. */
  chooseAgent(lines: Iterable<TranscriptLine>): Promise<Agent>;
}

export async function downloadConversation(
  cairn: Cairn,
  checkpoint: Checkpoint,
  { project, scratch, progress, chooseAgent }: DownloadOptions,
): Promise<Download> {
  const { parts, metadata } = checkpoint;
  const file = join(scratch, "transcript");
  const stream = await cairn.checkpoints.streamPart(checkpoint.id, PARTS.history, {
    sha256: parts[PARTS.history]?.sha256,
    onProgress: ({ bytes, total }) => progress(bytes, total),
  });
  await replaceFile(file, stream);
  const lines = (): Iterable<TranscriptLine> => linesOfFile(file);
  const agent = await chooseAgent(lines());
  const named = isConversationId(metadata.agentSessionId)
    ? metadata.agentSessionId
    : agent.transcript.conversationId(lines());
  const id = isConversationId(named) ? (agent.resume.idFor?.(named) ?? named) : randomUUID();
  const packed = parts[PARTS.companions];
  const tar = packed && (await cairn.checkpoints.readPart(checkpoint.id, PARTS.companions, { sha256: packed.sha256 }));
  return {
    agent,
    checkpoint,
    id,
    file,
    project,
    transcript: agent.resume.transcriptPath({ id, project }, lines()),
    tar,
    companions: tar ? await unpackCompanions(agent, id, tar) : [],
    suffix: `.before-resume-${new Date().toISOString().replace(/\D/g, "")}`,
  };
}

const companionFolderOf = ({ agent, transcript, id }: Download): string =>
  agent.transcript.companions?.folder(transcript, id) ?? dirname(transcript);

/** A transcript's bytes, with the paths of its companion files changed to where they will be. */
function* relocated(download: Download, chunks: Iterable<Buffer>): Generator<Buffer, void> {
  const rewrite = download.agent.resume.rewriter?.(download, download.transcript);
  if (!rewrite) return yield* chunks;
  for (const run of wholeLines(chunks)) {
    const lines = [...linesOf([run])].map((line) => {
      const text = line.toString();
      const rewritten = rewrite(text);
      // A line that stays keeps its bytes, even if they are not valid UTF-8.
      return rewritten === text ? line : Buffer.from(rewritten);
    });
    yield Buffer.concat(lines);
  }
}

function hashOfChunks(chunks: Iterable<Uint8Array>): string {
  const hash = createHash("sha256");
  for (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}

/** Copies, on this machine, what is at each path that `writeConversation` may write. The target puts that back. */
export function conversationUndoTarget(download: Download): RestoreTarget {
  const { transcript, companions } = download;
  const paths = [transcript, ...companions.map(([path]) => join(companionFolderOf(download), path))].flatMap((path) => [
    path,
    keptPathOf(download, path),
  ]);
  let folder = dirname(transcript);
  while (paths.some((path) => pathWithin(folder, path) === undefined)) folder = dirname(folder);
  const only = paths.map((path) => relative(folder, path));
  const store = new LocalStore(realPath(folder));
  return { name: "transcript", folder: store.folder, only, copy: keepCopy(store, copyIntoStore(store, only)) };
}

/** The new name of another version of the transcript, or of a companion file, that is already at `path`. */
function keptPathOf(download: Download, path: string): string {
  const { transcript, suffix } = download;
  const folder = companionFolderOf(download);
  if (path === transcript) return path + suffix;
  // Old companions go outside the saved subfolders, so that the next hook does not take them for companions.
  const isShared = pathWithin(folder, transcript) !== undefined;
  return join(isShared ? join(folder, suffix) : folder + suffix, relative(folder, path));
}

/**
 * Writes the transcript and its companion files where the agent looks for them in `project`. It also stores them as the
 * last snapshot, so that the next hook sends only what is added. Returns the new paths of files that were
 * already there with other content, and so were renamed.
 */
export function writeConversation(queue: Queue, download: Download, tokenHash: string): Promise<string[]> {
  const { agent, checkpoint, id, file, project, transcript, tar } = download;
  const folder = queue.conversation(id);
  const renamed: string[] = [];
  /**
   * Writes a file. A different file at that path is renamed and never overwritten, because it may be in no checkpoint.
   */
  const writeKeepingOld = async (path: string, read: () => Iterable<Uint8Array>): Promise<void> => {
    const present = statIfPresent(path);
    if (present?.isFile() && hashOfFile(path, present.size) === hashOfChunks(read())) return;
    if (present) {
      const newName = keptPathOf(download, path);
      mkdirSync(dirname(newName), { recursive: true, mode: 0o700 });
      renameSync(path, newName);
      renamed.push(newName);
    }
    await replaceFile(path, read());
  };

  return withConversationLock(folder, async () => {
    const history = folder.copies.add(() => chunksOf(file));
    const companions = companionFolderOf(download);
    for (const [path, content] of download.companions) {
      const read = (): Buffer[] => [Buffer.from(content)];
      await writeKeepingOld(join(companions, path), path.endsWith(".jsonl") ? () => relocated(download, read()) : read);
    }
    await writeKeepingOld(transcript, () => relocated(download, chunksOf(file)));
    await agent.resume.register?.({ id, project }, transcript);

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
      agent: agent.name,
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
    return renamed;
  });
}
