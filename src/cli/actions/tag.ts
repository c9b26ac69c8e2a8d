import type { Checkpoint } from "../../client/index.js";
import { CliError } from "../base/errors.js";
import type { ActionContext } from "./context.js";

export interface TagOptions {
  remove?: boolean;
  name?: string;
  notes?: string;
}

/** Adds or removes the `given` tags, and sets the name and the notes. An empty name or text clears it. */
export async function tagCheckpoint(
  context: ActionContext,
  ref: string,
  given: string[],
  { remove, name, notes }: TagOptions,
): Promise<Checkpoint> {
  if (given.length === 0 && name === undefined && notes === undefined) {
    throw new CliError("USAGE", "There is nothing to change", "Give a tag, --name or --notes.");
  }
  const before = await context.resolve(ref, { exact: remove || name !== undefined || notes !== undefined });
  const tags = remove ? before.tags.filter((tag) => !given.includes(tag)) : [...before.tags, ...given];
  return (await context.client()).checkpoints.update(before.id, {
    tags: given.length > 0 ? [...new Set(tags)] : undefined,
    name: name === "" ? null : name,
    notes: notes === "" ? null : notes,
  });
}
