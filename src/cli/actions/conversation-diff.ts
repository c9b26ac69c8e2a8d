import type { Cairn, Diff, DiffEntry } from "../../client/index.js";
import { valueToText } from "../../formats/text/json-values.js";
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

/** Reads the changed lines of each part that is a transcript. The keys are the parts' names. */
export async function diffConversations(cairn: Cairn, diff: Diff): Promise<Map<string, ConversationDiff>> {
  const conversations = new Map<string, ConversationDiff>();
  for (const { name, entries = [] } of diff.parts) {
    const itemsOn = (side: "before" | "after"): Promise<Item[]> =>
      readItems(
        cairn,
        diff[side].id,
        name,
        entries.flatMap((entry) => entry[side] ?? []),
      );
    const [before, after] = await Promise.all([itemsOn("before"), itemsOn("after")]);
    // A line that was rewritten may hold much of what it held before.
    const [removed, added] = [without(before, after), without(after, before)];
    if ([...removed, ...added].some(({ kind }) => kind !== "raw")) conversations.set(name, { removed, added });
  }
  return conversations;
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

/** The items that `others` lacks. Each of the others accounts for one item only. */
function without(items: Item[], others: Item[]): Item[] {
  const left = others.map((item) => valueToText(item, 0));
  return items.filter((item) => {
    const at = left.indexOf(valueToText(item, 0));
    if (at >= 0) left.splice(at, 1);
    return at < 0;
  });
}
