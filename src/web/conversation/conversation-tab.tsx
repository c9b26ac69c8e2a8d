import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatBytes } from "../../formats/text/byte-size.js";
import { attachResultsToCalls, type Entry, entriesOfRecord } from "../../formats/transcripts/entries.js";
import { type EntrySlice, readEntriesBefore } from "../../formats/transcripts/read-entries.js";
import type { Scan } from "../../formats/transcripts/scan.js";
import { type CheckpointContents, type ParentContents, parentKey } from "../data/contents.js";
import {
  type Conversation,
  type ConversationChange,
  changeSinceParent,
  openConversation,
  withoutInherited,
} from "../data/conversation.js";
import { formatCount } from "../lib/numbers.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { Collapsible } from "../ui/collapsible.js";
import { EmptyState, InlineError, Loaded } from "../ui/load-states.js";
import { Scroller } from "../ui/scroller.js";
import { showErrorToast } from "../ui/toast.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { EntryView } from "./entry-view.js";
import { Failures } from "./failures.js";
import type { Ancestry } from "./first-checkpoint.js";
import { SearchBox, SearchResults } from "./search.js";
import { useExcerpt } from "./use-excerpt.js";

const MAX_REMOVED_UNFOLDED = 5;

interface ConversationProps {
  contents: CheckpointContents;
  parent: ParentContents;
  /** For a subgraph's first step: the checkpoint that its messages came from. */
  caller?: CheckpointContents;
  ancestry?: Ancestry;
  part: string;
  /** The menu that chooses which of the checkpoint's parts is shown. */
  picker: VNode;
  /** The text that is searched for. */
  find?: string;
  onFind(text: string): void;
}

interface OpenedConversation {
  conversation: Conversation;
  change?: ConversationChange;
  /** What the page could not read, or read in a way of its own. */
  notes: string[];
  newest: EntrySlice;
}

/** Loads the end of a conversation. Returns null if the part is a value that holds no messages. */
async function loadEnd(
  { contents, parent, caller, part }: ConversationProps,
  signal: AbortSignal,
): Promise<OpenedConversation | null> {
  const conversation = await openConversation(contents, part, signal);
  if (!conversation) return null;
  const compared = await changeSinceParent(parent, conversation, signal);
  let change = typeof compared === "string" ? undefined : compared;
  if (change && caller) change = await withoutInherited(change, caller, conversation, signal);
  const { transcript, note } = conversation;
  const notes = [note, compared].filter((text): text is string => typeof text === "string" && text !== "");
  return { conversation, change, notes, newest: await readEntriesBefore(transcript, transcript.size, change?.isNew) };
}

const isEvent = ({ item }: Entry): boolean => item.kind === "event";

function MoreButton({ label, bytes, load }: { label: string; bytes: number; load(): Promise<void> }): VNode {
  const task = useTask();
  return (
    <>
      <button type="button" class="centred" aria-busy={task.busy} onClick={() => task.run(load)}>
        {label} <span class="muted">{formatBytes(bytes)} more</span>
      </button>
      <InlineError error={task.error} />
    </>
  );
}

function RemovedEntries({ entries }: { entries: Entry[] }): VNode {
  const summary = (
    <span class="error">Removed or replaced since the parent: {formatCount(entries.length, "entry", "entries")}</span>
  );
  return (
    <Collapsible class="only-in before" summary={summary} startOpen={entries.length <= MAX_REMOVED_UNFOLDED}>
      {() => (
        <TruncatedList of={entries} as="ol">
          {(entry) => <EntryView key={entry.key} entry={entry} />}
        </TruncatedList>
      )}
    </Collapsible>
  );
}

