import { isCairnError } from "../../client/index.js";

/** The message to show for an error. It says what went wrong and, where that is known, what to do about it. */
export function describeError(error: unknown): string {
  if (!isCairnError(error)) return error instanceof Error ? error.message : String(error);
  if (error.code === "NETWORK_ERROR" || error.code === "TIMEOUT") {
    return "The server did not answer. Check that it is running and that you are online.";
  }
  const reference = error.status >= 500 && error.requestId ? `The server's log has request ${error.requestId}.` : "";
  return [error.message.replace(/\.?$/, "."), error.hint, reference].filter(Boolean).join(" ");
}
