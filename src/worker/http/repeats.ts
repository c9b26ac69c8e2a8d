import { z } from "zod";
import { hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { bearerOf } from "../auth/credentials.js";
import { hashesOf } from "../checkpoints/idempotency.js";
import { sha256 } from "../platform/bytes.js";
import { stringify } from "../platform/json.js";
import { findReceipt, mayLieAnywhere } from "../platform/receipts.js";
import { validate } from "../platform/validate.js";
import type { Call, Route } from "./route.js";

export const IdempotencyHeaders = z.object({
  "Idempotency-Key": z
    .string()
    .min(1)
    .max(LIMITS.nameCharacters)
    .optional()
    .meta({ description: "Makes a retry safe, for 24 hours or more." }),
});

export function idempotencyKeyOf(request: Request): string | undefined {
  const headers = { "Idempotency-Key": request.headers.get("idempotency-key") ?? undefined };
  return validate(IdempotencyHeaders, headers, "parameter")["Idempotency-Key"];
}

/**
 * Calls a route's handler, or answers from its receipt if the request is a repeat. The receipt is looked for only after
 * a failure, which saves a first request a D1 call. A repeat always fails: on what the first request changed, or else
 * on the receipt's guard. Only if it may go to another database than the first did, is the receipt looked for beforehand.
 */
export async function handleOnce(
  { method, path, auth, receipt, handle }: Route,
  call: Call<Record<string, unknown>, Record<string, unknown>>,
): Promise<{ result: unknown; replayed: boolean }> {
  const { context, request, params, query, body, contents } = call;
  const key = receipt && !query.dryRun ? idempotencyKeyOf(request) : undefined;
  if (key !== undefined) {
    const fingerprint = sha256(stringify([method, path, params, query, body, hashesOf(contents)], true)).slice(0, 24);
    const owner = auth === "admin" ? null : call.authenticator.owner;
    context.keyedRequest = { token: bearerOf(request), key, owner, fingerprint };
  }
  const { keyedRequest } = context;
  const replay = async (): Promise<{ result: unknown; replayed: true } | undefined> => {
    const found = keyedRequest && (await findReceipt(context, keyedRequest));
    return found && { result: typeof receipt === "function" ? await receipt(call) : found.reply, replayed: true };
  };
  const earlier = keyedRequest && mayLieAnywhere(context, keyedRequest) && (await replay());
  if (earlier) return earlier;
  try {
    return { result: await handle(call), replayed: false };
  } catch (error) {
    const replayed = !hasCode(error, "UNAUTHORIZED") && (await replay());
    if (replayed) return replayed;
    throw error;
  }
}
