// Reads the server's answer: its length, its JSON, and the error that it reports.

import { tryParseJson } from "../../formats/text/json-values.js";
import { ERROR_STATUS, type ErrorBody, NO_ROUTE } from "../../protocol/errors.js";
import { type CairnErrorCode, CairnHttpError } from "../base/errors.js";
import { describeCloudflareError } from "./cloudflare.js";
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

const textOf = async (answer: Answer): Promise<string> => new TextDecoder().decode(await collect(answer.body));

/** The body as JSON, or undefined if it is something else. */
export async function jsonOf(answer: Answer): Promise<unknown> {
  return tryParseJson(await textOf(answer));
}

/** The error for an answer that is not a success, whether Cairn sent it or a proxy did. */
export async function httpError(target: string, answer: Answer): Promise<CairnHttpError> {
  const { status, headers } = answer;
  const fields = { status, retryAfterSeconds: retryAfter(headers.get("retry-after")) };
  const body = await textOf(answer);
  const error = (tryParseJson(body) as Partial<ErrorBody> | undefined)?.error;
  if (typeof error?.code === "string" && typeof error.message === "string" && typeof error.requestId === "string") {
    const { code, message, requestId, hint, details } = error;
    // Callers take `NOT_FOUND` to mean that a session or a checkpoint is missing.
    if (message.startsWith(NO_ROUTE)) {
      return new CairnHttpError("BAD_RESPONSE", `${target} is no route of this server`, {
        ...fields,
        requestId,
        hint: "Check the url, which must not end in /v1. If it is right, upgrade the server.",
      });
    }
    return new CairnHttpError(code, message, { ...fields, requestId, hint, details });
  }
  const location = headers.get("location");
  const cloudflare = describeCloudflareError(status, headers, body);
  const sender = cloudflare ? `by ${cloudflare.sender}, not by Cairn` : "but not by Cairn";
  const hint = cloudflare?.hint ?? (status === 407 ? "The proxy wants a user and a password." : "Check the url.");
  return new CairnHttpError(codeOfProxy(status), `${target} was answered with status ${status}, ${sender}`, {
    ...fields,
    details: cloudflare?.details,
    hint: location ? `It redirects to ${location}. Set the url to the server's own address.` : hint,
  });
}

/**
 * The code for an error that did not come from Cairn. It is never `NOT_FOUND`, because `load` would take a wrong url to
 * mean that nothing was saved, and the agent would start again from nothing.
 */
function codeOfProxy(status: number): CairnErrorCode {
  if (status === ERROR_STATUS.RATE_LIMITED) return "RATE_LIMITED";
  if (status === ERROR_STATUS.TOO_LARGE || status === 414) return "TOO_LARGE";
  return status >= 500 ? "UNAVAILABLE" : "BAD_RESPONSE";
}

function retryAfter(header: string | null): number | undefined {
  if (!header) return undefined;
  const seconds = /^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isFinite(seconds) ? Math.max(0, seconds) : undefined;
}
