import type { VNode } from "preact";
import type { Part } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { MAX_DOCUMENT_BYTES } from "../../formats/transcripts/open.js";
import {
  type CheckpointContents,
  isJsonPart,
  nonWorkspaceParts,
  type ParentContents,
  partOf,
  textUnlessBinary,
} from "../data/contents.js";
import { printable } from "../lib/printable.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { DownloadButton } from "../ui/download-button.js";
import { JsonTree } from "../ui/json-tree.js";
import { EmptyState, Loaded } from "../ui/load-states.js";
import { Code } from "../ui/truncated-text.js";

/** A JSON part starts open if it is no larger than this, and is among the first `MAX_EXPANDED_PARTS` parts. */
const MAX_EXPANDED_BYTES = 200_000;
const MAX_EXPANDED_PARTS = 8;
/** How much is shown of a part that is too large to read whole. */
const PREVIEW_BYTES = 200_000;

function PartValue({ contents, name, part }: { contents: CheckpointContents; name: string; part: Part }): VNode {
  const readsWhole = part.size <= (isJsonPart(part) ? MAX_DOCUMENT_BYTES : MAX_DOCUMENT_BYTES / 4);
  const load = useLoad(
    `${contents.key} ${name}`,
    async (signal) => {
      const text = textUnlessBinary(
        await contents.read(name, readsWhole ? { signal } : { signal, length: PREVIEW_BYTES }),
      );
      return { text, value: readsWhole && text ? tryParseJson(text) : undefined };
    },
    SELECTION_DELAY_MS,
  );
  return (
    <Loaded load={load} what="the part">
      {({ text, value }) => {
        if (value !== undefined) return <JsonTree value={value} />;
        if (text === undefined) return <p class="muted">Binary data. Download it to look inside.</p>;
        return (
          <>
            {!readsWhole && (
              <p class="muted">The first {formatBytes(PREVIEW_BYTES)}. Download the part for the rest.</p>
            )}
            <Code text={text || "(empty)"} />
          </>
        );
      }}
    </Loaded>
  );
}

function changeOf(parent: ParentContents, name: string, part: Part): string | undefined {
  if (typeof parent === "string") return undefined;
  const before = partOf(parent, name);
  if (!before) return "added";
  const differs = before.size !== part.size || (before.sha256 && part.sha256 && before.sha256 !== part.sha256);
  return differs ? "changed" : undefined;
}

export function StateTab({ contents, parent }: { contents: CheckpointContents; parent: ParentContents }): VNode {
  const parts = nonWorkspaceParts(contents).sort(([, a], [, b]) => Number(isJsonPart(b)) - Number(isJsonPart(a)));
  if (parts.length === 0) {
    return (
      <EmptyState title="No state">
        <p>Parts that an agent saves, such as a JSON state, appear here.</p>
      </EmptyState>
    );
  }
  return (
    <div class="scroll padded">
      {parts.map(([name, part], index) => {
        const change = changeOf(parent, name, part);
        const summary = (
          <>
            <span class="card-title">{printable(name)}</span>
            {change && <span class={`badge ${change}`}>{change}</span>}
            <span class="muted end">{formatBytes(part.size)}</span>
          </>
        );
        return (
          <Collapsible
            key={name}
            class="card"
            summary={summary}
            startOpen={isJsonPart(part) && part.size <= MAX_EXPANDED_BYTES && index < MAX_EXPANDED_PARTS}
          >
            {() => (
              <>
                <PartValue contents={contents} name={name} part={part} />
                <div class="card-footer">
                  <span class="muted">{part.contentType}</span>
                  <DownloadButton
                    label="Download"
                    file={name}
                    open={() => contents.stream(name, { sha256: part.sha256 })}
                  />
                </div>
              </>
            )}
          </Collapsible>
        );
      })}
    </div>
  );
}
