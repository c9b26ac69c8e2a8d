import type { VNode } from "preact";
import type { ValueChange } from "../../client/index.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { pathSteps } from "../../formats/text/value-path.js";
import { readKnownFormat } from "../../formats/transcripts/readers.js";
import { EntryView } from "../conversation/entry-view.js";
import { findDifferences } from "../lib/differences.js";
import { printable } from "../lib/printable.js";
import { MarkedText } from "../ui/marked-text.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { Code } from "../ui/truncated-text.js";

function pathText(path: ValueChange["path"]): string {
  return pathSteps(path).replace(/^\./, "") || "(the whole value)";
}

/** Shows a value that is given as JSON text: as a message if it is in a known format, and otherwise as that text. */
function Value({ text }: { text: string }): VNode {
  const items = readKnownFormat(tryParseJson(text));
  if (!items?.length) return <Code text={text} lines={4} />;
  return (
    <ol>
      {items.map((item, index) => (
        <EntryView key={index} entry={{ key: `${index}`, item, isNew: false }} />
      ))}
    </ol>
  );
}

function ValueChangeView({ path, before, after, shortened }: ValueChange): VNode {
  const marked = before !== undefined && after !== undefined ? findDifferences(before, after) : [];
  const [removed, added] = [before, after].map((text, side) => {
    const pieces = marked[side];
    if (!pieces) return text !== undefined && <Value text={text} />;
    return (
      <pre key={side}>
        <MarkedText pieces={pieces} />
      </pre>
    );
  });
  return (
    <div class="value-change">
      <code>{printable(pathText(path))}</code>
      <div>
        {removed && <del>{removed}</del>}
        {added && <ins>{added}</ins>}
        {shortened && (
          <p class="cut">
            {removed && added ? "Only the stretch around the first difference is shown." : "Only its start is shown."}{" "}
            The checkpoint has the whole value.
          </p>
        )}
      </div>
    </div>
  );
}

export function ValueChanges({ changes }: { changes: ValueChange[] }): VNode {
  return <TruncatedList of={changes}>{(change, index) => <ValueChangeView key={index} {...change} />}</TruncatedList>;
}
