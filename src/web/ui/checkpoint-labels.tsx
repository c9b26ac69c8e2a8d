import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { oneLine } from "../../formats/text/one-line.js";
import { errorCount } from "../data/reported-errors.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { Icon } from "./icon.js";

export function titleOf({ name, step }: Pick<Checkpoint, "name" | "step">): string {
  return legible(oneLine(name ?? "")) || (step === null ? "Checkpoint" : `Step ${step}`);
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
