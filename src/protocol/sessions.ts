import { z } from "zod";
import { ExpectedHeadQuery } from "./checkpoints.js";
import { LIMITS } from "./limits.js";
import { Containing, DeleteQuery, Flag, Instant, PageQuery } from "./query.js";
import { SESSION_STATUSES } from "./statuses.js";
import { AnyObject, bounded, Count, Id, Label, Name, Namespace, namedValues, Seconds, Time } from "./values.js";

/** `waiting` is for a person, and stops the session's checkpoints from ageing. `interrupted` is a run that was cut short. */
export const SessionStatus = z.enum(SESSION_STATUSES);
export type SessionStatus = z.output<typeof SessionStatus>;

/** Short values that sessions are found and erased by, such as `user_id`. An integer is the same label as its digits. */
export const Labels = namedValues(z.union([Name, z.int()], "must be a string or an integer"), LIMITS.labels);
export type Labels = z.output<typeof Labels>;

/** The Worker's query reader parses the text of parameters named `labels`. An empty filter would match every session. */
const HavingLabels = Labels.refine((labels) => Object.keys(labels).length > 0, "must have at least one label").meta({
  type: "string",
  description: "A JSON object of labels that a session must all have. The first is looked up in an index.",
});

export const Session = z
  .object({
    id: z.string(),
    agent: z.string().nullable(),
    status: SessionStatus,
    labels: z.record(z.string(), z.string()),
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

export const Retention = z.strictObject({
  maxAgeSeconds: Seconds.nullish(),
  maxCount: z.int().min(1).max(LIMITS.maxCount).nullish(),
});
export type Retention = z.output<typeof Retention>;

/** Omitted fields are kept, inside `retention` too. Null clears one. */
export const SessionUpdate = z
  .strictObject({
    agent: Label.nullish(),
    status: SessionStatus.optional(),
    labels: Labels.nullish(),
    vars: bounded(AnyObject).nullish(),
    metadata: bounded(AnyObject).nullish(),
    parentSession: Name.nullish(),
    retention: Retention.nullish(),
  })
  .meta({ id: "SessionUpdate" });
export type SessionUpdate = z.output<typeof SessionUpdate>;

/** What a change of policy would remove, counted up to 10,000. */
export const PolicyPreview = z
  .object({ dryRun: z.literal(true), checkpoints: Count, more: z.boolean() })
  .meta({ id: "PolicyPreview" });
export type PolicyPreview = z.output<typeof PolicyPreview>;

export const SessionListQuery = PageQuery.extend({
  status: z
    .array(SessionStatus)
    .min(1)
    .optional()
    .meta({ description: "Any of these. Repeat it, or separate with commas." }),
  sort: z
    .enum(["creation", "activity"])
    .default("creation")
    .meta({ description: "By activity, a save moves a session, so pages may miss or repeat it." }),
  labels: HavingLabels.optional(),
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

export const EraseSessionsQuery = DeleteQuery.extend({ labels: HavingLabels });
export type EraseSessionsQuery = z.output<typeof EraseSessionsQuery>;

export const SessionErasure = z
  .object({
    dryRun: z.boolean(),
    sessions: Count,
    checkpoints: Count,
    /** The ids of the first 100 of the sessions. */
    ids: z.array(z.string()),
    /** True if the request stopped at its limit, and more sessions have the labels. */
    more: z.boolean(),
  })
  .meta({ id: "SessionErasure" });
export type SessionErasure = z.output<typeof SessionErasure>;
