import type { CheckpointFields } from "../../../client/index.js";
import { pathWithin } from "../../base/disk.js";
import type { Capture } from "../../workspace/capture/capture.js";
import type { Conversation } from "./conversation.js";
import { redactorOf } from "./conversation-secrets.js";
import type { SnapshotRequest, Trigger } from "./event.js";
import type { Turn } from "./turn.js";

/** Metadata has a size limit, so its lists are cut to this many entries and characters. */
const MOST_LISTED = 100;

const MOST_LISTED_CHARACTERS = 8000;

interface SnapshotFacts {
  changed: string[];
  /** The source of each error, such as the name of the tool that failed. */
  sources: string[];
  captures: Capture[];
}

/**
 * The name, step and metadata of a snapshot's checkpoint. The server does not encrypt metadata, so this holds only
 * names and counts, and no text of the conversation.
 */
export function checkpointFields(
  conversation: Conversation,
  { trigger, name, notes }: SnapshotRequest,
  turn: Turn,
  { changed, sources, captures }: SnapshotFacts,
): CheckpointFields {
  const { id, agent, project, options } = conversation;
  const errors = new Map<string, number>();
  for (const source of sources) errors.set(source, (errors.get(source) ?? 0) + 1);
  const projectVolume = captures.find(({ folder }) => pathWithin(folder, project) !== undefined);
  return redactorOf(conversation).value({
    name: name ?? nameOf(trigger, turn.number),
    notes,
    step: turn.number,
    messageId: turn.lastMessageId,
    metadata: {
      agent,
      agentSessionId: id,
      trigger,
      lastMessageId: turn.lastMessageId,
      tools: Object.fromEntries(cutToMetadataLimit([...turn.tools])),
      filesChanged: cutToMetadataLimit(changed),
      filesChangedCount: changed.length,
      tokens: turn.tokens,
      durationMs: turn.durationMs,
      errors: Object.fromEntries(cutToMetadataLimit([...errors])),
      project: projectVolume && { volume: projectVolume.name, path: pathWithin(projectVolume.folder, project) },
      redacted: options.redact !== false,
    },
  });
}

/** A turn has many tool calls, so their checkpoints go by their numbers. */
function nameOf(trigger: Trigger, turn: number): string | undefined {
  if (trigger === "tool") return undefined;
  return trigger === "turn" ? `turn-${turn}` : `turn-${turn}-${trigger}`;
}

function cutToMetadataLimit<Item>(items: Item[]): Item[] {
  let characters = 0;
  return items.slice(0, MOST_LISTED).filter((item) => {
    characters += Buffer.byteLength(JSON.stringify(item));
    return characters <= MOST_LISTED_CHARACTERS;
  });
}
