import type { Checkpoint } from "../../client/index.js";
import { action, type Definition, examples } from "../frame/command.js";
import { unless } from "../frame/errors.js";
import { limitOption, PAGE, take } from "../frame/listing.js";
import { sessionOption } from "../frame/options.js";
import { shortId } from "../frame/refs.js";
import { formatTime, table } from "../frame/text.js";
import { marksOf } from "./list.js";

export const log: Definition = (command) => {
  command
    .description("Draw a session's checkpoints as a tree, newest first, with its branches and forks.")
    .addOption(sessionOption())
    .option("--namespace <namespace>", "the namespace to draw", "")
    .addOption(limitOption(200))
    .action(
      action(async (context, { namespace, limit }: { namespace: string; limit: number }) => {
        const cairn = await context.client();
        const id = await context.session();
        const [session, checkpoints, forks] = await Promise.all([
          cairn.sessions.get(id),
          take(context.out, cairn.checkpoints.list({ session: id, namespace, ...PAGE }), limit),
          cairn.sessions.list({ forkedFrom: id, ...PAGE }).toArray(),
        ]);
        const head = namespace
          ? ((await unless(cairn.sessions.latest(id, { namespace }), "NOT_FOUND"))?.id ?? null)
          : session.head;
        const describe = (checkpoint: Checkpoint): string[] => {
          const forked = forks.filter((fork) => fork.forkedFrom?.checkpoint === checkpoint.id);
          const marks = [marksOf(checkpoint, head), ...forked.map((fork) => `forked to ${fork.id}`)];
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
  examples(command, ["cairn log --session run-42", "cairn log --limit 0 | less"]);
};

/** Rows of a tree whose nodes come newest first. Each open branch has a lane, which holds the id that it leads to. */
export function drawTree<Node extends Pick<Checkpoint, "id" | "parent">>(
  nodes: Node[],
): { graph: string; node?: Node }[] {
  const present = new Set(nodes.map(({ id }) => id));
  const lanes: (string | undefined)[] = [];
  const rows: { graph: string; node?: Node }[] = [];
  for (const node of nodes) {
    if (!lanes.includes(node.id)) lanes[lanes.includes(undefined) ? lanes.indexOf(undefined) : lanes.length] = node.id;
    const first = lanes.indexOf(node.id);
    const last = lanes.lastIndexOf(node.id);
    if (last > first) {
      const cells = lanes.map((id, lane) => {
        if (lane < first || lane > last) return id ? "│ " : "  ";
        if (id !== node.id) return id ? "│─" : "──";
        return lane === first ? "├─" : lane === last ? "╯ " : "┴─";
      });
      rows.push({ graph: cells.join("").trimEnd() });
    }
    for (const [lane, id] of lanes.entries()) if (id === node.id) lanes[lane] = undefined;
    const cells = lanes.map((id, lane) => (lane === first ? "* " : id ? "│ " : "  "));
    rows.push({ graph: cells.join("").trimEnd(), node });
    lanes[first] = node.parent !== null && present.has(node.parent) ? node.parent : undefined;
  }
  return rows;
}
