import type { VNode } from "preact";
import { formatBytes } from "../../formats/text/byte-size.js";
import type { SavedChange } from "../../formats/workspace/compare.js";
import type { CheckpointContents } from "../data/contents.js";
import { describeReason, MAX_FILE_BYTES, readFileText } from "../data/workspace.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { TextChanges } from "../ui/text-changes.js";

interface FilePatchProps {
  from: CheckpointContents;
  to: CheckpointContents;
  volume: string;
  change: SavedChange;
}

async function describeChange({ from, to, volume, change }: FilePatchProps, signal: AbortSignal): Promise<VNode> {
  const { before, after, reason } = change;
  const say = (sentence: string): VNode => <p class="muted">{sentence}</p>;
  const sizes = `${formatBytes(before?.size ?? 0)} before, ${formatBytes(after?.size ?? 0)} after`;
  if (reason) {
    const side = after ? "earlier" : "later";
    return say(`The ${side} checkpoint left it out, because ${describeReason(reason)}. What it held there is unknown.`);
  }
  const mode =
    before &&
    after &&
    before.mode !== after.mode &&
    say(`Its mode changed from ${before.mode.toString(8)} to ${after.mode.toString(8)}.`);
  if (mode && before.sha256 === after.sha256) return mode;
  if (Math.max(before?.size ?? 0, after?.size ?? 0) > MAX_FILE_BYTES)
    return say(`Too large to compare here: ${sizes}.`);
  const [old, current] = await Promise.all([
    before && readFileText(from, volume, before, signal),
    after && readFileText(to, volume, after, signal),
  ]);
  const isBinary = (before && !old) || (after && !current);
  return (
    <>
      {mode}
      {isBinary ? say(`A binary file: ${sizes}.`) : <TextChanges before={old} after={current} />}
    </>
  );
}

export function FilePatch(props: FilePatchProps): VNode {
  const key = JSON.stringify([props.from.key, props.to.key, props.volume, props.change.path]);
  return (
    <Loaded load={useLoad(key, (signal) => describeChange(props, signal))} what="the changes">
      {(described) => described}
    </Loaded>
  );
}
