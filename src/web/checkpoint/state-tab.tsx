import type { VNode } from "preact";
import type { Part } from "../../client/index.js";
import { HEADER, isHistoryType, isLangGraphCheckpoint, MSGPACK_TYPE } from "../../formats/langgraph/parts.js";
import { decodePart } from "../../formats/langgraph/values.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { MAX_DOCUMENT_BYTES } from "../../formats/transcripts/open.js";
import {
  type CheckpointContents,
  isJsonPart,
  nonWorkspaceParts,
  type ParentContents,
  partOf,
} from "../data/contents.js";
import { decodeText, UTF8 } from "../data/text.js";
import { printable } from "../lib/printable.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { DownloadButton } from "../ui/download-button.js";
import { JsonTree } from "../ui/json-tree.js";
import { EmptyState, Loaded } from "../ui/load-states.js";
import { Scroller } from "../ui/scroller.js";
import { Code } from "../ui/truncated-text.js";

/** A JSON part starts open if it is no larger than this, and is among the first `MAX_EXPANDED_PARTS` parts. */
const MAX_EXPANDED_BYTES = 200_000;
const MAX_EXPANDED_PARTS = 8;
/** How much is shown of a part that is too large to read whole. */
const PREVIEW_BYTES = 200_000;

function PartValue({ contents, name, part }: { contents: CheckpointContents; name: string; part: Part }): VNode {
  const isChannel = isLangGraphCheckpoint(contents) || part.contentType === MSGPACK_TYPE;
  const readsWhole = part.size <= (isJsonPart(part) || isChannel ? MAX_DOCUMENT_BYTES : MAX_DOCUMENT_BYTES / 4);
  const load = useLoad(
    `${contents.key} ${name}`,
    async (signal) => {
      const bytes = await contents.read(name, readsWhole ? { signal } : { signal, length: PREVIEW_BYTES });
      const decoded = decodeText(bytes, !readsWhole);
      if (!readsWhole) return { decoded };
      return { decoded, value: isChannel ? decodePart(part.contentType, bytes) : tryParseJson(decoded?.text ?? "") };
    },
    SELECTION_DELAY_MS,
  );
  return (
    <Loaded load={load} what="the part">
      {({ decoded, value }) => {
        if (value !== undefined) {
          return (
            <>
              {isChannel && isHistoryType(part.contentType) && (
                <p class="muted">A delta channel. These are its writes, from which its reducer makes the value.</p>
              )}
              <JsonTree value={value} />
            </>
          );
        }
        if (!decoded) return <p class="muted">Binary data. Download it to look inside.</p>;
        return (
          <>
            {!readsWhole && (
              <p class="muted">The first {formatBytes(PREVIEW_BYTES)}. Download the part for the rest.</p>
            )}
            {decoded.encoding !== UTF8 && <p class="muted">Read as {decoded.encoding}.</p>}
            <Code text={decoded.text || "(empty)"} />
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
  // Values come first, and LangGraph's own header last.
  const isValue = (name: string, part: Part): boolean =>
    name !== HEADER && (isJsonPart(part) || (isLangGraphCheckpoint(contents) && !isHistoryType(part.contentType)));
  const rank = ([name, part]: [string, Part]): number => (name === HEADER ? 2 : Number(!isValue(name, part)));
  const parts = nonWorkspaceParts(contents).sort((a, b) => rank(a) - rank(b));
  if (parts.length === 0) {
    return (
      <EmptyState title="No state">
        <p>Parts that an agent saves, such as a JSON state, appear here.</p>
      </EmptyState>
    );
  }
  return (
    <Scroller label="State" class="padded">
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
            startOpen={isValue(name, part) && part.size <= MAX_EXPANDED_BYTES && index < MAX_EXPANDED_PARTS}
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
    </Scroller>
  );
}
