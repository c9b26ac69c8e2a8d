import type { VNode } from "preact";
import type { PartDiff } from "../../client/index.js";
import { HEADER, isLangGraphCheckpoint, MSGPACK_TYPE } from "../../formats/langgraph/parts.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { isJsonType } from "../../formats/text/content-type.js";
import { decodeText } from "../data/text.js";
import { MAX_FILE_BYTES } from "../data/workspace.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { Loaded } from "../ui/load-states.js";
import { Patch } from "../ui/patch.js";
import { TextChanges } from "../ui/text-changes.js";
import { ChannelChanges, LineChanges } from "./entry-changes.js";
import type { Sides } from "./sides.js";
import { ValueChanges } from "./value-changes.js";

type PartProps = Sides & { part: PartDiff };

/** Compares a small part here, as text. That shows what the server's diff passes over: encodings, line ends, spacing. */
function PartAsText({ part: { name, before, after }, from, to }: PartProps): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key, name]), async (signal) => {
    const [old, current] = await Promise.all([
      before && from.contents.read(name, { signal }).then((bytes) => decodeText(bytes)),
      after && to.contents.read(name, { signal }).then((bytes) => decodeText(bytes)),
    ]);
    const isBinary = (before && !old) || (after && !current);
    return isBinary ? <p class="muted">Binary data.</p> : <TextChanges before={old} after={current} />;
  });
  return (
    <Loaded load={load} what="the changes">
      {(described) => described}
    </Loaded>
  );
}

/** For a part in which the server's diff lists no change. */
function UnlistedChange(props: PartProps): VNode | null {
  const { before, after, format, notUtf8, cut } = props.part;
  if (cut) return null;
  if (format === "binary" && !notUtf8) return <p class="muted">Binary data.</p>;
  if (format === undefined) {
    const sameBytes = before && after && before.size === after.size && before.contentType !== after.contentType;
    return sameBytes ? null : <p class="muted">Open the checkpoint to read it.</p>;
  }
  const isSmall =
    Math.max(before?.size ?? 0, after?.size ?? 0) <= MAX_FILE_BYTES && after?.contentType !== MSGPACK_TYPE;
  const kind = notUtf8
    ? "It is not UTF-8 text."
    : before &&
      after &&
      "Its values are equal. Only spacing, line ends, a byte-order mark or the order of keys differs.";
  return (
    <>
      {kind && <p class="muted">{kind}</p>}
      {isSmall && <PartAsText {...props} />}
    </>
  );
}

function ServerDiff(props: PartProps): VNode {
  const { name, changes, entries, patch, patchOffset, shortened, cut } = props.part;
  return (
    <>
      {changes?.length ? (
        <ValueChanges changes={changes} />
      ) : entries?.length ? (
        <LineChanges {...props} name={name} changes={entries} />
      ) : patch ? (
        <Patch lines={patch.replace(/\n$/, "").split("\n")} />
      ) : (
        <UnlistedChange {...props} />
      )}
      {Boolean(patchOffset) && (
        <p class="muted small">Lines are counted from byte {patchOffset?.toLocaleString("en")}.</p>
      )}
      {shortened && <p class="muted small">A long line is shown only around its first difference.</p>}
      {cut && <p class="cut">{cut}</p>}
    </>
  );
}

export function PartChanges(props: PartProps): VNode {
  const { name, change, before, after } = props.part;
  const isChannel = isLangGraphCheckpoint(props.to.contents);
  const mayBeMessages = isChannel && [before, after].some((side) => side && !isJsonType(side.contentType));
  const summary = (
    <>
      <span class="card-title">{printable(name)}</span>
      <span class={`badge ${change}`}>{change === "unknown" ? "not compared" : change}</span>
      <span class="muted end">
        {[before, after].flatMap((side) => (side ? formatBytes(side.size) : [])).join(" → ")}
      </span>
    </>
  );
  return (
    <Collapsible class="card" summary={summary} startOpen={name !== HEADER}>
      {() =>
        mayBeMessages ? (
          <ChannelChanges {...props} name={name} otherwise={<ServerDiff {...props} />} />
        ) : (
          <>
            {before && after && before.contentType !== after.contentType && (
              <p class="muted">{printable(`Its type changed from ${before.contentType} to ${after.contentType}.`)}</p>
            )}
            <ServerDiff {...props} />
          </>
        )
      }
    </Collapsible>
  );
}
