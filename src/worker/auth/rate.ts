import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../platform/bytes.js";
import { type Context, logFailure } from "../platform/context.js";

/** The binding's period, which it does not tell. */
const PERIOD_SECONDS = 10;

/**
 * Counts a request against its credential, before D1 is asked. The key is the hash of the whole secret, not the
 * owner that it claims or an address, so only a holder of the secret can use up its limit.
 */
export async function requireRate(context: Context, secret: string): Promise<void> {
  // A limiter that fails must not stop saves.
  const outcome = await context.env.RATE_LIMIT?.limit({ key: sha256(secret) }).catch((error) =>
    logFailure(context, "rate limit", error),
  );
  if (outcome?.success !== false) return;
  throw new ApiError("RATE_LIMITED", `This token has passed its limit of requests in ${PERIOD_SECONDS} seconds`, {
    hint: "Wait, and try again. Each token has a limit of its own.",
    details: { retryAfterSeconds: PERIOD_SECONDS },
  });
}
