import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { Count } from "../../protocol/values.js";

const Flag = z.literal([0, 1]).transform(Boolean);
const Fields = z.tuple([Count, Count, Count, Count, Flag, Count, Flag]);

/** Where a check is: in a log, in a stretch of its addresses, among its revisions, and among their holders. */
export interface Place {
  /** The log under way, or if none has this id, the next. */
  log: number;
  from: number;
  /** The stretch's end, or 0 if it has yet to be surveyed. */
  to: number;
  revision: number;
  suspect: boolean;
  /** How many holders of the next unreadable revisions have been named. */
  named: number;
  /** Whether every byte before `from` has been read and found sound. */
  sound: boolean;
}

export function startOf(log: number): Place {
  return { log, from: 0, to: 0, revision: 0, suspect: false, named: 0, sound: true };
}

export function encodePlace({ log, from, to, revision, suspect, named, sound }: Place): string {
  return Buffer.from([log, from, to, revision, suspect, named, sound].map(Number).join(":")).toString("base64url");
}

export function decodePlace(cursor: string): Place {
  const { data } = Fields.safeParse(Buffer.from(cursor, "base64url").toString().split(":").map(Number));
  if (!data) throw new ApiError("BAD_REQUEST", 'The field "cursor" is not a nextCursor of this route');
  const [log, from, to, revision, suspect, named, sound] = data;
  return { log, from, to, revision, suspect, named, sound };
}
