import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import { isWaitingAt } from "../data/step.js";
import type { Steps } from "../data/steps.js";
import { isHead, type TimelineData } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { navigate, replaceAddress } from "../lib/navigation.js";
import { formatCount, formatSizeChange } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { formatShortTime, formatTime } from "../lib/times.js";
import { CheckpointBadges, titleOf } from "../ui/checkpoint-labels.js";
import { Graph, graphWidth, ROW_HEIGHT } from "./graph.js";
import { childRow, type Layout, type Row } from "./layout.js";

/** How many rows are rendered above and below those in view, so that scrolling shows no gap. */
const OFFSCREEN_ROWS = 8;
const ROWS_PER_PAGE_KEY = 20;
/** The steps of the rows in view are read once the list has been still for this long. */
const STILL_MS = 120;

interface TreeProps {
  layout: Layout<Checkpoint>;
  data: TimelineData;
  steps: Steps;
  address: SessionAddress;
  selected: string;
}

/** The row that a key moves the selection to from `row`, or undefined if it is not a key that moves the selection. */
function rowForKey(key: string, layout: Layout<Checkpoint>, row: number, head: string | null): number | undefined {
  const last = layout.rows.length - 1;
  const moves: Record<string, () => number | undefined> = {
    arrowdown: () => row + 1,
    j: () => row + 1,
    arrowup: () => row - 1,
    k: () => row - 1,
    arrowleft: () => layout.rows[row]?.edge?.row,
    arrowright: () => childRow(layout, row),
    pagedown: () => row + ROWS_PER_PAGE_KEY,
    pageup: () => row - ROWS_PER_PAGE_KEY,
    home: () => 0,
    end: () => last,
    h: () => layout.rowOf.get(head ?? ""),
  };
  const move = moves[key];
  return move && Math.max(0, Math.min(last, move() ?? row));
}

/**
 * The list of a session's checkpoints, beside their graph. It renders only the rows in view, so long sessions stay
 * fast.
 */
export function Tree({ layout, data, steps, address, selected }: TreeProps): VNode {
  const { session, forks } = data;
  const { rows, rowOf } = layout;
  const scroller = useRef<HTMLDivElement>(null);
  const [viewport, setViewport] = useState({ top: 0, height: 0 });
  const selectedRow = rowOf.get(selected);
  const forkCounts = useMemo(() => {
    const counts = new Map<string, number>();
    for (const { forkedFrom } of forks) {
      if (forkedFrom) counts.set(forkedFrom.checkpoint, (counts.get(forkedFrom.checkpoint) ?? 0) + 1);
    }
    return counts;
  }, [forks]);

  const measure = (): void =>
    setViewport({ top: scroller.current?.scrollTop ?? 0, height: scroller.current?.clientHeight ?? 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (scroller.current) observer.observe(scroller.current);
    scroller.current?.focus({ preventScroll: true });
    return () => observer.disconnect();
  }, []);

  // New checkpoints are added at the top. If the person has scrolled down, this scrolls on by the height of the new
  // rows, so that the rows in view stay where they are.
  const newest = useRef<string>(undefined);
  useLayoutEffect(() => {
    const added = rowOf.get(newest.current ?? "") ?? 0;
    if (scroller.current?.scrollTop) scroller.current.scrollTop += added * ROW_HEIGHT;
    newest.current = rows[0]?.node.id;
  }, [rows, rowOf]);

  // This scrolls the selected checkpoint into view, once for each selection. Doing so at every render would pull the
  // list back whenever more rows arrived. A hidden list, as on a phone, scrolls again when it is next shown. A head that
  // moves while the page follows it is not the person's selection, and leaves the list where they have put it.
  const lastScrolledTo = useRef("");
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.clientHeight) lastScrolledTo.current = "";
    else if (selectedRow !== undefined && lastScrolledTo.current !== selected) {
      const isFollowing = address.at === undefined && wasFollowing.current && lastScrolledTo.current !== "";
      lastScrolledTo.current = selected;
      if (isFollowing && element.scrollTop > 0) return;
      const top = selectedRow * ROW_HEIGHT;
      element.scrollTop = Math.max(
        Math.min(element.scrollTop, top - ROW_HEIGHT),
        top + 2 * ROW_HEIGHT - element.clientHeight,
      );
      measure();
    }
  });
  const wasFollowing = useRef(false);
  useEffect(() => {
    wasFollowing.current = address.at === undefined;
  });

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const row = rowForKey(key, layout, selectedRow ?? -1, session.head);
    if (row !== undefined) replaceAddress({ ...address, at: rows[row]?.node.id });
    else if (key === "c")
      navigate({ ...address, at: selected, from: address.from === selected ? undefined : selected });
    else if (key === "escape") navigate({ ...address, from: undefined });
    else if (key === "enter") navigate({ ...address, at: selected });
    else return;
    event.preventDefault();
  };

  const onClick = (event: MouseEvent): void => {
    const id = event.target instanceof Element && event.target.closest<HTMLElement>("[data-id]")?.dataset.id;
    if (id) navigate(event.shiftKey ? { ...address, at: selected, from: id } : { ...address, at: id });
  };

  const first = Math.max(0, Math.min(rows.length, Math.floor(viewport.top / ROW_HEIGHT)) - OFFSCREEN_ROWS);
  const end = Math.min(rows.length, Math.ceil((viewport.top + viewport.height) / ROW_HEIGHT) + OFFSCREEN_ROWS);
  useEffect(() => {
    const inView = rows.slice(first, end).map(({ node }) => node);
    const timer = setTimeout(() => steps.show("tree", inView), STILL_MS);
    return () => clearTimeout(timer);
  }, [steps, rows, first, end, data.refreshes]);

  const renderRow = ({ node, edge }: Row<Checkpoint>, row: number): VNode => {
    const parent = edge && rows[edge.row]?.node;
    const forkCount = forkCounts.get(node.id);
    const step = steps.get(node);
    return (
      // biome-ignore lint/a11y/useFocusableInteractive: the list keeps the focus, and points to the selected row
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
          <span class={node.name || step?.title ? "row-title" : "row-title muted"}>{titleOf(node, step)}</span>
          {node.id === address.from && <span class="badge base">base</span>}
          <CheckpointBadges
            checkpoint={node}
            isHead={isHead(data, node)}
            isWaiting={isWaitingAt(data, node, step)}
            step={step}
          />
          {forkCount && <span class="badge">{formatCount(forkCount, "fork")}</span>}
        </span>
        {parent && edge.row !== row + 1 && <span class="visually-hidden">follows #{parent.sequence}</span>}
        {step?.changes ? (
          <span class="row-changes">{printable(step.changes.join(", "))}</span>
        ) : (
          <span class="growth">
            {formatSizeChange(parent || node.parent === null ? node.size - (parent?.size ?? 0) : 0)}
          </span>
        )}
        <time dateTime={node.createdAt} title={formatTime(node.createdAt)}>
          {formatShortTime(node.createdAt)}
        </time>
      </div>
    );
  };
  // The selected row is rendered even when it is out of view, because `aria-activedescendant` refers to it.
  const renderedRows = Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index);
  if (selectedRow !== undefined && !renderedRows.includes(selectedRow)) renderedRows.push(selectedRow);

  return (
    <div
      ref={scroller}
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
        {renderedRows.map((row) => rows[row] && renderRow(rows[row], row))}
        <div class="tree-graph" style={{ top: `${first * ROW_HEIGHT}px` }}>
          {end > first && <Graph layout={layout} first={first} end={end} head={session.head} forkCounts={forkCounts} />}
        </div>
      </div>
    </div>
  );
}
