import type { Checkpoint, NoHeadReason } from "../../protocol/checkpoints.js";
import { LIMITS } from "../../protocol/limits.js";
import { isCairnError } from "../base/errors.js";
import type { Guards } from "../routes/sessions.js";
import type { FreshStart } from "./options.js";

/**
 * The fields that say which run a checkpoint belongs to, and which version its state has. A handle sends them with
 * every save, because a later `load` that checks them would reject a checkpoint without them.
 */
export type ResumeFields = Pick<Guards, "traceId" | "stateVersion">;

/** Takes each field from the first source that has it. */
export function resumeFieldsOf(...sources: Partial<Pick<Checkpoint, keyof ResumeFields>>[]): ResumeFields {
  return {
    traceId: sources.map(({ traceId }) => traceId).find(isGiven),
    stateVersion: sources.map(({ stateVersion }) => stateVersion).find(isGiven),
  };
}

/**
 * Puts the guards of `load` into the form that the server takes. Null is left out: in a query it would be the text
 * "null", which no head matches.
 */
export function guardsOf(options: Guards): Guards {
  const age = options.maxAgeSeconds;
  return {
    ...resumeFieldsOf(options),
    maxAgeSeconds: isGiven(age) ? Math.min(Math.ceil(age), LIMITS.seconds) : undefined,
  };
}

function isGiven<Value>(value: Value | null | undefined): value is Value {
  return value !== undefined && value !== null;
}

/** Whether a checkpoint has the `wanted` version, compared as text as the server does. True if none is wanted. */
export function hasVersion({ stateVersion }: Checkpoint, wanted: ResumeFields["stateVersion"]): boolean {
  return wanted === undefined || (stateVersion !== null && String(stateVersion) === String(wanted));
}

/** Whether `version` is higher than `than`. Only numbers and texts like `v1.10` can be compared; others give false. */
export function isNewer(version: Checkpoint["stateVersion"], than: string | number): boolean {
  if (typeof version === "number" && typeof than === "number") return version > than;
  const [a, b] = [version, than].map((text) => /^v?(\d+(?:\.\d+)*)$/.exec(String(text))?.[1]);
  return a !== undefined && b !== undefined && a.localeCompare(b, "en", { numeric: true }) > 0;
}

const GUARD_REASONS = new Map<string, FreshStart["reason"]>([
  ["TRACE_MISMATCH", "trace_mismatch"],
  ["VERSION_MISMATCH", "version_mismatch"],
  ["STALE", "stale"],
]);

/**
 * Turns an error of `sessions.latest` into the reason why there is no head to resume from. Any other error is rethrown,
 * so that an outage is never mistaken for a fresh start.
 */
export function freshStartOf(error: unknown): FreshStart {
  if (!isCairnError(error)) throw error;
  const { code, message, details } = error;
  if (code === "NOT_FOUND" && details.reason) return { reason: details.reason as NoHeadReason, message, head: null };
  const reason = GUARD_REASONS.get(code);
  if (!reason) throw error;
  return { reason, message, head: details.head as string };
}
