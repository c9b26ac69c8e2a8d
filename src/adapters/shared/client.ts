import { Cairn, type CairnOptions, isCairnError } from "../../client/index.js";
import { isMissingSubSession } from "../../client/routes/missing-sub-session.js";

export const JSON_LINES = "application/x-ndjson";

/** The frameworks give up after one failed write, so adapters retry for longer than the SDK does: up to about 45 s. */
const RETRIES = 9;

export function connect(options: CairnOptions): Cairn {
  return new Cairn({ ...options, retries: options.retries ?? RETRIES });
}

/**
 * The result of a request about one session, or undefined if the session or checkpoint does not exist. Set `limited` if
 * the token may be limited to a parent session, because a missing sub-session is then answered with `FORBIDDEN`.
 */
export async function unlessMissing<Result>(
  request: Promise<Result>,
  where: { cairn: Cairn; session: string; limited: boolean },
): Promise<Result | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isCairnError(error, "NOT_FOUND")) return undefined;
    if (where.limited && (await isMissingSubSession(error, where.cairn.sessions, where.session))) return undefined;
    throw error;
  }
}
