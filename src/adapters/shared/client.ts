import { checkOptions } from "../../client/base/options.js";
import { CLIENT_OPTIONS } from "../../client/cairn.js";
import { Cairn, type CairnOptions, isCairnError } from "../../client/index.js";
import { isMissingSubSession } from "../../client/routes/missing-sub-session.js";

export const JSON_LINES = "application/x-ndjson";

/** The options of an adapter's deletes. A framework deletes in order to erase, so a pin must not hold anything back. */
export const ERASE = { force: true };

/** The frameworks give up after one failed write, so adapters retry for longer than the SDK does: up to about 45 s. */
const RETRIES = 9;

/** Makes an adapter's client. Any option that is neither the client's nor among the adapter's `own` is refused. */
export function connect<Options extends CairnOptions>(
  caller: string,
  options: Options,
  own: readonly (keyof Options & string)[],
): Cairn {
  checkOptions(caller, options, [...own, ...CLIENT_OPTIONS]);
  const forClient: CairnOptions = Object.fromEntries(CLIENT_OPTIONS.map((name) => [name, options[name]]));
  return new Cairn({ ...forClient, retries: options.retries ?? RETRIES });
}

/** The client's default session, or undefined if neither `CAIRN_SESSION` nor the token names one. */
export async function defaultSessionIfAny(cairn: Cairn): Promise<string | undefined> {
  try {
    return await cairn.defaultSession();
  } catch (error) {
    if (isCairnError(error, "BAD_REQUEST") && error.requestId === undefined) return undefined;
    throw error;
  }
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
