import { isCairnError } from "../base/errors.js";
import type { RequestOptions } from "../transport/http.js";
import type { Sessions } from "./sessions.js";

/**
 * Whether `error` only means that a sub-session does not exist yet.
 *
 * A token that is limited to a session gets `FORBIDDEN` for every name that is not among its sub-sessions, and that
 * includes a sub-session that has not been created. A list shows only the sessions that the token can reach. So if the
 * name is listed, the refusal had another cause, such as a missing scope.
 */
export async function isMissingSubSession(
  error: unknown,
  sessions: Sessions,
  session: string,
  options?: RequestOptions,
): Promise<boolean> {
  if (!isCairnError(error, "FORBIDDEN")) return false;
  for await (const { id } of sessions.list({ prefix: session }, options)) if (id === session) return false;
  return true;
}
