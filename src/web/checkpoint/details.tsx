import type { ComponentChildren, VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { legible } from "../lib/printable.js";
import { formatTime } from "../lib/times.js";
import { JsonTree } from "../ui/json-tree.js";

function tree(value: object | undefined): ComponentChildren {
  return value && Object.keys(value).length > 0 ? <JsonTree value={value} /> : undefined;
}

/** A checkpoint's fields. A share gives only some of them. */
export function Details({ checkpoint }: { checkpoint: Partial<Checkpoint> }): VNode {
  const { createdAt, expiresAt, size } = checkpoint;
  const fields: [string, ComponentChildren][] = [
    ["Id", checkpoint.id],
    ["Name", checkpoint.name],
    ["Tags", checkpoint.tags?.join(", ")],
    ["Saved", createdAt && formatTime(createdAt)],
    ["Expires", expiresAt === null ? "Never" : expiresAt && formatTime(expiresAt)],
    ["Size", size === undefined ? undefined : formatBytes(size)],
    ["Step", checkpoint.step],
    ["Namespace", checkpoint.namespace],
    ["Key", checkpoint.key],
    ["Trace id", checkpoint.traceId],
    ["State version", checkpoint.stateVersion],
    ["Message id", checkpoint.messageId],
    ["Saved by token", checkpoint.createdBy],
    ["Times restored", checkpoint.restoreCount || undefined],
    ["Notes", checkpoint.notes],
    ["Metadata", tree(checkpoint.metadata)],
    ["Vars", tree(checkpoint.vars)],
    ["Volumes", tree(checkpoint.volumes)],
  ];
  return (
    <dl class="details">
      {fields
        .filter(([, value]) => (value ?? "") !== "")
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{typeof value === "string" ? legible(value) : value}</dd>
          </div>
        ))}
    </dl>
  );
}
