import type { VNode } from "preact";
import type { ValueChange } from "../../client/index.js";
import { parseJson } from "../../formats/text/json-values.js";
import { pathSteps } from "../../formats/text/value-path.js";
import { knownItems } from "../../formats/transcripts/readers.js";
import { EntryView } from "../conversation/entry-view.js";
import { legible } from "../lib/printable.js";
import { Code } from "../ui/text.js";
import { Some } from "../ui/truncated-list.js";

function pathText(path: ValueChange["path"]): string {
  return pathSteps(path).replace(/^\./, "") || "(the whole value)";
}

/** A value's JSON text. A message is shown as one. */
function Value({ text }: { text: string }): VNode {
  const items = knownItems(parseJson(text));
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
    <Some of={changes}>
      {({ path, before, after }, index) => (
        <div class="value-change" key={index}>
          <code>{legible(pathText(path))}</code>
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
    </Some>
  );
}
