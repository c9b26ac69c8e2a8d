import { action, type Definition, examples } from "../frame/command.js";
import type { Context } from "../frame/context.js";
import { CliError, unless } from "../frame/errors.js";
import { dryRunOption, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { realFolder } from "../workspace/disk.js";
import { type Direction, foldersOf, readJournal, readJournals, type Step } from "../workspace/journal.js";
import { addRuleOptions, type RuleOptions, rulesOf, workspaceOption } from "../workspace/options.js";
import type { FolderArgument } from "../workspace/volumes.js";
import { printTravel } from "./restore.js";
import { travel } from "./travel.js";

interface Flags extends RuleOptions {
  workspace?: FolderArgument[];
  dryRun?: boolean;
}

function reverting(direction: Direction, description: string): Definition {
  return (command) => {
    command
      .description(description)
      .addOption(sessionOption())
      .addOption(workspaceOption("the last one that changed this folder"));
    addRuleOptions(command)
      .addOption(dryRunOption())
      .action(action((context, flags: Flags) => revert(context, direction, flags)));
    examples(command, [`cairn ${direction}`, `cairn ${direction} --workspace ./run-42 --dry-run`]);
  };
}

export const undo = reverting("undo", "Take back the last restore on this machine: its files, git state and head.");
export const redo = reverting("redo", "Take back the last undo on this machine.");

async function revert(context: Context, direction: Direction, flags: Flags): Promise<void> {
  const cairn = await context.client();
  const step = await lastStep(
    context,
    cairn.url,
    direction,
    flags.workspace?.map(({ folder }) => folder),
  );
  const id = step?.safety ?? step?.head;
  if (!step || !id) {
    const hint = "`cairn list --tag safety` shows what restores have replaced, on any machine.";
    throw new CliError("NOT_FOUND", `There is nothing to ${direction}`, hint);
  }
  const checkpoint = await unless(cairn.checkpoints.get(id), "NOT_FOUND");
  if (!checkpoint)
    throw new CliError(
      "NOT_FOUND",
      `The checkpoint ${id} that ${direction} returns to was deleted or has expired`,
      "See `cairn log`.",
    );

  const { dryRun } = flags;
  const done = await travel(cairn, checkpoint, step.targets, {
    ...rulesOf(flags),
    dryRun,
    head: step.head,
    reverts: { direction, at: step.at },
    progress: (label) => context.out.progress(label),
  });
  for (const folder of step.filled) done.warnings.push(`nothing in ${folder} had been replaced, so its files stay`);
  const title = `${dryRun ? "Would return" : "Returned"} to ${describeCheckpoint(checkpoint)}`;
  printTravel(context, title, checkpoint, done, dryRun, direction === "undo" ? "redo" : "undo");
}

/** The newest step that changed one of `folders`, or without any, the newest of the session. */
async function lastStep(
  context: Context,
  url: string,
  direction: Direction,
  folders?: string[],
): Promise<Step | undefined> {
  const session = await context.optionalSession();
  const journals = session === undefined ? await readJournals(url) : [await readJournal(url, session)];
  const wanted = folders ?? [realFolder(".")];
  const touches = (step: Step): boolean => foldersOf(step).some((folder) => wanted.includes(folder));
  // With no session selected, the current folder's sessions are meant, if it has any.
  const local = journals.filter(({ undo, redo }) => [...undo, ...redo].some(touches));
  const steps = (local.length > 0 ? local : journals).flatMap((journal) => journal[direction]);
  return steps
    .filter((step) => !folders || touches(step))
    .sort((a, b) => a.at - b.at)
    .at(-1);
}
