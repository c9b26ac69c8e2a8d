import type { Checkpoint, NoHeadReason } from "../../protocol/checkpoints.js";
import { LIMITS } from "../../protocol/limits.js";
import { isCairnError } from "../base/errors.js";
import type { Guards } from "../routes/sessions.js";
import type { FreshStart } from "./options.js";

/** What says whose state a checkpoint holds, and in what form. A save without it would fail a guarded `load`. */
export type ResumeFields = Pick<Guards, "traceId" | "stateVersion">;

/** Each field from the first source that has it. */
export function resumeFieldsOf(...sources: Partial<Pick<Checkpoint, keyof ResumeFields>>[]): ResumeFields {
  return {
    traceId: sources.map(({ traceId }) => traceId).find(isGiven),
    stateVersion: sources.map(({ stateVersion }) => stateVersion).find(isGiven),
  };
}

/** As the server takes them. A null is no guard: sent as the text "null", it would turn every head away. */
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

/** The server compares versions as text. No version is wanted if none is named. */
export function hasVersion({ stateVersion }: Checkpoint, wanted: ResumeFields["stateVersion"]): boolean {
  return wanted === undefined || (stateVersion !== null && String(stateVersion) === String(wanted));
}

/** Numbers have an order, and so have texts like `v1.10`. Other versions have none. */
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

/** Why `latest` gave no head to resume from. Any other failure is thrown on. */
export function freshStartOf(error: unknown): FreshStart {
  if (!isCairnError(error)) throw error;
  const { code, message, details } = error;
  if (code === "NOT_FOUND" && details.reason) return { reason: details.reason as NoHeadReason, message, head: null };
  const reason = GUARD_REASONS.get(code);
  if (!reason) throw error;
  return { reason, message, head: details.head as string };
}
