import type { ComponentChildren, VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { printable } from "../lib/printable.js";
import { formatTime } from "../lib/times.js";
import { JsonTree } from "../ui/json-tree.js";

function treeUnlessEmpty(value: object | undefined): ComponentChildren {
  return value && Object.keys(value).length > 0 ? <JsonTree value={value} /> : undefined;
}

/** Lists a checkpoint's fields. Empty ones are left out, as are those that a share does not reveal. */
export function DetailsTab({ checkpoint }: { checkpoint: Partial<Checkpoint> }): VNode {
  const { createdAt, expiresAt, size } = checkpoint;
  // A share gives an empty `mountPath` in place of the sender's.
  const volumes = checkpoint.volumes?.map(({ mountPath, ...volume }) =>
    mountPath ? { ...volume, mountPath } : volume,
  );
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
    ["Metadata", treeUnlessEmpty(checkpoint.metadata)],
    ["Vars", treeUnlessEmpty(checkpoint.vars)],
    ["Volumes", treeUnlessEmpty(volumes)],
  ];
  return (
    <dl class="details">
      {fields
        .filter(([, value]) => (value ?? "") !== "")
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{typeof value === "string" ? printable(value) : value}</dd>
          </div>
        ))}
    </dl>
  );
}
