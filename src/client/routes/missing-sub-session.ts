import { isCairnError } from "../base/errors.js";
import type { RequestOptions } from "../transport/http.js";
import type { Sessions } from "./sessions.js";

/**
 * Whether `error` only means that a sub-session has yet to be made. A limited token is refused any name that is not
 * below its session, existing or not, so what tells the two apart is whether it can list the name.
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
