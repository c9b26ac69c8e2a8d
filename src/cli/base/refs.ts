import type { Cairn, Checkpoint } from "../../client/index.js";
import { CliError, undefinedOn } from "./errors.js";

const ID_OR_PREFIX = /^[\w-]{1,64}$/;
const SHORT_ID_CHARACTERS = 12;

/** The start of an id, as tables show it. Commands accept it as a REF. */
export const shortId = (id: string): string => id.slice(0, SHORT_ID_CHARACTERS);

/** Names a checkpoint in a message, as `misty-ridge-42 (#7, ID)`. */
export function describeCheckpoint({ name, sequence, id }: Checkpoint): string {
  return name === null ? `#${sequence} (${id})` : `${name} (#${sequence}, ${id})`;
}

/**
 * Finds the checkpoint that a REF, as a user types it, names. With a session, it tries `latest`, a sequence number, and
 * the newest checkpoint of that name, in this order. Then it tries the REF as an id, or as the start of exactly one id.
 */
export async function resolveRef(cairn: Cairn, ref: string, session: string | undefined): Promise<Checkpoint> {
  if (ref === "") throw new CliError("USAGE", "The checkpoint's REF is empty");
  const sequence = /^#?(\d{1,15})$/.exec(ref)?.[1];
  const find = (query: object): Promise<Checkpoint[] | undefined> =>
    undefinedOn(cairn.checkpoints.list({ ...query, limit: 2 }).toArray(2), "NOT_FOUND");

  if (session !== undefined) {
    if (ref === "latest") return cairn.sessions.latest(session);
    const [numbered] = (sequence && (await find({ session, sequence: Number(sequence) }))) || [];
    const named = numbered ?? (await undefinedOn(cairn.checkpoints.list({ session, name: ref }).first(), "NOT_FOUND"));
    if (named) return named;
  }
  // A short number is not tried as the start of an id: if that sequence number was deleted, it could match another
  // checkpoint.
  if (ID_OR_PREFIX.test(ref) && !(sequence && ref.length < SHORT_ID_CHARACTERS)) {
    const [first, second] = (await find({ idPrefix: ref })) ?? [];
    if (first && second) {
      const hint = `Give more of it: it matches ${first.id} and ${second.id}, at least.`;
      throw new CliError("USAGE", `"${ref}" starts the id of more than one checkpoint`, hint);
    }
    if (first) return first;
  }
  if (session !== undefined) {
    throw new CliError("NOT_FOUND", `There is no checkpoint "${ref}" in session "${session}"`, "See `cairn list`.");
  }
  const hint = "A name, a sequence number or `latest` needs --session, or CAIRN_SESSION.";
  throw new CliError("NOT_FOUND", `There is no checkpoint with the id "${ref}"`, hint);
}
