import { type Command, Option } from "commander";
import { shellWord } from "../../formats/text/shell.js";
import {
  type ConversationOptions,
  listConversation,
  restoreConversationFiles,
  saveConversation,
} from "../actions/conversation.js";
import type { ListRange } from "../actions/list.js";
import { CliError } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import { formatTime, truncate } from "../base/text.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { atMessageOption } from "./shared/hook-options.js";
import { limitOption, printItems } from "./shared/lists.js";
import { dryRunOption, REF_HELP } from "./shared/options.js";
import { printRestore } from "./shared/restore.js";

export const checkpoint: Definition = (command) => {
  command.description("What /checkpoint runs: create, list and restore, for the agent's conversation in this folder.");
  const subcommand = (name: string, description: string, example: string): Command =>
    addExamples(command.command(name), [example])
      .description(description)
      .option("--conversation <id>", "the agent's id for the conversation (default: the last one active here)")
      // The /checkpoint that version 0.1.0 installed passes the id under this name.
      .addOption(new Option("--claude-session <id>").hideHelp())
      .on("option:claude-session", function (this: Command, id: string) {
        this.setOptionValue("conversation", id);
      });

  subcommand("create", "Save the conversation and its files now", "cairn checkpoint create before-refactor")
    .argument("[name]", "its name (default: a readable one)")
    .addOption(atMessageOption())
    .action(withContext(create));
  subcommand("list", "List the conversation's checkpoints", "cairn checkpoint list")
    .option("--all", "include those that are saved after each tool call")
    .addOption(limitOption(20))
    .action(withContext(list));
  subcommand("restore", "Bring back a checkpoint's files, and keep the conversation", "cairn checkpoint restore turn-3")
    .argument("<ref>", REF_HELP)
    .addOption(dryRunOption())
    .action(withContext(restore));
  addExamples(command, ["cairn checkpoint create before-refactor", "cairn checkpoint restore before-refactor"]);
};

async function create(
  context: Context,
  options: ConversationOptions & { atMessage?: string },
  name: string | undefined,
): Promise<void> {
  const { saved, gaps } = await saveConversation(context, options, name);
  if (saved) context.out.result(saved, () => [`Saved ${describeCheckpoint(saved)}`]);
  if (gaps.length > 0) throw new CliError("FAILED", `The checkpoint is incomplete. ${gaps.join("; ")}`);
  if (!saved) throw new CliError("NOT_FOUND", "There is no transcript and no workspace to save");
}

async function list(context: Context, options: ConversationOptions & ListRange): Promise<void> {
  const { limit } = options;
  const items = await listConversation(context, { ...options, limit: limit && limit + 1 });
  if (limit && items.splice(limit).length > 0) context.out.note(`Showing the first ${limit}. Use --limit 0 for all.`);
  printItems(context.out, items, {
    "#": (item) => String(item.sequence),
    NAME: (item) => item.name ?? "-",
    CREATED: (item) => formatTime(item.createdAt),
    CHANGED: ({ metadata }) =>
      Array.isArray(metadata.filesChanged) ? truncate(metadata.filesChanged.join(" "), 60) : "",
  });
}

async function restore(
  context: Context,
  options: ConversationOptions & { dryRun?: boolean },
  ref: string,
): Promise<void> {
  const { target, workspace, result } = await restoreConversationFiles(context, options, ref);
  const line = `cairn resume ${target.id} --workspace ${workspace.map(({ name, folder }) => shellWord(`${name}=${folder}`)).join(" --workspace ")}`;
  context.out.note(`To take the conversation back too, leave the agent and run: ${line}`);
  printRestore(context.out, target, result, options.dryRun);
}
