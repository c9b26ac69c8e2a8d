import { z } from "zod";
import { CheckpointFields, DeltaOps, Lifetime, Part } from "./checkpoints.js";
import { describeBytes, LIMITS } from "./limits.js";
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

export const PartInput = z
  .strictObject({
    ...inlineContent,
    uploads: z.array(Id).min(1).max(LIMITS.uploadsPerSave).optional(),
    append: z.boolean().optional(),
    offset: Count.optional(),
    /** The content holds only the new bytes. The rest is copied from the same part of checkpoint `base`. */
    delta: z.strictObject({ base: Id, ops: DeltaOps }).optional(),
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
  });
export type PartInput = z.output<typeof PartInput>;

export const PartInputs = namedValues(PartInput.nullable(), LIMITS.parts);

export const SaveRequest = z
  .strictObject({
    session: Name,
    /** Used only if this save creates the session. */
    parentSession: Name.optional(),
    ...CheckpointFields.shape,
    ...Lifetime.shape,
    namespace: Namespace.optional(),
    key: Name.nullish(),
    parent: Id.nullish(),
    /** The parent, by its key in the same namespace. */
    parentKey: Name.optional(),
    moveHead: z.boolean().optional(),
    expectedHead: Id.nullish(),
    replace: z.boolean().optional(),
    parts: PartInputs.optional(),
  })
  .refine((save) => save.parent === undefined || save.parentKey === undefined, "cannot have both parent and parentKey")
  .meta({ id: "SaveRequest" });
export type SaveRequest = z.output<typeof SaveRequest>;

export const Upload = z.object({ id: Id, size: Count, sha256: Sha256, expiresAt: Time }).meta({ id: "Upload" });
export type Upload = z.output<typeof Upload>;

export const AttachmentInput = z
  .strictObject({
    ...inlineContent,
    /** Which value stays when the name is written twice. The default is `last`. */
    keep: z.enum(["first", "last"]).optional(),
  })
  .refine((attachment) => formsOf(attachment).length === 1, "needs exactly one of json, text and base64");
export type AttachmentInput = z.output<typeof AttachmentInput>;

export const AttachRequest = z
  .strictObject({
    namespace: Namespace.optional(),
    key: Name,
    /** Used only if this request creates the session. */
    parentSession: Name.optional(),
    attachments: namedValues(AttachmentInput, LIMITS.attachmentsPerRequest).refine(
      (named) => new TextEncoder().encode(JSON.stringify(Object.keys(named))).length <= LIMITS.attachmentNameBytes,
      `has names of more than the limit of ${describeBytes(LIMITS.attachmentNameBytes)} in all`,
    ),
  })
  .meta({ id: "AttachRequest" });
export type AttachRequest = z.output<typeof AttachRequest>;

export const AttachmentAddress = z.strictObject({ namespace: Namespace.default(""), key: Name });

export const Attachments = z
  .object({ session: z.string(), namespace: z.string(), key: z.string(), attachments: z.record(z.string(), Part) })
  .meta({ id: "Attachments" });
export type Attachments = z.output<typeof Attachments>;
