// Reads the server's answer: its length, its JSON, and the error that it reports.

import { parseExact } from "../../formats/text/exact-numbers.js";
import { ERROR_STATUS, type ErrorBody } from "../../protocol/errors.js";
import { type CairnErrorCode, CairnHttpError } from "../base/errors.js";
import { collect } from "./streams.js";

/** An answer whose body is still to be read. */
export interface Answer {
  status: number;
  headers: { get(name: string): string | null };
  body: AsyncGenerator<Uint8Array, void>;
}

/** How many bytes the body should give, if the headers say. */
export function declaredLength({ headers }: Answer): number | undefined {
  const length = (headers.get("content-encoding") ?? "identity") === "identity" ? headers.get("content-length") : null;
  return length === null ? undefined : Number(length);
}

/** The body as JSON, or undefined if it is something else. */
export async function jsonOf(answer: Answer): Promise<unknown> {
  const text = new TextDecoder().decode(await collect(answer.body));
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}

/** The error for an answer that is not a success, whether Cairn sent it or a proxy did. */
export async function httpError(target: string, answer: Answer): Promise<CairnHttpError> {
  const { status, headers } = answer;
  const fields = { status, retryAfterSeconds: retryAfter(headers.get("retry-after")) };
  const error = ((await jsonOf(answer)) as Partial<ErrorBody> | undefined)?.error;
  if (typeof error?.code === "string" && typeof error.message === "string" && typeof error.requestId === "string") {
    const { code, message, requestId, hint, details } = error;
    return new CairnHttpError(code, message, { ...fields, requestId, hint, details });
  }
  const location = headers.get("location");
  return new CairnHttpError(codeOfProxy(status), `${target} was answered with status ${status}, but not by Cairn`, {
    ...fields,
    hint: location ? `It redirects to ${location}. Set the url to the server's own address.` : "Check the url.",
  });
}

/**
 * The code for an error that did not come from Cairn. It is never `NOT_FOUND`, because `load` would take a wrong url to
 * mean that nothing was saved, and the agent would start again from nothing.
 */
function codeOfProxy(status: number): CairnErrorCode {
  if (status === ERROR_STATUS.RATE_LIMITED) return "RATE_LIMITED";
  if (status === ERROR_STATUS.TOO_LARGE) return "TOO_LARGE";
  return status >= 500 ? "UNAVAILABLE" : "BAD_RESPONSE";
}

function retryAfter(header: string | null): number | undefined {
  if (!header) return undefined;
  const seconds = /^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isFinite(seconds) ? Math.max(0, seconds) : undefined;
}
