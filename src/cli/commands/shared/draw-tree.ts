import type { Checkpoint } from "../../../client/index.js";

/**
 * Draws the graph column of `cairn log`, for nodes that come newest first. Each branch takes one column, called a lane.
 * `lanes` holds for each the id of the node that its line is waiting to reach.
 */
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
