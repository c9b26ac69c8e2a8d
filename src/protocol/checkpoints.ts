import { z } from "zod";
import { LIMITS } from "./limits.js";
import { Containing, DeleteQuery, Flag, Instant, numeric, PageQuery } from "./query.js";
import { AnyObject, bounded, Count, Id, Label, Name, Namespace, Seconds, Sha256, Time } from "./values.js";

export const Volume = z
  .strictObject({
    name: Label.min(1),
    driver: Label.min(1),
    mountPath: z.string(),
    snapshot: z.strictObject({ branch: z.string().optional(), commitId: z.string().optional() }).optional(),
    remote: z.string().optional(),
  })
  .meta({ id: "Volume" });
export type Volume = z.output<typeof Volume>;

/** A volume as it is stored in a checkpoint. Its name and driver may be any text, because the webhook accepts any. */
export const SavedVolume = Volume.extend({ name: z.string(), driver: z.string() }).meta({ id: "SavedVolume" });

const Tags = z.array(Label.min(1)).max(LIMITS.tags);
const Notes = bounded(z.string());
const StateVersion = z.union([Label, z.number()]);

/** The descriptive fields that a client gives a checkpoint. None of them is encrypted. */
export const CheckpointFields = z.strictObject({
  name: Label.nullish(),
  notes: Notes.nullish(),
  tags: Tags.nullish(),
  step: z.int().nullish(),
  traceId: Label.nullish(),
  stateVersion: StateVersion.nullish(),
  messageId: Label.nullish(),
  metadata: bounded(AnyObject).nullish(),
  vars: bounded(AnyObject).nullish(),
  volumes: bounded(z.array(Volume).max(LIMITS.volumes)).nullish(),
});
export type CheckpointFields = z.output<typeof CheckpointFields>;

export const Role = z.enum(["main", "call", "companion"]).meta({
  description:
    "`main`: a step of the session, in the default namespace. `call`: a step of work that `caller` started. " +
    "`companion`: state that lasts from call to call. The keys of such a session must be distinct, and sort by time.",
});
export type Role = z.output<typeof Role>;

/** How a checkpoint takes part in its session's moments. */
export const MomentFields = z.strictObject({
  role: Role.optional(),
  /** For a call or a companion: the key of the checkpoint that it works for. The default is the last main before it. */
  caller: Name.optional(),
  /** For a main: its companions are as they were before this key. The default is its own. */
  asOf: Name.optional(),
});
export type MomentFields = z.output<typeof MomentFields>;

/** Why these fields do not fit together, if they do not. */
export function faultOfRole(fields: MomentFields & { namespace?: string; key?: string | null }): string | undefined {
  const { role, caller, asOf, namespace, key } = fields;
  if (role && !key) return "has a role, which needs a key";
  if (role && (role === "main") === Boolean(namespace))
    return 'must have the role "main" in the default namespace, and another role in any other';
  if (caller !== undefined && (!role || role === "main"))
    return 'has a caller, which needs the role "call" or "companion"';
  if (asOf !== undefined && role !== "main") return 'has asOf, which needs the role "main"';
  return undefined;
}

export const DeltaOps = z
  .array(z.union([Count, z.tuple([Count, Count])]))
  .max(LIMITS.deltaOps)
  .meta({ description: "[offset, length] copies from the base; a number takes that many new bytes." });

/**
 * The description of a part or an attachment. It has the content too if `include` asked for it and it fitted the
 * answer.
 */
export const Part = z
  .object({
    size: Count,
    contentType: z.string(),
    sha256: Sha256.optional(),
    version: z.string().optional(),
    json: z.unknown().optional(),
    text: z.string().optional(),
    base64: z.string().optional(),
    /** With `include=deltas`: `base64` holds only the bytes that the same part of checkpoint `base` lacks. */
    delta: z.object({ base: Id, ops: DeltaOps }).optional(),
  })
  .meta({ id: "Part" });
export type Part = z.output<typeof Part>;

export const Checkpoint = z
  .object({
    id: Id,
    session: z.string(),
    namespace: z.string(),
    key: z.string().nullable(),
    /** Stays as it was saved, even after the parent is deleted. */
    parent: Id.nullable(),
    /** Counts a session's saves from 1, in commit order. */
    sequence: Count,
    name: z.string().nullable(),
    notes: z.string().nullable(),
    tags: z.array(z.string()),
    step: z.int().nullable(),
    traceId: z.string().nullable(),
    stateVersion: z.union([z.string(), z.number()]).nullable(),
    messageId: z.string().nullable(),
    metadata: AnyObject,
    vars: AnyObject,
    volumes: z.array(SavedVolume),
    pinned: z.boolean(),
    ttlSeconds: Count.nullable(),
    createdAt: Time,
    updatedAt: Time,
    expiresAt: Time.nullable(),
    /** The id of the token that saved it. */
    createdBy: z.string(),
    restoreCount: Count,
    ...MomentFields.shape,
    /** On a fork or a restore of a moment that its session had left: the checkpoint whose step is to be done again. */
    replayOf: Id.optional(),
    /** Present while another checkpoint's moment keeps this one from expiring. */
    held: z.literal(true).optional(),
    /** Present once it has been leased. Taking a lease and ending one each raise it. */
    leaseVersion: Count.optional(),
    /** The sum of its parts' sizes. */
    size: Count,
    parts: z.record(z.string(), Part),
    /** Present with `include=attachments`. */
    attachments: z.record(z.string(), Part).optional(),
  })
  .meta({ id: "Checkpoint" });
