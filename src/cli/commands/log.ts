import type { Checkpoint } from "../../client/index.js";
import { readSessionTree } from "../actions/list.js";
import { shortId } from "../base/refs.js";
import { formatTime, table } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { drawTree } from "./shared/draw-tree.js";
import { labelsOf, limitOption } from "./shared/lists.js";
import { sessionOption } from "./shared/options.js";

export const log: Definition = (command) => {
  command
    .description("Draw a session's checkpoints as a tree, newest first, with its branches and forks.")
    .addOption(sessionOption())
    .option("--namespace <namespace>", "the namespace to draw", "")
    .addOption(limitOption(200))
    .action(
      withContext(async (context, { namespace, limit }: { namespace: string; limit: number }) => {
        const { session, checkpoints, forks, head } = await readSessionTree(context, namespace, limit);
        const describe = (checkpoint: Checkpoint): string[] => {
          const forked = forks.filter((fork) => fork.forkedFrom?.checkpoint === checkpoint.id);
          const marks = [labelsOf(checkpoint, head), ...forked.map((fork) => `forked to ${fork.id}`)];
          const { sequence, id, name, createdAt } = checkpoint;
          return [`#${sequence}`, shortId(id), name ?? "-", formatTime(createdAt), marks.filter(Boolean).join(", ")];
        };
        const origin = session.forkedFrom;
        context.out.result({ session, checkpoints, forks }, () => [
          ...table(drawTree(checkpoints).map(({ graph, node }) => [graph, ...(node ? describe(node) : [])])),
          ...(origin ? [`Forked from ${shortId(origin.checkpoint)} of ${origin.session}`] : []),
        ]);
      }),
    );
  addExamples(command, ["cairn log --session run-42", "cairn log --limit 0 | less"]);
};
