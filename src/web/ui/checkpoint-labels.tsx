import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { oneLine } from "../../formats/text/one-line.js";
import { errorCount } from "../data/reported-errors.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { Icon } from "./icon.js";

export function titleOf({ name, step }: Pick<Checkpoint, "name" | "step">): string {
  return printable(oneLine(name ?? "")) || (step === null ? "Checkpoint" : `Step ${step}`);
}

interface CheckpointBadgesProps {
  checkpoint: Pick<Checkpoint, "tags"> & Partial<Checkpoint>;
  isHead?: boolean;
}

/** The badges beside a checkpoint's title: whether it is the head, and its errors, pin, namespace and tags. */
export function CheckpointBadges({
  checkpoint: { metadata = {}, pinned, tags, namespace },
  isHead,
}: CheckpointBadgesProps): VNode {
  const errors = errorCount(metadata);
  return (
    <>
      {isHead && <span class="badge head">head</span>}
      {errors > 0 && <span class="badge bad">{formatCount(errors, "error")}</span>}
      {pinned && (
        <span class="pinned" title="Pinned">
          <Icon name="pin" />
          <span class="visually-hidden">pinned</span>
        </span>
      )}
      {namespace && <span class="badge tag">{printable(oneLine(namespace, 24))}</span>}
      {tags.map((tag) => (
        <span key={tag} class="badge tag">
          {printable(oneLine(tag, 40))}
        </span>
      ))}
    </>
  );
}
