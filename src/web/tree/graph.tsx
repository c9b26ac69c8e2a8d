import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import type { Layout, Row } from "./layout.js";

export const ROW_HEIGHT = 30;
const LANE_WIDTH = 14;
const MARGIN = 18;
/** Any further lanes are drawn on top of the last one, to leave room for the checkpoints' names. */
export const MAX_LANES = 10;
const LANE_COLOURS = 4;

const xOf = (lane: number): number => MARGIN + Math.min(lane, MAX_LANES - 1) * LANE_WIDTH;
const colourClassOf = (lane: number): string => (lane === 0 ? "lane-0" : `lane-${1 + ((lane - 1) % LANE_COLOURS)}`);

export function graphWidth(lanes: number): number {
  return xOf(lanes - 1) + MARGIN;
}

/** An SVG path command for a curve from (x, y) to the horizontal position `to`, one row further down. */
function curveTo(x: number, y: number, to: number): string {
  return `C${x} ${y + ROW_HEIGHT * 0.6} ${to} ${y + ROW_HEIGHT * 0.4} ${to} ${y + ROW_HEIGHT}`;
}

interface GraphProps {
  layout: Layout<Checkpoint>;
  /** The rows from `first` up to, but not including, `end` are drawn. */
  first: number;
  end: number;
  head: string | null;
  forkCounts: ReadonlyMap<string, unknown>;
}

/** Draws a dot for each row in view, and the lines from children to parents that pass through those rows. */
export function Graph({ layout: { rows, lanes }, first, end, head, forkCounts }: GraphProps): VNode {
  const yOf = (row: number): number => (row - first + 0.5) * ROW_HEIGHT;
  const lines = new Map<string, string>();
  rows.slice(0, end).forEach(({ lane, edge }, row) => {
    if (!edge || edge.row < first) return;
    const [x, edgeX, parentX] = [xOf(lane), xOf(edge.lane), xOf(rows[edge.row]?.lane ?? 0)];
    const start = row < first - 1 ? `M${edgeX} ${yOf(first - 1)}` : `M${x} ${yOf(row)}`;
    const join = row < first - 1 || x === edgeX ? "" : curveTo(x, yOf(row), edgeX);
    const last = Math.min(edge.row, end + 1) - 1;
    const path =
      edge.row === row + 1
        ? start + curveTo(x, yOf(row), parentX)
        : `${start}${join}V${yOf(last)}${curveTo(edgeX, yOf(last), parentX)}`;
    // Siblings that lie above the view give identical paths. The map is keyed by path, so that each is drawn once.
    lines.set(path, colourClassOf(edge.lane));
  });

  const dot = ({ node, lane, edge }: Row<Checkpoint>, index: number): VNode => {
    const [x, y] = [xOf(lane), yOf(first + index)];
    return (
      <g key={node.id} class={colourClassOf(lane)}>
        {node.parent !== null && !edge && <path class="missing-parent" d={`M${x} ${y}v${ROW_HEIGHT * 0.6}`} />}
        {forkCounts.has(node.id) && <path class="fork-arrow" d={`M${x} ${y}q9 0 10 -11m-3 2l3-3l2.5 3.5`} />}
        {node.id === head && <circle class="ring" cx={x} cy={y} r={7} />}
        <circle class={node.pinned || node.id === head ? "dot solid" : "dot"} cx={x} cy={y} r={3.5} />
      </g>
    );
  };
  return (
    <svg class="graph" width={graphWidth(lanes)} height={(end - first) * ROW_HEIGHT} aria-hidden="true">
      {[...lines].map(([path, colourClass]) => (
        <path key={path} class={colourClass} d={path} />
      ))}
      {rows.slice(first, end).map(dot)}
    </svg>
  );
}
