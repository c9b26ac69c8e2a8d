import type { Volume } from "../../protocol/checkpoints.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import type { Authenticator } from "../auth/authenticator.js";
import { findCheckpoint } from "../auth/visible.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { stringify } from "../platform/json.js";
import { presentCheckpoint } from "./present.js";
import { saveCheckpoint } from "./save.js";

/** A run has one webhook checkpoint, because a key is unique in its session. */
export const WEBHOOK_KEY = "vm0-webhook";

export interface WebhookSave {
  runId: string;
  sessionId: string;
  history: Uint8Array;
  volumes: Volume[];
}

export const unknownRun = (): ApiError => new ApiError("NOT_FOUND", "Agent run not found");

/** Returns the checkpoint's id: a new one, or the same again for the same body. */
export async function saveFromWebhook(
  context: Context,
  authenticator: Authenticator,
  { runId, sessionId, history, volumes }: WebhookSave,
): Promise<string> {
  const request = {
    session: runId,
    key: WEBHOOK_KEY,
    volumes,
    metadata: { agentSessionId: sessionId },
    parts: { history: { text: "" } },
  };
  try {
    return (
      await saveCheckpoint(context, authenticator, {
        request,
        contents: new Map([["history", history]]),
        missingSession: unknownRun,
      })
    ).row.id;
  } catch (error) {
    if (!hasCode(error, "CONFLICT")) throw error;
    const earlier = presentCheckpoint(
      context,
      await findCheckpoint(context, await authenticator.access(), String(error.extras.details?.id)),
    );
    const same =
      earlier.parts.history?.sha256 === sha256(history) &&
      earlier.metadata.agentSessionId === sessionId &&
      stringify(earlier.volumes, true) === stringify(volumes, true);
    if (same) return earlier.id;
    throw new ApiError("CONFLICT", "This run already has a webhook checkpoint, with other content", {
      hint: "POST /v1/checkpoints saves any number of checkpoints to a run.",
      details: { checkpointId: earlier.id },
    });
  }
}
