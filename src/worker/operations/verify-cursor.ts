import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { Count } from "../../protocol/values.js";

const Flag = z.literal([0, 1]).transform(Boolean);
const Fields = z.tuple([Count, Count, Count, Count, Flag, Count, Flag, Flag]);

/**
 * How far a check has got. It goes through logs in order of id, and through each log in stretches of addresses. For
 * each stretch it goes through the log's revisions, and for unreadable revisions through their holders: the parts and
 * attachments that use them.
 */
export interface Place {
  /** The id of the log being checked. If no log has this id, the check goes on with the next. */
  log: number;
  from: number;
  /** The end of the stretch that starts at `from`, or 0 if its blocks have not been looked at yet. */
  to: number;
  /** The last revision that has been judged against this stretch. */
  revision: number;
  suspect: boolean;
  /** How many holders of the next unreadable revisions have been reported already. */
  named: number;
  /** Whether every byte before `from` has been read and found sound. */
  sound: boolean;
  /** True in the last pass over a log that is sound so far, which compares its revisions with their SHA-256. */
  hashing: boolean;
}

export function startOf(log: number): Place {
  return { log, from: 0, to: 0, revision: 0, suspect: false, named: 0, sound: true, hashing: false };
}

export function encodePlace({ log, from, to, revision, suspect, named, sound, hashing }: Place): string {
  return Buffer.from([log, from, to, revision, suspect, named, sound, hashing].map(Number).join(":")).toString(
    "base64url",
  );
}

export function decodePlace(cursor: string): Place {
  const { data } = Fields.safeParse(Buffer.from(cursor, "base64url").toString().split(":").map(Number));
  if (!data) throw new ApiError("BAD_REQUEST", 'The field "cursor" is not a nextCursor of this route');
  const [log, from, to, revision, suspect, named, sound, hashing] = data;
  return { log, from, to, revision, suspect, named, sound, hashing };
}
