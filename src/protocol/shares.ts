import { z } from "zod";
import { Checkpoint, Part } from "./checkpoints.js";
import { PageQuery } from "./query.js";
import { Id, Label, Seconds, Time } from "./values.js";

/**
 * With a token that has `manage`:
 *   POST   /v1/shares        ShareRequest, 201 NewShare. It needs `read` as well.
 *   GET    /v1/shares        ShareListQuery, a page of Share.
 *   DELETE /v1/shares/{id}   DryRunQuery, 200 ShareRevocation.
 *
 * With `Authorization: Bearer SECRET`, which opens nothing else:
 *   GET /v1/shared                SharedCheckpoint.
 *   GET /v1/shared/parts/{name}   The bytes of a part that it lists, with `Range` and `ETag`.
 * A secret that is wrong, expired or revoked, or whose checkpoint is gone, gets one and the same 401.
 */

export const DEFAULT_SHARE_SECONDS = 7 * 86_400;

export const ShareRequest = z
  .strictObject({
    checkpoint: Id,
    /** For the owner's list. The reader does not see it. */
    name: Label.nullish(),
    /** The default is a week. A share ends with the token that made it, if that is sooner. */
    ttlSeconds: Seconds.nullish(),
    /** Whether to share the rest of the checkpoint's moment too. The default is true, except for a fork's first checkpoint. */
    moment: z.boolean().optional(),
  })
  .meta({ id: "ShareRequest" });
export type ShareRequest = z.output<typeof ShareRequest>;

const description = {
  id: Id,
  name: z.string().nullable(),
  checkpoint: Id,
  session: z.string(),
  createdBy: Id,
  createdAt: Time,
  /** When it ends, or when its checkpoint expires if that is sooner. */
  expiresAt: Time,
};

export const Share = z.object(description).meta({ id: "Share" });
export type Share = z.output<typeof Share>;

/** The only time that the secret is shown. `url` is `ORIGIN/#share=SECRET`: a browser sends no fragment to a server. */
export const NewShare = z.object({ ...description, secret: z.string(), url: z.string() }).meta({ id: "NewShare" });
export type NewShare = z.output<typeof NewShare>;

export const ShareListQuery = PageQuery.extend({ checkpoint: Id.optional() });
export type ShareListQuery = z.output<typeof ShareListQuery>;

export const ShareRevocation = z.object({ id: Id, dryRun: z.boolean() }).meta({ id: "ShareRevocation" });
export type ShareRevocation = z.output<typeof ShareRevocation>;

/**
 * All that a share shows. Vars and metadata are left out: they often come from the session, or name it.
 * A volume has no `remote`, and its `mountPath` is empty.
 */
export const SharedCheckpoint = Checkpoint.pick({
  id: true,
  name: true,
  notes: true,
  tags: true,
  step: true,
  stateVersion: true,
  volumes: true,
  createdAt: true,
  size: true,
})
  .extend({
    parts: z.record(z.string(), Part.pick({ size: true, contentType: true, sha256: true })),
    /** When the share ends. */
    sharedUntil: Time,
  })
  .meta({ id: "SharedCheckpoint" });
export type SharedCheckpoint = z.output<typeof SharedCheckpoint>;
