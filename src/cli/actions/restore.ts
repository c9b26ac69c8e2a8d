import type { Cairn, Checkpoint } from "../../client/index.js";
import { isWorkspacePart } from "../../formats/workspace/parts.js";
import { Queue } from "../agents/queue/queue.js";
import { sendQueuedFor } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Reporter } from "../base/reporter.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import { restorableVolumes } from "../workspace/capture/volume-names.js";
import { isOwnFolder, readWorkspaceLook } from "../workspace/local/look.js";
import { pathsOfParts } from "../workspace/restore/sources.js";
import type { RestoreTarget } from "../workspace/restore/target.js";
import type { ActionContext } from "./context.js";
import { isNamedOutright, type WorkspaceRequest, workspaceTargets } from "./restore-targets.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

/** What reports call the folder of `--out`, in place of a volume's name. */
const OUT_NAME = "--out";

export interface RestoreRequest extends RuleOptions, WorkspaceRequest {
  out?: string;
  filesOnly?: boolean;
  conversationOnly?: boolean;
  dryRun?: boolean;
}

/**
 * Restores a checkpoint's workspaces, and writes its other parts to `out`. The head moves if this winds back the
 * session's own folder, or if moving it is what was asked for. A restore into any other folder is a look.
 */
export async function restoreCheckpoint(
  context: ActionContext,
  checkpoint: Checkpoint,
  request: RestoreRequest,
): Promise<RestoreResult> {
  const { reporter } = context;
  const cairn = await context.client();
  const workspaces = chosenWorkspaces(reporter, checkpoint, request);
  const targets = [...workspaces, ...outTargets(checkpoint, request)];
  const isLook =
    !request.conversationOnly &&
    targets.length > 0 &&
    !workspaces.some(({ folder }) => isOwnFolder(folder, checkpoint.session));
  const stayingHead = isLook ? await markAsLook(cairn, checkpoint, targets) : undefined;

  const result = await restoreWithUndo(cairn, checkpoint, targets, {
    ...scanRulesOf(request),
    head: isLook || request.filesOnly ? undefined : checkpoint,
    dryRun: request.dryRun,
    progress: (label) => reporter.progress(label),
  });
  warnOfRestore(reporter, result);
  if (stayingHead && stayingHead.id !== checkpoint.id && !request.filesOnly) {
    const how = "`cairn save` from here goes on from the restored checkpoint; --conversation-only moves the head now.";
    reporter.note(`The head stays at ${describeCheckpoint(stayingHead)}. ${how}`);
  }
  return result;
}

/**
 * Sends this machine's queued checkpoints of a session, by default the selected one. Call it before choosing what to
 * restore: the newest of them is the real head, and sent later they would become children of the restored checkpoint.
 */
export async function sendQueuedFirst(
  context: ActionContext,
  { dryRun }: { dryRun?: boolean },
  session?: string,
): Promise<void> {
  const target = session ?? (await context.optionalSession());
  if (dryRun || target === undefined) return;
  const cairn = await context.client();
  await sendQueuedFor(cairn, new Queue(cairn.url), target, tokenHashOf(await connection(context.selection.url)));
}

/** Marks the targets as looks, and returns the head, which stays. */
async function markAsLook(
  cairn: Cairn,
  { id, session, namespace }: Checkpoint,
  targets: RestoreTarget[],
): Promise<Checkpoint | undefined> {
  const head = await undefinedOn(cairn.sessions.latest(session, { namespace }), "NOT_FOUND");
  const workspaces = targets.filter(({ parts }) => !parts).map(({ folder }) => folder);
  for (const target of targets) {
    const folder = realPath(target.folder);
    if (target.parts && (isOwnFolder(folder, session) || readWorkspaceLook(folder, session))) continue;
    target.look = { checkpoint: id, wasHead: head?.id === id, partsOnly: !workspaces.includes(folder) };
  }
  return head;
}

function chosenWorkspaces(reporter: Reporter, checkpoint: Checkpoint, request: RestoreRequest): RestoreTarget[] {
  if (request.conversationOnly) return [];
  if (request.out !== undefined && !request.workspace && !request.filesOnly) {
    if (restorableVolumes(checkpoint).length > 0)
      reporter.note("Its workspace is not restored: that needs --workspace DIR.");
    return [];
  }
  const targets = workspaceTargets(reporter, checkpoint, request);
  if (targets.length === 0 && request.filesOnly)
    throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no workspace`, "--out writes its parts.");
  return targets;
}

function outTargets(checkpoint: Checkpoint, { out, filesOnly }: RestoreRequest): RestoreTarget[] {
  if (out === "") throw new CliError("USAGE", "--out is empty");
  if (out === undefined || filesOnly) return [];
  const names = Object.keys(checkpoint.parts).filter((name) => !isWorkspacePart(checkpoint, name));
  return [{ name: OUT_NAME, folder: out, parts: pathsOfParts(names), namedOutright: isNamedOutright(out) }];
}
