import { COMPANIONS_PART } from "../../../formats/transcripts/companions-part.js";
import type { Copy } from "../queue/copies.js";
import type { Snapshot } from "../queue/queue.js";

/**
 * The names of the parts that a hook saves besides the workspaces: the transcript, a tar of its companion files, and
 * the last turn's prompt, reply and errors as JSON.
 */
export const PARTS = { history: "history", companions: COMPANIONS_PART, turn: "turn" } as const;

/** A snapshot's parts for a transcript and its companion files. */
export const transcriptParts = (history: Copy, companions: Copy | undefined): Snapshot["parts"] => ({
  [PARTS.history]: { copy: history, contentType: "application/x-ndjson" },
  [PARTS.companions]: companions ? { copy: companions, contentType: "application/x-tar" } : null,
});
