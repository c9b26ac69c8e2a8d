export interface TreeNode {
  id: string;
  parent: string | null;
}

/** The line from a row down to its parent's row. */
export interface Edge {
  /** The index of the parent's row. */
  row: number;
  /** The lane that the line runs in between the two rows. */
  lane: number;
}

export interface Row<Node> {
  node: Node;
  lane: number;
  /** True if the node is the head or one of its ancestors. */
  leadsToHead: boolean;
  /** Undefined if the node is a root, or if its parent is not in the list. */
  edge?: Edge;
}

export interface Layout<Node> {
  rows: Row<Node>[];
  rowOf: Map<string, number>;
  lanes: number;
}

/**
 * Gives each node a row and a lane, which is a column of the drawing. `nodes` must list children before their parents.
 *
 * The head and its ancestors are in lane 0. All other children of a node share one line down to it, so a thousand
 * retries of one step add two lanes, and not a thousand.
 */
export function layOut<Node extends TreeNode>(nodes: Node[], head: string | null): Layout<Node> {
  const rowOf = new Map(nodes.map((node, row) => [node.id, row]));
  // For each parent, the lane of the line that its children share. The lane is in use until the parent's row is
  // reached.
  const laneToParent = new Map<string, number>();
  const laneInUse = [head !== null && rowOf.has(head)];
  const freeLane = (): number => (laneInUse.includes(false) ? laneInUse.indexOf(false) : laneInUse.length);
  let nextHeadAncestor = head;
  let lanes = 1;

  const rows = nodes.map((node, row): Row<Node> => {
    const leadsToHead = node.id === nextHeadAncestor;
    const laneFromChildren = laneToParent.get(node.id);
    const lane = leadsToHead ? 0 : (laneFromChildren ?? freeLane());
    if (laneFromChildren !== undefined) laneInUse[laneFromChildren] = false;
    if (leadsToHead) nextHeadAncestor = node.parent;
    lanes = Math.max(lanes, lane + 1);

    const parentRow = node.parent === null ? undefined : rowOf.get(node.parent);
    if (node.parent === null || parentRow === undefined || parentRow <= row) return { node, lane, leadsToHead };
    if (leadsToHead) return { node, lane, leadsToHead, edge: { row: parentRow, lane: 0 } };
    const edgeLane = laneToParent.get(node.parent) ?? lane;
    laneToParent.set(node.parent, edgeLane);
    laneInUse[edgeLane] = true;
    return { node, lane, leadsToHead, edge: { row: parentRow, lane: edgeLane } };
  });
  return { rows, rowOf, lanes };
}

/** The row of a child of the node in `row`: the child that leads to the head if there is one, or else the newest. */
export function childRow<Node>({ rows }: Layout<Node>, row: number): number | undefined {
  const children = rows.flatMap((child, index) => (child.edge?.row === row ? [index] : []));
  return children.find((index) => rows[index]?.leadsToHead) ?? children[0];
}
