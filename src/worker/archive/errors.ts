import { ARCHIVE_LIMITS, type ArchiveFault } from "../../protocol/archives.js";
import { ApiError } from "../../protocol/errors.js";

const HINTS: Record<ArchiveFault, string> = {
  not_an_archive: "Send what an export gave, unchanged, as the raw body. With curl, use --data-binary @FILE.",
  newer_version: "Upgrade this server.",
  cut: "Export or copy it again. If it went up in pieces, name all the uploads, in order.",
  damaged: "Export or copy it again.",
  invalid: "Its checksums hold, so the program that wrote it is at fault.",
};

export function refusal(reason: ArchiveFault, message: string): ApiError {
  return new ApiError("BAD_REQUEST", message, { hint: HINTS[reason], details: { reason } });
}

export function invalid(what: string): ApiError {
  return refusal("invalid", `The archive is invalid: ${what}`);
}

export function requireWithin(what: keyof typeof ARCHIVE_LIMITS, count: number): void {
  const limit = ARCHIVE_LIMITS[what];
  if (count <= limit) return;
  throw new ApiError("TOO_LARGE", `The archive would hold more than the limit of ${limit} ${what}`, {
    hint: "Export its sub-sessions or its checkpoints one by one.",
    details: { limit },
  });
}
