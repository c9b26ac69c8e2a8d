import type { Command } from "commander";
import type { Cairn } from "../../client/index.js";
import { shellWord } from "../../formats/text/shell.js";
import { workspaceVolumes } from "../../formats/workspace/parts.js";
import { LIMITS } from "../../protocol/limits.js";
import { type Conversation, volumesOf } from "../agents/claude/conversation.js";
import { record } from "../agents/claude/record.js";
import { within } from "../agents/claude/snapshot.js";
import { Queue } from "../agents/queue/queue.js";
import { credentialOf, limitOf } from "../agents/queue/send.js";
import { action, type Definition, examples } from "../frame/command.js";
import { connection } from "../frame/config.js";
import type { Context } from "../frame/context.js";
import { CliError } from "../frame/errors.js";
import { limitOption, PAGE, printItems, take } from "../frame/listing.js";
import { readableName } from "../frame/names.js";
import { dryRunOption, REF_HELP } from "../frame/options.js";
import { describeCheckpoint, resolveRef } from "../frame/refs.js";
import { clip, formatTime } from "../frame/text.js";
import { realFolder } from "../workspace/disk.js";
import { restoreTo } from "./restore.js";
import { sendWaiting } from "./resume.js";

interface Options {
  claudeSession?: string;
}

interface Current {
  cairn: Cairn;
  queue: Queue;
  credential: string;
  conversation: Conversation;
  session: string;
}

export const checkpoint: Definition = (command) => {
  command.description(
    "What /checkpoint runs: create, list and restore, for the Claude Code conversation in this folder.",
  );
  const subcommand = (name: string, description: string, example: string): Command =>
    examples(command.command(name), [example])
      .description(description)
      .option("--claude-session <id>", "Claude's id for the conversation (default: the last one active here)");

  subcommand("create", "Save the conversation and its files now", "cairn checkpoint create before-refactor")
    .argument("[name]", "its name (default: a readable one)")
    .action(action(create));
  subcommand("list", "List the conversation's checkpoints", "cairn checkpoint list")
    .addOption(limitOption(20))
    .action(action(list));
  subcommand("restore", "Bring back a checkpoint's files, and keep the conversation", "cairn checkpoint restore turn-3")
    .argument("<ref>", REF_HELP)
    .addOption(dryRunOption())
    .action(action(restore));
  examples(command, ["cairn checkpoint create before-refactor", "cairn checkpoint restore before-refactor"]);
};

async function current(context: Context, { claudeSession }: Options): Promise<Current> {
  const cairn = await context.client();
  const queue = new Queue(cairn.url);
  const credential = credentialOf(await connection(context.options.url));
  const folders = claudeSession ? [queue.conversation(claudeSession)] : queue.conversations();
  const known = await Promise.all(folders.map((folder) => folder.read<Conversation>("state").catch(() => undefined)));
  const here = realFolder(".");
  const [conversation] = known
    .filter((state): state is Conversation => !!state && (!!claudeSession || within(state.project, here) !== undefined))
    .sort((a, b) => b.activeAt - a.activeAt);
  if (!conversation) {
    const hint = "Run `cairn init claude`, and then start Claude Code here.";
    throw new CliError("NOT_FOUND", `No hook has run for ${claudeSession || `a conversation in ${here}`}`, hint);
  }
  const session =
    process.env.CAIRN_SESSION || ((await limitOf(cairn, credential)) ?? conversation.resumedSession ?? conversation.id);
  return { cairn, queue, credential, conversation, session };
}

async function create(context: Context, options: Options, name: string | undefined): Promise<void> {
  // Once queued, a checkpoint that the server refuses would hold up all later ones.
  if ([...(name ?? "")].length > LIMITS.nameCharacters)
    throw new CliError("USAGE", `The name is longer than the limit of ${LIMITS.nameCharacters} characters`);
  const { cairn, queue, credential, conversation, session } = await current(context, options);
  const { entry, gaps, leftOut } = await record(queue, conversation.id, {
    credential,
    wish: { trigger: "manual", name: name || readableName() },
    update: (known) => known ?? conversation,
  });
  for (const note of leftOut) context.out.warn(note);
  await sendWaiting(cairn, queue, session, credential);
  const saved = entry && (await cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first());
  if (saved) context.out.result(saved, () => [`Saved ${describeCheckpoint(saved)}`]);
  if (gaps.length > 0) throw new CliError("FAILED", `The checkpoint is incomplete. ${gaps.join("; ")}`);
  if (!saved) throw new CliError("NOT_FOUND", "There is no transcript and no workspace to save");
}

async function list(context: Context, options: Options & { limit: number }): Promise<void> {
  const { cairn, session } = await current(context, options);
  const checkpoints = cairn.checkpoints.list({ session, ...PAGE });
  printItems(context.out, await take(context.out, checkpoints, options.limit), {
    "#": (item) => String(item.sequence),
    NAME: (item) => item.name ?? "-",
    CREATED: (item) => formatTime(item.createdAt),
    CHANGED: ({ metadata }) => (Array.isArray(metadata.filesChanged) ? clip(metadata.filesChanged.join(" "), 60) : ""),
  });
}

/** Claude Code holds a running conversation in memory, so only the files can go back. */
async function restore(context: Context, options: Options & { dryRun?: boolean }, ref: string): Promise<void> {
  const { cairn, queue, credential, conversation, session } = await current(context, options);
  if (!options.dryRun) await sendWaiting(cairn, queue, session, credential);
  const target = await resolveRef(cairn, ref, session);
  const workspace = volumesOf(conversation).filter(({ name }) => workspaceVolumes(target).includes(name));
  if (workspace.length === 0)
    throw new CliError("NOT_FOUND", `${describeCheckpoint(target)} holds no files of this project`);
  const { maxFileSize, allowSecret } = conversation.options;
  await restoreTo(context, target, { workspace, maxFileSize, allowSecret, filesOnly: true, dryRun: options.dryRun });
  const line = `cairn resume ${target.id} --workspace ${workspace.map(({ name, folder }) => shellWord(`${name}=${folder}`)).join(" --workspace ")}`;
  context.out.note(`To take the conversation back too, leave Claude Code and run: ${line}`);
}
