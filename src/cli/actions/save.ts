import { dirname } from "node:path";
import type { Cairn, Checkpoint, SaveRequest } from "../../client/index.js";
import { workspacePartNames } from "../../formats/workspace/parts.js";
import { quote } from "../../protocol/errors.js";
import { PARTS } from "../agents/core/parts.js";
import { followHead } from "../agents/queue/position.js";
import { Queue } from "../agents/queue/queue.js";
import { rememberSave, type SaveRecord } from "../agents/queue/saves.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { hashOfFile, realPath, statIfPresent } from "../base/disk.js";
import { CliError, failureOf, undefinedOn } from "../base/errors.js";
import { readableName } from "../base/readable-name.js";
import { describeCheckpoint } from "../base/refs.js";
import { type Capture, captureWorkspace, releaseCapture, type VolumeFolder } from "../workspace/capture/capture.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import { type FolderArgument, nameForSave } from "../workspace/capture/volume-names.js";
import { firstLook, setLook } from "../workspace/local/look.js";
import { readPartFiles } from "../workspace/save/part-files.js";
import { pushCapture } from "../workspace/save/push.js";
import { saveWithWorkspaces } from "../workspace/save/save.js";
import type { ActionContext } from "./context.js";
import { foreignConversationParts, unnamedVolumes } from "./inherited.js";
import { gatherSecrets, type RedactOption, redactorFor, reportRedaction } from "./redaction.js";
import { sendQueuedFirst } from "./restore.js";
import { warnByVolume } from "./warnings.js";

export interface SaveOptions
  extends RuleOptions,
    RedactOption,
    Pick<SaveRequest, "name" | "notes" | "step" | "messageId" | "metadata" | "replace"> {
  part?: [string, string][];
  /** A folder with `rules` is captured by those, and not by the flags. */
  workspace?: (FolderArgument & { rules?: RuleOptions })[];
  tag?: string[];
  pin?: boolean;
  ttl?: number;
  parent?: string;
  push?: boolean;
  dryRun?: boolean;
  /** Saves to a side branch. */
  keepHead?: boolean;
  /** Sends the workspaces without deltas. */
  whole?: boolean;
}

export interface SaveResult {
  /** Absent after a dry run. */
  checkpoint?: Checkpoint;
  captures: Capture[];
  /** The message of each push that failed. The checkpoint is saved all the same. */
  pushFailures: string[];
}

