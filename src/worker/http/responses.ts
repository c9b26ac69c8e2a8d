import { ApiError, ERROR_STATUS, type ErrorBody } from "../../protocol/errors.js";
import { stringify } from "../platform/json.js";

export function json(body: unknown, status = 200, headers: Record<string, string> = {}): Response {
  return new Response(stringify(body), {
    status,
    headers: {
      "content-type": "application/json",
      "cache-control": "no-store",
      "x-content-type-options": "nosniff",
      ...headers,
    },
  });
}

/** Any error but an `ApiError` is a fault of the server. It becomes a 500 that reveals nothing of the cause. */
export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const hint = "The server's log has the cause, under this request id.";
  return new ApiError("INTERNAL_SERVER_ERROR", "Something went wrong on the server", { hint }, error);
}

export function errorResponse({ code, message, extras }: ApiError, requestId: string): Response {
  const body: ErrorBody = { error: { code, message, requestId, ...extras } };
  const waits = code === "UNAVAILABLE" || code === "RATE_LIMITED";
  return json(body, ERROR_STATUS[code], {
    ...(waits && { "retry-after": String(extras.details?.retryAfterSeconds ?? 1) }),
    ...(code === "UNAUTHORIZED" && { "www-authenticate": "Bearer" }),
  });
}
