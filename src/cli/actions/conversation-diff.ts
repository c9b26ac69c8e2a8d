import type { Cairn, Diff, DiffEntry, PartDiff } from "../../client/index.js";
import { messageLines } from "../../formats/langgraph/messages.js";
import { HEADER } from "../../formats/langgraph/parts.js";
import { valueToText } from "../../formats/text/json-values.js";
import { itemsNotIn } from "../../formats/transcripts/compare.js";
import { firstCopies, type Item } from "../../formats/transcripts/items.js";
import { itemsOfRecord } from "../../formats/transcripts/readers.js";
import { decodeRecord } from "../../formats/transcripts/records.js";

/** Lines that span more than this are not read again, and stay as the server's diff shortened them. */
const MOST_REREAD_BYTES = 32_000_000;

/** What was said and done on only one side of a diff. The agent's own bookkeeping is left out. */
export interface ConversationDiff {
  removed: Item[];
  added: Item[];
}

const textOf = (item: Item): string => valueToText(item, 0);

/** Reads the changed lines of each part that is a transcript. The keys are the parts' names. */
export async function diffConversations(cairn: Cairn, diff: Diff): Promise<Map<string, ConversationDiff>> {
  const conversations = new Map<string, ConversationDiff>();
  const isThread = diff.parts.some(({ name }) => name === HEADER);
  for (const part of diff.parts) {
    const { name, entries = [] } = part;
    const isDetailed = part.format !== undefined || part.cut !== undefined;
    const ofChannel = isThread && isDetailed && name !== HEADER ? await diffChannel(cairn, diff, part) : undefined;
    if (ofChannel) {
      conversations.set(name, ofChannel);
      continue;
    }
    const itemsOn = (side: "before" | "after"): Promise<Item[]> =>
      readItems(
        cairn,
        diff[side].id,
        name,
        entries.flatMap((entry) => entry[side] ?? []),
      );
    const [before, after] = await Promise.all([itemsOn("before"), itemsOn("after")]);
    // A line that was rewritten may hold much of what it held before.
    const [removed, added] = [itemsNotIn(before, after, textOf), itemsNotIn(after, before, textOf)];
    if ([...removed, ...added].some(({ kind }) => kind !== "raw")) conversations.set(name, { removed, added });
  }
  return conversations;
}

/** Compares the messages in a LangGraph channel, however it is stored. Undefined if it holds none, or no other ones. */
async function diffChannel(cairn: Cairn, diff: Diff, part: PartDiff): Promise<ConversationDiff | undefined> {
  const linesOn = async (side: "before" | "after"): Promise<string[] | undefined> => {
    const stored = part[side];
    if (!stored || stored.size > MOST_REREAD_BYTES) return stored ? undefined : [];
    return messageLines(stored.contentType, await cairn.checkpoints.readPart(diff[side].id, part.name));
  };
  const [before, after] = await Promise.all([linesOn("before"), linesOn("after")]);
  if (!before || !after) return undefined;
  const itemsOnlyIn = (lines: string[], others: string[]): Item[] =>
    itemsNotIn(lines, others, String).flatMap((text) => itemsOfRecord({ text }));
  const [removed, added] = [itemsOnlyIn(before, after), itemsOnlyIn(after, before)];
  return removed.length + added.length > 0 ? { removed, added } : undefined;
}

/** The server shortens long lines, which can then not be parsed. If there are any, their range is read from the part. */
async function readItems(cairn: Cairn, checkpoint: string, part: string, lines: DiffEntry[]): Promise<Item[]> {
  const offset = Math.min(...lines.map((line) => line.offset));
  const length = Math.max(...lines.map((line) => line.offset + line.size)) - offset;
  const mustReread = lines.some(({ shortened }) => shortened) && length <= MOST_REREAD_BYTES;
  const bytes = mustReread ? await cairn.checkpoints.readPart(checkpoint, part, { offset, length }) : undefined;
  return lines
    .flatMap((line) => {
      const whole = bytes?.subarray(line.offset - offset, line.offset - offset + line.size);
      const items = itemsOfRecord(whole ? decodeRecord(line.offset, whole) : line);
      return items.map((item) => (item.kind === "raw" ? { ...item, text: line.text } : item));
    })
    .filter(({ kind }) => kind !== "event")
    .filter(firstCopies());
}
