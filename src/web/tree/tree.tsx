import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import type { TimelineData } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { adjust, go } from "../lib/navigation.js";
import { count, formatGrowth } from "../lib/numbers.js";
import { formatShortTime, formatTime } from "../lib/times.js";
import { Marks, titleOf } from "../ui/checkpoint-labels.js";
import { Graph, graphWidth, ROW_HEIGHT } from "./graph.js";
import { childRow, type Layout, type Row } from "./layout.js";

const SPARE_ROWS = 8;
const PAGE_ROWS = 20;

interface TreeProps {
  layout: Layout<Checkpoint>;
  data: TimelineData;
  address: SessionAddress;
  selected: string;
}

function rowForKey(key: string, layout: Layout<Checkpoint>, row: number, head: string | null): number | undefined {
  const last = layout.rows.length - 1;
  const moves: Record<string, () => number | undefined> = {
    arrowdown: () => row + 1,
    j: () => row + 1,
    arrowup: () => row - 1,
    k: () => row - 1,
    arrowleft: () => layout.rows[row]?.edge?.row,
    arrowright: () => childRow(layout, row),
    pagedown: () => row + PAGE_ROWS,
    pageup: () => row - PAGE_ROWS,
    home: () => 0,
    end: () => last,
    h: () => layout.rowOf.get(head ?? ""),
  };
  const move = moves[key];
  return move && Math.max(0, Math.min(last, move() ?? row));
}

/** Only the rows in view exist, so that its cost does not grow with the session. */
export function Tree({ layout, data: { session, forks }, address, selected }: TreeProps): VNode {
  const { rows, rowOf } = layout;
  const box = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, height: 0 });
  const selectedRow = rowOf.get(selected);
  const forked = useMemo(() => {
    const counts = new Map<string, number>();
    for (const { forkedFrom } of forks) {
      if (forkedFrom) counts.set(forkedFrom.checkpoint, (counts.get(forkedFrom.checkpoint) ?? 0) + 1);
    }
    return counts;
  }, [forks]);

  const measure = (): void => setView({ top: box.current?.scrollTop ?? 0, height: box.current?.clientHeight ?? 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    box.current?.focus({ preventScroll: true });
    return () => observer.disconnect();
  }, []);

  // New checkpoints come in at the top, and must not push along the rows that someone has scrolled to.
  const newest = useRef<string>(undefined);
  useLayoutEffect(() => {
    const added = rowOf.get(newest.current ?? "") ?? 0;
    if (box.current?.scrollTop) box.current.scrollTop += added * ROW_HEIGHT;
    newest.current = rows[0]?.node.id;
  }, [rows, rowOf]);

  // A checkpoint is brought into view once. Rows that arrive later must not take the scroll bar from the reader.
  const revealed = useRef("");
  useLayoutEffect(() => {
    const element = box.current;
    if (!element?.clientHeight) revealed.current = "";
    else if (selectedRow !== undefined && revealed.current !== selected) {
      revealed.current = selected;
      const top = selectedRow * ROW_HEIGHT;
      element.scrollTop = Math.max(
        Math.min(element.scrollTop, top - ROW_HEIGHT),
        top + 2 * ROW_HEIGHT - element.clientHeight,
      );
      measure();
    }
  });

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const row = rowForKey(key, layout, selectedRow ?? -1, session.head);
    if (row !== undefined) adjust({ ...address, at: rows[row]?.node.id });
    else if (key === "c") go({ ...address, at: selected, from: address.from === selected ? undefined : selected });
    else if (key === "escape") go({ ...address, from: undefined });
    else if (key === "enter") go({ ...address, at: selected });
    else return;
    event.preventDefault();
  };

  const onClick = (event: MouseEvent): void => {
    const id = event.target instanceof Element && event.target.closest<HTMLElement>("[data-id]")?.dataset.id;
    if (id) go(event.shiftKey ? { ...address, at: selected, from: id } : { ...address, at: id });
  };

  const first = Math.max(0, Math.min(rows.length, Math.floor(view.top / ROW_HEIGHT)) - SPARE_ROWS);
  const end = Math.min(rows.length, Math.ceil((view.top + view.height) / ROW_HEIGHT) + SPARE_ROWS);
  const option = ({ node, edge }: Row<Checkpoint>, row: number): VNode => {
    const parent = edge && rows[edge.row]?.node;
    const forkCount = forked.get(node.id);
    return (
      // biome-ignore lint/a11y/useFocusableInteractive: focus stays on the list, which names its active row
      <div
        key={node.id}
        id={`row-${node.id}`}
        class="row"
        role="option"
        aria-selected={node.id === selected}
        aria-posinset={row + 1}
        aria-setsize={rows.length}
        data-id={node.id}
        style={{ top: `${row * ROW_HEIGHT}px`, paddingLeft: `${graphWidth(layout.lanes)}px` }}
      >
        <span class="sequence">#{node.sequence}</span>
        <span class="row-label">
          <span class={node.name ? "row-title" : "row-title muted"}>{titleOf(node)}</span>
          {node.id === address.from && <span class="badge base">base</span>}
          <Marks checkpoint={node} isHead={node.id === session.head} />
          {forkCount && <span class="badge">{count(forkCount, "fork")}</span>}
        </span>
        {parent && edge.row !== row + 1 && <span class="visually-hidden">follows #{parent.sequence}</span>}
        <span class="growth">{formatGrowth(parent || node.parent === null ? node.size - (parent?.size ?? 0) : 0)}</span>
        <time dateTime={node.createdAt} title={formatTime(node.createdAt)}>
          {formatShortTime(node.createdAt)}
        </time>
      </div>
    );
  };
  // The selected row always exists, since a screen reader is pointed at it.
  const drawn = Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
  if (selectedRow !== undefined && !drawn.includes(selectedRow)) drawn.push(selectedRow);

  return (
    <div
      ref={box}
      class="tree"
      role="listbox"
      tabIndex={0}
      aria-label="Checkpoints, newest first"
      aria-describedby="tree-keys"
      aria-activedescendant={selectedRow === undefined ? undefined : `row-${selected}`}
      onScroll={measure}
      onKeyDown={onKeyDown}
      onClick={onClick}
    >
      <div
        class="tree-rows"
        role="presentation"
        style={{
          height: `${rows.length * ROW_HEIGHT}px`,
          "--sequence-width": `${`#${rows[0]?.node.sequence}`.length + 0.2}ch`,
        }}
      >
        {drawn.map((row) => rows[row] && option(rows[row], row))}
        <div class="tree-graph" style={{ top: `${first * ROW_HEIGHT}px` }}>
          {end > first && <Graph layout={layout} first={first} end={end} head={session.head} forked={forked} />}
        </div>
      </div>
    </div>
  );
}
