import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { CheckpointPane } from "../checkpoint/checkpoint-pane.js";
import { useAccount } from "../data/account.js";
import { Steps } from "../data/steps.js";
import { MAX_FORKS, Timeline, type TimelineData } from "../data/timeline.js";
import { useTimeline } from "../data/use-timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { describeError } from "../lib/describe-error.js";
import { replaceAddress, useTitle } from "../lib/navigation.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { MAX_LANES } from "../tree/graph.js";
import { layOut } from "../tree/layout.js";
import { Tree } from "../tree/tree.js";
import { Icon } from "../ui/icon.js";
import { EmptyState, Loaded, Loading } from "../ui/load-states.js";
import { isWhereItOpened } from "../ui/scroller.js";
import { SessionHeader } from "./session-header.js";

function NoSession(): VNode {
  return (
    <EmptyState title="There is no such session">
      <p>
        It may have expired or been deleted. <a href="#sessions">See all sessions</a>
      </p>
    </EmptyState>
  );
}

function TreeFooter({ timeline, data }: { timeline: Timeline; data: TimelineData }): VNode {
  const shown = `${data.checkpoints.length.toLocaleString("en")} of ${formatCount(data.session.checkpointCount, "checkpoint")}`;
  if (data.error !== undefined) {
    return (
      <p class="tree-footer error" role="alert">
        This list may be incomplete or out of date. {describeError(data.error)} The page tries again by itself.{" "}
        <button type="button" class="link" onClick={() => timeline.refresh()}>
          Try again
        </button>
      </p>
    );
  }
  if (data.loading) return <p class="tree-footer">Loading: {shown}</p>;
  if (data.cursor !== undefined) {
    return (
      <p class="tree-footer">
        {shown}.{" "}
        <button type="button" class="link" onClick={() => timeline.loadOlder()}>
          Load older
        </button>
      </p>
    );
  }
  return (
    <p class="tree-footer keys wide-only" id="tree-keys">
      <span>
        <kbd>↑</kbd>
        <kbd>↓</kbd> step
      </span>
      <span>
        <kbd>←</kbd> parent
      </span>
      <span>
        <kbd>H</kbd> head
      </span>
      <span>
        <kbd>C</kbd> compare
      </span>
    </p>
  );
}

interface OpenSessionProps {
  timeline: Timeline;
  steps: Steps;
  address: SessionAddress;
}

function OpenSession({ timeline, steps, address }: OpenSessionProps): VNode {
  const { cairn } = useAccount();
  const data = useTimeline(timeline);
  const [, setStepsRead] = useState(0);
  steps.onChange = () => setStepsRead((count) => count + 1);
  const { session, checkpoints } = data;
  const layout = useMemo(() => layOut(checkpoints, session.head), [checkpoints, session.head]);
  const find = (id: string | null): Checkpoint | undefined => layout.rows[layout.rowOf.get(id ?? "") ?? -1]?.node;

  const at = address.at ?? session.head ?? checkpoints[0]?.id;
  const listed = find(at ?? null);
  // A checkpoint that the timeline has not loaded is fetched by its id. So a bookmark of an old checkpoint opens
  // without waiting for all the newer ones to be listed.
  const fetched = useLoad(
    listed ? "" : `${at} ${session.createdAt}`,
    async (signal) => listed ?? (at ? cairn.checkpoints.get(at, {}, { signal }) : null),
  );
  if (isCairnError(data.error, "NOT_FOUND")) return <NoSession />;

  // A new head would replace what the person has scrolled to or unfolded, so the page stays at this checkpoint.
  const stopFollowing = (): void => {
    if (address.at === undefined) replaceAddress({ ...address, at });
  };
  const onScroll = ({ target }: Event): void => {
    if (target instanceof HTMLElement && !isWhereItOpened(target)) stopFollowing();
  };
  const onClick = ({ target }: Event): void => {
    if (target instanceof Element && target.closest("summary, input, .scroll button")) stopFollowing();
  };

  const gone = (
    <EmptyState title="This checkpoint is gone">
      <p>
        It has expired or been deleted. <a href={hrefOf({ view: "session", session: session.id })}>Go to the head</a>
      </p>
    </EmptyState>
  );
  const none = (
    <EmptyState title="No checkpoints">
      <p>This session has none that are live. The next one that is saved will appear here.</p>
    </EmptyState>
  );
  return (
    <main class={address.at ? "session picked" : "session"}>
      <SessionHeader data={data} address={address} />
      {at === undefined && data.error === undefined && (data.loading ? <Loading what="Loading checkpoints" /> : none)}
      {at === undefined && data.error !== undefined && <TreeFooter timeline={timeline} data={data} />}
      {at !== undefined && (
        <div class="panes">
          <section class="tree-pane" aria-label="Timeline">
            <Tree layout={layout} data={data} steps={steps} address={address} selected={at} />
            {data.hasMoreForks && (
              <p class="tree-footer">Only the newest {formatCount(MAX_FORKS, "fork")} are marked.</p>
            )}
            {layout.lanes > MAX_LANES && (
              <p class="tree-footer">Branches past the first {MAX_LANES} side by side are drawn on one line.</p>
            )}
            <TreeFooter timeline={timeline} data={data} />
          </section>
          <section class="checkpoint-pane" aria-label="Checkpoint" onScrollCapture={onScroll} onClickCapture={onClick}>
            <a class="back narrow-only" href={hrefOf({ ...address, at: undefined })}>
              <Icon name="back" /> All checkpoints
            </a>
            <Loaded load={listed ? { ...fetched, value: listed } : fetched} what="the checkpoint" missing={gone}>
              {(checkpoint) =>
                checkpoint?.session === session.id ? (
                  <CheckpointPane
                    checkpoint={checkpoint}
                    find={find}
                    timeline={timeline}
                    steps={steps}
                    address={address}
                  />
                ) : (
                  gone
                )
              }
            </Loaded>
          </section>
        </div>
      )}
    </main>
  );
}

export function SessionPage({ address }: { address: SessionAddress }): VNode {
  const { cairn } = useAccount();
  const load = useLoad(address.session, async (signal) => {
    const timeline = new Timeline(cairn, await cairn.sessions.get(address.session, { signal }), signal);
    return { timeline, steps: new Steps(cairn, timeline, signal) };
  });
  useTitle(printable(address.session));
  return (
    <Loaded load={load} what="the session" missing={<NoSession />}>
      {(opened) => <OpenSession {...opened} address={address} />}
    </Loaded>
  );
}
