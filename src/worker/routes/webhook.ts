import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { isJsonObject, Label, Name } from "../../protocol/values.js";
import { VolumeSnapshots, WebhookRequest, WebhookResponse } from "../../protocol/webhook.js";
import { saveFromWebhook, unknownRun, type WebhookSave } from "../checkpoints/webhook.js";
import { type Route, route } from "../http/route.js";
import { validate } from "../platform/validate.js";

/**
 * Checks the body with the same error messages, in the same order, as vm0's own webhook, whose clients call this route.
 */
function parse(body: unknown, history: Uint8Array | undefined): WebhookSave {
  const { runId, sessionId, volumeSnapshots } = isJsonObject(body) ? body : {};
  if (typeof runId !== "string" || runId === "") throw new ApiError("BAD_REQUEST", "Missing runId");
  if (typeof sessionId !== "string" || sessionId === "") throw new ApiError("BAD_REQUEST", "Missing sessionId");
  if (!history?.length) throw new ApiError("BAD_REQUEST", "Missing sessionHistory");
  const snapshots = VolumeSnapshots.safeParse(volumeSnapshots);
  if (!snapshots.success) {
    const hint = snapshots.error.issues
      .slice(0, 3)
      .map(({ path, message }) => `${["volumeSnapshots", ...path].join(".")}: ${message}`)
      .join("; ");
    throw new ApiError("BAD_REQUEST", "Missing or invalid volumeSnapshots array", { hint });
  }
  validate(z.object({ sessionId: Label }), { sessionId }, "field");
  if (!Name.safeParse(runId).success) throw unknownRun();
  const volumes = snapshots.data.map(({ snapshot, ...volume }) => ({ ...volume, ...(snapshot && { snapshot }) }));
  return { runId, sessionId, history, volumes };
}

export const webhookRoutes: Route[] = [
  route({
    method: "post",
    path: "/api/webhooks/agent/checkpoints",
    tag: "Webhook",
    summary: "Save the one checkpoint of a vm0 run",
    description: "`runId` names a session that already exists. The same body again gives the same id.",
    auth: ["write"],
    body: {
      schema: WebhookRequest,
      validated: false,
      optional: true,
      contentAt: (path, isString) =>
        path.length === 1 && path[0] === "sessionHistory" && isString ? { name: "history", form: "text" } : undefined,
    },
    responses: { 200: { description: "The checkpoint's id, and how many volumes it has", schema: WebhookResponse } },
    errors: ["NOT_FOUND", "CONFLICT", "QUOTA_EXCEEDED", "STORAGE_FULL"],
    async handle({ context, authenticator, body, contents }): Promise<WebhookResponse> {
      const save = parse(body, contents.get("history"));
      return {
        checkpointId: await saveFromWebhook(context, authenticator, save),
        volumeSnapshots: save.volumes.length,
      };
    },
  }),
];