export type Checkpoint = z.output<typeof Checkpoint>;

export const Moment = z
  .object({
    /** True if the session stands here, so that the attachments are part of the moment. False if it has gone on. */
    stands: z.boolean(),
    checkpoints: z.array(Checkpoint.pick({ id: true, namespace: true, key: true, sequence: true, role: true })),
  })
  .meta({ id: "Moment" });
export type Moment = z.output<typeof Moment>;

export const LeaseRequest = z
  .strictObject({
    /** Any name that no other run has. The holder may repeat its request, or ask for more time. */
    holder: Id,
    /** 0 ends the holder's lease. */
    seconds: Count.max(LIMITS.leaseSeconds),
    /** The `leaseVersion` that the caller read with the checkpoint. If it has changed, what the caller read is out of date. */
    version: Count.optional(),
  })
  .meta({ id: "LeaseRequest" });
export type LeaseRequest = z.output<typeof LeaseRequest>;

export const Lease = z.object({ version: Count, expiresAt: Time }).meta({ id: "Lease" });
export type Lease = z.output<typeof Lease>;

const INCLUDES = ["parts", "deltas", "attachments"] as const;
export type Include = (typeof INCLUDES)[number];

export const IncludeQuery = z.strictObject({
  include: z
    .array(z.enum(INCLUDES))
    .default([])
    .meta({
      description:
        "Inline content, up to a byte budget. `parts` gives json, text or base64. `deltas` gives base64, as a delta " +
        "where that is smaller: against `have`, or in a list against the item before. Repeat it, or separate with commas.",
    }),
  have: Id.optional().meta({ description: "A checkpoint whose parts the caller holds. Ignored if it is gone." }),
  part: z.array(Name).max(LIMITS.parts).optional().meta({ description: "Inline only these parts. Repeatable." }),
});
export type IncludeQuery = z.output<typeof IncludeQuery>;

export const CheckpointListQuery = PageQuery.extend({
  ...IncludeQuery.shape,
  session: Name.optional(),
  namespace: Namespace.optional(),
  key: Name.optional(),
  sequence: numeric(Count).optional().meta({ description: "Needs `session`." }),
  beforeSequence: numeric(Count).optional().meta({ description: "Only lower sequences. Needs `session`." }),
  idPrefix: Id.optional(),
  agent: Label.optional(),
  name: Label.optional(),
  messageId: Label.optional(),
  tag: z.array(Label).max(LIMITS.tags).default([]),
  pinned: Flag.optional(),
  head: Flag.optional().meta({ description: "Whether it is the head of its namespace." }),
  since: Instant.optional().meta({ description: "Created at or after this time." }),
  until: Instant.optional().meta({ description: "Created before this time." }),
  metadata: Containing.optional(),
});
export type CheckpointListQuery = z.output<typeof CheckpointListQuery>;

/** Ancestors come nearest first; children newest first, unless `order` says otherwise. */
export const RelativesQuery = PageQuery.extend(IncludeQuery.shape);
export type RelativesQuery = z.output<typeof RelativesQuery>;

export const LatestQuery = IncludeQuery.extend({
  namespace: Namespace.default(""),
  traceId: Label.optional(),
  stateVersion: Label.optional(),
  maxAgeSeconds: numeric(Count.max(LIMITS.seconds)).optional(),
});
export type LatestQuery = z.output<typeof LatestQuery>;

/** `details.reason` of a 404 from `latest`. */
export type NoHeadReason = "no_session" | "empty" | "expired";

export const CheckpointPatch = z.strictObject({
  name: Label.nullish(),
  notes: Notes.nullish(),
  tags: Tags.nullish(),
  pinned: z.boolean().optional(),
});
export type CheckpointPatch = z.output<typeof CheckpointPatch>;

export const ExpectedHeadQuery = z.strictObject({
  expectedHead: z
    .string()
    .max(64)
    .transform((text) => (text === "null" || text === "" ? null : text))
    .optional()
    .meta({ description: "Act only if this is the head: an id, or `null` for none." }),
});
export const DeleteCheckpointQuery = DeleteQuery.extend(ExpectedHeadQuery.shape);
export const RestoreRequest = z.strictObject({ expectedHead: Id.nullish() });
export const DeleteCheckpointRequest = RestoreRequest.extend({ force: z.boolean().optional() });

export const CheckpointDeletion = z
  .object({ id: Id, dryRun: z.boolean(), /** The namespace's head afterwards. */ head: Id.nullable() })
  .meta({ id: "CheckpointDeletion" });
export type CheckpointDeletion = z.output<typeof CheckpointDeletion>;

export const Lifetime = z.strictObject({ pinned: z.boolean().nullish(), ttlSeconds: Seconds.nullish() });

/** A stretch of a part, as `chunks.ts` cuts it. Each starts where the one before it ends. */
export const Chunk = z.object({ size: Count, sha256: Sha256 }).meta({ id: "Chunk" });
export type Chunk = z.output<typeof Chunk>;

export const ChunksQuery = z.strictObject({ cursor: numeric(Count).default(0) });
