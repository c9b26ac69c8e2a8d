import type { Lease, LeaseRequest } from "../../protocol/checkpoints.js";
import { ApiError } from "../../protocol/errors.js";
import type { Access } from "../auth/access.js";
import { findCheckpoint } from "../auth/visible.js";
import { IS_HEAD } from "../model/roles.js";
import type { Context } from "../platform/context.js";
import { isoTime, SECOND } from "../platform/platform.js";
import { named, sql } from "../platform/sql.js";

/*
 * `expectedHead` stops the second of two runs only when it saves, by when it has acted. A lease lets a run find out
 * before it acts. It is advice: no other request checks it. It ends by itself, so a run that dies blocks nobody for long.
 */

/** What `checkpoints.lease` holds. `holder` is null once the lease has been ended. */
interface StoredLease {
  holder: string | null;
  until: number;
  version: number;
}

/** Takes, extends or ends the lease of a head. One statement checks and writes, so of two callers only one gets it. */
export async function leaseCheckpoint(
  context: Context,
  access: Access,
  id: string,
  { holder, seconds, version = 0 }: LeaseRequest,
): Promise<Lease> {
  await findCheckpoint(context, access, id);
  const now = context.now();
  const ends = seconds === 0;
  const storedVersion = sql`coalesce(c.lease ->> 'version', 0)`;
  const isOwn = sql`c.lease ->> 'holder' IS ${holder}`;
  const isFree = sql`coalesce(c.lease ->> 'until', 0) <= ${now} AND ${storedVersion} = ${version}`;
  const update = sql`UPDATE checkpoints AS c
    SET lease = json_object('holder', ${ends ? null : holder}, 'until', ${now + seconds * SECOND},
      'version', ${storedVersion} + (${ends} OR NOT ${isOwn}))
    WHERE c.id = ${id} AND ${ends ? isOwn : sql`${IS_HEAD} AND (${isOwn} OR (${isFree}))`}`;
  const { after } = await context.db.writeRepeatable([named("lease-checkpoint", update)], {
    after: sql<{
      lease: string | null;
      is_head: number;
    }>`SELECT c.lease, ${IS_HEAD} AS is_head FROM checkpoints c WHERE c.id = ${id}`,
  });
  const lease: StoredLease = JSON.parse(after[0]?.lease ?? "null") ?? { holder: null, until: now, version: 0 };
  const expiresAt = isoTime(lease.until);
  if (ends || (after[0]?.is_head && lease.holder === holder)) return { version: lease.version, expiresAt };
  if (after[0]?.is_head && lease.until > now) {
    throw new ApiError("HEAD_MOVED", `Another run has a lease on the checkpoint ${id} until ${expiresAt}`, {
      hint: "Read the head again when that run has ended.",
      details: { head: id, leasedUntil: expiresAt },
    });
  }
  throw new ApiError("HEAD_MOVED", `Another run has gone on from the checkpoint ${id} since it was read`, {
    hint: "Read the head again.",
  });
}
