import { z } from "zod";
import { SavedVolume } from "./checkpoints.js";
import { LIMITS } from "./limits.js";
import { bounded, Count, Id } from "./values.js";

/** vm0's first checkpoint endpoint. Unknown fields are ignored, and null stands for absent. */
export const VolumeSnapshots = bounded(
  z
    .array(
      z.object({
        name: SavedVolume.shape.name,
        driver: SavedVolume.shape.driver,
        mountPath: z.string(),
        snapshot: z.object({ branch: z.string().optional(), commitId: z.string().optional() }).nullish(),
      }),
    )
    .max(LIMITS.volumes),
);

export const WebhookRequest = z
  .object({
    runId: z.string().min(1),
    sessionId: z.string().min(1),
    sessionHistory: z.string().min(1),
    volumeSnapshots: VolumeSnapshots,
  })
  .meta({ id: "WebhookRequest" });

export const WebhookResponse = z.object({ checkpointId: Id, volumeSnapshots: Count }).meta({ id: "WebhookResponse" });
export type WebhookResponse = z.output<typeof WebhookResponse>;
