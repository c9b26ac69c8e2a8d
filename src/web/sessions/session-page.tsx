import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { CheckpointPane } from "../checkpoint/checkpoint-pane.js";
import { useAccount } from "../data/account.js";
import { Timeline, type TimelineData } from "../data/timeline.js";
import { useTimeline } from "../data/use-timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { describeError } from "../lib/describe-error.js";
import { useTitle } from "../lib/navigation.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { layOut } from "../tree/layout.js";
import { Tree } from "../tree/tree.js";
import { Icon } from "../ui/icon.js";
import { EmptyState, Loaded, Loading } from "../ui/load-states.js";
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
        {describeError(data.error)}{" "}
        <button type="button" class="link" onClick={() => timeline.refresh(true)}>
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

function OpenSession({ timeline, address }: { timeline: Timeline; address: SessionAddress }): VNode {
  const { cairn } = useAccount();
  const data = useTimeline(timeline);
  const { session, checkpoints } = data;
  const layout = useMemo(() => layOut(checkpoints, session.head), [checkpoints, session.head]);
  const find = (id: string | null): Checkpoint | undefined => layout.rows[layout.rowOf.get(id ?? "") ?? -1]?.node;

  const at = address.at ?? session.head ?? checkpoints[0]?.id;
  const listed = find(at ?? null);
  // A checkpoint that the timeline has not loaded is fetched by its id. So a bookmark of an old checkpoint opens
  // without waiting for all the newer ones to be listed.
  const fetched = useLoad(
    listed ? "" : `${at}`,
    async (signal) => listed ?? (at ? cairn.checkpoints.get(at, {}, { signal }) : null),
  );
  if (isCairnError(data.error, "NOT_FOUND")) return <NoSession />;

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
      <SessionHeader data={data} />
      {at === undefined && (data.loading ? <Loading what="Loading checkpoints" /> : none)}
      {at !== undefined && (
        <div class="panes">
          <section class="tree-pane" aria-label="Timeline">
            <Tree layout={layout} data={data} address={address} selected={at} />
            <TreeFooter timeline={timeline} data={data} />
          </section>
          <section class="checkpoint-pane" aria-label="Checkpoint">
            <a class="back narrow-only" href={hrefOf({ ...address, at: undefined })}>
              <Icon name="back" /> All checkpoints
            </a>
            <Loaded load={listed ? { ...fetched, value: listed } : fetched} what="the checkpoint" missing={gone}>
              {(checkpoint) =>
                checkpoint?.session === session.id ? (
                  <CheckpointPane checkpoint={checkpoint} find={find} timeline={timeline} address={address} />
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
    return new Timeline(cairn, await cairn.sessions.get(address.session, { signal }), signal);
  });
  useTitle(printable(address.session));
  return (
    <Loaded load={load} what="the session" missing={<NoSession />}>
      {(timeline) => <OpenSession timeline={timeline} address={address} />}
    </Loaded>
  );
}
