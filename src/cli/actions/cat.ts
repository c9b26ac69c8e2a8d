import type { Checkpoint } from "../../client/index.js";
import { workspaceVolumes } from "../../formats/workspace/parts.js";
import { quote } from "../../protocol/errors.js";
import { CliError } from "../base/errors.js";
import { streamWorkspaceFile } from "../workspace/stored/volume.js";
import type { ActionContext } from "./context.js";

export interface CatOptions {
  /** Take the name as the path of a workspace's file, even if a part has that name. */
  file?: boolean;
  volume?: string;
}

export interface OpenedContent {
  checkpoint: Checkpoint;
  name: string;
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/**
 * Streams the part, or else the workspace's file, that is called `given`. Without a name, the checkpoint's only part.
 */
export async function openContent(
  context: ActionContext,
  ref: string,
  given: string | undefined,
  { file, volume }: CatOptions,
): Promise<OpenedContent> {
  const cairn = await context.client();
  const checkpoint = await context.resolve(ref);
  const names = Object.keys(checkpoint.parts);
  const hint = names.length > 0 ? `Its parts are ${names.map(quote).join(", ")}.` : "It has no parts.";
  const name = given ?? (names.length === 1 ? names[0] : undefined);
  if (name === undefined) throw new CliError("USAGE", "Name the part or file to print", hint);
  const asFile = file || volume !== undefined;
  const isPart = !asFile && names.includes(name);
  if (!isPart && !asFile && workspaceVolumes(checkpoint).length === 0) {
    throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no part ${quote(name)}`, hint);
  }
  const chunks = isPart
    ? await cairn.checkpoints.streamPart(checkpoint.id, name, { sha256: checkpoint.parts[name]?.sha256 })
    : await streamWorkspaceFile(cairn, checkpoint, name, volume);
  return { checkpoint, name, chunks };
}
