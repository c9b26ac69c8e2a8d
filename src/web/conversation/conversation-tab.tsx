import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatBytes } from "../../formats/text/byte-size.js";
import { attachResultsToCalls, type Entry, hasFailed } from "../../formats/transcripts/entries.js";
import { type CheckpointContents, type ParentContents, parentKey } from "../data/contents.js";
import { formatCount } from "../lib/numbers.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { EmptyState, InlineError, Loaded } from "../ui/load-states.js";
import { EntryView } from "./entry-view.js";
import { type LoadedConversation, loadConversation } from "./load-conversation.js";

interface EntryListProps {
  conversation: LoadedConversation;
  /** False if the parent checkpoint is unknown. The page then cannot tell whether anything is new. */
  canMarkNew: boolean;
  picker: VNode;
}

function EntryList({ conversation, canMarkNew, picker }: EntryListProps): VNode {
  const [{ entries, start }, setSlice] = useState(conversation.newest);
  const [withEvents, setWithEvents] = useState(false);
  const earlierTask = useTask();
  const paired = useMemo(() => attachResultsToCalls(entries), [entries]);
  const withoutEvents = paired.filter(({ item }) => item.kind !== "event");
  const shown = withEvents || withoutEvents.length === 0 ? paired : withoutEvents;
  const newEntries = shown.filter((entry) => entry.isNew);
  const failed = shown.filter(hasFailed);

  const scroller = useRef<HTMLDivElement>(null);
  const fromBottom = useRef(0);
  const rememberScrollPosition = (): void => {
    const box = scroller.current;
    if (box) fromBottom.current = box.scrollHeight - box.scrollTop;
  };
  // This keeps the scroll position at the same distance from the bottom. So the list opens at its end, and what the
  // person is reading stays still when earlier entries are added above it.
  useLayoutEffect(() => {
    if (scroller.current) scroller.current.scrollTop = scroller.current.scrollHeight - fromBottom.current;
  }, [entries, withEvents]);

  const scrollToEntry = (entry: Entry | undefined): void => {
    const element = scroller.current?.querySelector<HTMLElement>(`[data-key="${entry?.key}"]`);
    element?.scrollIntoView({ block: "start" });
    element?.focus({ preventScroll: true });
  };
  const failuresVisited = useRef(0);
  const showEarlier = async (): Promise<void> => {
    const slice = await conversation.readEarlier(start);
    rememberScrollPosition();
    setSlice({ entries: [...slice.entries, ...entries], start: slice.start });
  };

  return (
    <>
      <div class="toolbar">
        {picker}
        {canMarkNew && newEntries.length === 0 && <span class="muted">Nothing new since the parent</span>}
        {newEntries.length > 0 && (
          <button
            type="button"
            class="chip has-new"
            title="Go to the first new entry"
            onClick={() => scrollToEntry(newEntries[0])}
          >
            {newEntries.length}
            {start > 0 && shown[0]?.isNew ? "+" : ""} new
          </button>
        )}
        {failed.length > 0 && (
          <button
            type="button"
            class="chip bad"
            title="Go to each failure in turn, from the last"
            onClick={() => scrollToEntry(failed.at(-1 - (failuresVisited.current++ % failed.length)))}
          >
            {failed.length} failed
          </button>
        )}
        {withoutEvents.length > 0 && paired.length > withoutEvents.length && (
          <label class="check end">
            <input
              type="checkbox"
              checked={withEvents}
              onChange={(event) => {
                rememberScrollPosition();
                setWithEvents(event.currentTarget.checked);
              }}
            />
            {formatCount(paired.length - withoutEvents.length, "internal event")}
          </label>
        )}
      </div>
      <div class="scroll transcript" ref={scroller}>
        {start > 0 && (
          <button
            type="button"
            class="centred"
            aria-busy={earlierTask.busy}
            onClick={() => earlierTask.run(showEarlier)}
          >
            Show earlier <span class="muted">{formatBytes(start)} more</span>
          </button>
        )}
        <InlineError error={earlierTask.error} />
        {shown.length === 0 && start === 0 && <EmptyState title="Nothing has been said yet" />}
        <ol aria-label="Conversation">
          {shown.map((entry) => (
            <EntryView key={entry.key} entry={entry} />
          ))}
        </ol>
      </div>
    </>
  );
}

interface ConversationProps {
  contents: CheckpointContents;
  parent: ParentContents;
  part: string;
  /** The menu that chooses which of the checkpoint's parts is shown. */
  picker: VNode;
}

export function ConversationTab({ contents, parent, part, picker }: ConversationProps): VNode {
  const key = JSON.stringify([contents.key, parentKey(parent), part]);
  const load = useLoad(key, (signal) => loadConversation(contents, parent, part, signal), SELECTION_DELAY_MS);
  if (load.value)
    return <EntryList key={key} conversation={load.value} canMarkNew={parent !== "unknown"} picker={picker} />;
  return (
    <>
      <div class="toolbar">{picker}</div>
      <Loaded load={load} what="the conversation">
        {() => (
          <EmptyState title="This part holds no messages">
            <p>Choose another part, or see its values under State.</p>
          </EmptyState>
        )}
      </Loaded>
    </>
  );
}
