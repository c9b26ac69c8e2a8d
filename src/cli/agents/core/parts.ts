import { COMPANIONS_PART } from "../../../formats/transcripts/companions-part.js";

/**
 * The names of the parts that a hook saves besides the workspaces: the transcript, a tar of its companion files, and
 * the last turn's prompt, reply and errors as JSON.
 */
export const PARTS = { history: "history", companions: COMPANIONS_PART, turn: "turn" } as const;
