import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import type { Layout, Row } from "./layout.js";

export const ROW_HEIGHT = 30;
const LANE_WIDTH = 14;
const MARGIN = 18;
/** Lanes past this many are drawn on top of each other, to leave room for the names. */
const MOST_LANES = 10;
const HUES = 4;

const xOf = (lane: number): number => MARGIN + Math.min(lane, MOST_LANES - 1) * LANE_WIDTH;
const hueOf = (lane: number): string => (lane === 0 ? "lane-0" : `lane-${1 + ((lane - 1) % HUES)}`);

export function graphWidth(lanes: number): number {
  return xOf(lanes - 1) + MARGIN;
}

/** Goes down one row from (x, y), bending to `to`. */
function bend(x: number, y: number, to: number): string {
  return `C${x} ${y + ROW_HEIGHT * 0.6} ${to} ${y + ROW_HEIGHT * 0.4} ${to} ${y + ROW_HEIGHT}`;
}

interface GraphProps {
  layout: Layout<Checkpoint>;
  /** The rows to draw. */
  first: number;
  end: number;
  head: string | null;
  forked: ReadonlyMap<string, unknown>;
}

/** The lines and dots of the rows in view. */
export function Graph({ layout: { rows, lanes }, first, end, head, forked }: GraphProps): VNode {
  const yOf = (row: number): number => (row - first + 0.5) * ROW_HEIGHT;
  const lines = new Map<string, string>();
  rows.slice(0, end).forEach(({ lane, edge }, row) => {
    if (!edge || edge.row < first) return;
    const [x, via, to] = [xOf(lane), xOf(edge.via), xOf(rows[edge.row]?.lane ?? 0)];
    const start = row < first - 1 ? `M${via} ${yOf(first - 1)}` : `M${x} ${yOf(row)}`;
    const join = row < first - 1 || x === via ? "" : bend(x, yOf(row), via);
    const last = Math.min(edge.row, end + 1) - 1;
    const path =
      edge.row === row + 1 ? start + bend(x, yOf(row), to) : `${start}${join}V${yOf(last)}${bend(via, yOf(last), to)}`;
    // Siblings above the view share their line, which is then drawn once.
    lines.set(path, hueOf(edge.via));
  });

  const dot = ({ node, lane, edge }: Row<Checkpoint>, index: number): VNode => {
    const [x, y] = [xOf(lane), yOf(first + index)];
    return (
      <g key={node.id} class={hueOf(lane)}>
        {node.parent !== null && !edge && <path class="broken" d={`M${x} ${y}v${ROW_HEIGHT * 0.6}`} />}
        {forked.has(node.id) && <path class="offshoot" d={`M${x} ${y}q9 0 10 -11m-3 2l3-3l2.5 3.5`} />}
        {node.id === head && <circle class="ring" cx={x} cy={y} r={7} />}
        <circle class={node.pinned || node.id === head ? "dot solid" : "dot"} cx={x} cy={y} r={3.5} />
      </g>
    );
  };
  return (
    <svg class="graph" width={graphWidth(lanes)} height={(end - first) * ROW_HEIGHT} aria-hidden="true">
      {[...lines].map(([path, hue]) => (
        <path key={path} class={hue} d={path} />
      ))}
      {rows.slice(first, end).map(dot)}
    </svg>
  );
}
