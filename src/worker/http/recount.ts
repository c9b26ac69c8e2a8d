import { hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { lostRoom, passesByteQuota } from "../auth/quota.js";
import { countRecords } from "../owners/count-records.js";
import { WriteConflict } from "../platform/database.js";
import type { RequestState } from "./request-state.js";
import type { Route } from "./route.js";

/**
 * Runs a handler so that it is not refused for records that have been deleted, which only a count subtracts. After a
 * refusal the records are counted, and the handler runs again. A streamed body can be read only once, so there the
 * count comes first, if the body might not fit.
 */
export async function withRecount<Result>(
  { body }: Route,
  { context, authenticator }: RequestState,
  handle: () => Promise<Result>,
): Promise<Result> {
  if (!authenticator) return handle();
  const recount = async (): Promise<void> => {
    await countRecords(context, authenticator.owner);
    await authenticator.read({});
  };
  if (body === "stream") {
    const { account } = await authenticator.access();
    if (account.record_bytes > 0 && passesByteQuota(account, LIMITS.uploadBytes)) await recount();
    return handle();
  }
  try {
    return await handle();
  } catch (error) {
    const isOverQuota = hasCode(error, "QUOTA_EXCEEDED") && error.extras.details?.unit === "bytes";
    if (!isOverQuota && !(error instanceof WriteConflict && lostRoom(context))) throw error;
    await recount();
    return handle();
  }
}
