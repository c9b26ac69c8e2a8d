import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Cairn, Checkpoint } from "../../client/index.js";
import { workspacePathFault } from "../../formats/workspace/paths.js";
import type { Agent } from "../agents/core/agent.js";
import { hasWorkingHooks } from "../agents/core/hook-scope.js";
import { PARTS } from "../agents/core/parts.js";
import {
  checkHasConversation,
  conversationUndoTarget,
  downloadConversation,
  writeConversation,
} from "../agents/core/resume.js";
import { resumeCommand } from "../agents/core/resume-command.js";
import { startSideBranch, takeOverSession } from "../agents/core/take-over.js";
import { Queue } from "../agents/queue/queue.js";
import { describeRefused } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { undefinedOn } from "../base/errors.js";
import { isRecord } from "../base/files.js";
import { stateFolder } from "../base/folders.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import { restorableVolumes } from "../workspace/capture/volume-names.js";
import { setLook } from "../workspace/local/look.js";
import type { RestoreTarget } from "../workspace/restore/target.js";
import { SAFETY_TAG } from "../workspace/save/save.js";
import { agentOfCheckpoint } from "./agent-of-checkpoint.js";
import type { ActionContext } from "./context.js";
import { resolveInConversation } from "./conversation.js";
import { PAGE } from "./list.js";
import { planCut, saveCut } from "./messages.js";
import { sendQueuedFirst } from "./restore.js";
import { type WorkspaceRequest, workspaceTargets } from "./restore-targets.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

/** How many of a session's newest checkpoints are searched for work that a resume leaves behind. */
const MOST_SEARCHED = 200;

export interface ResumeOptions extends RuleOptions, WorkspaceRequest {
  /** Whose transcript the checkpoint holds, if the user said so. */
  agent?: Agent;
  atMessage?: string;
  conversationOnly?: boolean;
  keepHead?: boolean;
  dryRun?: boolean;
}

export interface ResumeResult {
  checkpoint: Checkpoint;
  restored: RestoreResult;
  /** The path that the transcript was written to. */
  transcript: string;
  /** The shell command that continues the conversation. */
  command: string;
  /** The last checkpoint of each branch that has newer work than the resumed one, newest first. */
  newer: Checkpoint[];
}

