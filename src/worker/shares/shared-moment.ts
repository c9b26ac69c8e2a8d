import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { findMoment } from "../checkpoints/moment.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import {
  ATTACHMENT_JSON,
  ATTACHMENTS_OF,
  PART_JSON,
  PARTS_OF,
  type StoredPart,
  WITH_REVISION,
} from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { sql } from "../platform/sql.js";

/*
 * The rest of a shared checkpoint's moment. A share records it when it is made, so that its reader sees nothing that
 * was saved or attached later.
 */

/** What `shares.moment` holds. */
interface RecordedMoment {
  /** The sequences of the moment's other checkpoints. */
  others: number[];
  attachments: { sequence: number; log: number; revision: number }[];
}

/** Some of what a share gives. The reader sees each under `prefix` and its name. */
export interface SharedGroup {
  prefix: string;
  parts: Map<string, StoredPart>;
}

/**
 * The value of `shares.moment`. To share less, people fork a checkpoint without some parts and share the fork. The rest of
 * the moment may still hold what they dropped, so a fork's first checkpoint is shared alone unless `wanted` is true.
 */
export async function recordMoment(context: Context, row: CheckpointRow, wanted?: boolean): Promise<string | null> {
  if (!row.role || wanted === false) return null;
  const isFork = sql`SELECT 1 FROM sessions WHERE id = ${row.session} AND fork_checkpoint IS NOT NULL`;
  if (!wanted && row.sequence === 1 && (await context.db.first(isFork))) return null;
  const moment = await findMoment(context, row);
  if (!moment) return null;
  const held = sql`FROM (${jsonRows(["id"], moment.members)}) member CROSS JOIN checkpoints c ON c.id = member.id`;
  const limit = LIMITS.sharedParts;
  const { parts, attachments } = await context.db.read({
    parts: sql<{ count: number }>`SELECT count(*) AS count ${held} CROSS JOIN parts p ON ${PARTS_OF}`,
    attachments: sql<RecordedMoment["attachments"][number]>`SELECT c.sequence, p.log, p.revision ${held}
      CROSS JOIN attachments p ON ${ATTACHMENTS_OF} WHERE ${moment.stands} LIMIT ${limit + 1}`,
  });
  if ((parts[0]?.count ?? 0) + attachments.length > limit) {
    throw new ApiError(
      "TOO_LARGE",
      `The moment has more than the limit of ${limit} parts and attachments for a share`,
      {
        hint: "Share the checkpoint alone, with moment: false.",
      },
    );
  }
  const others = moment.members.map(({ sequence }) => sequence).filter((sequence) => sequence !== row.sequence);
  return JSON.stringify({ others, attachments } satisfies RecordedMoment);
}

/** What is still stored of a recorded moment. */
export async function readMoment(context: Context, session: number, recorded: string | null): Promise<SharedGroup[]> {
  if (recorded === null) return [];
  const { others, attachments } = JSON.parse(recorded) as RecordedMoment;
  const isLiveMember = sql`c.session = ${session} AND ${isLive(context.now())}`;
  const rows = await context.db.all(sql<{ prefix: string; part: string }>`
    SELECT 'moment/' || c.sequence || '/parts/' AS prefix, ${PART_JSON} AS part
    FROM checkpoints c ${WITH_POLICY} CROSS JOIN parts p ON ${PARTS_OF} ${WITH_REVISION}
    WHERE c.sequence IN (${jsonList(others)}) AND ${isLiveMember}
    UNION ALL
    SELECT 'moment/' || c.sequence || '/attachments/', ${ATTACHMENT_JSON}
    FROM checkpoints c ${WITH_POLICY} CROSS JOIN attachments p ON ${ATTACHMENTS_OF} ${WITH_REVISION}
    WHERE c.sequence IN (${jsonList(attachments.map(({ sequence }) => sequence))}) AND ${isLiveMember}
      AND (c.sequence, +p.log, +p.revision) IN (${jsonRows(["sequence", "log", "revision"], attachments)})
    LIMIT ${LIMITS.sharedParts}`);
  return Array.from(
    Map.groupBy(rows, ({ prefix }) => prefix),
    ([prefix, ofGroup]) => {
      const parts = ofGroup.map(({ part }) => JSON.parse(part) as StoredPart);
      return { prefix, parts: new Map(parts.map((part) => [part.name, part])) };
    },
  );
}
