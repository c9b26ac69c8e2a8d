import { useRef } from "preact/hooks";
import type { IdempotentOptions } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";

const RETRIES = 2;
const NO_ANSWER =
  "The server's answer did not arrive, so this may or may not have been done. Try again to find out: it will not be done twice.";

/** Sends a write. `request` is all that tells it from another write. */
export type Write = <Result>(
  request: unknown,
  send: (options: IdempotentOptions) => Promise<Result>,
) => Promise<Result>;

/**
 * Sends writes so that a lost answer never passes for a failure. The write's idempotency key is then kept, and the same
 * request goes under it again, which gives the outcome of the first.
 */
export function useWrite(): Write {
  const unanswered = useRef(new Map<string, string>()).current;
  return async (request, send) => {
    const identity = JSON.stringify(request);
    const idempotencyKey = unanswered.get(identity) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    unanswered.delete(identity);
    try {
      return await send({ idempotencyKey, retries: RETRIES });
    } catch (error) {
      // With 429 and 507 the server has said that it did nothing.
      if (!isTransient(error) || error.status === 429 || error.code === "STORAGE_FULL") throw error;
      unanswered.set(identity, idempotencyKey);
      throw new Error(NO_ANSWER, { cause: error });
    }
  };
}
