import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { count, legible, oneLine } from "../format.js";
import { isFields } from "../json.js";
import { Icon } from "../ui/icon.js";

export function titleOf({ name, step }: Pick<Checkpoint, "name" | "step">): string {
  return legible(oneLine(name ?? "")) || (step === null ? "Checkpoint" : `Step ${step}`);
}

/** How many errors the saver reported in its metadata: a number, a list, or counts by source, as the hooks give. */
function errorCount({ errors, error }: Checkpoint["metadata"]): number {
  if (Array.isArray(errors)) return errors.length;
  const counts = isFields(errors) ? Object.values(errors) : [errors ?? error];
  return counts.reduce<number>(
    (sum, amount) => sum + (typeof amount === "number" ? amount : Number(Boolean(amount))),
    0,
  );
}

interface MarksProps {
  checkpoint: Pick<Checkpoint, "tags"> & Partial<Checkpoint>;
  isHead?: boolean;
}

export function Marks({ checkpoint: { metadata = {}, pinned, tags, namespace }, isHead }: MarksProps): VNode {
  const errors = errorCount(metadata);
  return (
    <>
      {isHead && <span class="badge head">head</span>}
      {errors > 0 && <span class="badge bad">{count(errors, "error")}</span>}
      {pinned && (
        <span class="pinned" title="Pinned">
          <Icon name="pin" />
          <span class="visually-hidden">pinned</span>
        </span>
      )}
      {namespace && <span class="badge tag">{legible(oneLine(namespace, 24))}</span>}
      {tags.map((tag) => (
        <span key={tag} class="badge tag">
          {legible(oneLine(tag, 40))}
        </span>
      ))}
    </>
  );
}
