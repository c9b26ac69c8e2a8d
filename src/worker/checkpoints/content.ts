import { ApiError, quote } from "../../protocol/errors.js";
import type { Gate } from "../auth/gate.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { LINEAGE } from "../sessions/find.js";
import { readSlices } from "../storage/read.js";
import { keyOf } from "../storage/revisions.js";
import { ATTACHMENT_JSON, ATTACHMENTS_OF, type Held, PART_JSON, PARTS_OF, WITH_REVISION } from "./holds.js";
import { liveFrom, visibleCheckpoint } from "./rows.js";

/** A part or an attachment, ready to be streamed. */
export interface Content {
  size: number;
  contentType: string;
  etag: string;
  read(start: number, length: number): AsyncGenerator<Uint8Array, void>;
}

export function contentOf(context: Context, owner: number, held: Held): Content {
  const { size, contentType, log, revision } = held;
  return {
    size,
    contentType,
    // A hash that a client claimed could be shared by different bytes.
    etag: held.hashed ? held.sha256 : sha256(keyOf(held)).slice(0, 32),
    read: (start, length) => readSlices(context, owner, [{ log, revision, start, length }]),
  };
}

export async function openContent(
  context: Context,
  gate: Gate,
  id: string,
  kind: "part" | "attachment",
  name: string,
): Promise<Content> {
  const held =
    kind === "part"
      ? sql`SELECT ${PART_JSON} FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF}`
      : sql`SELECT ${ATTACHMENT_JSON} FROM attachments p ${WITH_REVISION} WHERE ${ATTACHMENTS_OF}`;
  const { access, rows } = await gate.read({
    found: sql<{
      lineage: string;
      held: string | null;
    }>`SELECT ${LINEAGE} AS lineage, (${held} AND p.name = ${name}) AS held
      ${liveFrom(context.now(), gate.owner, sql`c.id = ${id}`)}`,
  });
  const found = visibleCheckpoint(access, id, rows.found[0]);
  if (found.held === null) throw new ApiError("NOT_FOUND", `The checkpoint ${id} has no ${kind} ${quote(name)}`);
  return contentOf(context, access.owner, JSON.parse(found.held));
}
