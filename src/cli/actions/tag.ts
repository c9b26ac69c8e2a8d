import type { Checkpoint } from "../../client/index.js";
import { CliError } from "../base/errors.js";
import type { ActionContext } from "./context.js";
import { type RedactOption, redactValue } from "./redaction.js";

export interface TagOptions extends RedactOption {
  remove?: boolean;
  name?: string;
  notes?: string;
}

/** Adds or removes the `given` tags, and sets the name and the notes. An empty name or text clears it. */
export async function tagCheckpoint(
  context: ActionContext,
  ref: string,
  given: string[],
  options: TagOptions,
): Promise<Checkpoint> {
  const { remove, name, notes } = options;
  if (given.length === 0 && name === undefined && notes === undefined) {
    throw new CliError("USAGE", "There is nothing to change", "Give a tag, --name or --notes.");
  }
  const before = await context.resolve(ref, { exact: remove || name !== undefined || notes !== undefined });
  const tags = remove ? before.tags.filter((tag) => !given.includes(tag)) : [...before.tags, ...given];
  const update = redactValue(context.reporter, options, {
    tags: given.length > 0 ? [...new Set(tags)] : undefined,
    name: name === "" ? null : name,
    notes: notes === "" ? null : notes,
  });
  return (await context.client()).checkpoints.update(before.id, update);
}
