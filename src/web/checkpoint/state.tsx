import type { VNode } from "preact";
import type { Part } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { parseJson } from "../../formats/text/json-values.js";
import { MAX_DOCUMENT_BYTES } from "../../formats/transcripts/open.js";
import { type Contents, isJson, type Parent, partOf, plainParts, textIn } from "../data/contents.js";
import { legible } from "../lib/printable.js";
import { STEP_DELAY_MS, useLoad } from "../lib/use-load.js";
import { Fold } from "../ui/collapsible.js";
import { Download } from "../ui/download-button.js";
import { JsonTree } from "../ui/json-tree.js";
import { Empty, Loaded } from "../ui/load-states.js";
import { Code } from "../ui/text.js";

const OPEN_BYTES = 200_000;
const OPEN_PARTS = 8;
const PREVIEW_BYTES = 200_000;

function PartValue({ contents, name, part }: { contents: Contents; name: string; part: Part }): VNode {
  const isWhole = part.size <= (isJson(part) ? MAX_DOCUMENT_BYTES : MAX_DOCUMENT_BYTES / 4);
  const load = useLoad(
    `${contents.key} ${name}`,
    async (signal) => {
      const text = textIn(await contents.read(name, isWhole ? { signal } : { signal, length: PREVIEW_BYTES }));
      return { text, value: isWhole && text ? parseJson(text) : undefined };
    },
    STEP_DELAY_MS,
  );
  return (
    <Loaded load={load} what="the part">
      {({ text, value }) => {
        if (value !== undefined) return <JsonTree value={value} />;
        if (text === undefined) return <p class="muted">Binary data. Download it to look inside.</p>;
        return (
          <>
            {!isWhole && <p class="muted">The first {formatBytes(PREVIEW_BYTES)}. Download the part for the rest.</p>}
            <Code text={text || "(empty)"} />
          </>
        );
      }}
    </Loaded>
  );
}

function changeOf(parent: Parent, name: string, part: Part): string | undefined {
  if (typeof parent === "string") return undefined;
  const before = partOf(parent, name);
  if (!before) return "added";
  const differs = before.size !== part.size || (before.sha256 && part.sha256 && before.sha256 !== part.sha256);
  return differs ? "changed" : undefined;
}

export function State({ contents, parent }: { contents: Contents; parent: Parent }): VNode {
  const parts = plainParts(contents).sort(([, a], [, b]) => Number(isJson(b)) - Number(isJson(a)));
  if (parts.length === 0) {
    return (
      <Empty title="No state">
        <p>Parts that an agent saves, such as a JSON state, appear here.</p>
      </Empty>
    );
  }
  return (
    <div class="scroll padded">
      {parts.map(([name, part], index) => {
        const change = changeOf(parent, name, part);
        const summary = (
          <>
            <span class="card-title">{legible(name)}</span>
            {change && <span class={`badge ${change}`}>{change}</span>}
            <span class="muted end">{formatBytes(part.size)}</span>
          </>
        );
        return (
          <Fold
            key={name}
            class="card"
            summary={summary}
            startOpen={isJson(part) && part.size <= OPEN_BYTES && index < OPEN_PARTS}
          >
            {() => (
              <>
                <PartValue contents={contents} name={name} part={part} />
                <div class="card-foot">
                  <span class="muted">{part.contentType}</span>
                  <Download label="Download" file={name} open={() => contents.stream(name, { sha256: part.sha256 })} />
                </div>
              </>
            )}
          </Fold>
        );
      })}
    </div>
  );
}