/** Saves files as parts, and folders as volumes, to the selected session. */
export async function saveCheckpoint(context: ActionContext, options: SaveOptions): Promise<SaveResult> {
  const { reporter } = context;
  if (options.push && !options.workspace) throw new CliError("USAGE", "--push needs a --workspace");
  const cairn = await context.client();
  const session = await context.session();
  // What hooks have queued is older. Sent after this save, it would become the head.
  await sendQueuedFirst(context, options).catch((error) => reporter.warn(failureOf(error).message));
  const sources = foldersOfSave(options);
  const parent =
    options.parent === undefined ? await lookedAt(cairn, session, sources) : await context.resolve(options.parent);
  if (parent && options.parent === undefined)
    reporter.note(`This goes on from ${describeCheckpoint(parent)}, which was restored here.`);
  // A write-only token cannot read the head. It then has no base for deltas, and sends everything.
  const base = parent ?? (await undefinedOn(cairn.sessions.latest(session), "NOT_FOUND", "FORBIDDEN"));
  const folders = nameForSave(options.workspace ?? [], session, base);
  checkPartNames(options.part ?? [], folders);
  // The files are hashed before they are read, so that a change in between makes `cairn flush` save them again.
  const files = hashPartFiles(options.part ?? []);
  const secrets = gatherSecrets(
    folders.map(({ folder }) => folder),
    options.part,
  );

  const queue = new Queue(cairn.url);
  const kept = options.replace ? undefined : base;
  const unnamed = kept && (await unnamedVolumes(queue, kept, folders, parent !== undefined));
  for (const name of unnamed?.elsewhere ?? [])
    reporter.warn(`the volume ${quote(name)} was not captured, and is kept as the parent has it`);

  const captures: Capture[] = [];
  try {
    const toCapture = [
      ...(unnamed?.here ?? []),
      ...folders.map((one, at) => ({ ...one, rules: options.workspace?.[at]?.rules })),
    ];
    for (const { rules, ...volume } of toCapture)
      captures.push(await captureWorkspace(volume, { ...scanRulesOf(rules ?? options), secrets }));
    warnByVolume(reporter, captures);
    // Text is redacted after the captures, because they find further secret files.
    const redactor = redactorFor(options, () => secrets);
    const parts = await readPartFiles(options.part ?? [], base, redactor);
    const fields = redactor.value(fieldsOf(options));
    reportRedaction(reporter, redactor);
    if (options.dryRun) return { captures, pushFailures: [] };
    const replacesTranscript = parts.contents.has(PARTS.history) && !parts.held.has(PARTS.history);
    const foreign = kept ? await foreignConversationParts(queue, kept, folders, replacesTranscript) : [];
    const removed = Object.fromEntries(foreign.filter((name) => !parts.contents.has(name)).map((name) => [name, null]));

    // A failed push is collected and not thrown, so that the checkpoint is still saved.
    const pushFailures: string[] = [];
    for (const capture of options.push ? captures.slice(-folders.length) : [])
      await pushCapture(capture, session).catch((error) => pushFailures.push(failureOf(error).message));
    const progress = reporter.progress("Uploading");
    const checkpoint = await saveWithWorkspaces(
      cairn,
      {
        ...fields,
        volumes: kept?.volumes,
        session,
        parent: parent?.id,
        parts: removed,
        moveHead: options.keepHead ? false : undefined,
      },
      captures,
      {
        ...parts,
        base: options.whole ? null : base,
        onProgress: ({ bytes, total }) => progress(bytes, total),
      },
    );
    if (!options.keepHead) {
      await followHead(cairn.url, checkpoint);
      for (const folder of sources) setLook(folder, session, undefined);
    }
    const { maxFileSize, allowSecret } = options;
    await rememberSave(queue, {
      session,
      checkpoint: checkpoint.id,
      credential: tokenHashOf(await connection(context.selection.url)),
      volumes: captures.map(({ name, folder, digest }, at) => ({ name, folder, digest, rules: toCapture[at]?.rules })),
      files,
      options: { maxFileSize, allowSecret, ttl: options.ttl, redact: options.redact },
    }).catch((error) => reporter.warn(`\`cairn flush\` will not know of this save: ${failureOf(error).message}`));
    return { checkpoint, captures, pushFailures };
  } finally {
    for (const capture of captures) releaseCapture(capture);
  }
}

/** The workspaces of a save or, if it has none, the folders of its parts' files. */
const foldersOfSave = ({ workspace, part = [] }: SaveOptions): string[] =>
  workspace?.map(({ folder }) => folder) ?? part.flatMap(([, path]) => (path === "-" ? [] : realPath(dirname(path))));

/** The earlier checkpoint that one of these folders was restored from, if the head stayed. A save goes on from it. */
async function lookedAt(cairn: Cairn, session: string, folders: string[]): Promise<Checkpoint | undefined> {
  const look = firstLook(folders, session);
  return look && !look.wasHead
    ? undefinedOn(cairn.checkpoints.get(look.checkpoint), "NOT_FOUND", "FORBIDDEN")
    : undefined;
}

/** The parts that come from plain files, which can be read again later. */
function hashPartFiles(parts: [name: string, path: string][]): SaveRecord["files"] {
  return parts.flatMap(([name, given]) => {
    try {
      const path = realPath(given);
      const stats = given === "-" ? undefined : statIfPresent(path);
      return stats?.isFile() ? { name, path, sha256: hashOfFile(path, stats.size) } : [];
    } catch {
      // `readPartFiles` says why a file cannot be read.
      return [];
    }
  });
}

function fieldsOf(options: SaveOptions): Omit<SaveRequest, "session"> {
  const { name = readableName(), notes, step, messageId, metadata, replace } = options;
  return {
    name,
    notes,
    step,
    messageId,
    metadata,
    replace,
    tags: options.tag,
    pinned: options.pin,
    ttlSeconds: options.ttl,
  };
}

function checkPartNames(parts: [string, string][], folders: VolumeFolder[]): void {
  for (const { name } of folders) {
    const [taken] = parts.find(([part]) => Object.values(workspacePartNames(name)).includes(part)) ?? [];
    if (taken)
      throw new CliError("USAGE", `The part ${quote(taken)} belongs to the volume ${quote(name)}`, "Rename one.");
  }
}
