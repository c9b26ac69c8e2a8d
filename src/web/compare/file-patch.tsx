import { structuredPatch } from "diff";
import type { VNode } from "preact";
import type { WorkspaceChange, WorkspaceFile } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import type { Contents } from "../data/contents.js";
import { MAX_FILE_BYTES, readText } from "../data/workspace.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { Patch } from "./patch.js";

const MAX_EDITS = 3000;

interface FilePatchProps {
  from: Contents;
  to: Contents;
  volume: string;
  change: WorkspaceChange;
}

/** The patch's lines, or a sentence that stands in for them. */
async function patchOf({ from, to, volume, change }: FilePatchProps, signal: AbortSignal): Promise<string[] | string> {
  const { before, after } = change;
  const sizes = `${formatBytes(before?.size ?? 0)} before, ${formatBytes(after?.size ?? 0)} after`;
  if (before && after && before.sha256 === after.sha256)
    return `Its mode changed from ${before.mode.toString(8)} to ${after.mode.toString(8)}.`;
  if (Math.max(before?.size ?? 0, after?.size ?? 0) > MAX_FILE_BYTES) return `Too large to compare here: ${sizes}.`;
  const read = async (contents: Contents, file?: WorkspaceFile): Promise<string | undefined> =>
    file ? readText(contents, volume, file, signal) : "";
  const [old, text] = await Promise.all([read(from, before), read(to, after)]);
  if (old === undefined || text === undefined) return `A binary file: ${sizes}.`;
  const patch = structuredPatch("", "", old, text, "", "", { context: 3, maxEditLength: MAX_EDITS });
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
