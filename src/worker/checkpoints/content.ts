import { ApiError, quote } from "../../protocol/errors.js";
import type { Authenticator } from "../auth/authenticator.js";
import { visibleCheckpoint } from "../auth/visible.js";
import { fromLiveCheckpoints } from "../model/checkpoints.js";
import { LINEAGE } from "../model/sessions.js";
import {
  ATTACHMENT_JSON,
  ATTACHMENTS_OF,
  PART_JSON,
  PARTS_OF,
  type StoredPart,
  WITH_REVISION,
} from "../model/stored-parts.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { readSlices } from "../storage/read.js";
import { revisionKey } from "../storage/revisions.js";

/** A part or an attachment, ready to be streamed. */
export interface Content {
  size: number;
  contentType: string;
  etag: string;
  read(start: number, length: number): AsyncGenerator<Uint8Array, void>;
}

export function contentOf(context: Context, owner: number, part: StoredPart): Content {
  const { size, contentType, log, revision } = part;
  return {
    size,
    contentType,
    // A client could claim one hash for different bytes, so only a computed hash serves as the ETag.
    etag: part.hashed ? part.sha256 : sha256(revisionKey(part)).slice(0, 32),
    read: (start, length) => readSlices(context, owner, [{ log, revision, start, length }]),
  };
}

export async function openContent(
  context: Context,
  authenticator: Authenticator,
  id: string,
  kind: "part" | "attachment",
  name: string,
): Promise<Content> {
  const { owner, part } = await findContent(context, authenticator, id, kind, name);
  return contentOf(context, owner, part);
}

/** Checks the token, and finds a part or an attachment of a checkpoint that it may read. */
export async function findContent(
  context: Context,
  authenticator: Authenticator,
  id: string,
  kind: "part" | "attachment",
  name: string,
): Promise<{ owner: number; part: StoredPart }> {
  const part =
    kind === "part"
      ? sql`SELECT ${PART_JSON} FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF}`
      : sql`SELECT ${ATTACHMENT_JSON} FROM attachments p ${WITH_REVISION} WHERE ${ATTACHMENTS_OF}`;
  const { access, rows } = await authenticator.read({
    found: sql<{
      lineage: string;
      part: string | null;
    }>`SELECT ${LINEAGE} AS lineage, (${part} AND p.name = ${name}) AS part
      ${fromLiveCheckpoints(context.now(), authenticator.owner, sql`c.id = ${id}`)}`,
  });
  const found = visibleCheckpoint(access, id, rows.found[0]);
  if (found.part === null) throw new ApiError("NOT_FOUND", `The checkpoint ${id} has no ${kind} ${quote(name)}`);
  return { owner: access.owner, part: JSON.parse(found.part) };
}
