import { z } from "zod";
import { KIB, LIMITS, MIB } from "./limits.js";
import { numeric } from "./query.js";
import { Count, Id, Name, Sha256 } from "./values.js";

/**
 * `GET /v1/checkpoints/{id}/diff/{other}` (read) takes DiffQuery and answers Diff: what it takes to get from `id`
 * (before) to `other` (after). The two may be of any sessions that the token can see.
 */

export const DIFF_LIMITS = {
  /** Changes, entries or lines listed for one part, or for the fields, vars or volumes. */
  changes: 1000,
  /** The limit for showing one value or entry. */
  excerptCharacters: 2000,
  /** The limit for all that one answer shows. */
  outputCharacters: MIB,
  /** The most that is compared on each side: of a JSON part, or of one run of differing lines. */
  windowBytes: 16 * MIB,
  /** The largest MessagePack that is decoded, on each side. It may have twice `items` values. */
  msgpackBytes: 2 * MIB,
  /**
   * The most lines in such a run, on each side. The JSON values being compared may have twice as many members in all.
   */
  items: 50_000,
  /** For one answer. */
  readBytes: 256 * MIB,
  queries: 400,
  /**
   * A start that two texts share is read if it is no longer than this, so that a patch's line numbers count from the
   * start of the text.
   */
  numberedBytes: 256 * KIB,
} as const;

export const DiffQuery = z.strictObject({
  part: z.array(Name).max(LIMITS.parts).optional().meta({ description: "Give detail for only these. Repeatable." }),
  limit: numeric(z.int().min(0).max(DIFF_LIMITS.changes))
    .default(200)
    .meta({ description: "The most changes, entries or lines to list for each part. With 0, parts are only named." }),
});
export type DiffQuery = z.output<typeof DiffQuery>;

export const ChangeKind = z.enum(["added", "removed", "changed"]);
export type ChangeKind = z.output<typeof ChangeKind>;

export const ValueChange = z
  .object({
    change: ChangeKind,
    /** Keys and array indexes. An index counts in the later array, except that of a removed item. */
    path: z.array(z.union([z.string(), Count])),
    /** JSON text, so that every number keeps its digits. Absent if added. */
    before: z.string().optional(),
    /** Absent if removed. */
    after: z.string().optional(),
    /** `before` or `after` is only an excerpt, with `…` where something is left out. */
    shortened: z.literal(true).optional(),
  })
  .meta({ id: "ValueChange" });
export type ValueChange = z.output<typeof ValueChange>;

/** One line of a JSONL part. It has no number, because the lines before it are not read. */
export const Entry = z
  .object({
    /** With `size`, the line's range of bytes in the part, without its line end. */
    offset: Count,
    size: Count,
    text: z.string(),
    shortened: z.literal(true).optional(),
    /** The line is not JSON in UTF-8: cut in half, say. */
    invalid: z.literal(true).optional(),
    /** The line is not UTF-8 text, so `text` has U+FFFD in place of each byte that is not, and of each run of NULs. */
    notUtf8: z.literal(true).optional(),
  })
  .meta({ id: "Entry" });
export type Entry = z.output<typeof Entry>;

export const EntryChange = z
  .object({
    change: ChangeKind,
    before: Entry.optional(),
    after: Entry.optional(),
    /** What changed inside the entry, if both sides are JSON. */
    changes: z.array(ValueChange).optional(),
    /** More changed inside the entry than `changes` lists. */
    moreChanges: z.literal(true).optional(),
  })
  .meta({ id: "EntryChange" });
export type EntryChange = z.output<typeof EntryChange>;

const PartSide = z.object({ size: Count, contentType: z.string(), sha256: Sha256.optional() });

export const PartDiff = z
  .object({
    name: z.string(),
    /** `unknown`: the same size, and too large to compare within the limits. */
    change: z.enum([...ChangeKind.options, "unknown"]),
    before: PartSide.optional(),
    after: PartSide.optional(),
    /** Says which of the details below there are; `binary` has none. Absent if the content was not looked at. */
    format: z.enum(["json", "jsonl", "text", "binary"]).optional(),
    /** For `binary`: it passes for text by its type, its name or its start, but is not UTF-8. */
    notUtf8: z.literal(true).optional(),
    /** For `json`: the changed values. Empty if only spacing or the order of keys differs. */
    changes: z.array(ValueChange).optional(),
    /** For `jsonl`: the entries that were added, removed or changed. */
    entries: z.array(EntryChange).optional(),
    /** For `jsonl`: counts of all the entries found, listed or not. */
    counts: z.object({ added: Count, removed: Count, changed: Count }).optional(),
    /** For `text`: the hunks of a unified diff, each starting `@@`, without file headers. */
    patch: z.string().optional(),
    /** For `text`: the byte at which the patch's line 1 starts. Above 0 if a long shared start was not read. */
    patchOffset: Count.optional(),
    /** For `text`: a line of the patch is only an excerpt, with `…` where something is left out. */
    shortened: z.literal(true).optional(),
    /** Present if a change is not listed: a sentence that says why. */
    cut: z.string().optional(),
  })
  .meta({ id: "PartDiff" });
export type PartDiff = z.output<typeof PartDiff>;

export const Diff = z
  .object({
    before: z.object({ id: Id, session: z.string(), sequence: Count }),
    after: z.object({ id: Id, session: z.string(), sequence: Count }),
    /** Parts, vars and volumes are equal. Fields may still differ. */
    identical: z.boolean(),
    /** Paths start at name, notes, tags, step, traceId, stateVersion, messageId or metadata. */
    fields: z.array(ValueChange),
    vars: z.array(ValueChange),
    /** Paths start at the volume's name. */
    volumes: z.array(ValueChange),
    /** The parts that differ, by name. */
    parts: z.array(PartDiff),
    /** The names of the equal parts. */
    unchanged: z.array(z.string()),
    /** A list of changes is incomplete, here or in a part. */
    truncated: z.boolean(),
  })
  .meta({ id: "Diff" });
export type Diff = z.output<typeof Diff>;
