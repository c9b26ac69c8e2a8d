import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatBytes } from "../../formats/text/byte-size.js";
import { type Entry, hasFailed, pairCalls } from "../../formats/transcripts/entries.js";
import { type Contents, keyOf, type Parent } from "../data/contents.js";
import { count } from "../lib/numbers.js";
import { STEP_DELAY_MS, useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { Empty, InlineError, Loaded } from "../ui/load-states.js";
import { EntryView } from "./entry-view.js";
import { type Opened, open } from "./load-conversation.js";

interface TranscriptProps {
  opened: Opened;
  /** Whether there is a parent to be new against. */
  marked: boolean;
  picker: VNode;
}

function Transcript({ opened, marked, picker }: TranscriptProps): VNode {
  const [{ entries, start }, setPassage] = useState(opened.last);
  const [withEvents, setWithEvents] = useState(false);
  const earlier = useTask();
  const paired = useMemo(() => pairCalls(entries), [entries]);
  const spoken = paired.filter(({ item }) => item.kind !== "event");
  const shown = withEvents || spoken.length === 0 ? paired : spoken;
  const fresh = shown.filter((entry) => entry.isNew);
  const failed = shown.filter(hasFailed);

  const scroller = useRef<HTMLDivElement>(null);
  const fromBottom = useRef(0);
  const rememberPlace = (): void => {
    const box = scroller.current;
    if (box) fromBottom.current = box.scrollHeight - box.scrollTop;
  };
  // It opens at the end, and stays in place when entries are added above.
  useLayoutEffect(() => {
    if (scroller.current) scroller.current.scrollTop = scroller.current.scrollHeight - fromBottom.current;
  }, [entries, withEvents]);

  const reveal = (entry: Entry | undefined): void => {
    const element = scroller.current?.querySelector<HTMLElement>(`[data-key="${entry?.key}"]`);
    element?.scrollIntoView({ block: "start" });
    element?.focus({ preventScroll: true });
  };
  const visited = useRef(0);
  const showEarlier = async (): Promise<void> => {
    const passage = await opened.before(start);
    rememberPlace();
    setPassage({ entries: [...passage.entries, ...entries], start: passage.start });
  };

  return (
    <>
      <div class="toolbar">
        {picker}
        {marked && fresh.length === 0 && <span class="muted">Nothing new since the parent</span>}
        {fresh.length > 0 && (
          <button type="button" class="chip fresh" title="Go to the first new entry" onClick={() => reveal(fresh[0])}>
            {fresh.length}
            {start > 0 && shown[0]?.isNew ? "+" : ""} new
          </button>
        )}
        {failed.length > 0 && (
          <button
            type="button"
            class="chip bad"
            title="Go to each failure in turn, from the last"
            onClick={() => reveal(failed.at(-1 - (visited.current++ % failed.length)))}
          >
            {failed.length} failed
          </button>
        )}
        {spoken.length > 0 && paired.length > spoken.length && (
          <label class="check end">
            <input
              type="checkbox"
              checked={withEvents}
              onChange={(event) => {
                rememberPlace();
                setWithEvents(event.currentTarget.checked);
              }}
            />
            {count(paired.length - spoken.length, "internal event")}
          </label>
        )}
      </div>
      <div class="scroll transcript" ref={scroller}>
        {start > 0 && (
          <button type="button" class="centred" aria-busy={earlier.busy} onClick={() => earlier.run(showEarlier)}>
            Show earlier <span class="muted">{formatBytes(start)} more</span>
          </button>
        )}
        <InlineError error={earlier.error} />
        {shown.length === 0 && start === 0 && <Empty title="Nothing has been said yet" />}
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
  contents: Contents;
  parent: Parent;
  part: string;
  /** Chooses among the checkpoint's parts. */
  picker: VNode;
}

export function Conversation({ contents, parent, part, picker }: ConversationProps): VNode {
  const key = JSON.stringify([contents.key, keyOf(parent), part]);
  const load = useLoad(key, (signal) => open(contents, parent, part, signal), STEP_DELAY_MS);
  if (load.value) return <Transcript key={key} opened={load.value} marked={parent !== "unknown"} picker={picker} />;
  return (
    <>
      <div class="toolbar">{picker}</div>
      <Loaded load={load} what="the conversation">
        {() => (
          <Empty title="This part holds no messages">
            <p>Choose another part, or see its values under State.</p>
          </Empty>
        )}
      </Loaded>
    </>
  );
}
