import { structuredPatch } from "diff";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type DecodedText, UTF8 } from "../data/text.js";
import { Patch } from "./patch.js";

const MAX_EDITS = 3000;

interface TextChangesProps {
  /** Undefined if the text was added. */
  before?: DecodedText;
  after?: DecodedText;
}

/** `LF` or `CRLF` if all of a text's lines end so. */
function lineEndsOf(text: string): string | undefined {
  const [hasCrlf, hasLf] = [text.includes("\r\n"), /(?<!\r)\n/.test(text)];
  return hasCrlf === hasLf ? undefined : hasCrlf ? "CRLF" : "LF";
}

/** The lines of the patch between two texts, and sentences on the differences that such lines do not show. */
function compareTexts({ before, after }: TextChangesProps): { notes: string[]; lines: string[] } {
  const notes: string[] = [];
  let [old, current] = [before?.text ?? "", after?.text ?? ""];
  const encoding = (after ?? before)?.encoding;
  if (before && before.encoding !== encoding)
    notes.push(`Its encoding changed from ${before.encoding} to ${encoding}.`);
  else if (encoding !== UTF8) notes.push(`Read as ${encoding}.`);
  const [oldEnds, currentEnds] = [lineEndsOf(old), lineEndsOf(current)];
  if (oldEnds && currentEnds && oldEnds !== currentEnds) {
    notes.push(`Its line ends changed from ${oldEnds} to ${currentEnds}.`);
    [old, current] = [old.replaceAll("\r\n", "\n"), current.replaceAll("\r\n", "\n")];
  }
  // A text that was added or removed whole is quick to compare at any length.
  const maxEditLength = old && current ? MAX_EDITS : Number.MAX_SAFE_INTEGER;
  const patch = structuredPatch("", "", old, current, "", "", { context: 3, maxEditLength });
  if (!patch) notes.push(`More than ${MAX_EDITS.toLocaleString("en")} lines differ, so they are not listed.`);
  else if (patch.hunks.length === 0) notes.push(before && after ? "Its text is otherwise the same." : "It is empty.");
  return { notes, lines: patch?.hunks.flatMap((hunk) => [`@@ line ${hunk.newStart}`, ...hunk.lines]) ?? [] };
}

export function TextChanges({ before, after }: TextChangesProps): VNode {
  const { notes, lines } = useMemo(() => compareTexts({ before, after }), [before, after]);
  return (
    <>
      {notes.length > 0 && <p class="muted">{notes.join(" ")}</p>}
      {lines.length > 0 && <Patch lines={lines} />}
    </>
  );
}
