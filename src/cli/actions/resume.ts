import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Checkpoint } from "../../client/index.js";
import { workspacePathFault } from "../../formats/workspace/paths.js";
import { quote } from "../../protocol/errors.js";
import { CLAUDE_CODE } from "../agents/claude/agent.js";
import { transcriptPath } from "../agents/claude/paths.js";
import { resumeCommand } from "../agents/claude/resume-command.js";
import { hasWorkingHooks } from "../agents/claude/settings.js";
import { checkHasConversation, downloadConversation, writeConversation } from "../agents/core/resume.js";
import { startSideBranch, takeOverSession } from "../agents/core/take-over.js";
import { Queue } from "../agents/queue/queue.js";
import { sendQueuedFor } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { CliError } from "../base/errors.js";
import { isRecord } from "../base/files.js";
import { stateFolder } from "../base/folders.js";
import type { Progress } from "../base/reporter.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import {
  type FolderArgument,
  nameForRestore,
  remotesFor,
  restorableVolumes,
} from "../workspace/capture/volume-names.js";
import { lastSavedVolume } from "../workspace/local/last-saved.js";
import type { RestoreTarget } from "../workspace/restore/folder-restore.js";
import type { ActionContext } from "./context.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

export interface ResumeOptions extends RuleOptions {
  workspace?: FolderArgument[];
  remote?: [string, string][];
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
}

/** Restores a Claude Code conversation with its files, and makes this machine's hooks save on from that checkpoint. */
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
  // This machine's queued checkpoints are sent first. The newest of them is the real `latest`, and if they were sent
  // later they would become children of the resumed checkpoint.
  const selected = await context.optionalSession();
  if (!dryRun && selected !== undefined) await sendQueuedFor(cairn, queue, selected, tokenHash);
  const checkpoint = await context.resolve(ref);
  if (!dryRun && selected !== checkpoint.session) await sendQueuedFor(cairn, queue, checkpoint.session, tokenHash);
  checkHasConversation(checkpoint);
  const { targets, project } = planFolders(context, checkpoint, options);

  mkdirSync(stateFolder(), { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(join(stateFolder(), "resume-"));
  try {
    const download = await downloadConversation(
      CLAUDE_CODE,
      cairn,
      checkpoint,
      scratch,
      reporter.progress("Downloading the transcript"),
    );
    // With a read-only token the files and the transcript are restored, and the head stays where it is.
    const { token } = await cairn.me();
    const head = token.scopes.includes("write") && !options.keepHead ? checkpoint.id : undefined;
    const progress = (label: string): Progress => reporter.progress(label);
    const restored = await restoreWithUndo(cairn, checkpoint, targets, {
      ...scanRulesOf(options),
      dryRun,
      head,
      progress,
    });
    warnOfRestore(reporter, restored);

    let transcript = transcriptPath(project, download.id);
    if (!dryRun) {
      mkdirSync(project, { recursive: true });
      const written = await writeConversation(CLAUDE_CODE, queue, download, project, tokenHash);
      transcript = written.transcript;
      for (const path of written.renamed) reporter.note(`Another version was there. It is now ${path}`);
      await (restored.head
        ? takeOverSession(cairn, queue, checkpoint, download.id)
        : startSideBranch(queue, checkpoint));
      if (!(await hasWorkingHooks(project))) {
        reporter.note(`To go on saving checkpoints, run \`cairn init claude\` in ${project}`);
      }
    }
    const command = resumeCommand(project, download.id, checkpoint.session, token.session);
    return { checkpoint, restored, transcript, command };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Decides which volume is restored into which folder, and in which folder (`project`) Claude Code is to be started. */
function planFolders(
  { reporter }: ActionContext,
  checkpoint: Checkpoint,
  options: ResumeOptions,
): { targets: RestoreTarget[]; project: string } {
  const here = realPath(".");
  const volumes = restorableVolumes(checkpoint);
  if (options.conversationOnly || volumes.length === 0)
    return { targets: [], project: options.workspace?.[0]?.folder ?? here };

  const remotes = remotesFor(checkpoint, options.remote);
  const targets = nameForRestore(options.workspace ?? defaultFolders(checkpoint, volumes, here), checkpoint);
  for (const name of volumes.filter((name) => !targets.some((target) => target.name === name))) {
    reporter.warn(`the volume ${quote(name)} is not restored: that needs --workspace ${name}=DIR`);
  }
  const saved = isRecord(checkpoint.metadata.project) ? checkpoint.metadata.project : {};
  const projectVolume = targets.find(({ name }) => name === saved.volume);
  const inner = projectVolume && typeof saved.path === "string" && !workspacePathFault(saved.path) ? saved.path : "";
  return {
    targets: targets.map((target) => ({ ...target, remote: remotes.get(target.name) })),
    project: realPath(join((projectVolume ?? targets[0])?.folder ?? here, inner)),
  };
}

/**
 * Where volumes go when no `--workspace` is given. A restore removes the files that the checkpoint lacks, so the
 * current folder is used only if it is empty or already belongs to the session.
 */
function defaultFolders(checkpoint: Checkpoint, volumes: string[], here: string): FolderArgument[] {
  const lastSaved = lastSavedVolume(here, checkpoint.session);
  if (lastSaved !== undefined && volumes.includes(lastSaved)) return [{ name: lastSaved, folder: here }];
  if (readdirSync(here).length > 0) {
    const hint = "Say where the files go with --workspace DIR, or leave them out with --conversation-only.";
    throw new CliError("USAGE", `${here} is not empty, and does not belong to the session`, hint);
  }
  if (volumes.length === 1) return [{ folder: here }];
  const unusable = volumes.find((name) => name.includes("/") || workspacePathFault(name));
  if (unusable === undefined) return volumes.map((name) => ({ name, folder: join(here, name) }));
  throw new CliError("USAGE", `The volume ${quote(unusable)} cannot be a folder's name`, "Use --workspace NAME=DIR.");
}