/** Restores a conversation with its files, and makes this machine's hooks save on from that checkpoint. */
export async function resumeConversation(
  context: ActionContext,
  ref: string,
  options: ResumeOptions,
): Promise<ResumeResult> {
  const { reporter } = context;
  const { dryRun = false } = options;
  const cairn = await context.client();
  const tokenHash = tokenHashOf(await connection(context.selection.url));
  const queue = new Queue(cairn.url);
  const source = await resolveInConversation(context, ref, options);
  await sendQueuedFirst(context, options, source.session);
  for (const entry of await queue.refused())
    if ((entry.session ?? source.session) === source.session) reporter.warn(describeRefused(entry));
  checkHasConversation(source);
  const checkpoint = await cutIfAsked(context, source, options);
  const { targets, project } = planFolders(context, checkpoint, options);
  const newer = await newerWork(cairn, checkpoint);

  mkdirSync(stateFolder(), { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(join(stateFolder(), "resume-"));
  try {
    const download = await downloadConversation(cairn, checkpoint, {
      project,
      scratch,
      progress: reporter.progress("Downloading the transcript"),
      chooseAgent: async (lines) => options.agent ?? agentOfCheckpoint(cairn, checkpoint, lines),
    });
    const { agent, id, transcript } = download;
    // With a read-only token the files and the transcript are restored, and the head stays where it is.
    const { token } = await cairn.me();
    const takesOver = token.scopes.includes("write") && !options.keepHead;
    if (!takesOver) for (const target of targets) target.look = { checkpoint: checkpoint.id, aside: true };

    const finish = async (head: Checkpoint | undefined): Promise<Checkpoint | undefined> => {
      mkdirSync(project, { recursive: true });
      const renamed = await writeConversation(queue, download, tokenHash);
      for (const path of renamed) reporter.note(`Another version was there. It is now ${path}`);
      if (head) {
        setLook(project, checkpoint.session, undefined);
        return takeOverSession(cairn, queue, checkpoint, { agent: agent.name, agentSessionId: id });
      }
      // A folder's look sends its hooks to a side branch. The position would do so for every folder of this machine.
      if (targets.length === 0) await startSideBranch(queue, checkpoint);
      return undefined;
    };
    const restored = await restoreWithUndo(cairn, checkpoint, targets, {
      ...scanRulesOf(options),
      dryRun,
      head: takesOver ? checkpoint : undefined,
      progress: (label) => reporter.progress(label),
      resume: {
        conversation: id,
        undoTarget: () => conversationUndoTarget(download),
        finish,
      },
    });
    warnOfRestore(reporter, restored);
    if (!dryRun && !(await hasWorkingHooks(agent, project)))
      reporter.note(`To go on saving checkpoints, run \`cairn init ${agent.id}\` in ${project}`);
    else if (agent.hooks.afterInstall) reporter.note(agent.hooks.afterInstall);
    const command = resumeCommand(agent, download, transcript, {
      session: checkpoint.session,
      tokenSession: token.session,
    });
    return { checkpoint, restored, transcript, command, newer };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The checkpoint to resume. A dry run saves none, and looks at the one that would give its files. */
async function cutIfAsked(context: ActionContext, source: Checkpoint, options: ResumeOptions): Promise<Checkpoint> {
  const { atMessage, agent, dryRun } = options;
  if (atMessage === undefined) return source;
  const cairn = await context.client();
  const cut = await planCut(cairn, context.reporter, source, { atMessage, agent });
  if (!dryRun) return saveCut(cairn, source, cut);
  const kept = Object.entries(cut.base.parts).filter(([name]) => cut.parts[name] !== null);
  return { ...cut.base, parts: Object.fromEntries(kept), volumes: cut.message.files?.volumes ?? [] };
}

/** Decides which volume is restored into which folder, and in which folder (`project`) the agent is to be started. */
function planFolders(
  { reporter }: ActionContext,
  checkpoint: Checkpoint,
  options: ResumeOptions,
): { targets: RestoreTarget[]; project: string } {
  const here = realPath(".");
  if (options.conversationOnly || restorableVolumes(checkpoint).length === 0)
    return { targets: [], project: options.workspace?.[0]?.folder ?? here };

  const targets = workspaceTargets(reporter, checkpoint, options);
  const saved = isRecord(checkpoint.metadata.project) ? checkpoint.metadata.project : {};
  const projectVolume = targets.find(({ name }) => name === saved.volume);
  const inner = projectVolume && typeof saved.path === "string" && !workspacePathFault(saved.path) ? saved.path : "";
  return { targets, project: realPath(join((projectVolume ?? targets[0])?.folder ?? here, inner)) };
}

/**
 * The tips of the branches with work that was saved after `checkpoint`. Safety checkpoints are not work, and neither are
 * those that only mark a takeover.
 */
async function newerWork(cairn: Cairn, checkpoint: Checkpoint): Promise<Checkpoint[]> {
  const isTakeOver = ({ metadata }: Checkpoint): boolean => metadata.trigger === "resume";
  let work: Checkpoint | undefined = checkpoint;
  while (work?.parent && isTakeOver(work)) work = await undefinedOn(cairn.checkpoints.get(work.parent), "NOT_FOUND");

  const { session, namespace } = checkpoint;
  const tips: Checkpoint[] = [];
  const continued = new Set<string | null>();
  for (const other of await cairn.checkpoints.list({ session, namespace, ...PAGE }).toArray(MOST_SEARCHED)) {
    if (other.sequence <= (work ?? checkpoint).sequence) break;
    const isWork = !isTakeOver(other) && !other.tags.includes(SAFETY_TAG) && !onlyExits(other, work ?? checkpoint);
    if (isWork && !continued.has(other.id)) tips.push(other);
    if (isWork || continued.has(other.id)) continued.add(other.parent);
  }
  return tips;
}

/** Whether a checkpoint adds to its parent only the bookkeeping that an agent writes as it exits. */
function onlyExits({ metadata, parent, messageId, parts }: Checkpoint, before: Checkpoint): boolean {
  const hasSameFiles = Object.entries(parts).every(
    ([name, { sha256 }]) => name === PARTS.history || (sha256 !== undefined && sha256 === before.parts[name]?.sha256),
  );
  return metadata.trigger === "exit" && parent === before.id && messageId === before.messageId && hasSameFiles;
}
