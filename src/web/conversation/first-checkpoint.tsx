import type { VNode } from "preact";
import type { Cairn, Checkpoint } from "../../client/index.js";
import { recordsAfter } from "../../formats/transcripts/records.js";
import type { Place } from "../../formats/transcripts/scan.js";
import { useAccount } from "../data/account.js";
import { contentsOf } from "../data/contents.js";
import { type Conversation, openConversation, sharedStart } from "../data/conversation.js";
import { useLoad } from "../lib/use-load.js";
import { InlineError } from "../ui/load-states.js";

/** Holding a key down to step through matches looks up none that it passes. */
const DELAY_MS = 150;

export interface Ancestry {
  /** The open checkpoint, then its parent, and so on as far as they are loaded. */
  list(): Checkpoint[];
  hrefOf(checkpoint: Checkpoint): string;
}

/** Whether another checkpoint's conversation has a record. Usually it is enough to know how far the two are the same. */
async function hasRecord(
  cairn: Cairn,
  other: Checkpoint,
  own: Conversation,
  place: Place,
  signal: AbortSignal,
): Promise<boolean> {
  const conversation = await openConversation(contentsOf(cairn, other), own.part, signal);
  if (!conversation) return false;
  const shared = await sharedStart(conversation, own, signal);
  if (shared >= place.end) return true;
  const text = new TextDecoder().decode(await own.transcript.read(place.start, place.end));
  for await (const records of recordsAfter(conversation.transcript, shared)) {
    if (records.some((record) => record.text === text)) return true;
  }
  return false;
}

interface FirstCheckpointProps {
  conversation: Conversation;
  place: Place;
  ancestry: Ancestry;
}

/** Links to the oldest ancestor whose conversation has the record at a place. It is found by halving the ancestry. */
export function FirstCheckpoint({ conversation, place, ancestry }: FirstCheckpointProps): VNode {
  const { cairn } = useAccount();
  const ancestors = ancestry.list();
  const load = useLoad(
    `${place.key} ${ancestors.length}`,
    async (signal) => {
      let [has, lacks] = [0, ancestors.length];
      while (lacks - has > 1) {
        const middle = Math.floor((has + lacks) / 2);
        if (await hasRecord(cairn, ancestors[middle] as Checkpoint, conversation, place, signal)) has = middle;
        else lacks = middle;
      }
      return ancestors[has];
    },
    DELAY_MS,
  );
  const first = load.value;
  if (!first) return <InlineError error={load.error} />;
  const mayBeOlder = first.id === ancestors.at(-1)?.id && first.parent !== null;
  return (
    <span>
      <a href={ancestry.hrefOf(first)}>First saved in #{first.sequence}</a>
      {mayBeOlder && <span class="muted"> or before, in a checkpoint that is not in this tree</span>}
    </span>
  );
}
