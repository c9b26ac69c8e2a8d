export interface TreeNode {
  id: string;
  parent: string | null;
}

/** The line from a row down to its parent's. It runs in lane `via`. */
export interface Edge {
  row: number;
  via: number;
}

export interface Row<Node> {
  node: Node;
  lane: number;
  /** Whether it is the head or one of its ancestors. */
  trunk: boolean;
  /** Missing at a root, and where the parent is not in the list. */
  edge?: Edge;
}

export interface Layout<Node> {
  rows: Row<Node>[];
  rowOf: Map<string, number>;
  lanes: number;
}

/**
 * Gives each node of a list, children before parents, a lane. The head's ancestry keeps lane 0. Other siblings share
 * one line to their parent, so that a thousand retries of one step need two lanes and not a thousand.
 */
export function layOut<Node extends TreeNode>(nodes: Node[], head: string | null): Layout<Node> {
  const rowOf = new Map(nodes.map((node, row) => [node.id, row]));
  const waiting = new Map<string, number>();
  const busy = [head !== null && rowOf.has(head)];
  const freeLane = (): number => (busy.includes(false) ? busy.indexOf(false) : busy.length);
  let nextOnTrunk = head;
  let lanes = 1;

  const rows = nodes.map((node, row): Row<Node> => {
    const trunk = node.id === nextOnTrunk;
    const arriving = waiting.get(node.id);
    const lane = trunk ? 0 : (arriving ?? freeLane());
    if (arriving !== undefined) busy[arriving] = false;
    if (trunk) nextOnTrunk = node.parent;
    lanes = Math.max(lanes, lane + 1);

    const parentRow = node.parent === null ? undefined : rowOf.get(node.parent);
    if (node.parent === null || parentRow === undefined || parentRow <= row) return { node, lane, trunk };
    if (trunk) return { node, lane, trunk, edge: { row: parentRow, via: 0 } };
    const via = waiting.get(node.parent) ?? lane;
    waiting.set(node.parent, via);
    busy[via] = true;
    return { node, lane, trunk, edge: { row: parentRow, via } };
  });
  return { rows, rowOf, lanes };
}

/** The row of a node's child: the one towards the head if there is one, else the newest. */
export function childRow<Node>({ rows }: Layout<Node>, row: number): number | undefined {
  const children = rows.flatMap((child, index) => (child.edge?.row === row ? [index] : []));
  return children.find((index) => rows[index]?.trunk) ?? children[0];
}
