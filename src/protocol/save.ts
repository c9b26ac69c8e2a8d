import { z } from "zod";
import { CheckpointFields, DeltaOps, faultOfRole, Lifetime, MomentFields, Part } from "./checkpoints.js";
import { LIMITS } from "./limits.js";
import { Labels, Retention, SessionStatus } from "./sessions.js";
import { ATTACHED_STATUSES } from "./statuses.js";
import { ContentType, Count, Id, Name, Namespace, namedValues, Sha256, Time } from "./values.js";

export const DEFAULT_CONTENT_TYPES = {
  json: "application/json",
  text: "text/plain; charset=utf-8",
  base64: "application/octet-stream",
  uploads: "application/octet-stream",
} as const;
type Form = keyof typeof DEFAULT_CONTENT_TYPES;

/** The ways in which an input gives content. There must be one. */
export function formsOf(input: Partial<Record<Form, unknown>>): Form[] {
  return (Object.keys(DEFAULT_CONTENT_TYPES) as Form[]).filter((form) => input[form] !== undefined);
}

const inlineContent = {
  json: z.unknown().optional(),
  text: z.string().optional(),
  base64: z.string().optional(),
  contentType: ContentType.optional(),
};

/** What a request's `pieces` copy from. */
export const Source = z
  .union([
    /** A part of a live checkpoint. Without `checkpoint`, a part of this request that has `pieces` itself. */
    z.strictObject({ checkpoint: Id.optional(), part: Name }),
    /**
     * An attachment of the request's session. Attachments can be replaced, so `sha256` says which bytes are meant.
     * Without it, an attachment of this request. The default namespace is the request's.
     */
    z.strictObject({ namespace: Namespace.optional(), key: Name, attachment: Name, sha256: Sha256.optional() }),
  ])
  .meta({ id: "Source" });
export type Source = z.output<typeof Source>;

const Sources = z.array(Source).max(LIMITS.sources);

const Pieces = z
  .array(z.union([Count, z.tuple([Count, Count, Count])]))
  .max(LIMITS.deltaOps)
  .meta({ description: "[source, offset, length] copies from one of `sources`; a number takes that many new bytes." });

export const PartInput = z
  .strictObject({
    ...inlineContent,
    uploads: z.array(Id).min(1).max(LIMITS.uploadsPerSave).optional(),
    append: z.boolean().optional(),
    offset: Count.optional(),
    /** The content holds only the new bytes. The rest is copied from the same part of checkpoint `base`. */
    delta: z.strictObject({ base: Id, ops: DeltaOps }).optional(),
    /** The content holds only the new bytes. The rest is copied from the request's `sources`. */
    pieces: Pieces.optional(),
    /**
     * The hash of the whole resulting part. The Worker checks it if it sees all the part's bytes, and otherwise stores
     * it for readers to check.
     */
    sha256: Sha256.optional(),
    /**
     * With content, this labels the part's version. Without content, the part with that label is reused from a live
     * checkpoint of the same session and namespace.
     */
    version: Name.optional(),
  })
  .superRefine((part, context) => {
    const fail = (message: string): void => context.addIssue({ code: "custom", message });
    const forms = formsOf(part);
    const reuses = forms.length === 0 && part.version !== undefined && Object.keys(part).length === 1;
    if (forms.length !== 1 && !reuses) fail("needs exactly one of json, text, base64 and uploads, or only a version");
    if (part.offset !== undefined && !part.append) fail("has an offset, which needs append: true");
    if (part.append && part.delta) fail("cannot be both an append and a delta");
    if (part.pieces && (part.append || part.delta)) fail("cannot have pieces as well as append or delta");
  });
export type PartInput = z.output<typeof PartInput>;

export const PartInputs = namedValues(PartInput.nullable(), LIMITS.parts);

export const AttachmentInput = z
  .strictObject({
    ...inlineContent,
    pieces: Pieces.optional(),
    /** The hash of the whole attachment. Only an attachment that has one can be a source for later requests. */
    sha256: Sha256.optional(),
    /** Which value stays when the name is written twice. The default is `last`. */
    keep: z.enum(["first", "last"]).optional(),
    /** The session's status while this attachment's checkpoint is its head. Only in the default namespace. */
    status: z.enum(ATTACHED_STATUSES).optional(),
  })
  .refine((attachment) => formsOf(attachment).length === 1, "needs exactly one of json, text and base64");
export type AttachmentInput = z.output<typeof AttachmentInput>;

const AttachmentInputs = namedValues(AttachmentInput, LIMITS.attachmentsPerRequest);

export const SaveRequest = z
  .strictObject({
    session: Name,
    /** Used only if this save creates the session. */
    parentSession: Name.optional(),
    /** The session's status from this save on, unless an attachment of the checkpoint has given it one. */
    status: SessionStatus.optional(),
    /** Labels to give the session. A name that it already has keeps its value. */
    labels: Labels.optional(),
    ...CheckpointFields.shape,
    ...Lifetime.shape,
    ...MomentFields.shape,
    /** Given to a session that has no retention of its own. If it has checkpoints, only by a token with `delete`. */
    retention: Retention.optional(),
    namespace: Namespace.optional(),
    key: Name.nullish(),
    parent: Id.nullish(),
    /** The parent, by its key in the same namespace. */
    parentKey: Name.optional(),
    moveHead: z.boolean().optional(),
    expectedHead: Id.nullish(),
    replace: z.boolean().optional(),
    parts: PartInputs.optional(),
    /** Attachments to add in the same commit, by the key of their checkpoint in this namespace, and then by name. */
    attachments: namedValues(AttachmentInputs, LIMITS.attachmentKeysPerSave).optional(),
    sources: Sources.optional(),
  })
  .refine((save) => save.parent === undefined || save.parentKey === undefined, "cannot have both parent and parentKey")
  .superRefine((save, context) => {
    const message = faultOfRole(save);
    if (message) context.addIssue({ code: "custom", message });
  })
  .meta({ id: "SaveRequest" });
export type SaveRequest = z.output<typeof SaveRequest>;

export const Upload = z.object({ id: Id, size: Count, sha256: Sha256, expiresAt: Time }).meta({ id: "Upload" });
export type Upload = z.output<typeof Upload>;

export const AttachRequest = z
  .strictObject({
    namespace: Namespace.optional(),
    key: Name,
    /** Used only if this request creates the session. */
    parentSession: Name.optional(),
    attachments: AttachmentInputs,
    sources: Sources.optional(),
  })
  .meta({ id: "AttachRequest" });
export type AttachRequest = z.output<typeof AttachRequest>;

export const AttachmentAddress = z.strictObject({ namespace: Namespace.default(""), key: Name });

export const Attachments = z
  .object({ session: z.string(), namespace: z.string(), key: z.string(), attachments: z.record(z.string(), Part) })
  .meta({ id: "Attachments" });
export type Attachments = z.output<typeof Attachments>;
