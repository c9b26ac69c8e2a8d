import type { Cairn, Checkpoint } from "../../client/index.js";
import { action, type Definition, examples } from "../frame/command.js";
import { CliError, unless } from "../frame/errors.js";
import { describeCheckpoint } from "../frame/refs.js";
import { readJournal } from "../workspace/journal.js";
import { SAFETY_TAG } from "../workspace/send.js";
import { addRestoreOptions, type RestoreFlags, restoreTo } from "./restore.js";

function stepping(description: string, neighbour: (cairn: Cairn, head: Checkpoint) => Promise<Checkpoint>): Definition {
  return (command) => {
    addRestoreOptions(command.description(description)).action(
      action(async (context, flags: RestoreFlags) => {
        const cairn = await context.client();
        const head = await cairn.sessions.latest(await context.session());
        await restoreTo(context, await neighbour(cairn, head), flags);
      }),
    );
    const name = command.name();
    examples(command, [
      `cairn ${name} --session run-42 --workspace .`,
      `cairn ${name} --conversation-only --out ./parts`,
    ]);
  };
}

export const prev = stepping("Restore the parent of the head.", async (cairn, head) => {
  const parent = head.parent && (await unless(cairn.checkpoints.get(head.parent), "NOT_FOUND"));
  if (parent && parent.session === head.session) return parent;
  const why = head.parent && !parent ? "its parent was deleted or has expired" : "it is the first";
  throw new CliError("NOT_FOUND", `There is nothing before ${describeCheckpoint(head)}: ${why}`, "See `cairn log`.");
});

export const next = stepping(
  "Restore a child of the head: the one that was last left, else the newest.",
  async (cairn, head) => {
    const children: Checkpoint[] = [];
    for await (const child of cairn.checkpoints.children(head.id)) {
      if (child.session === head.session && !child.tags.includes(SAFETY_TAG)) children.push(child);
    }
    const [newest] = children;
    if (!newest)
      throw new CliError("NOT_FOUND", `There is nothing after ${describeCheckpoint(head)}`, "See `cairn log`.");
    const { undo } = await readJournal(cairn.url, head.session);
    const left = undo.findLast((step) => children.some(({ id }) => id === step.head));
    return children.find(({ id }) => id === left?.head) ?? newest;
  },
);
