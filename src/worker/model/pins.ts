import { ApiError, quote } from "../../protocol/errors.js";
import { guard } from "../platform/guards.js";
import { type Sql, sql } from "../platform/sql.js";
import { isLive, WITH_POLICY } from "./expiry.js";
import { PINNED } from "./roles.js";

/* A pin holds against every delete that is not forced. One that the owner's ceiling has expired holds nothing. */

const PINS_LISTED = 20;
const PINS_IN_MESSAGE = 3;

export interface Pin {
  id: string;
  session: string;
  sequence: number;
}

/**
 * The first few live, pinned checkpoints in the sessions that a query for ids gives. The index by age keeps pins
 * apart (`ageing = 2`), so this reads none of the other checkpoints.
 */
export function pinsIn(now: number, sessions: Sql): Sql<Pin> {
  return sql`SELECT c.id, s.name AS session, c.sequence FROM (${sessions}) deleted
    CROSS JOIN checkpoints c INDEXED BY checkpoints_by_age ON c.session = deleted.id AND c.ageing = 2 ${WITH_POLICY}
    WHERE c.pinned = ${PINNED} AND ${isLive(now)} LIMIT ${PINS_LISTED + 1}`;
}

/** Aborts a delete's batch if a checkpoint in these sessions was pinned since the delete looked. */
export function guardNoPins(now: number, sessions: Sql): Sql {
  return guard("nothing-pinned", sql`NOT EXISTS (${pinsIn(now, sessions)})`);
}

/** Throws `PINNED`, naming the checkpoints, unless there are none. */
export function requireNoPins(pins: Pin[]): void {
  if (pins.length === 0) return;
  const names = pins.slice(0, PINS_IN_MESSAGE).map((pin) => `#${pin.sequence} of ${quote(pin.session)} (${pin.id})`);
  const others = pins.length > PINS_IN_MESSAGE ? " and others" : "";
  const subject = pins.length === 1 ? `Checkpoint ${names[0]} is` : `Checkpoints ${names.join(", ")}${others} are`;
  throw new ApiError("PINNED", `${subject} pinned, so nothing was deleted`, {
    hint: "Unpin first, or force the delete: ?force=true over HTTP, { force: true } in the SDK, --force in the CLI.",
    details: { pinned: pins.slice(0, PINS_LISTED), more: pins.length > PINS_LISTED },
  });
}
