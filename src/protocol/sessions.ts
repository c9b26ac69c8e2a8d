import { z } from "zod";
import { ExpectedHeadQuery } from "./checkpoints.js";
import { LIMITS } from "./limits.js";
import { Containing, DeleteQuery, Flag, Instant, PageQuery } from "./query.js";
import { AnyObject, bounded, Count, Id, Label, Name, Namespace, Seconds, Time } from "./values.js";

export const SessionStatus = z.enum(["running", "completed", "failed"]);
export type SessionStatus = z.output<typeof SessionStatus>;

export const Session = z
  .object({
    id: z.string(),
    agent: z.string().nullable(),
    status: SessionStatus,
    vars: AnyObject,
    metadata: AnyObject,
    parentSession: z.string().nullable(),
    forkedFrom: z.object({ session: z.string(), checkpoint: Id }).nullable(),
    retention: z.object({ maxAgeSeconds: Count.nullable(), maxCount: Count.nullable() }),
    /** The live head of the default namespace. */
    head: Id.nullable(),
    checkpointCount: Count,
    /** What full copies of its checkpoints and attachments would take. */
    logicalBytes: Count,
    /** The size of the head. */
    size: Count,
    createdAt: Time,
    lastActivityAt: Time,
    /** When the head expires. */
    expiresAt: Time.nullable(),
  })
  .meta({ id: "Session" });
export type Session = z.output<typeof Session>;

/** Omitted fields are kept, inside `retention` too. Null clears one. */
export const SessionUpdate = z
  .strictObject({
    agent: Label.nullish(),
    status: SessionStatus.optional(),
    vars: bounded(AnyObject).nullish(),
    metadata: bounded(AnyObject).nullish(),
    parentSession: Name.nullish(),
    retention: z
      .strictObject({ maxAgeSeconds: Seconds.nullish(), maxCount: z.int().min(1).max(LIMITS.maxCount).nullish() })
      .nullish(),
  })
  .meta({ id: "SessionUpdate" });
export type SessionUpdate = z.output<typeof SessionUpdate>;

/** What a change of policy would remove, counted up to 10,000. */
export const PolicyPreview = z
  .object({ dryRun: z.literal(true), checkpoints: Count, more: z.boolean() })
  .meta({ id: "PolicyPreview" });
export type PolicyPreview = z.output<typeof PolicyPreview>;

export const SessionListQuery = PageQuery.extend({
  status: SessionStatus.optional(),
  agent: Label.optional(),
  metadata: Containing.optional(),
  parentSession: Name.optional(),
  forkedFrom: Name.optional().meta({ description: "The id of a session or of a checkpoint." }),
  prefix: Label.optional(),
  search: Label.optional().meta({ description: "Text that the id or the agent contains, in any case." }),
  since: Instant.optional().meta({ description: "Last active at or after this time." }),
  until: Instant.optional().meta({ description: "Last active before this time." }),
});
export type SessionListQuery = z.output<typeof SessionListQuery>;

export const DeleteSessionQuery = DeleteQuery.extend({
  forks: Flag.default(false),
  ...ExpectedHeadQuery.shape,
  namespace: Namespace.default("").meta({ description: "Whose head `expectedHead` is. All namespaces are deleted." }),
});
export type DeleteSessionQuery = z.output<typeof DeleteSessionQuery>;

export const SessionDeletion = z
  .object({ id: z.string(), dryRun: z.boolean(), sessions: Count, checkpoints: Count })
  .meta({ id: "SessionDeletion" });
export type SessionDeletion = z.output<typeof SessionDeletion>;
