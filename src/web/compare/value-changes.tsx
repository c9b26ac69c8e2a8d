import type { VNode } from "preact";
import type { ValueChange } from "../../client/index.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { pathSteps } from "../../formats/text/value-path.js";
import { readKnownFormat } from "../../formats/transcripts/readers.js";
import { EntryView } from "../conversation/entry-view.js";
import { printable } from "../lib/printable.js";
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

export function ValueChanges({ changes }: { changes: ValueChange[] }): VNode {
  return (
    <TruncatedList of={changes}>
      {({ path, before, after }, index) => (
        <div class="value-change" key={index}>
          <code>{printable(pathText(path))}</code>
          <div>
            {before !== undefined && (
              <del>
                <Value text={before} />
              </del>
            )}
            {after !== undefined && (
              <ins>
                <Value text={after} />
              </ins>
            )}
          </div>
        </div>
      )}
    </TruncatedList>
  );
}