function EntryList({ conversation, change, notes, newest, ...props }: ConversationProps & OpenedConversation): VNode {
  const { transcript } = conversation;
  const excerpt = useExcerpt(transcript, newest, change?.isNew);
  const { entries, start, end, current } = excerpt;
  const [withEvents, setWithEvents] = useState(false);
  const paired = useMemo(() => attachResultsToCalls(entries), [entries]);
  const eventCount = paired.filter(isEvent).length;
  const shown = withEvents || eventCount === paired.length ? paired : paired.filter((entry) => !isEvent(entry));
  const { added, removed } = useMemo(
    () => ({
      added: attachResultsToCalls(newest.entries).filter((entry) => entry.isNew && !isEvent(entry)),
      removed: attachResultsToCalls(change?.removed.flatMap((record) => entriesOfRecord(record, false)) ?? []),
    }),
    [newest, change],
  );
  const mayHaveEarlierChanges = change !== undefined && change.shared < newest.start;
  const goToFound = ({ found, stops }: Scan, index: number): void => {
    if (found[index]) excerpt.goTo(found[index], stops).catch(showErrorToast);
  };
  const goToNew = ({ key }: Entry): void =>
    void excerpt.goTo({ key, start: Number.parseInt(key, 10) }).catch(showErrorToast);
  const [firstAdded] = added;

  return (
    <>
      <div class="toolbar">
        {props.picker}
        {firstAdded && (
          <button type="button" class="chip has-new" title="Go to the new entries" onClick={() => goToNew(firstAdded)}>
            {added.length}
            {mayHaveEarlierChanges && "+"} new
          </button>
        )}
        {removed.length > 0 && (
          <button type="button" class="chip removed" title="Go to the removed entries" onClick={excerpt.showEnd}>
            {removed.length.toLocaleString("en")} removed
          </button>
        )}
        {change && added.length + removed.length === 0 && (
          <span class="muted">
            Nothing new {mayHaveEarlierChanges ? "among the latest entries" : "since the parent"}
          </span>
        )}
        <Failures conversation={conversation} current={current} onGo={goToFound} />
        {eventCount > 0 && eventCount < paired.length && (
          <label class="check">
            <input
              type="checkbox"
              checked={withEvents}
              onChange={(event) => {
                excerpt.holdPosition();
                setWithEvents(event.currentTarget.checked);
              }}
            />
            {formatCount(eventCount, "internal event")}
          </label>
        )}
        <SearchBox text={props.find} onSearch={props.onFind} />
        {notes.length > 0 && <p class="muted note">{notes.join(" ")}</p>}
      </div>
      {props.find && (
        <SearchResults
          conversation={conversation}
          text={props.find}
          current={entries.find(({ key }) => key === current)}
          ancestry={props.ancestry}
          onGo={goToFound}
        />
      )}
      <Scroller label="Conversation" class="transcript" opensAtEnd box={excerpt.box}>
        {start > 0 && <MoreButton label="Show earlier" bytes={start} load={excerpt.showEarlier} />}
        {shown.length === 0 && start === 0 && <EmptyState title="No messages" />}
        <ol>
          {shown.map((entry) => (
            <EntryView
              key={entry.key}
              entry={entry}
              reachesEnd={end === transcript.size}
              isCurrent={current !== undefined && [entry.key, entry.resultKey].includes(current)}
            />
          ))}
        </ol>
        {end < transcript.size && (
          <div class="more-row">
            <MoreButton label="Show later" bytes={transcript.size - end} load={excerpt.showLater} />
            <button type="button" class="centred" onClick={excerpt.showEnd}>
              Go to the end
            </button>
          </div>
        )}
        {end === transcript.size && removed.length > 0 && <RemovedEntries entries={removed} />}
      </Scroller>
    </>
  );
}

export function ConversationTab(props: ConversationProps): VNode {
  const key = JSON.stringify([props.contents.key, parentKey(props.parent), props.part]);
  const load = useLoad(key, (signal) => loadEnd(props, signal), SELECTION_DELAY_MS);
  if (load.value) return <EntryList key={key} {...props} {...load.value} />;
  return (
    <>
      <div class="toolbar">{props.picker}</div>
      <Loaded load={load} what="the conversation">
        {() => (
          <EmptyState title="This part holds no messages that the page can read">
            <p>Choose another part, or see its values under State.</p>
          </EmptyState>
        )}
      </Loaded>
    </>
  );
}
