import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Cairn, Checkpoint } from "../../client/index.js";
import { shellWord } from "../../formats/text/shell.js";
import { workspacePathFault } from "../../formats/workspace/paths.js";
import { quote } from "../../protocol/errors.js";
import { transcriptPath } from "../agents/claude/paths.js";
import {
  checkHasConversation,
  downloadConversation,
  placeConversation,
  standAside,
  takeOver,
} from "../agents/claude/resume.js";
import { installedCommands, programCommand } from "../agents/claude/settings.js";
import { Queue } from "../agents/queue/queue.js";
import { credentialOf, sendQueue } from "../agents/queue/send.js";
import { action, type Definition, examples } from "../frame/command.js";
import { connection } from "../frame/config.js";
import type { Context } from "../frame/context.js";
import { CliError, failureOf } from "../frame/errors.js";
import { claudeConfigFolder, isRecord, stateFolder } from "../frame/files.js";
import { dryRunOption, REF_HELP, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { realFolder } from "../workspace/disk.js";
import type { RestoreTarget } from "../workspace/folder-restore.js";
import { linkedVolume } from "../workspace/link.js";
import { addRuleOptions, type RuleOptions, remoteOption, rulesOf, workspaceOption } from "../workspace/options.js";
import { describeRestore, warnByVolume } from "../workspace/report.js";
import { type FolderArgument, nameForRestore, remotesFor, restorableVolumes } from "../workspace/volumes.js";
import { travel } from "./travel.js";

interface Options extends RuleOptions {
  workspace?: FolderArgument[];
  remote?: [string, string][];
  conversationOnly?: boolean;
  keepHead?: boolean;
  dryRun?: boolean;
}

export const resume: Definition = (command) => {
  command
    .description("Bring back a Claude Code conversation with its files, take over its session, and print how to go on.")
    .argument("[ref]", REF_HELP, "latest")
    .addOption(sessionOption())
    .addOption(
      workspaceOption("restore a volume here; repeatable (default: this folder, if it is empty or the session's)"),
    )
    .addOption(remoteOption())
    .option("--conversation-only", "leave the files as they are")
    .option("--keep-head", "only look: leave the session to the sandbox that has it");
  addRuleOptions(command).addOption(dryRunOption()).action(action(run));
  examples(command, [
    "cairn resume --session run-42 --workspace ./app",
    "cairn resume turn-12 --session run-42 --workspace ./app",
    "cairn resume --session vm0-run --workspace code=./code --remote code=https://example.com/code.git",
  ]);
};

async function run(context: Context, options: Options, ref: string): Promise<void> {
  const { out } = context;
  const { dryRun = false } = options;
  const cairn = await context.client();
  const credential = credentialOf(await connection(context.options.url));
  const queue = new Queue(cairn.url);
  // What still waits here is the true `latest`, and must not land on top of the resumed conversation.
  const selected = await context.optionalSession();
  if (!dryRun && selected !== undefined) await sendWaiting(cairn, queue, selected, credential);
  const checkpoint = await context.resolve(ref);
  if (!dryRun && selected !== checkpoint.session) await sendWaiting(cairn, queue, checkpoint.session, credential);
  checkHasConversation(checkpoint);
  const { targets, project } = planFolders(context, checkpoint, options);

  mkdirSync(stateFolder(), { recursive: true, mode: 0o700 });
  const scratch = mkdtempSync(join(stateFolder(), "resume-"));
  try {
    const download = await downloadConversation(cairn, checkpoint, scratch, out.progress("Downloading the transcript"));
    // A token that may only read can still look.
    const { token } = await cairn.me();
    const head = token.scopes.includes("write") && !options.keepHead ? checkpoint.id : undefined;
    const progress = (label: string): ReturnType<typeof out.progress> => out.progress(label);
    const done = await travel(cairn, checkpoint, targets, { ...rulesOf(options), dryRun, head, progress });
    warnByVolume(out, done.volumes);
    for (const warning of done.warnings) out.warn(warning);

    let transcript = transcriptPath(project, download.id);
    if (!dryRun) {
      mkdirSync(project, { recursive: true });
      const placed = await placeConversation(queue, download, project, credential);
      transcript = placed.transcript;
      for (const path of placed.setAside) out.note(`Another version was there. It is now ${path}`);
      await (done.head ? takeOver(cairn, queue, checkpoint, download.id) : standAside(queue, checkpoint));
      await checkHooks(context, project);
    }
    const command = resumeCommand(project, download.id, checkpoint.session, token.session);
    const safety = done.safety?.id ?? null;
    out.result({ ...checkpoint, workspaces: done.volumes, safety, transcript, command, dryRun }, () => [
      `${dryRun ? "Would resume" : "Resumed"} ${describeCheckpoint(checkpoint)}`,
      ...done.volumes.flatMap((volume) => describeRestore(volume, dryRun)),
      ...(done.safety
        ? [`What was there is in ${describeCheckpoint(done.safety)}: \`cairn undo\` returns to it.`]
        : []),
      `transcript: ${transcript}`,
      "",
      command,
    ]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export async function sendWaiting(cairn: Cairn, queue: Queue, session: string, credential: string): Promise<void> {
  const wanted = (_entry: unknown, target: string): boolean => target === session;
  const [failure] = (await sendQueue(cairn, queue, { credential, waitMs: 60_000, wanted })).failures;
  if (!failure) return;
  const { code, message } = failureOf(failure.error);
  const hint = "Send them with `cairn flush`, or drop them with `cairn flush --discard`.";
  throw new CliError(code, `This machine has checkpoints of the session that could not be sent: ${message}`, hint);
}

/** Which volume goes where, and the folder in which Claude Code is to be started. */
function planFolders(
  { out }: Context,
  checkpoint: Checkpoint,
  options: Options,
): { targets: RestoreTarget[]; project: string } {
  const here = realFolder(".");
  const volumes = restorableVolumes(checkpoint);
  if (options.conversationOnly || volumes.length === 0)
    return { targets: [], project: options.workspace?.[0]?.folder ?? here };

  const remotes = remotesFor(checkpoint, options.remote);
  const targets = nameForRestore(options.workspace ?? defaultFolders(checkpoint, volumes, here), checkpoint);
  for (const name of volumes.filter((name) => !targets.some((target) => target.name === name))) {
    out.warn(`the volume ${quote(name)} is not restored: that needs --workspace ${name}=DIR`);
  }
  const saved = isRecord(checkpoint.metadata.project) ? checkpoint.metadata.project : {};
  const home = targets.find(({ name }) => name === saved.volume);
  const inner = home && typeof saved.path === "string" && !workspacePathFault(saved.path) ? saved.path : "";
  return {
    targets: targets.map((target) => ({ ...target, remote: remotes.get(target.name) })),
    project: realFolder(join((home ?? targets[0])?.folder ?? here, inner)),
  };
}

/** A restore removes what the checkpoint lacks, so a folder with other things in it has to be named. */
function defaultFolders(checkpoint: Checkpoint, volumes: string[], here: string): FolderArgument[] {
  const linked = linkedVolume(here, checkpoint.session);
  if (linked !== undefined && volumes.includes(linked)) return [{ name: linked, folder: here }];
  if (readdirSync(here).length > 0) {
    const hint = "Say where the files go with --workspace DIR, or leave them out with --conversation-only.";
    throw new CliError("USAGE", `${here} is not empty, and does not belong to the session`, hint);
  }
  if (volumes.length === 1) return [{ folder: here }];
  const unusable = volumes.find((name) => name.includes("/") || workspacePathFault(name));
  if (unusable === undefined) return volumes.map((name) => ({ name, folder: join(here, name) }));
  throw new CliError("USAGE", `The volume ${quote(unusable)} cannot be a folder's name`, "Use --workspace NAME=DIR.");
}

function resumeCommand(project: string, id: string, session: string, limit: string | null): string {
  // Left to themselves, the hooks would save to another session than the one that was resumed.
  const strays = (process.env.CAIRN_SESSION || limit || session) !== session;
  const variables = [
    ...(process.env.CLAUDE_CONFIG_DIR ? [`CLAUDE_CONFIG_DIR=${shellWord(claudeConfigFolder())}`] : []),
    ...(strays ? [`CAIRN_SESSION=${shellWord(session)}`] : []),
  ];
  return ["cd", shellWord(project), "&&", ...variables, "claude --resume", shellWord(id)].join(" ");
}

/** Restored settings may name the program by the path that it had on another machine. */
async function checkHooks({ out }: Context, project: string): Promise<void> {
  const files = [
    join(project, ".claude", "settings.json"),
    join(project, ".claude", "settings.local.json"),
    join(claudeConfigFolder(), "settings.json"),
  ];
  const commands = (await Promise.all(files.map(installedCommands))).flat();
  if (!commands.some((command) => command.startsWith(`${programCommand()} `))) {
    out.note(`To go on saving checkpoints, run \`cairn init claude\` in ${project}`);
  }
}
