import { structuredPatch } from "diff";
import type { VNode } from "preact";
import type { WorkspaceChange, WorkspaceFile } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import type { CheckpointContents } from "../data/contents.js";
import { MAX_FILE_BYTES, readFileText } from "../data/workspace.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { Patch } from "./patch.js";

const MAX_EDITS = 3000;

interface FilePatchProps {
  from: CheckpointContents;
  to: CheckpointContents;
  volume: string;
  change: WorkspaceChange;
}

/** Makes the lines of a file's patch. If there is no patch to show, it returns a sentence that says why. */
async function patchOf({ from, to, volume, change }: FilePatchProps, signal: AbortSignal): Promise<string[] | string> {
  const { before, after } = change;
  const sizes = `${formatBytes(before?.size ?? 0)} before, ${formatBytes(after?.size ?? 0)} after`;
  if (before && after && before.sha256 === after.sha256)
    return `Its mode changed from ${before.mode.toString(8)} to ${after.mode.toString(8)}.`;
  if (Math.max(before?.size ?? 0, after?.size ?? 0) > MAX_FILE_BYTES) return `Too large to compare here: ${sizes}.`;
  const read = async (contents: CheckpointContents, file?: WorkspaceFile): Promise<string | undefined> =>
    file ? readFileText(contents, volume, file, signal) : "";
  const [textBefore, textAfter] = await Promise.all([read(from, before), read(to, after)]);
  if (textBefore === undefined || textAfter === undefined) return `A binary file: ${sizes}.`;
  const patch = structuredPatch("", "", textBefore, textAfter, "", "", { context: 3, maxEditLength: MAX_EDITS });
  if (!patch) return `More than ${MAX_EDITS.toLocaleString("en")} lines differ: ${sizes}.`;
  if (patch.hunks.length === 0) return "An empty file.";
  return patch.hunks.flatMap((hunk) => [`@@ line ${hunk.newStart}`, ...hunk.lines]);
}

export function FilePatch(props: FilePatchProps): VNode {
  const key = JSON.stringify([props.from.key, props.to.key, props.volume, props.change.path]);
  const load = useLoad(key, (signal) => patchOf(props, signal));
  return (
    <Loaded load={load} what="the changes">
      {(patch) => (typeof patch === "string" ? <p class="muted">{patch}</p> : <Patch lines={patch} />)}
    </Loaded>
  );
}
