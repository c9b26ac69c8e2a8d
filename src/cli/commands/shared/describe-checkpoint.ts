import type { Checkpoint } from "../../../client/index.js";
import { formatBytes, formatExpiry, formatTime, table } from "../../base/text.js";
import { fieldLines, objectText } from "./lists.js";

/** A checkpoint's fields, parts and volumes. */
export function describeFully(checkpoint: Checkpoint): string[] {
  const { id, name, session, sequence, namespace, key, parent, expiresAt } = checkpoint;
  const parts = Object.entries(checkpoint.parts).map(([name, part]) => [
    name,
    formatBytes(part.size),
    part.contentType,
  ]);
  const volumes = checkpoint.volumes.map(({ name, mountPath, snapshot, remote }) =>
    [name, mountPath, snapshot?.branch, snapshot?.commitId, remote].map((cell) => cell ?? "-"),
  );
  return [
    ...fieldLines({
      id,
      name,
      session,
      sequence,
      namespace,
      key,
      parent,
      created: formatTime(checkpoint.createdAt),
      expires: formatExpiry(expiresAt),
      pinned: checkpoint.pinned && "yes",
      tags: checkpoint.tags.join(", "),
      notes: checkpoint.notes,
      step: checkpoint.step,
      trace: checkpoint.traceId,
      "state version": checkpoint.stateVersion,
      message: checkpoint.messageId,
      restores: checkpoint.restoreCount || null,
      metadata: objectText(checkpoint.metadata),
      vars: objectText(checkpoint.vars),
    }),
    ...(parts.length > 0 ? ["", ...table([["PART", "SIZE", "TYPE"], ...parts])] : []),
    ...(volumes.length > 0 ? ["", ...table([["VOLUME", "PATH", "BRANCH", "COMMIT", "REMOTE"], ...volumes])] : []),
  ];
}
